"""Errors and findings name the user's function, and never the code that wraps it."""

import numpy as np
import pytest

import gputest
from gputest import Each, Out

SOURCE = """\
__device__ float read(const float* table, int i) {
  return table[i];
}
__device__ int maybe(int x) {
  int result[2];
  result[x & 1] = x;
  return result[0];
}
__device__ void store(int* to, int x) { *to = x; }
__device__ void sometimes(int x, int& out) { if (x) out = 1; }
template <class T> __device__ T half(T x) {
  return x >> 1;
}
__device__ float norm3(float3 v, float scale) { return scale * v.x; }
__device__ int many(int) { return 0; }
__device__ int many(float) { return 0; }
__global__ void kernel(int) {}
class Secret { __device__ int get() { return 0; } };
__device__ void stray(int* to, int i) { to[i] = 1; }
"""


@pytest.fixture
def module(host_code):
    return gputest.compile(SOURCE + host_code, name="mine.cu", backend="cpu")


def finding_of(function, *arguments):
    with pytest.raises(gputest.KernelError) as caught:
        function(*arguments)
    assert "gputest" not in str(caught.value)
    (finding,) = caught.value.findings
    return finding


def test_an_overrun_names_the_line_and_the_call(module):
    found = finding_of(module.function("read"), np.ones(3, "f4"), [0, 3])
    assert (found.kind, found.file, found.line) == ("out-of-bounds", "mine.cu", 2)
    assert (found.buffer, found.offset, found.thread, found.callers) == ("table", 12, (1, 0, 0), ())


def test_an_unset_result_is_reported_at_the_functions_first_line(module):
    found = finding_of(module.function("maybe"), [2, 3])
    assert (found.kind, found.file, found.line) == ("uninitialized", "mine.cu", 4)
    assert (found.buffer, found.thread) == (None, (1, 0, 0))
    assert "the function's result" in found.message


def test_two_calls_can_race(module):
    found = finding_of(module.function("store"), np.zeros(1, "i4"), [1, 2])
    assert (found.kind, found.line, found.other.line, found.buffer) == ("race", 9, 9, "to")
    assert {found.thread, found.other.thread} == {(0, 0, 0), (1, 0, 0)}


def test_a_reference_that_one_call_skips_is_unwritten(module):
    found = finding_of(module.function("sometimes"), [1, 0], Out(2, "i4"))
    assert (found.kind, found.buffer, found.offset, found.count) == ("unwritten", "out", 4, 1)


def test_a_gpus_finding_gets_its_line(gpu):
    stray = gputest.compile(SOURCE, name="mine.cu").function("stray")
    found = finding_of(stray, np.zeros(2, "i4"), [0, 2])
    assert (found.kind, found.line, found.buffer) == ("out-of-bounds", 19, "to")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("half<float>", r"^mine\.cu\(12\): error"),
        ("reed", r"no __device__ function 'reed'\. Did you mean read\?"),
        ("many", r'overloaded or a template.*"many\(float\)".*\n  many\(float\)\n  many\(int\)'),
        ("half", r'"half<float>"'),
        ("many(double*)", r"no function many has the parameters \(double\*\)"),
        ("many(short)", r"no function many has the parameters \(short\)"),
        ("kernel", r'is a kernel: launch it with kernel\("kernel"\)'),
        ("half<Flot>", "^'Flot' in 'half<Flot>' is not known"),
        ("Secret::get", "^Secret::get is private to its class"),
    ],
)
def test_a_name_that_cannot_be_called_says_why(module, name, message):
    with pytest.raises(gputest.CompileError, match=message) as caught:
        module.function(name)
    assert "gputest" not in str(caught.value)
    assert "<name>" not in str(caught.value)


F = np.ones(4, "f4")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("norm3", [(1, 2, 3)], r"norm3\(float3 v, float scale\) takes 2 arguments, but got 1"),
        ("norm3", [(1, 2, 3), np.ones(4)], r"'scale' is float, .* float64 .*astype\(np.float32\)"),
        ("norm3", [(1, 2), 1], r"'v' is float3, .* takes 3 values"),
        ("norm3", [np.ones((4, 2), "f4"), 1], "last axes do not make one float3"),
        ("norm3", [np.ones((5, 3), "f4"), F], r"broadcast together: 'v' \(5,\), 'scale' \(4,\)"),
        ("norm3", [(1, 2, 3), Out(4, "f4")], "function cannot write through it"),
        ("norm3", [(1, 2, 3), None], "'scale' is float, but got None"),
        ("norm3", [(1, 2, 3), "1"], "Pass one real number"),
        ("read", [F, 0.5], r"'i' is int, but got the float 0\.5\. It is not a whole number"),
        ("read", [F, [1, 2**40]], f"'i' is int, but got the int {2**40}. It is out of range"),
        ("read", [F, [[1], [1, 2]]], "Pass one whole number"),
        ("read", [1.0, 0], "A pointer takes an array"),
        ("read", [Each(F), [0, 0, 0]], "a row for every call"),
        ("sometimes", [[1, 1], Out((), "i4")], "changes its own element"),
    ],
)
def test_an_argument_that_does_not_fit_says_why(cpu, name, arguments, message):
    with pytest.raises(gputest.ArgumentError, match=message):
        gputest.compile(SOURCE).function(name)(*arguments)


def test_a_launch_has_a_thread_for_each_call(cpu):
    with pytest.raises(gputest.ArgumentError, match="64 threads, but the arguments make 4 calls"):
        gputest.compile(SOURCE).function("read")[2, 32](F, [0, 1, 2, 3])


def test_each_refuses_a_scalar():
    with pytest.raises(gputest.ArgumentError, match="Each takes an array"):
        Each(3)
