"""Atomics whose results are unused run on all cores. Results and findings must be those of one."""

import collections
import functools

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, Surface

pytestmark = pytest.mark.usefixtures("cpu")

BLOCKS, STEPS, WORDS = 24, 6, 16

UPDATES = [
    "atomicAdd(at, value)",
    "atomicAdd((float*)at, value * 1.7e-3f)",
    "atomicAdd((float*)at, __int_as_float(value << 7))",  # subnormals too
    "atomicAdd((double*)pair, value * 1e-3)",
    "atomicAdd(pair, 0xfffffff0ull + value)",
    "atomicMin(at, value)",
    "atomicMax((unsigned*)at, value)",
    "atomicMax((long long*)pair, (long long)value << 20)",
    "atomicAnd(at, ~(1 << (value & 31)))",
    "atomicOr(at, 1 << (value & 31))",
    "atomicXor(at, value)",
    "atomicExch(at, value)",
    "atomicInc((unsigned*)at, value & 15)",
    "atomicDec((unsigned*)at, value & 15)",
    "atomicAdd((__half2*)at, __float2half2_rn(value * 1e-3f))",
    'asm volatile("red.add.noftz.f16 [%0], %1;" ::"l"((short*)at + 1), "h"((short)value))',
    "for (int j = 0; j < 9; j++) atomicAdd((float*)at, j < 7 ? 0.f : value * .3f)",
]
OTHERS = [  # these need one core, and some are bugs
    "sum += *at",
    "*at = value",
    "sum += *(volatile int*)at",
    "atomicAdd_block(at, value)",
    "atomicCAS(at, 0, value)",
    "atomicAdd(at, unset[value & 1])",
    "atomicAdd(at + 16, 1)",
    'printf("%d ", blockIdx.x)',
]
CASES = "\n".join(f"case {i}: {text}; break;" for i, text in enumerate(UPDATES + OTHERS))

# The first loop keeps a block busy for long enough that other runners take some of the blocks.
SOURCE = f"""#include <cuda_fp16.h>
    __device__ int delay(int rounds) {{
      int sum = 0;
      for (int i = 0; i < rounds; i++) sum = sum * 3 + i;
      return sum;
    }}

    __global__ void steps(int* seen, int* data, const int4* table) {{
      int sum = delay(table[blockIdx.x * {STEPS}].z & 255), unset[2];
      unset[0] = 1;
      for (int i = 0; i < {STEPS}; i++) {{
        int4 step = table[blockIdx.x * {STEPS} + i];
        int word = (step.y + threadIdx.x % 3) % {WORDS}, value = step.z + 77 * threadIdx.x;
        int* at = data + word;
        unsigned long long* pair = (unsigned long long*)data + word / 2;
        if (threadIdx.x % step.w == 0) switch (step.x) {{ {CASES} }}
      }}
      seen[blockIdx.x * blockDim.x + threadIdx.x] = sum;
    }}

    __global__ void total(float* sums, const float* x, int n, int bins) {{
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&sums[i % bins], x[i]);
    }}

    __global__ void late(float* sum, int* out, int slow_rounds, int updates) {{
      if (blockIdx.x == 0) out[threadIdx.x] = delay(slow_rounds);
      for (int i = 0; i < updates; i++) atomicAdd(sum, 1.f / (1 + i + blockIdx.x));
    }}

    __global__ void queue(int* order, int* next) {{
      order[atomicAdd(next, 1)] = blockIdx.x + !delay(300);
    }}"""


def random_table(seed):
    random = np.random.default_rng(seed)
    shape = BLOCKS, STEPS
    actions = random.choice(random.choice(len(UPDATES), random.integers(1, 5)), shape)
    if seed % 3 == 0:
        actions[random.integers(BLOCKS), 1] = len(UPDATES) + random.integers(len(OTHERS))
    words, values = random.integers(0, WORDS, shape), random.integers(-3000, 3000, shape)
    return np.stack([actions, words, values, random.integers(1, 40, shape)], -1).astype("i4")


