"""A checked launch is tried on all cores, and run again in order if anything is amiss. Findings and
memory must be those of one core."""

import collections
import itertools
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

pytestmark = pytest.mark.usefixtures("cpu")

BLOCKS, STEPS = 8, 4

# `delay` keeps a block busy for long enough that other runners take some of the blocks.
SOURCE = f"""
    enum {{ NOTHING, READ, WRITE, ADD, WRITE_SAME, READ_BYTE, WRITE_BYTE, READ_LONG,
           BARRIER, UNSET }};
    __device__ int variable[32];

    __device__ int delay(int rounds) {{
      int sum = 0;
      for (int i = 0; i < rounds; i++) sum += i & 1;
      return sum - rounds / 2;
    }}

    __global__ void steps(int* seen, int* data, const int3* table, bool in_variable) {{
      int sum = delay(1000), unset[1];
      for (int i = 0; i < {STEPS}; i++) {{
        int3 step = table[blockIdx.x * {STEPS} + i];
        int* at = (in_variable ? variable : data) + step.z;
        if (step.x == BARRIER) __syncthreads();
        if (step.y != threadIdx.x) continue;
        if (step.x == READ) sum += *at;
        if (step.x == WRITE) *at = 100 + blockIdx.x;
        if (step.x == ADD) *at += 1;
        if (step.x == WRITE_SAME) *at = 7;
        if (step.x == READ_BYTE) sum += ((char*)at)[1];
        if (step.x == WRITE_BYTE) ((char*)at)[blockIdx.x % 4] = 1;
        if (step.x == READ_LONG) sum += *(long long*)(at - step.z % 2);
        if (step.x == UNSET) *at = unset[step.y / 2];
      }}
      seen[blockIdx.x * 2 + threadIdx.x] = sum;
    }}

    __global__ void increment(int* out, int* data, const int* fixed, int bad_block, int mistake) {{
      int i = blockIdx.x * blockDim.x + threadIdx.x + delay(1000);
      data[i]++;
      if (blockIdx.x != bad_block || mistake != 0) out[i] = fixed[i];
      if (blockIdx.x != bad_block) return;
      if (mistake == 1) const_cast<int*>(fixed)[i] += 1;
      if (mistake == 2) data[gridDim.x * blockDim.x] = 0;
      if (mistake == 3) assert(!i);
      if (mistake == 4) out[0] = fixed[0] + 1;
      while (mistake == 5) delay(1);
    }}"""


def random_table(seed):
    """Blocks mostly keep to their own four words."""
    random = np.random.default_rng(seed)
    weights = np.array([2, 8, 3, 3, 1, 0.3, 0.3, 1, 3, 0.1])
    actions = random.choice(10, (BLOCKS, STEPS), p=weights / weights.sum())
    own = 4 * np.arange(BLOCKS)[:, None] + random.integers(0, 4, actions.shape)
    strays = random.random(actions.shape) < 0.06
    threads = random.random(actions.shape) < 0.05
    words = np.where(strays, random.integers(0, 32, actions.shape), own)
    return np.stack([actions, threads, words], -1).astype(np.int32)


def outcome(launch, *arguments):
    try:
        return launch(*arguments)[0].tolist()
    except KernelError as error:
        return tuple(error.findings)


def test_random_programs_give_the_same_on_any_number_of_cores(on_threads):
    module = gputest.compile(SOURCE)
    launch = module.kernel("steps")[BLOCKS, 2]

    def everything():
        for seed in range(400):
            data, table = gputest.to_device(np.arange(32, dtype="i4")), random_table(seed)
            module["variable"] = np.arange(32, dtype="i4")
            result = outcome(launch, Out(2 * BLOCKS, "i4"), data, table, seed % 4 == 0)
            yield result, data.to_host().tolist(), module["variable"].tolist()

    one, *many = (on_threads(count, lambda: list(everything())) for count in (1, 4, 64))
    tally = collections.Counter(type(result) for result, _, _ in one)
    assert min(tally[list], tally[tuple]) > 100, tally
    assert many == [one, one]


