"""Timing a kernel over many launches."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from gputest import _settings
from gputest._errors import ArgumentError
from gputest._launch._kernel import Result


def _in_units(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.4g} {unit}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Timing:
    """The seconds that each launch took, without copies. The cpu backend times its interpreter."""

    __module__ = "gputest"

    seconds: tuple[float, ...]
    device_name: str

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.seconds)

    @property
    def stdev(self) -> float:
        return statistics.pstdev(self.seconds)

    @property
    def min(self) -> float:
        return min(self.seconds)

    @property
    def max(self) -> float:
        return max(self.seconds)

    def __repr__(self) -> str:
        spread = f"{_in_units(self.min)} to {_in_units(self.max)}"
        return f"<Timing {_in_units(self.median)} ({spread}), {self._conditions()}>"

    def _conditions(self) -> str:
        return f"over {len(self.seconds)} launches on {self.device_name}"

    def _repr_html_(self) -> str:
        from gputest._notebook import _html

        names = "median", "mean", "stdev", "min", "max"
        figures = [_in_units(getattr(self, name)) for name in names]
        return _html.panel("Timing", self._conditions(), _html.table(names, [figures]))


def measure(
    launch: Callable[..., Result], /, *positional: object, repeats: int = 20, **keywords: object
) -> Timing:
    """Times `launch(*positional, **keywords)`, where `launch` is `kernel[grid, block]` or a `.run`.

    It runs once with the checks on, which also warms it up, and then `repeats` times without them.
    """
    if not isinstance(repeats, int) or repeats < 1:
        raise ArgumentError(f"repeats must be a whole number from 1, not {repeats!r}")
    first = launch(*positional, **keywords) if callable(launch) else None
    if not isinstance(first, Result):
        raise ArgumentError(
            f"measure takes a launch, such as kernel[grid, block] or function.run, not {launch!r}"
        )
    with _settings.config(checks=False):
        launch(*positional, **keywords)  # on the cpu backend, this is another build
        seconds = tuple(launch(*positional, **keywords).seconds for _ in range(repeats))
    return Timing(seconds=seconds, device_name=first._device_name)
