"""Specialized -G code computes and finds what the decoded functions do."""

import numpy as np
import pytest
from local_programs import OUTPUTS, THREADS, source_of

import gputest
from gputest import _core

SEEDS = range(40)
INPUT = np.random.default_rng(0).integers(0, 2**32, THREADS, np.uint32)


def outcome_of(call):
    try:
        return call().tolist()
    except gputest.KernelError as error:
        return error.findings


@pytest.fixture
def debug_values(run_with):
    run_with(build=_core.PTX_DEBUG)


def launcher(source, seed):
    out = np.zeros(THREADS * OUTPUTS, np.uint32)
    return lambda: gputest.compile(source).kernel(f"k{seed}")[1, THREADS](out, INPUT, 3)[0]


def test_random_programs_give_the_optimised_builds_values(run_with):
    source = source_of(SEEDS, has_bugs=False)
    with gputest.config(checks=False):
        expected = [launcher(source, seed)() for seed in SEEDS]
    run_with(build=_core.PTX_DEBUG)
    for seed in SEEDS:
        gputest.cmp(launcher(source, seed)(), expected[seed])


def places(findings):
    return {(finding.kind, finding.line, finding.callers) for finding in findings}


def test_random_programs_keep_their_findings(debug_values, with_and_without_specializing):
    source = source_of(SEEDS, has_bugs=True)
    pairs = [
        with_and_without_specializing(lambda seed=seed: outcome_of(launcher(source, seed)))
        for seed in SEEDS
    ]
    buggy = [pair for pair in pairs if isinstance(pair[1][0], gputest.Finding)]
    assert len(SEEDS) / 4 < len(buggy) < len(SEEDS) * 3 / 4
    assert all(places(specialized) == places(plain) for specialized, plain in buggy)
    assert all(pair[0] == pair[1] for pair in pairs if pair not in buggy)


SOURCE = """
struct Span {
    int *first;
    __device__ int &operator[](int i) const { return first[i]; }
};
__device__ int sum(Span span, int n) {
    int total = 0;
    for (int i = 0; i < n; i++)
        total += span[i];  // overrun
    return total;
}
template <int N> __device__ int sum_of_four(int x) {
    int cells[4] = {x, 1, 2, 3}, next[4] = {};
    return sum(Span{cells}, N) + next[x & 3];  // sums
}
__global__ void overrun(int *out) { out[0] = sum_of_four<5>(out[0]); }

__device__ int *dangling(int x) { int own = x, *volatile p = &own; return p; }
__global__ void after_return(int *out) { out[0] = *dangling(out[0]); }
__device__ void leak(int **to, int x) { int own[2] = {x, x}; *to = own + (x & 1); }
__global__ void after_return_through_memory(int *out) {
    __shared__ int *kept;
    leak(&kept, out[0]);
    out[0] = *kept;
}

__device__ int first_odd(const int (&cells)[3]) {
    int i = 0;
    for (; i < 3; i++)
        if (cells[i] & 1)  // leaves
            break;
    return i;
}
__global__ void unset_break(int *out) {
    int cells[3];
    cells[0] = out[0];
    first_odd(cells);
}

__device__ float scale(const float &x) { return logf(x); }
__global__ void unset_through_math(int *out) {
    float cells[2];
    cells[0] = 2;
    out[0] = scale(cells[0]) + scale(cells[1]);
}
__global__ void unset_discarded(int *out) {
    float cells[2];
    cells[0] = 8;
    float unused = scale(cells[1]), chosen = cells[1] > 0 ? scale(cells[0]) : sinf(unused);
    out[0] = out[0] ? chosen : scale(cells[0]);
}

__global__ void unset_in_one_round(int *out) {
    float cells[2], last;
    cells[1] = 8;
    for (int i = out[0]; i < 2 + out[0]; i++)
        last = scale(cells[i]);
    out[0] = last;
}

__device__ int fresh(bool sets) { int cells[1]; if (sets) cells[0] = 1; return cells[0]; }
__global__ void stale_frame(int *out) { out[0] = fresh(true) + fresh(false); }

template <typename T> __device__ T unset() { T pair[2]; pair[0] = 0; return pair[threadIdx.x + 1]; }
__global__ void unset_exchanged(int *out) {
    int x = unset<int>();
    for (int i = threadIdx.x; i < 1; i++)
        x = atomicExch(out, x);
}
__global__ void unset_upper_half(int *out) {
    unsigned x = unset<unsigned>() << 16, narrow, wide;
    asm("{ .reg .b16 h; cvt.u16.u32 h, %2; not.b16 h, h; cvt.u32.u16 %0, h; not.b32 %1, %2; }"
        : "=r"(narrow), "=r"(wide) : "r"(x));
    out[0] = narrow + wide;
}
__global__ void math_discarded(int *out) {
    double x = unset<int>() ? sin(1e19 + out[0]) + fmod(1e300, 1e-300 + out[0]) : 0;
    out[0] = out[0] ? x : 5;
}
__device__ int checked(int i) { if (i > 99) __trap(); return i; }
__global__ void assertion_in_an_arm(int *out) {
    for (int i = 0; i < 3 + threadIdx.x; i++) {
        int x = unset<int>() ? checked(i) : 0;
        out[0] += threadIdx.x ? x : 1;
    }
}
__global__ void past_the_end(int *out) {
    __shared__ int cells[1];
    unsigned x = ((unsigned short *)out)[2];
    cells[x >> 16] = 1;
}
__global__ void short_in_an_arm(int *out) {
    unsigned x = unset<int>() ? *(unsigned short *)out : 0;
    out[0] = x >> 16;
}

struct Four { int cells[4]; };
__device__ Four four(int x) { return {{x, x, x, x}}; }
__global__ void before_a_temporary(int *out) {
    int below[16];
    below[0] = 1;
    out[0] = four(below[0]).cells[out[0] - 3];
}

__global__ void endless(int *out) {
    while (true) {
        out[0]++;
    }
}

__global__ void many_exits(int *out) {
    int cells[15000], last = out[0] - 1;
    for (int row = 0; row < 15; row++)
        for (int i = 0; i < 1000; i++) {
            if (i == last)
                goto done;
            cells[row * 1000 + i] = 3 * i;
        }
done:
    out[0] = cells[5];
}

__global__ void into_a_loop(int *out) {
    int i = 0, total = 0;
    if (out[0] == 0)
        goto middle;
    for (; i < 5; i++) {
        total += 10;
    middle:
        total += sum_of_four<4>(i);
    }
    out[0] = total;
}
__global__ void large_frame(int *out) {
    int cells[20000];
    cells[19999] = sum_of_four<4>(1);
    out[0] = cells[19999 + out[0]];
}
__device__ int on_stack(int n) {
    int *cells = (int *)alloca(4 * n);
    for (int i = 0; i < n; i++) cells[i] = i;
    return sum(Span{cells}, n);
}
__global__ void with_alloca(int *out) { out[0] = on_stack(out[0] + 5) + sum_of_four<4>(0); }

template <int N> __device__ void nest(int &total, int n) {
    for (int i = 0; i < n; i++) nest<N - 1>(total, n);
}
template <> __device__ void nest<0>(int &total, int) { total++; }
__global__ void deep_loops(int *out) { int total = 0; nest<30>(total, out[0] + 1); out[0] = total; }

template <int N> __device__ int branch_out(int x) {
    return x & 1 ? branch_out<N - 1>(x >> 1) + 1 : branch_out<N - 1>(x >> 1) + 2;
}
template <> __device__ int branch_out<0>(int) { return 0; }
__global__ void wide_calls(int *out) { out[0] = branch_out<24>(out[0]); }

__global__ void layers(int *out) {
    int total = 0;
    for (int i = 0; i < 1000 + out[0]; i++)
        total += sum_of_four<4>(i & 4);
    out[0] = total;
}
"""