@pytest.mark.parametrize(
    ("mistake", "kind"),
    list(enumerate(["unwritten", "const-write", "out-of-bounds", "assert", "race"])),
)
@pytest.mark.parametrize("bad_block", [1, 15])
def test_a_mistake_in_one_block_leaves_memory_as_one_core_does(
    on_threads, mistake, kind, bad_block
):
    launch = gputest.compile(SOURCE).kernel("increment")[16, 32]

    def call():
        data, fixed = gputest.zeros(512, "i4"), gputest.zeros(512, "i4")
        findings = outcome(launch, Out(512, "i4"), data, fixed, bad_block, mistake)
        return findings, data.to_host().tolist(), fixed.to_host().tolist()

    one = on_threads(1, call)
    first = one[0][0]
    assert first.kind == kind
    blocks = {side.block[0] for side in (first, first.other) if side and side.block}
    assert blocks == {"unwritten": set(), "race": {0, bad_block}}.get(kind, {bad_block})
    assert on_threads(4, call) == one


def test_what_is_unset_stays_so_when_a_run_is_undone(on_threads):
    source = """__global__ void k(int* data) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          for (int j = 0; j < 1000; j++) {}
          int old = data[i];
          data[i] = 1;
          if (i == 0 && old) data[i] = 2;
        }"""
    launch = gputest.compile(source).kernel("k")[16, 32]
    (found,) = on_threads(4, lambda: outcome(launch, gputest.empty(512, "i4")))
    assert (found.kind, found.line) == ("uninitialized", 6)


def test_a_block_that_never_ends_times_out(on_threads):
    launch = gputest.compile(SOURCE).kernel("increment")[16, 32]
    with gputest.config(timeout=0.3):
        zeros = np.zeros(512, "i4")
        (found,) = on_threads(4, lambda: outcome(launch, Out(512, "i4"), zeros, zeros + 0, 9, 5))
    assert (found.kind, found.block) == ("timeout", (9, 0, 0))


