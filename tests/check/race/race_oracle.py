"""Finds a program's races by brute force, from its graph of events and nothing of any schedule.

Each wait can be ended by only one write, so the synchronisation through flags is certain. Strong
accesses to the data may synchronise too, depending on what they happen to read. So the races are
found twice, with the edges that must exist and with all that may, and a program is judged only if
the two agree. The second set also has what the model leaves open.
"""

import itertools
from typing import NamedTuple

from race_programs import Step, Thread

_READS = ("load", "update", "wait", "wait-by-cas")
_WRITES = ("store", "update")


class Event(NamedTuple):
    thread: Thread
    number: int  # of its step; the thread's return comes after them all
    step: Step | None

    @property
    def action(self):
        return self.step.form.action if self.step else "return"

    @property
    def bytes(self):
        return range(self.step.offset, self.step.offset + self.step.form.size)


class Verdict(NamedTuple):
    conflicts: list[tuple[Event, Event]]  # would race if nothing ordered them
    races: list[tuple[Event, Event]]


def _reaches(event, thread):
    scope = event.step.form.scope
    return scope is not None and (scope != "cta" or event.thread.block == thread.block)


def _mutually_strong(a, b):
    return _reaches(a, b.thread) and _reaches(b, a.thread)


def _overlap(a, b):
    if a.step.buffer != b.step.buffer:
        return False
    if a.step.buffer.startswith("shared") and a.thread.block != b.thread.block:
        return False
    return not set(a.bytes).isdisjoint(b.bytes)


def _conflict(a, b, lenient):
    if a.thread == b.thread or not _overlap(a, b) or _mutually_strong(a, b):
        return False
    plain_stores = all(e.action == "store" and not e.step.form.scope for e in (a, b))
    if plain_stores and a.step.value == b.step.value and (lenient or a.bytes == b.bytes):
        return False
    return a.action in _WRITES or b.action in _WRITES


class _Graph:
    def __init__(self, program, lenient):
        self.lenient = lenient
        self.histories = {}
        for thread, last in program.last_steps.items():
            taken = enumerate(program.steps[: last + 1])
            history = [Event(thread, i, step) for i, step in taken if thread in step.threads]
            self.histories[thread] = [*history, Event(thread, len(program.steps), None)]
        self.events = sorted(itertools.chain(*self.histories.values()), key=lambda e: e.number)
        self.accesses = [event for event in self.events if event.action in _READS + _WRITES]
        self.following = {a: b for h in self.histories.values() for a, b in itertools.pairwise(h)}
        self.edges = list(self.following.items())
        for number, step in enumerate(program.steps):
            if step.form.action.endswith("barrier"):
                self._add_barrier(number, step)
        for write, read in self._observations():
            self._add_synchronisation(write, read)

    def _add_barrier(self, number, step):
        """A thread that has returned arrives with its return, and departs no more."""
        arrivals = [next(e for e in self.histories[t] if e.number >= number) for t in step.threads]
        departures = [self.following[event] for event in arrivals if event.step]
        self.edges += itertools.product(arrivals, departures)

    def _observations(self):
        writes = [event for event in self.accesses if event.action in _WRITES]
        for read in (event for event in self.accesses if event.action in _READS):
            candidates = [write for write in writes if _overlap(write, read)]
            if "data" in read.step.buffer:
                if self.lenient:
                    yield from ((write, read) for write in candidates)
                continue
            # A flag's writes, and the reads between them, come in the order of their steps.
            chain = [read]
            for write in reversed([w for w in candidates if w.number < read.number]):
                chain.append(write)
                if self.lenient or all(_mutually_strong(*p) for p in itertools.pairwise(chain)):
                    yield write, read
                if write.action != "update":
                    break

    def _add_synchronisation(self, write, read):
        if not _mutually_strong(write, read):
            return
        before = [e for e in self.histories[write.thread] if e.number < write.number]
        after = [e for e in self.histories[read.thread] if e.number > read.number]
        releases = [e for e in before if e.action == "fence"]
        releases += [write] * (write.step.form.order == "release")
        acquires = [e for e in after if e.action == "fence"]
        acquires += [read] * (read.step.form.order == "acquire")
        for release, acquire in itertools.product(releases, acquires):
            if _mutually_strong(release, acquire):
                self.edges.append((release, acquire if self.lenient else self.following[acquire]))

    def verdict(self):
        index = {event: i for i, event in enumerate(self.events)}
        later = [0] * len(index)
        for a, b in self.edges:
            later[index[a]] |= 1 << index[b]
        for via, start in itertools.product(range(len(later)), repeat=2):
            if later[start] >> via & 1:
                later[start] |= later[via]

        def ordered(a, b):
            return later[index[a]] >> index[b] & 1 or later[index[b]] >> index[a] & 1

        def may_be_observed(write, store):
            """A strong write precedes what follows a strong read that happens to see it."""
            is_plain_store = store.action == "store" and not store.step.form.scope
            readers = (e for e in self.accesses if e.action in _READS and _overlap(e, write))
            return (self.lenient and is_plain_store and write.action in _WRITES) and any(
                _mutually_strong(read, write) and later[index[read]] >> index[store] & 1
                for read in readers
            )

        def race(a, b):
            return not (ordered(a, b) or may_be_observed(a, b) or may_be_observed(b, a))

        pairs = itertools.combinations(self.accesses, 2)
        conflicts = [pair for pair in pairs if _conflict(*pair, self.lenient)]
        return Verdict(conflicts, [pair for pair in conflicts if race(*pair)])


def judge(program):
    """The program's Verdict, or None if that depends on the schedule."""
    strict, lenient = (_Graph(program, lenient).verdict() for lenient in (False, True))
    return strict if strict.races == lenient.races else None
