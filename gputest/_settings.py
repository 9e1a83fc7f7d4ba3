"""The settings, and the precedence of their sources."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from numbers import Integral, Real
from types import EllipsisType
from typing import Any, NamedTuple

from gputest import _core, _harness
from gputest._errors import ArgumentError

ALL_CHECKS = (1 << len(_core.FINDING_KINDS)) - 1


class Settings(NamedTuple):
    backend: str = "auto"
    device: int = 0
    checks: int = ALL_CHECKS  # bit N stands for FINDING_KINDS[N]
    timeout: float = 60.0  # 0 for none
    schedule: int | None = None  # a seed
    compile_commands: str | None = None  # an absolute path


Layer = tuple[tuple[str, Any], ...]  # checked (name, value) pairs; a later one wins

_ENVIRONMENT = tuple(f"GPUTEST_{name.upper()}" for name in Settings._fields)
_MAY_BE_NONE = "timeout", "schedule", "compile_commands"  # for the others, None changes nothing
_scoped: ContextVar[Layer] = ContextVar("gputest settings", default=())
_configured: Layer = ()


def _backend(value: Any) -> str:
    if not isinstance(value, str) or value not in ("auto", "cuda", "cpu"):
        raise ValueError('"auto", "cuda" or "cpu"')
    return value


def _device(value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < 2**31:
        raise ValueError("a GPU's index, from 0")
    return operator.index(value)


def _checks(value: Any) -> int:
    import numpy as np  # not sooner, so that a worker can start first

    if isinstance(value, bool | np.bool_):
        return ALL_CHECKS if value else 0
    # A mapping would give its keys, whatever their values say.
    is_set = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    kinds = list(value) if is_set else [value]
    if any(kind not in _core.FINDING_KINDS for kind in kinds):
        raise ValueError(f"true, false, or a set of these: {', '.join(_core.FINDING_KINDS)}")
    return sum(1 << _core.FINDING_KINDS.index(kind) for kind in set(kinds))


def _timeout(value: Any) -> float:
    if value is None:
        return 0.0
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise ValueError("a number of seconds above 0, or None")
    return float(value) if math.isfinite(value) else 0.0


def _schedule(value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**64:
        raise ValueError("a seed, which is a whole number from 0 and below 2**64, or None")
    return int(value)


def _compile_commands(value: Any) -> str | None:
    if value is None:
        return None
    path = os.fsdecode(value) if isinstance(value, str | os.PathLike) else ""
    if not path or "\0" in path:
        raise ValueError("the path of a compile_commands.json or of its folder, or None")
    return os.path.abspath(os.path.expanduser(path))


_CHECKERS: dict[str, Callable[[Any], Any]] = {
    "backend": _backend,
    "device": _device,
    "checks": _checks,
    "timeout": _timeout,
    "schedule": _schedule,
    "compile_commands": _compile_commands,
}


def check(name: str, value: object, source: str | None = None) -> Any:
    """The value in the form that `Settings` holds."""
    try:
        return _CHECKERS[name](value)
    except ValueError as error:
        raise ArgumentError(f"{source or name} cannot be {value!r}: use {error}") from None


def _from_text(name: str, text: str) -> object:
    word = text.strip().lower()
    if name == "checks":
        if word in ("1", "true", "yes", "on", "all", "0", "false", "no", "off", "none"):
            return word in ("1", "true", "yes", "on", "all")
        return word.replace(",", " ").split()
    if name == "backend" and "," in word:  # pytest runs marked tests on each; others use the first
        listed = word.replace(",", " ").split()
        return listed[0] if listed and {*listed} <= {"cuda", "cpu"} else text
    if name in _MAY_BE_NONE and word == "none":
        return None
    if name == "compile_commands":
        return text
    try:
        return {"device": int, "timeout": float, "schedule": int}.get(name, str)(word)
    except ValueError:
        return text


def _from_toml(name: str, value: object) -> object:
    """A list of words, and 0 or 1 for the checks, mean what they do as text."""
    if name == "checks" and type(value) is int and value in (0, 1):
        return bool(value)
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        if name == "backend":
            return _from_text(name, ",".join(value))
        if name == "checks":
            return [item.strip().lower() for item in value]
    return value


def parse(values: Iterable[object], sources: Iterable[str]) -> Layer:
    """Reads a text or a TOML value for each setting, where "" leaves it unset."""
    layer = []
    for name, value, source in zip(Settings._fields, values, sources, strict=True):
        if value != "":
            meant = _from_text(name, value) if isinstance(value, str) else _from_toml(name, value)
            layer.append((name, check(name, meant, source)))
    return tuple(layer)


@lru_cache(maxsize=64)
def _resolve(
    ini: Layer, environment: tuple[str, ...], stronger: Layer, default_gpu: Callable[[], int] | None
) -> Settings:
    given = dict(ini + parse(environment, _ENVIRONMENT) + stronger)
    if default_gpu and "device" not in given and given.get("backend") != "cpu":
        given["device"] = default_gpu()
    return Settings(**given)


def current() -> Settings:
    environment = _core.read_environment(_ENVIRONMENT)
    stronger = _harness.options + _configured + _harness.this_test + _scoped.get()
    return _resolve(_harness.ini, environment, stronger, _harness.default_gpu)


def _layer(*values: object) -> Layer:
    given = zip(Settings._fields, values, strict=True)
    return tuple(
        (name, check(name, value))
        for name, value in given
        if value is not ... and (value is not None or name in _MAY_BE_NONE)
    )


def configure(
    *,
    backend: str | None = None,
    device: int | None = None,
    checks: bool | Iterable[str] | None = None,
    timeout: float | EllipsisType | None = ...,
    schedule: int | EllipsisType | None = ...,
    compile_commands: str | os.PathLike[str] | EllipsisType | None = ...,
) -> None:
    """Changes settings for the whole process. `timeout=None` removes the limit."""
    global _configured
    layer = _layer(backend, device, checks, timeout, schedule, compile_commands)
    _configured = tuple(dict(_configured + layer).items())


def config(
    *,
    backend: str | None = None,
    device: int | None = None,
    checks: bool | Iterable[str] | None = None,
    timeout: float | EllipsisType | None = ...,
    schedule: int | EllipsisType | None = ...,
    compile_commands: str | os.PathLike[str] | EllipsisType | None = ...,
) -> AbstractContextManager[None]:
    """Changes settings inside a `with` block, for this thread. `timeout=None` removes the limit."""
    return _scope(_layer(backend, device, checks, timeout, schedule, compile_commands))


@contextmanager
def _scope(layer: Layer) -> Iterator[None]:
    token = _scoped.set(_scoped.get() + layer)
    try:
        yield
    finally:
        _scoped.reset(token)
