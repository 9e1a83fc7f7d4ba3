"""A -G function is parsed when a launch first needs it."""

import gputest
from gputest import Out

SOURCE = r"""
__device__ __noinline__ int braces(int x) {
  asm volatile("// } in a comment\n/* }\n{{ */\n{\n.reg .b32 t;\nadd.s32 t, %0, 1;\n"
               "mov.b32 %0, t;\n}\n" : "+r"(x));
  return x;
}
__device__ __noinline__ int own_table() {
  int x;
  asm volatile("{ .global .u32 table = 40; ld.global.u32 %0, [table]; }" : "=r"(x));
  return x;
}
__device__ __noinline__ int jumps(int x) {
  asm volatile("{ bra later; mov.b32 %0, 0;\nlater: }" : "+r"(x));
  return x;
}
extern "C" __global__ void direct(int* out) { *out = jumps(braces(own_table())); }

__device__ int twice(int x) { return 2 * x; }
__device__ int (*chosen)(int);
extern "C" __global__ void choose() { chosen = twice; }
extern "C" __global__ void later(int* out) { *out = chosen(4); }
"""


def test_bodies_with_unusual_text(cpu):
    assert gputest.compile(SOURCE).kernel("direct")[1, 1](Out(1, "i4"))[0] == 41


def test_a_pointer_may_come_from_a_kernel_that_has_not_been_checked(cpu):
    module = gputest.compile(SOURCE)
    with gputest.config(checks=False):
        module.kernel("choose")[1, 1]()
    assert module.kernel("later")[1, 1](Out(1, "i4"))[0] == 8
