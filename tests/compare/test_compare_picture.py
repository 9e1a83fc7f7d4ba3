"""The picture of where two arrays differ."""

import io
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from gputest import MismatchError, cmp, cmpWithinTolerance


def mismatch(actual, expected):
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(actual, expected)
    return caught.value


def test_the_picture_marks_what_is_wrong_and_not_what_is_near():
    def redness(wrong_rows):
        expected = np.ones((1000, 1000), "f4")
        actual = expected + 1e-4
        actual[wrong_rows, 3::5] = 2
        pixels = np.asarray(Image.open(io.BytesIO(mismatch(actual, expected)._repr_png_())))
        rows = (pixels[..., :3] == (0xD6, 0x27, 0x28)).all(axis=2).sum(axis=1)
        return rows.sum(), np.average(np.arange(len(rows)), weights=rows)

    top, bottom, everywhere = map(redness, (slice(0, 250), slice(750, None), slice(None)))
    assert top[0] == pytest.approx(everywhere[0] / 4, rel=0.1)
    assert top[1] < everywhere[1] < bottom[1]


RECORDS = np.zeros(9, [("$x", "f4"), ("inner", [("v", "i2", (2, 2))], 3)])
RECORDS["inner"]["v"][4, 2, 1] = 1


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([1], [2]),
        (np.arange(10**5), 0),
        (np.zeros((4, 1, 30, 20), bool), True),
        ([[np.nan, np.nan]] * 2, np.inf),
        ([1e308, -1e308, 1j], 0),
        ([2**2000, 1], [0.5, 1]),
        (np.ones((3, 1), ml_dtypes.bfloat16), 2),
        (RECORDS, np.zeros_like(RECORDS)),
        (RECORDS.reshape(3, 3), 0),
    ],
)
def test_any_mismatch_can_be_drawn(actual, expected):
    assert mismatch(actual, expected)._repr_png_().startswith(b"\x89PNG")


def test_where_there_is_no_picture(monkeypatch):
    assert mismatch(1, 2)._repr_png_() is None
    assert mismatch([1], [1, 2])._repr_png_() is None
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert mismatch([1], [2])._repr_png_() is None


def test_a_pickled_mismatch_leaves_its_arrays_behind():
    with pytest.raises(MismatchError) as caught:
        cmp(np.ones(10**5), 0)
    pickled = pickle.dumps(caught.value)
    assert len(pickled) < 2000
    assert (str(pickle.loads(pickled)), pickle.loads(pickled).count) == (str(caught.value), 10**5)
