"""Draws where two arrays differ. It needs matplotlib."""

import io
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from gputest._compare._fields import Name, is_record
from gputest._compare._mismatch import Array, Comparison, matches
from gputest._errors import MismatchError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELLS_IN_A_LINE, _CELLS_ON_A_SIDE = 1000, 200
_RED = "#d62728"


def _edges(length: int, most: int) -> Array:
    return np.linspace(0, length, min(length, most) + 1).astype(int)


def _wrong_cells(comparison: Comparison, view: tuple[Any, ...], edges: list[Array]) -> Array:
    """The core judges each cell, so that the picture shows every mismatch, even a lone one."""
    actual = comparison.core_actual[view]
    expected = np.broadcast_to(comparison.core_expected, comparison.core_actual.shape)[view]
    spans = [[slice(*ends) for ends in pairwise(axis)] for axis in edges]
    wrong = np.zeros([len(axis) for axis in spans], bool)

    def differs(*box: slice) -> bool:
        return not matches(actual[box], expected[box], comparison.fields)

    for i, band in enumerate(spans[0]):
        if differs(band):
            wrong[i] = [differs(band, part) for part in spans[1]] if len(spans) > 1 else True
    return wrong


def _as_floats(values: Array) -> Array:
    with np.errstate(all="ignore"):
        values = abs(values) if values.dtype.kind == "c" else values
        floats = np.asarray(values.astype(np.longdouble), np.float64)
    return np.where(abs(floats) < 1e300, floats, np.nan)  # matplotlib subtracts the limits


def _draw_line(figure: "Figure", places: Array, sides: list[Array], wrong: Array) -> None:
    axes = figure.subplots()
    style = {"marker": "."} if len(places) < 100 else {}
    axes.plot(places[:-1], sides[1], color="0.7", linewidth=4, label="expected", **style)  # type: ignore[arg-type]
    axes.plot(places[:-1], sides[0], color="#1f77b4", linewidth=1, label="actual", **style)  # type: ignore[arg-type]
    bounds = places[np.flatnonzero(np.diff(wrong, prepend=False, append=False))] - 0.5
    spans = [(start, end - start) for start, end in bounds.reshape(-1, 2)]
    axes.broken_barh(
        spans, (0, 1), transform=axes.get_xaxis_transform(), color=_RED, alpha=0.3, label="wrong"
    )
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    axes.set_xlabel("index")
    figure.legend(loc="outside right center")


def _draw_plane(figure: "Figure", edges: list[Array], sides: list[Array], wrong: Array) -> None:
    from matplotlib.colors import ListedColormap

    known = np.concatenate([side[np.isfinite(side)] for side in sides])
    low, high = (known.min(), known.max()) if known.size else (0, 1)
    extent = (-0.5, edges[1][-1] - 0.5, edges[0][-1] - 0.5, -0.5)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    common: dict[str, Any] = {"extent": extent, "aspect": "auto", "interpolation": "nearest"}
    images = [panels[i].imshow(sides[i], vmin=low, vmax=high, **common) for i in range(2)]
    panels[2].imshow(wrong, ListedColormap(["0.93", _RED]), vmin=0, vmax=1, **common)
    if wrong.mean() < 0.002:  # a lone cell is hard to see
        rows, columns = (axis[at] for axis, at in zip(edges, wrong.nonzero(), strict=True))
        panels[2].scatter(columns, rows, 80, facecolors="none", edgecolors=_RED)
    figure.colorbar(images[0], ax=panels[:2])
    for panel, title in zip(panels, ("actual", "expected", "wrong"), strict=True):
        panel.set_title(title)
        panel.locator_params(integer=True, min_n_ticks=1)


def draw(error: MismatchError) -> bytes | None:
    """A PNG of the two longest axes, through the worst element; or None if there can be none."""
    comparison, worst = error._comparison, error.worst
    if comparison is None or not worst:
        return None
    try:
        from matplotlib.figure import Figure
    except ImportError:
        return None
    shape = comparison.actual.shape
    longest = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    shown = sorted(longest[:1] + [axis for axis in longest[1:2] if shape[axis] > 1])
    view = tuple(slice(None) if axis in shown else at for axis, at in enumerate(worst))
    most = _CELLS_IN_A_LINE if len(shown) == 1 else _CELLS_ON_A_SIDE
    edges = [_edges(shape[axis], most) for axis in shown]
    sides = []
    for array in comparison[:2]:
        values: Any = np.broadcast_to(array, shape)[view][np.ix_(*(axis[:-1] for axis in edges))]
        for step in error._field if is_record(array.dtype) else ():
            values = values[
                step if isinstance(step, str) else (*(slice(None),) * len(shown), *step)
            ]
        sides.append(_as_floats(values))

    figure = Figure((9, 3.2), layout="constrained")
    wrong = _wrong_cells(comparison, view, edges)
    if len(shown) == 1:
        _draw_line(figure, edges[0], sides, wrong)
    else:
        _draw_plane(figure, edges, sides, wrong)
    index = ", ".join(":" if axis in shown else str(at) for axis, at in enumerate(worst))
    field = str(Name(error._field))
    part = f"; showing [{index}]{field}" if field or len(shown) < len(shape) else ""
    figure.suptitle(f"{error.count} of {comparison.actual.size} differ{part}", parse_math=False)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
