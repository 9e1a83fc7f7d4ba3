"""The core under ASan and UBSan: on the seeds, on mutants of them, and short of memory."""

import re
import sys
from pathlib import Path

import pytest
from fuzz_builds import TARGETS
from fuzz_seeds import HEADER, setting

sys.path.append(str(Path(__file__).parents[1] / "check"))
from bug_cases import CASES

MUTANTS = {"ptx": 2000, "debug": 1000, "names": 3000, "cache": 400, "interpreter": 1000}


def test_known_bugs_are_found(replay, seeds):
    known_bugs = seeds("known_bugs")
    cases = {f"{case.file[:-3]}-{case.name}": case for case in CASES}
    judged = 0
    for name, printed in zip(
        known_bugs, replay("interpreter", "show", *known_bugs.values()), strict=True
    ):
        case, found = cases[name], re.findall(r"\[([\w-]+):(\d+)", printed.partition("\n")[0])
        assert printed.startswith("_Z1k"), name
        if case.size is None and case.out == "zeros":  # as the target's arrays are
            assert bool(found) == (case.kind != "none"), f"{name}: {printed}"
            assert all(kind in case.kind.split("|") for kind, _ in found), f"{name}: {printed}"
            assert all(int(line) in case.marked_lines for _, line in found), f"{name}: {printed}"
            judged += 1
    assert judged >= 15


def test_signatures_and_layouts_are_reached(replay, seeds):
    given = seeds("debug")
    printed = dict(zip(given, replay("debug", "show", *given.values()), strict=True))
    assert "k(node* out, const double* in, Base b)" in printed["seeds-0"]
    assert "float .weights[0][1] at 20" in printed["seeds-0"]
    for name in ("k.c", "function"):
        assert "lerp(const point* a, point b, real t)" in printed[name]


def test_an_entry_is_decoded_only_with_its_checksum(replay, seeds):
    given = seeds("cache")
    whole, bare = replay("cache", "show", given["seeds-0"], given["seeds-0-entry"])
    assert whole.startswith("k(node* out")
    assert whole.endswith("loaded\n")
    assert bare == "the entry was passed over"


@pytest.mark.parametrize("target", TARGETS)
def test_no_mutant_crashes_the_core(replay, seeds, target):
    given = seeds(target).values()
    each = MUTANTS.get(target, 1000) // len(given)
    accepted = sum(map(int, replay(target, each, *given)))
    assert accepted > each * len(given) / 10, "too few get far"


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("ptx", "seeds-1"),
        ("debug", "seeds-0"),
        ("debug", "k.c"),
        ("names", "seeds-1"),
        ("cache", "k.c"),
    ],
)
def test_each_allocation_fails_in_turn(replay, seeds, target, name):
    assert int(replay(target, "starve", seeds(target)[name])[0]) > 20


FOUR_BUGS = """.entry k(.param .u64 out) {
.reg .pred p; .reg .b32 t, v; .reg .b64 a; .shared .b32 s[2];
ld.param.u64 a, [out]; mov.u32 t, %tid.x;
.loc 1 1 1
st.global.b32 [a], t; st.global.b32 [a+256], t;
bar.sync 0; membar.gl; atom.global.add.u32 v, [a+4], 1; bar.warp.sync 1;
ld.shared.b32 v, [s]; setp.eq.b32 p, v, 0; @p ret;
st.global.b32 [a+8], 0;
}
.file 1 "k.cu"
"""


def test_no_failed_allocation_drops_a_finding(replay):
    given = setting(threads=(2, 1), ticks=9) + HEADER + FOUR_BUGS
    found = set(re.findall(r"\[([\w-]+):", replay("interpreter", "show", given)[0]))
    assert found == {"race", "out-of-bounds", "sync", "uninitialized"}
    assert int(replay("interpreter", "starve", given)[0]) > 500


# What a block stores depends on how many blocks stored before it, and on the clock.
RACING_BLOCKS = """.entry k(.param .u64 out) {
.reg .b32 b, t, v; .reg .b64 a;
ld.param.u64 a, [out]; mov.u32 b, %ctaid.x; mov.u32 t, %clock;
ld.global.b32 v, [a]; mad.lo.u32 v, v, 33, b; xor.b32 v, v, t; st.global.b32 [a], v;
}
"""


@pytest.mark.parametrize("runners", [2, 4])
def test_racing_blocks_give_one_result_while_allocations_fail(replay, runners):
    given = setting(blocks=40, threads=(1, 1), runners=runners, ticks=999) + HEADER + RACING_BLOCKS
    assert "[race:" in replay("interpreter", "show", given)[0]
    counts = set(replay("interpreter", "starve", given, given))
    alone = replay("interpreter", "starve", given.replace(f" {runners} 999", " 1 999"))[0]
    assert len(counts) == 1
    assert int(counts.pop()) > int(alone), "the other runners allocate too"


@pytest.mark.parametrize("target", ["debug", "cache", "interpreter"])
def test_each_kind_of_allocation_fails_once(replay, seeds, target):
    assert sum(map(int, replay(target, "sample", *seeds(target).values()))) > 50