@pytest.mark.parametrize("stray", ["out[i] = data[j];", "data[j] = 5;"])
def test_races_between_whole_warps_are_the_same_on_four_cores(on_threads, stray):
    source = f"""__global__ void k(int* out, int* data, int block, int victim) {{
          int i = blockIdx.x * 32 + threadIdx.x, j = victim * 32 + threadIdx.x;
          for (int turn = 0; turn < 2000; turn++) {{}}
          data[i] += 1;
          if (blockIdx.x == block) {{ {stray} }}
        }}"""
    launch = gputest.compile(source).kernel("k")[8, 32]

    def everything():
        pairs = itertools.permutations(range(8), 2)
        return [outcome(launch, np.zeros(256, "i4"), np.zeros(256, "i4"), *pair) for pair in pairs]

    one = on_threads(1, everything)
    assert [{found.kind for found in findings} for findings in one] == [{"race"}] * 8 * 7
    assert on_threads(4, everything) == one


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_neighbours_may_read_the_same_elements(on_threads, dtype):
    source = """__global__ void k(T* out, T* in, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          out[i] = in[i] + in[(i + 1) % n] + in[0];
        }"""
    name = {"i1": "signed char", "i2": "short", "i4": "int", "i8": "long long"}[dtype]
    kernel = gputest.compile(source, {"T": name}).kernel("k")
    for n in 2**15, 2**17:
        x = np.random.default_rng(n).integers(0, 40, n).astype(dtype)
        out, *_ = on_threads(4, lambda n=n, x=x: kernel[n // 128, 128](Out(n, dtype), x, n))
        cmp(out, x + np.roll(x, -1) + x[0])


def test_a_finding_before_a_hang_is_reported_with_it(on_threads):
    source = """__global__ void k(int n) {
          __shared__ int cell;
          cell = threadIdx.x;
          while (n) {}
        }"""
    launch = gputest.compile(source).kernel("k")[4, 2]
    with gputest.config(timeout=0.2):
        findings = on_threads(4, lambda: outcome(launch, 1))
    assert [(found.kind, found.line) for found in findings] == [("race", 3), ("timeout", 4)]


def test_undoing_a_run_spares_what_host_threads_wrote(on_threads):
    """The allowed race takes a run in order."""
    source = """#include <atomic>
        #include <thread>
        __global__ void k(int* data) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          data[i] = 1;
          for (int turn = 0; turn < 2000; turn++) {}
          data[999] = blockIdx.x;  // gputest: allow race
        }
        int lost_counts() {
          int *data, counted = 0;
          cudaMallocHost(&data, 4096);
          data[1000] = 0;
          std::atomic<bool> done(false);
          std::thread counter([&] { for (; !done; counted++) ((volatile int*)data)[1000] += 1; });
          for (int i = 0; i < 10; i++) k<<<8, 32>>>(data);
          cudaDeviceSynchronize();
          done = true;
          counter.join();
          counted -= data[1000];
          cudaFreeHost(data);
          return counted;
        }"""
    assert on_threads(4, lambda: gputest.compile(source).host("lost_counts")()) == 0


# Each block notes when it ran. On one core, none starts before the one before it has ended.
CONCURRENT = """#include <cassert>
    #include <cuda/atomic>
    struct Padded { char tag; int value; };
    __global__ void k(long long* times, int* data, Padded* padded, int form, int rounds) {
      long long start = clock64();
      int i = blockIdx.x * 32 + threadIdx.x, sum = 0;
      for (int turn = 0; turn < rounds; turn++) sum = sum * 3 + turn;
      if (form == 0) ((char*)data)[i * 5] += sum;
      if (form == 1) ((char*)data)[i * 4] = data[i] + sum;
      if (form == 2) { Padded own; own.tag = 1, own.value = sum; memcpy(padded + i, &own, 8); }
      if (form == 3) atomicAdd(data, sum);
      if (form == 4) atomicAdd((float*)data, sum);
      if (form == 5) ((volatile int*)data)[i] = sum;
      if (form == 6 && blockIdx.x == gridDim.x - 1) data[i] = sum;
      if (form == 6) sum += data[10000];
      cuda::atomic_ref<int, cuda::thread_scope_device> total(*data);
      if (form == 7) total.fetch_add(sum, cuda::memory_order_relaxed);
      if (form == 8) data[1] = 1;
      if (sum == form) printf("never");
      assert(sum != -form);
      if (!threadIdx.x) times[blockIdx.x] = start, times[gridDim.x + blockIdx.x] = clock64();
    }"""
FORMS = [
    "bytes",
    "narrower",
    "padding",
    "add",
    "float add",
    "volatile",
    "late",
    "atomic_ref",
    "flag",
]


@pytest.mark.parametrize("form", FORMS)
def test_these_stay_on_several_cores(on_threads, form):
    """A launch that falls back to one core stays there for the run that gives its values."""
    module = gputest.compile(CONCURRENT)
    launch = module.kernel("k")[32, 32]
    arguments = np.zeros(2**20, "i4"), np.zeros(1024, module.dtype("Padded")), FORMS.index(form)

    def overlaps(rounds):
        starts, ends = launch(Out((2, 32), "i8"), *arguments, rounds)["times"]
        return any(starts[1:] < ends[:-1])

    assert on_threads(8, lambda: any(overlaps(1000 << n // 2) for n in range(22)))
    assert not on_threads(1, lambda: overlaps(1000))


def test_a_loop_on_a_value_from_another_block_ends_in_its_race(on_threads):
    """On one core the first block reads the 0, and the loop never runs."""
    source = """__global__ void k(int* data) {
          for (int turn = 0; blockIdx.x == 0 && turn < 100000; turn++) {}
          if (blockIdx.x == 1) *data = 1;
          else for (int stuck = *data; stuck;) {}
        }"""
    launch = gputest.compile(source).kernel("k")[2, 1]
    (found,) = on_threads(4, lambda: outcome(launch, np.int32([0])))
    assert found.kind == "race"


def test_a_bug_under_the_second_schedule_is_the_same_on_many_cores(on_threads):
    source = """__global__ void k(int* out, int bad_block) {
          __shared__ int next;
          if (!threadIdx.x) next = 0;
          __syncthreads();
          int slot = atomicAdd(&next, 1);
          assert(blockIdx.x != bad_block || slot == threadIdx.x);
          out[blockIdx.x * 64 + slot] = threadIdx.x;
        }"""
    launch = gputest.compile(source).kernel("k")[40, 64]

    def everything():
        return [outcome(launch, Out(40 * 64, "i4"), bad) for bad in (-1, 0, 17, 39)]

    one = on_threads(1, everything)
    assert [type(result) for result in one] == [list, tuple, tuple, tuple]
    assert on_threads(70, everything) == one


STREAMS = """
    __global__ void produce(int* data, int* count, int first_reader, int signaller) {
      int sum = 0;
      for (int turn = 0; turn < 3000; turn++) sum = sum * 3 + turn;
      if (blockIdx.x >= first_reader) sum += data[(blockIdx.x * 37 + threadIdx.x) % 64 * 2 + 2];
      if (blockIdx.x >= first_reader + 2) sum += data[threadIdx.x * 4 + 2];
      if (blockIdx.x == signaller) atomicAdd(count, 1 + !sum);
    }

    __global__ void overwrite(int* data, volatile int* count, bool waits) {
      while (waits && *count < 32) {}
      data[threadIdx.x < 32 ? threadIdx.x * 2 + 1 : threadIdx.x * 2] = 1;
    }

    void two_streams(int first_reader, int signaller) {
      int *data, *count;
      cudaStream_t streams[2];
      cudaMalloc(&data, 1024), cudaMalloc(&count, 4);
      cudaMemset(data, 0, 1024), cudaMemset(count, 0, 4);
      for (auto& stream : streams) cudaStreamCreate(&stream);
      produce<<<40, 32, 0, streams[0]>>>(data, count, first_reader, signaller);
      overwrite<<<1, 64, 0, streams[1]>>>(data, count, signaller >= 0);
      cudaDeviceSynchronize();
      for (auto stream : streams) cudaStreamDestroy(stream);
      cudaFree(data), cudaFree(count);
    }"""


def test_races_between_streams_are_the_same_on_many_cores(on_threads):
    """A signal orders the reads that one core would have made before it."""
    two_streams = gputest.compile(STREAMS).host("two_streams")

    def findings(*blocks):
        try:
            return two_streams(*blocks)
        except KernelError as error:
            return tuple(error.findings)

    def everything():
        return [findings(*b) for b in itertools.product([0, 9, 20, 31], [-1, 8, 21, 30, 39])]

    one = on_threads(1, everything)
    assert 3 < one.count(None) < 15
    assert on_threads(24, everything) == one


@pytest.mark.parametrize(
    ("usual", "late", "races"),
    [
        ("data[i] = 1", "data[i ^ 1] = i", True),
        ("data[i] = 1", "((char*)data)[4 * (i ^ 32) + 1] = 2", True),
        ("data[i] = 1", "out[i] = data[i ^ 1]", True),
        ("data[i] = 1", "atomicAdd(&data[i ^ 1], 1)", True),
        ("data[i] = 1", "data[i] += i", False),
        ("data[last ? i & ~1 : i] = i", "", True),
        ("out[i] = data[i]", "data[i ^ 1] = 1", True),
        ("out[i] = data[i]", "data[i - 6400] = 1", True),
        ("out[i] = data[i]", "data[i] = 1", False),
        ("data[i % 100] = 7", "data[5] = 7", False),
        ("data[i % 100] = 7", "if (i % 64 == 0) data[5] = 8", True),
        ("data[i % 100] = 7", "if (i % 64 == 0) ((char*)data)[21] = 7", True),
        ("if (!last) data[i % 100] = 7", "out[i] = data[5]", True),
        ("if (i % 64 == 0) data[0] = i == 0", "", True),
    ],
)
def test_a_late_block_may_break_the_pattern_of_the_others(on_threads, usual, late, races):
    source = f"""__global__ void k(int* out, int* data) {{
          int i = blockIdx.x * 64 + threadIdx.x, last = blockIdx.x == gridDim.x - 1;
          {usual};
          if (last) {{ {late}; }}
        }}"""
    launch = gputest.compile(source).kernel("k")[200, 64]

    def call():
        data = gputest.to_device(np.arange(12800, dtype="i4"))
        return outcome(launch, np.zeros(12800, "i4"), data), data.to_host().tolist()

    one = on_threads(1, call)
    assert isinstance(one[0], tuple) == races
    assert on_threads(4, lambda: [call(), call()]) == [one, one]


def test_many_cores_do_not_each_keep_records_of_a_whole_array(on_threads, worker_pid):
    source = """__global__ void k(int* data, const int* places) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          data[places[i]] = 1;
          __syncthreads();
          data[places[i ^ 32]] += 1;
        }"""
    places = np.random.default_rng(0).permutation(1 << 22)[: 1 << 20].astype("i4")
    launch = gputest.compile(source).kernel("k")[len(places) // 256, 256]

    def peak():
        data, _ = launch(np.zeros(1 << 22, "i4"), places)
        assert data.sum() == 2 * len(places)
        status = Path(f"/proc/{worker_pid()}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0])

    assert on_threads(48, peak) < 5 * on_threads(1, peak)
