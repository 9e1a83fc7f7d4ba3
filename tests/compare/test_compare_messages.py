"""What a failure tells the user, and what it saves."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import gputest
from gputest import MismatchError, cmp, cmpWithinTolerance


def mismatch(*arguments, **options):
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(*arguments, **options)
    return caught.value


def patterns(actual, expected):
    lines = str(mismatch(actual, expected)).splitlines()
    return "\n".join(line for line in lines if line.startswith("pattern: "))


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32) + 1


def test_the_whole_message():
    error = mismatch(np.float32([1, 2.5, 3, 108]), np.float32([1, 2, 3, 100]))
    assert (error.count, error.first, error.worst) == (2, (1,), (3,))
    assert str(error).splitlines() == [
        "2 of 4 elements (50%) differ with rtol=0.001, atol=1e-05",
        "shape (4,); actual is float32, expected is float32",
        "mismatches:",
        "  [1]: actual 2.5, expected 2.0",
        "  [3]: actual 108.0, expected 100.0",
        "worst absolute error: 8 at [3]: actual 108.0, expected 100.0",
        "worst relative error: 0.25 at [1]: actual 2.5, expected 2.0",
        "worst ULP error: 2097152 at [1]: actual 2.5, expected 2.0",
        "would pass with: rtol=0.001, atol=8; or rtol=0.25, atol=1e-05",
    ]


def test_the_worst_is_a_mismatch_not_a_large_error_that_passes():
    assert mismatch([1001000.0, 1.5], [1e6, 1.0], rtol=0.01).worst == (1,)


def test_nan_is_the_worst_and_hides_no_other_error():
    error = mismatch([9.0, np.nan, 1.0], [1.0, 1.0, 1.0])
    assert (error.first, error.worst) == ((0,), (1,))
    assert "worst absolute error: 8 at [0]" in str(error)
    assert "no tolerance would pass" in str(error)


def test_equal_nan_is_suggested_where_both_sides_have_one():
    assert "would pass with: equal_nan=True" in str(mismatch([np.nan], [np.nan]))


def test_a_float_and_a_double_that_differ_never_print_alike():
    with pytest.raises(MismatchError, match=r"0\.10000000149011612, expected 0\.1\n(.|\n)*round"):
        cmp(np.float32([0.1]), 0.1)


def test_large_integers_are_printed_in_full():
    assert f"actual {2**70 + 1}, expected {2**70}" in str(mismatch(2**70 + 1, 2**70))


def test_a_share_short_of_all_is_not_100_percent():
    assert "(over 99.9%)" in str(mismatch(np.arange(10**5), 0))


@pytest.mark.parametrize(
    ("shape", "where", "words"),
    [
        ((1000,), np.s_[768:], "only the tail is wrong: the last 232 of 1000, from [768] on"),
        ((1000,), np.s_[-1], "only the tail is wrong: the last 1 of 1000, from [999] on"),
        ((1000,), np.s_[31::32], "only every 32nd element is wrong, from [31] on"),
        ((1000,), np.s_[::2], "only every 2nd element is wrong, from [0] on"),
        ((1000,), [0, 32, 96, 320, 960], "only some of every 32nd"),
        ((1000,), np.s_[256:512], "only [256:512] is wrong"),
        ((1000,), [0, 999], "only the border"),
        ((40, 50), np.s_[:, 48:], "only [:, 48:50] is wrong"),
        ((40, 50), np.s_[0], "only [0, :] is wrong, on the border"),
        ((40, 50), np.s_[:, 7], "all in [:, 7]"),
    ],
)
def test_a_wrong_region_is_described(shape, where, words):
    expected = noise(*shape)
    actual = expected.copy()
    actual[where] += 1
    assert words in patterns(actual, expected)


@pytest.mark.parametrize(
    ("shape", "depth"), [((40, 50), 1), ((4, 4), 1), ((40, 50), 2), ((40, 50, 3), 1)]
)
def test_a_wrong_border_is_described_with_its_depth(shape, depth):
    expected = noise(*shape)
    actual = expected + 1
    actual[depth:-depth, depth:-depth] = expected[depth:-depth, depth:-depth]
    assert f"only the border is wrong, {depth} deep" in patterns(actual, expected)


def test_an_all_zero_result_is_described():
    assert "all still zero" in patterns(np.zeros(100, np.float32), noise(100))


def test_a_result_whose_wrong_values_are_zero_is_described():
    expected = noise(100)
    actual = np.zeros_like(expected)
    actual[:64] = expected[:64]
    assert "all still zero" not in patterns(actual, expected)
    assert "every wrong value is still zero" in patterns(actual, expected)


def test_a_transposed_result_is_described():
    square, oblong = noise(9, 9), noise(5, 9)
    assert "transposed" in patterns(square.T, square)
    assert "transposed" in patterns(oblong.T, oblong)
    assert "transposed" in patterns(oblong.T.reshape(5, 9).copy(), oblong)


def test_a_shifted_result_is_described_with_its_direction():
    values = noise(100)
    assert "actual[i + 1] matches expected[i]" in patterns(np.roll(values, 1), values)
    assert "actual[i] matches expected[i + 1]" in patterns(np.roll(values, -1), values)


@pytest.mark.parametrize("shape", [(4096,), (64, 64), (16, 16, 16)])
@pytest.mark.parametrize("share", [0.002, 0.1, 0.5, 0.9, 1])
def test_scattered_errors_have_no_pattern(shape, share):
    expected = noise(*shape)
    wrong = np.random.default_rng(1).random(shape) < share
    wrong.flat[0] = True
    assert patterns(expected + wrong, expected) == ""


def test_pytest_shows_the_users_line(tmp_path):
    (tmp_path / "test_user.py").write_text(
        "from gputest import cmp\ndef test_a(): cmp(1, 2)\ndef test_b(): cmp('1', 2)\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(gputest.__file__).parents[1])}
    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "test_user.py:2: MismatchError" in run.stdout
    assert "test_user.py:3: ArgumentError" in run.stdout
    assert "gputest/_" not in run.stdout


def test_a_match_saves_nothing(tmp_path):
    assert cmp([1], [1], save_to=tmp_path / "folder")
    assert not any(tmp_path.iterdir())


def test_a_mismatch_saves_both_arrays_as_npy_and_text(tmp_path):
    folder, expected = tmp_path / "new" / "folder", noise(3, 4).T
    assert str(folder) in str(mismatch(expected + 1, expected, save_to=str(folder)))
    assert len(list(folder.iterdir())) == 4
    for name, array in ("actual", expected + 1), ("expected", expected):
        assert np.array_equal(np.load(folder / f"{name}.npy"), array)
        assert np.array_equal(np.loadtxt(folder / f"{name}.txt", np.float32), array)


def test_large_arrays_are_not_saved_as_text(tmp_path):
    mismatch([1], [2], save_to=tmp_path)
    mismatch(noise(10**5), noise(10**5 + 1), save_to=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["actual.npy", "expected.npy"]
    assert np.array_equal(np.load(tmp_path / "actual.npy"), noise(10**5))


@pytest.mark.parametrize(
    "actual",
    [
        np.ones(3, ml_dtypes.bfloat16),
        np.ones(3, ">c8"),
        np.ones(3, np.dtype([("a", "u1"), ("b", "f8", 2)], align=True)),
        np.ones(3, "f4,i2")[["f1", "f0"]],
        np.ones(3, [("a", ml_dtypes.bfloat16, 2)]),
        2**70,
    ],
)
def test_saved_arrays_load_with_their_values(tmp_path, actual):
    assert "saved both" in str(mismatch(actual, 0, save_to=tmp_path))
    assert cmp(np.load(tmp_path / "actual.npy"), actual)


def test_saving_over_a_mapped_operand_leaves_it_intact(tmp_path):
    np.save(tmp_path / "actual.npy", noise(5000))
    mapped = np.load(tmp_path / "actual.npy", mmap_mode="r")
    mismatch(np.zeros(5000), mapped, save_to=tmp_path)
    assert cmp(mapped, noise(5000))


def test_a_failed_save_does_not_hide_the_mismatch(tmp_path):
    (tmp_path / "file").touch()
    error = mismatch([1, 2], [1, 3], save_to=tmp_path / "file" / "folder")
    assert error.first == (1,)
    assert "1 of 2 elements" in str(error)
    assert "could not save" in str(error).splitlines()[-1]