def line_of(mark):
    return next(i for i, line in enumerate(SOURCE.split("\n"), 1) if mark in line)


def run(name):
    return outcome_of(lambda: gputest.compile(SOURCE).kernel(name)[1, 1](np.int32([0]))[0])


@pytest.mark.parametrize(
    ("name", "kind", "marks"),
    [
        ("overrun", "out-of-bounds", ["// overrun", "// sums", "void overrun"]),
        ("after_return", "invalid-address", ["void after_return("]),
        ("after_return_through_memory", "invalid-address", ["= *kept"]),
        ("unset_break", "uninitialized", ["// leaves", "    first_odd("]),
        ("unset_through_math", "uninitialized", ["+ scale("]),
        ("stale_frame", "uninitialized", ["void stale_frame"]),
        ("unset_exchanged", "uninitialized", ["x = atomicExch"]),
        ("unset_upper_half", "uninitialized", ["= narrow + wide"]),
        ("past_the_end", "out-of-bounds", ["*)out)[2]"]),
        ("before_a_temporary", "uninitialized", ["= four("]),
    ],
)
def test_a_finding_keeps_its_line_and_callers(with_and_without_specializing, name, kind, marks):
    specialized, plain = with_and_without_specializing(lambda: run(name))
    assert specialized == plain
    [finding] = specialized
    assert finding.kind == kind
    assert [finding.line, *(line for _, line in finding.callers)] == list(map(line_of, marks))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unset_discarded", 2),
        ("unset_in_one_round", 2),
        ("math_discarded", 5),
        ("assertion_in_an_arm", 3),
        ("short_in_an_arm", 0),
        ("into_a_loop", 80),
        ("large_frame", 7),
        ("with_alloca", 16),
        ("deep_loops", 1),
        ("wide_calls", 48),
    ],
)
def test_code_that_is_hard_to_specialize_runs(debug_values, name, expected):
    assert run(name) == [expected]


def test_a_timeout_names_a_loop_whose_test_is_folded(run_with):
    run_with(build=_core.PTX_DEBUG, budget=100_000)
    assert [(f.kind, f.line) for f in run("endless")] == [("timeout", line_of("while (true)"))]


def test_a_loop_with_many_exits_takes_little_memory(debug_values, own_workers, worker_pid):
    assert run("many_exits") == [15]
    with open(f"/proc/{worker_pid()}/status") as status:
        assert int(status.read().partition("VmHWM:")[2].split()[0]) < 100_000


def test_calls_and_locals_take_few_instructions(run_with, with_and_without_specializing):
    run_with(build=_core.PTX_DEBUG, budget=40_000)
    specialized, plain = with_and_without_specializing(lambda: run("layers"))
    assert specialized == [8000]
    assert [finding.kind for finding in plain] == ["timeout"]
