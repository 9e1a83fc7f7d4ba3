"""Destroys each host object once, whether it is closed, collected or lost with its worker."""

import itertools
import os
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from gputest import _core, _settings
from gputest._compile import _members, _sources
from gputest._compile._compiled_module import CompiledModule
from gputest._errors import BackendError, Error
from gputest._launch import _host
from gputest._launch._object_use import ObjectUse

new_leak_tag = itertools.count(1).__next__


@dataclass(eq=False)
class Lifetime:
    """What must be known to destroy an object. It outlives the handle."""

    compiled: CompiledModule
    build: "_core.Build"  # whose code made the object
    generation: int  # of the worker
    name: str
    owner: int  # the address of a gputest_owner; 0 if the object belongs to something else
    is_shared: bool
    leak_tag: int  # marks the memory that only this object can free; 0 if that is not known
    kept: dict[int, object] = field(default_factory=dict)  # what it may point at, by id
    keepers: set["Lifetime"] = field(default_factory=set)  # the objects that may point at it
    ending: str = ""  # completes "it was"

    def keep(self, others: Iterable[object]) -> None:
        """Takes arrays and lifetimes. It holds no handle, so Python can collect a cycle."""
        for other in others:
            if other is not self:
                self.kept[id(other)] = other
                if isinstance(other, Lifetime):
                    other.keepers.add(self)

    def has_to_wait(self) -> bool:
        """An object is destroyed after those that keep it, unless it keeps them too."""
        found, pending = set(self.keepers), list(self.keepers)
        for each in pending:
            if not each.ending or not each.keepers:
                return True
            pending += each.keepers - found
            found |= each.keepers
        return bool(found) and self not in found

    def destroy(self) -> None:
        destroy = _members.library(self.compiled, self.build).functions["gputest_destroy"][0]
        name = f"{self.name}::~{self.name.partition('<')[0].rpartition('::')[2]}"
        use = ObjectUse(self.generation, True, True, self.leak_tag, bool(self.leak_tag))
        _host.call(self.compiled, destroy.wrapper(), [self.owner], _settings.current(), use, name)


class Objects:
    """One module's. Its host calls take turns, so that none uses an object that another destroys.

    The garbage collector may run in any thread and at any point. So an object that it finds waits
    in a queue until no call is in progress.
    """

    def __init__(self) -> None:
        self.generation = 0  # the latest that has been seen
        self._garbage: deque[Lifetime] = deque()
        self._interrupted: list[Lifetime] = []
        self.reset_lock()

    def reset_lock(self) -> None:
        self._lock, self._depth = threading.RLock(), 0

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._collect()
        try:
            with self._lock:
                self._depth += 1
                try:
                    yield
                finally:
                    self._depth -= 1
        finally:
            self._collect()

    def _destroy(self, lifetime: Lifetime) -> None:
        try:
            if lifetime.owner and lifetime.generation >= self.generation:
                lifetime.destroy()
        except BackendError:  # its worker is gone, or a signal handler has interrupted a launch
            self._interrupted.append(lifetime)
        finally:
            if lifetime not in self._interrupted:
                self._forget(lifetime)

    def _forget(self, lifetime: Lifetime) -> None:
        for other in lifetime.kept.values():
            if isinstance(other, Lifetime):
                other.keepers.discard(lifetime)
                self._garbage += [other] if other.ending else []
        lifetime.owner, lifetime.kept = 0, {}

    def close(self, lifetime: Lifetime, ending: str = "closed") -> None:
        with self.turn():
            if not lifetime.ending:
                lifetime.ending = ending
                self._destroy(lifetime)

    def abandon(self, lifetime: Lifetime) -> None:
        if not lifetime.ending:
            lifetime.ending = "collected"
            self._garbage.append(lifetime)
            self._collect()

    def _collect(self) -> None:
        lock = self._lock
        has_work = self._garbage or self._interrupted
        if not has_work or self._depth or not lock.acquire(blocking=False):
            return
        self._depth += 1
        try:
            self._garbage += self._interrupted
            self._interrupted.clear()
            while self._garbage:
                self._destroy_garbage(self._garbage.popleft())
        finally:
            self._depth -= 1
            lock.release()

    def _destroy_garbage(self, lifetime: Lifetime) -> None:
        try:
            if not lifetime.has_to_wait():
                self._destroy(lifetime)
        except Error as error:
            warnings.warn(
                f"a {lifetime.name} was garbage-collected, so this could not be raised. Close it, "
                f"or use a with block\n{error}",
                RuntimeWarning,
                stacklevel=_sources.caller()[1],
            )


# Only for the modules that have made an object.
of_module: WeakKeyDictionary[CompiledModule, Objects] = WeakKeyDictionary()


def _reset_locks() -> None:
    """Another thread may have held one at the fork."""
    for objects in of_module.values():
        objects.reset_lock()


os.register_at_fork(after_in_child=_reset_locks)
