"""Values that were never set, within one launch."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.mark.parametrize(
    "memory", ["__shared__ float v[2];", "float v[2];", "float* v = new float[2];"]
)
def test_unset_memory_reads_as_nan_when_it_is_not_checked(memory):
    source = (
        f"__global__ void k(float* out, int i) {{ {memory} v[i] = 1; *out = v[1 - i] + v[i]; }}"
    )
    with gputest.config(checks={"out-of-bounds"}):
        assert np.isnan(gputest.compile(source).kernel("k")[1, 1](Out(1, "f4"), 0)[0])


@pytest.mark.parametrize(
    ("use", "what"),
    [("if (x * 2 + 1 > 5) *out = 1;", "a branch"), ("out[x & 1] = 1;", "an address")],
)
def test_an_unset_register_is_found_where_it_decides_something(fails, use, what):
    source = f"""__global__ void k(int* out) {{
      int x;
      if (threadIdx.x != 9) x = 0;
      {use} // here
    }}"""
    finding, message = fails(source, (1, 32), np.zeros(2, "i4"))
    assert (finding.kind, finding.thread) == ("uninitialized", (9, 0, 0))
    assert what in message


@pytest.mark.parametrize(
    "harmless",
    [
        "and.b32 %0, unset, 0;",
        "or.b32 %0, unset, -1; not.b32 %0, %0;",
        "shl.b32 %0, unset, 8; and.b32 %0, %0, 255;",
        "prmt.b32 %0, unset, 0, 0x4567;",
        "setp.eq.s32 p, %1, 0; selp.b32 %0, 0, unset, p;",
        "mov.b64 wide, {%1, unset}; cvt.u32.u64 %0, wide;",
        "bfi.b32 %0, %1, unset, 0, 16; cvt.u16.u32 half, %0; "
        "setp.ne.s16 p, half, 0; selp.b32 %0, 1, 0, p;",
    ],
)
def test_unset_bits_that_are_thrown_away_are_no_alarm(harmless):
    registers = ".reg .b32 unset; .reg .b64 wide; .reg .b16 half; .reg .pred p;"
    source = f"""__global__ void k(int* out, int zero) {{
      int x;
      asm volatile("{{ {registers} {harmless} }}" : "=r"(x) : "r"(zero));
      if (x == 0) out[x] = 1;
    }}"""
    cmp(gputest.compile(source).kernel("k")[1, 1](Out(1, "i4"), 0)[0], 1)
