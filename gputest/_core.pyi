"""The C core. Private: use the names that gputest itself exports."""

from typing import Any

from numpy.typing import NDArray

from gputest._fields import Field

NUMBER_TYPES: tuple[str, ...]

def compare(
    actual: NDArray[Any],
    expected: NDArray[Any],
    fields: tuple[Field, ...],
    verdict_only: bool = False,
    path: int = 2,
    /,
) -> int | dict[str, Any] | None:
    """Compares in one pass. `path` is 0 for the reference, 1 for plain C and 2 for SIMD.

    Returns 0 for a match, 1 for a match that all zeros would have made too, None if the shapes
    differ, and otherwise the fields of a `_mismatch.Tally`.
    """