@pytest.mark.parametrize("checks", [True, False])
def test_random_updates_give_the_same_on_any_number_of_cores(on_threads, capsys, checks):
    launch = gputest.compile(SOURCE).kernel("steps")[BLOCKS, 40]

    def outcome(seed):
        data = gputest.empty(WORDS, "i4") if seed % 20 == 1 else gputest.zeros(WORDS, "i4")
        try:
            seen = launch(Out(BLOCKS * 40, "i4"), data, random_table(seed))["seen"]
        except KernelError as error:
            return tuple(error.findings)
        return [seen.tolist(), data.to_host().tolist(), capsys.readouterr().out]

    with gputest.config(checks=checks):
        one, *others = (
            on_threads(count, lambda: [outcome(seed) for seed in range(150)])
            for count in (1, 3, 70)
        )
    tally = collections.Counter(map(type, one))
    assert tally[list] > 100
    assert tally[tuple] > 15 or not checks
    assert others == [one, one]


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("bins", [1, 5000])
def test_floats_are_added_in_the_order_of_the_threads(on_threads, checks, bins):
    x = np.random.default_rng(0).normal(size=100_000).astype("f4")
    launch = gputest.compile(SOURCE).kernel("total")[-(-len(x) // 96), 96]
    with gputest.config(checks=checks):
        sums, *_ = on_threads(70, lambda: launch(np.zeros(bins, "f4"), x, len(x), bins))
    assert sums.tolist() == np.cumsum(x.reshape(-1, bins), axis=0)[-1].tolist()


@pytest.mark.parametrize(
    ("slow_rounds", "updates"),
    [(3_000_000, 3000), (20_000_000, 10)],
    ids=["the others fill the log and wait", "one core would let the others pass"],
)
def test_a_slow_first_block_keeps_its_place_in_a_sum(on_threads, slow_rounds, updates):
    launch = gputest.compile(SOURCE).kernel("late")[40, 32]

    def call():
        return launch(np.zeros(1, "f4"), np.zeros(32, "i4"), slow_rounds, updates)["sum"].tolist()

    with gputest.config(checks=False):
        assert on_threads(4, call) == on_threads(1, call)


@pytest.mark.parametrize("checks", [True, False])
def test_results_that_are_used_come_in_order(on_threads, checks):
    launch = gputest.compile(SOURCE).kernel("queue")[500, 1]
    with gputest.config(checks=checks):
        order, _ = on_threads(4, lambda: launch(Out(500, "i4"), np.int32([0])))
    assert order.tolist() == list(range(500))


@pytest.mark.parametrize("read", ["index", "*(is_second ? &index : &zero)", "*both[is_second]"])
def test_a_result_that_only_the_checked_build_uses_is_real(on_threads, read):
    source = """#include <cuda/atomic>
        template <bool is_ref> __global__ void k(int* count, const int* table, bool is_second) {
          cuda::atomic_ref<int, cuda::thread_scope_device> ref(*count);
          int index = is_ref ? ref.fetch_add(1, cuda::memory_order_relaxed) : atomicAdd(count, 1);
          int zero = 0, *both[] = {&zero, &index};
          int unused = table[READ];
        }"""
    for name in "k<false>", "k<true>":
        launch = gputest.compile(source, {"READ": read}).kernel(name)[64, 1]
        with pytest.raises(KernelError, match="out-of-bounds"):
            on_threads(4, functools.partial(launch, np.int32([0]), np.zeros(63, "i4"), True))


def test_reductions_of_a_surface_keep_their_order(on_threads):
    source = """__global__ void k(cudaSurfaceObject_t s, int* out) {
          for (int i = 0; i < blockIdx.x % 7 * 5000; i++) out[blockIdx.x] += i;
          int mask = ~(blockIdx.x % 32);
          asm volatile("sured.b.add.2d.u32.trap [%0, {0, 0}], %1;" ::"l"(s), "r"(blockIdx.x));
          asm volatile("sured.b.and.2d.b32.trap [%0, {0, 0}], %1;" ::"l"(s), "r"(mask));
        }"""
    launch = gputest.compile(source).kernel("k")[256, 1]
    expected = functools.reduce(lambda held, block: held + block & ~(block % 32), range(256))
    texels = on_threads(4, lambda: launch(Surface(np.int32([[0]])), np.zeros(256, "i4"))["s"])
    assert texels.tolist() == [[expected]]


def test_host_code_sums_in_managed_memory_and_in_a_variable(on_threads):
    source = """__device__ double variable;
        __global__ void k(float* sum) {
          atomicAdd(sum, 1.f / (1 + blockIdx.x + threadIdx.x));
          atomicAdd(&variable, 1. / (1 + blockIdx.x));
        }
        double run() {
          float* sum;
          double other;
          cudaMallocManaged(&sum, 4);
          *sum = 0;
          k<<<3000, 32>>>(sum);
          cudaMemcpyFromSymbol(&other, variable, 8);
          other += *sum;
          cudaFree(sum);
          return other;
        }"""
    run = gputest.compile(source).host("run")
    assert on_threads(5, run) == on_threads(1, run)


COMMUTATIVE = {
    "Add": np.add,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
}
TYPES = {"int": "i4", "unsigned": "u4", "unsigned long long": "u8"}


@pytest.mark.parametrize("name", COMMUTATIVE)
@pytest.mark.parametrize("bins", [7, 9000])
def test_updates_of_one_commutative_kind_all_arrive(on_threads, name, bins):
    kernels = "".join(
        f"""__global__ void {each}_{dtype}({type_}* table, const int* at, const {type_}* x) {{
              int i = blockIdx.x * blockDim.x + threadIdx.x;
              atomic{each}(&table[at[i]], x[i]);
            }}"""
        for each in COMMUTATIVE
        for type_, dtype in TYPES.items()
    )
    module, random = gputest.compile(kernels), np.random.default_rng(bins)
    for dtype in TYPES.values():
        table, x = (random.integers(0, 2**64, n, "u8").astype(dtype) for n in (bins, 30_000))
        at = random.integers(0, bins, len(x), "i4")
        launch = functools.partial(module.kernel(f"{name}_{dtype}")[300, 100], table.copy(), at, x)
        COMMUTATIVE[name].at(table, at, x)
        assert on_threads(6, launch)["table"].tolist() == table.tolist()


def test_a_sum_of_mostly_zeros_has_one_order(on_threads):
    """A warp that keeps adding zero seems to spin, and lets the others pass."""
    random = np.random.default_rng(1)
    x = random.normal(size=(40, 64, 32)).astype("f4") * (random.random((40, 64, 1)) < 0.1)
    launch = gputest.compile(SOURCE).kernel("total")[16, 128]

    def call():
        return launch(np.zeros(1, "f4"), x, x.size, 1)["sums"].tolist()

    assert on_threads(4, call) == on_threads(1, call)
