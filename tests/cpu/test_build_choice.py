"""The build that runs and the checks that watch it are separate choices."""

import numpy as np
import pytest

import gputest
from gputest import Out, _core

pytestmark = pytest.mark.usefixtures("cpu")

# Only -G keeps a load whose value is never used, and this one faults.
DEAD_LOAD = """__global__ void k(int* null) {
  int unused = *null;
}"""
RACE = """__global__ void k(int* out) {
  *out = threadIdx.x; // here
}"""
BUILDS = pytest.mark.parametrize(
    "ptx", [_core.PTX_OPTIMISED, _core.PTX_DEBUG], ids=["optimised", "debug"]
)


def build_that_runs(kernel):
    try:
        kernel[1, 1](None)
    except gputest.KernelError as error:
        return {"invalid-address": _core.PTX_DEBUG}[error.findings[0].kind]
    return _core.PTX_OPTIMISED


@pytest.mark.parametrize("wanted", [True, {"race"}, {"unwritten"}, False])
def test_any_check_selects_the_debug_build_by_default(wanted):
    with gputest.config(checks=wanted):
        ran = build_that_runs(gputest.compile(DEAD_LOAD).kernel("k"))
    assert ran == (_core.PTX_DEBUG if wanted else _core.PTX_OPTIMISED)


def test_a_launch_runs_the_build_that_it_names(run_with, checks):
    kernel = gputest.compile(DEAD_LOAD).kernel("k")
    for ptx in [_core.PTX_DEBUG, _core.PTX_OPTIMISED] * 2:
        run_with(build=ptx)
        assert build_that_runs(kernel) == ptx


@BUILDS
def test_checks_find_a_race_in_either_build(run_with, fails, ptx):
    run_with(build=ptx)
    assert fails(RACE, (1, 64), Out(1, "i4"))[0].kind == "race"


@BUILDS
def test_either_build_runs_without_checks(run_with, ptx):
    run_with(build=ptx)
    with gputest.config(checks=False):
        assert gputest.compile(RACE).kernel("k")[1, 64](np.int32([-1]))[0][0] in range(64)


def test_an_unknown_build_is_refused(run_with):
    run_with(build=2)
    with pytest.raises(ValueError, match="no such build"):
        gputest.compile(RACE).kernel("k")[1, 1](Out(1, "i4"))
