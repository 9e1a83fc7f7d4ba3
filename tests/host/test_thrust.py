"""Thrust's algorithms against NumPy, at sizes that span many blocks.

A file takes long to build, so one test runs all of a file's cases, and each is a function here.
"""

from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import cmp, cmpWithinTolerance

N = 50_003
RNG = np.random.default_rng(0)
INTS = RNG.integers(-1000, 1000, N, "i4")
RUNS = np.cumsum(RNG.random(N) < 0.1, dtype="i4")
FLOATS = RNG.standard_normal(N, "f4")
BODY = np.dtype([("x", "f4"), ("y", "f4"), ("kind", "i1")], align=True)


def maps(module):
    cmp(module.host("filled")(N, 2.5), np.full(N, 2.5, "f4"))
    assert module.host("filled")(0, 1).shape == (0,)
    x = gputest.empty(N, "i4")
    module.host("sequence")(x, N, 5, 2)
    cmp(x.to_host(), 5 + 2 * np.arange(N))
    cmpWithinTolerance(module.host("axpy").run(2, FLOATS, y=FLOATS)["y"], 3 * FLOATS)
    x, sums = gputest.to_device(np.arange(N, dtype="f8")), gputest.empty(N - 1, "f8")
    module.host("add")(x[1:], x[:-1], sums, N - 1)
    cmp(sums.to_host(), 2 * np.arange(N - 1) + 1)
    x = gputest.to_device(INTS)
    module.host("weigh_by_index")(x, N)
    cmp(x.to_host(), INTS * np.arange(N))


def random_bodies(module):
    bodies = module.host("draw")(N // 10)
    assert bodies.dtype == BODY
    modulus = 2**31 - 1
    states = np.array([pow(48271, i + 1, modulus) for i in range(2 * len(bodies))])
    points = np.stack([bodies["x"], bodies["y"]], 1)
    cmpWithinTolerance(points.ravel(), 16 * (states - 1) / (modulus - 1), rtol=1e-6)
    cmp(bodies["kind"], 1)
    expected = np.histogram2d(bodies["y"], bodies["x"], 16, [[0, 16], [0, 16]])[0]
    cmp(module.host("count")(bodies, 16), expected.ravel())


def reductions(module):
    assert module.host("sum")(INTS) == INTS.sum()
    r = module.host("sums_by_key").run(RUNS, INTS)
    cmp(r["keys"], np.unique(RUNS))
    cmp(r.value, np.bincount(RUNS - RUNS[0], INTS))
    cmp(module.host("scan")(INTS, True), INTS.cumsum())
    cmp(module.host("scan")(INTS, False), 10 + INTS.cumsum() - INTS)
    maxima = module.host("running_maximum")(gputest.to_device(INTS), N)
    cmp(maxima, [-5000, *np.maximum.accumulate(INTS)[:-1]])
    assert module.main().returncode == 28


def selections(module):
    cmp(module.host("odd_ones")(INTS), INTS[INTS % 2 == 1])
    cmp(module.host("without_repeats")(RUNS), np.unique(RUNS))


def sorts(module):
    cmp(module.host("sorted")(INTS), np.sort(INTS))
    cmp(module.host("sorted")(INTS[:100]), np.sort(INTS[:100]))
    keys, values = module.host("sort_by_key").run(FLOATS, np.arange(N, dtype="i4"))
    cmp(keys, np.sort(FLOATS))
    cmp(FLOATS[values], keys)
    entries = np.zeros(N, np.dtype([("rank", "i2"), ("weight", "f4")], align=True))
    entries["rank"], entries["weight"] = INTS, FLOATS.round(1)
    on_device = gputest.to_device(entries)
    module.host("sort_by_weight")(on_device, N)
    cmp(on_device.to_host(), entries[np.argsort(-entries["weight"], kind="stable")])


def line_of(finding):
    return Path(finding.file).read_text().splitlines()[finding.line - 1]


def mistakes(module):
    with pytest.raises(gputest.KernelError, match=r"(?s)bad_alloc.*1ull << 50"):
        module.host("allocate_too_much")()
    with pytest.raises(gputest.KernelError, match=r"past the end of 'x', at x\[100\]") as overrun:
        module.host("fill_too_far")(gputest.zeros(100, "i4"), 100)
    if gputest.info().backend == "cpu":
        assert "// overruns" in line_of(overrun.value.findings[0])
        with pytest.raises(gputest.KernelError, match="// maps") as stray:
            module.host("count")([(0, 16, 1)], 16)
        assert "// counts" in line_of(stray.value.findings[0])
        with pytest.raises(gputest.KernelError, match=r"(?s)race.*x \+ 1000"):
            module.host("shift_in_place")(gputest.zeros(N, "f4"), N)
        partly_set = gputest.empty(5000, "i4")
        partly_set[:4000].copy_from(INTS[:4000])
        with pytest.raises(gputest.KernelError, match=r"uninitialized.*reaches its result"):
            module.host("running_maximum")(partly_set, 5000)


@pytest.mark.parametrize(
    ("name", "cases"),
    [("elementwise", [maps, random_bodies, reductions, selections]), ("sorts", [sorts])],
    ids=["elementwise", "sorts"],
)
def test_thrust(backend, name, cases):
    module = gputest.compile(f"{name}.cu")
    for checks in True, False:
        with gputest.config(checks=checks):
            for case in cases:
                case(module)
    if name == "elementwise":
        mistakes(module)
