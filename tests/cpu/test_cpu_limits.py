"""Past a limit there is a refusal that says why. The worker's memory stays bounded on the way."""

import ctypes
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import LaunchError, Out, UnsupportedError, cmp

pytestmark = pytest.mark.usefixtures("cpu")

MB = 1 << 20
CAP = 160  # MiB
FILL = """__global__ void k(int* out, long n, int step) {
  long first = blockIdx.x * blockDim.x + threadIdx.x;
  for (long i = first * step; i < n; i += gridDim.x * blockDim.x * step) out[i] = 1;
}"""


@pytest.fixture
def capped(own_workers, monkeypatch, worker_pid):
    """Afterwards the same worker still runs, and has never been far past the cap."""
    monkeypatch.setenv("GPUTEST_CPU_MEMORY_MB", str(CAP))
    monkeypatch.setenv("GPUTEST_CPU_THREADS", "2")
    fill, pid = gputest.compile(FILL).kernel("k"), worker_pid()
    resource.prlimit(pid, resource.RLIMIT_DATA, (1024 * MB, 1024 * MB))  # should the cap not hold
    with gputest.config(timeout=60):
        yield fill
        cmp(fill[1, 32](Out(MB, "i4"), MB, 1)[0], 1)
    assert worker_pid() == pid
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert not peak or int(peak[1]) << 10 < 3 * CAP * MB


def lack_of(need):
    fix = f"{CAP} MiB that GPUTEST_CPU_MEMORY_MB allows. Use smaller arrays"
    return pytest.raises(LaunchError, match=f"out of memory for {need}.* {fix}")


@pytest.mark.parametrize("size", [CAP * MB // 2 + 4, 1 << 40, 1 << 62])
def test_a_huge_array(capped, size):
    for make in (gputest.empty, gputest.zeros):
        with pytest.raises(LaunchError, match=f"limit is {CAP * MB // 2}, half of the memory"):
            make(size // 4, "i4")
    with pytest.raises(LaunchError, match="out of memory"):
        capped[1, 32](Out(size // 4, "i4"), 1, 1)


def test_an_out_that_fits_only_without_its_checks(capped):
    n = 70 * MB // 4
    with lack_of("(the record of|the arrays and their checks)"):
        capped[64, 256](Out(n, "i4"), n, 1)
    with gputest.config(checks=False):
        assert capped[64, 256](Out(n, "i4"), n, 1)[0].all()


def test_stamps_count_as_they_are_touched(capped):
    n = 78 * MB // 4
    array = gputest.zeros(n, "i4")
    capped[8, 256](array, n // 16, 512)
    with lack_of("(the record of accesses|the arrays and their checks)"):
        capped[8, 256](array, n, 128)
    array.free()


def test_the_stacks_of_a_block(capped, checks):
    source = """__global__ void k(int* out, int i) {
      volatile int large[100000];
      large[i] = 1;
      __syncthreads();
      *out = large[i];
    }"""
    with lack_of("the threads' registers and stacks"):
        gputest.compile(source).kernel("k")[1, 1024](np.int32([0]), 5)


def test_many_blocks_that_wait(capped, checks):
    source = """__global__ void k(volatile int* flag) {
      extern __shared__ int room[];
      volatile int large[8000];
      for (large[*flag] = 0; !*flag;) continue;
    }"""
    with lack_of("the (blocks in flight|threads' registers|arrays and|record of)"):
        gputest.compile(source).kernel("k")[100_000, 32, 32 << 10](np.int32([0]))


def test_the_heap_gives_null_when_it_is_full(capped):
    source = "__global__ void k(int* count) { while (malloc(1 << 20)) ++*count; }"
    cmp(gputest.compile(source).kernel("k")[1, 1](np.int32([0]))[0], 8)


def test_the_largest_grid_times_out(capped, checks):
    with gputest.config(timeout=0.2), pytest.raises(gputest.KernelError) as caught:
        capped[(2**31 - 1, 65535, 65535), 1024](np.int32([0]), 0, 1)
    assert [finding.kind for finding in caught.value.findings] == ["timeout"]


def test_calls_nest_1024_deep(fails):
    source = """__device__ int f(int n) { return n ? f(n - 1) + 1 : 0; } // here
    __global__ void k(int* out, int n) { *out = f(n); }"""
    cmp(gputest.compile(source).kernel("k")[1, 1](Out(1, "i4"), 1023)[0], 1023)
    assert "calls nest at most 1024 deep" in fails(source, (1, 1), Out(1, "i4"), 1024)[1]


def test_a_flood_of_findings_keeps_its_first_and_its_ending():
    lines = "".join(f"out[{i + 1}] = 0;\n" for i in range(1000))
    source = f"__global__ void k(int* out) {{\n{lines}out[1 << 20] = 0; }}"
    with pytest.raises(gputest.KernelError) as caught:
        gputest.compile(source).kernel("k")[1, 1](np.int32([0]))
    assert [finding.line for finding in caught.value.findings] == [*range(2, 17), 1002]


def test_a_type_with_too_many_members_spoils_only_its_kernel():
    source = """template <int N> struct Tree { Tree<N - 1> left, right; };
    template <> struct Tree<0> { char leaf; };
    __global__ void large(Tree<16>* p) { *(char*)&p->left = 1; }
    __global__ void small(Tree<1>* p) { p->right.leaf = 1; }"""
    module = gputest.compile(source)
    with pytest.raises(UnsupportedError, match=r"more than 65536 members\. Take a void\*"):
        module.kernel("large")[1, 1](np.zeros(1 << 16, "u1"))
    cmp(module.kernel("small")[1, 1](np.zeros(2, "u1"))[0], [0, 1])


def test_a_long_chain_of_pointers_loses_no_type():
    structs = "".join(f"struct S{i} {{ S{i - 1}* next; short own; }};\n" for i in range(1, 400))
    kernels = "".join(f"__global__ void k{i}(S{i}* p) {{ p->own = 1; }}\n" for i in (399, 272, 271))
    walk = "__global__ void walk(S399* p) { p" + "->next" * 399 + "->own = 1; }\n"
    module = gputest.compile(f"struct S0 {{ short own; }};\n{structs}{walk}{kernels}")
    for i in (272, 271):
        with pytest.raises(gputest.ArgumentError, match="structured array"):
            module.kernel(f"k{i}")[1, 1](np.zeros(4, "f4"))


def test_a_struct_too_large_to_lay_out():
    source = "struct S { char a[1 << 28]; int n; }; __global__ void k(S* p) { p->n = 1; }"
    with pytest.raises(UnsupportedError, match="more than 16777216 fields and elements"):
        gputest.compile(source).kernel("k")[1, 1](np.zeros((1 << 28) + 4, "u1"))


@pytest.fixture(scope="module")
def budget_library(tmp_path_factory):
    library, core = tmp_path_factory.mktemp("room") / "room.so", Path(__file__).parents[2] / "csrc"
    flags = ["-D_GNU_SOURCE", f"-I{core}", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, core / "base/memory_budget.c", "-o", library], check=True)
    return ctypes.CDLL(str(library))


V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
PLENTY = {"proc/meminfo": "MemTotal: 9 kB\nMemAvailable: 90000000 kB\nSwapFree: 0 kB\n"}
SYSTEMS = {  # each has 300 MiB left, of which 64 are kept in reserve
    "a container": {
        "proc/self/cgroup": "0::/\n",
        f"{V2}/memory.max": 500 * MB,
        f"{V2}/memory.current": 450 * MB,
        f"{V2}/memory.stat": f"anon 1\ninactive_file {150 * MB}\nactive_file {100 * MB}\n",
    },
    "a limit further up": {
        "proc/self/cgroup": "0::/outer/middle/own\n",
        f"{V2}/outer/middle/own/memory.max": 450 * MB,
        f"{V2}/outer/middle/memory.max": "max\n",
        f"{V2}/outer/memory.max": 500 * MB,
        f"{V2}/outer/memory.current": 200 * MB,
    },
    "version 1, mounted at its own group": {
        "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n0::/\n",
        f"{V1}/memory.limit_in_bytes": 500 * MB,
        f"{V1}/memory.usage_in_bytes": 300 * MB,
        f"{V1}/memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MB}\n",
    },
    "a busy machine": {
        "proc/self/cgroup": "0::/\n",
        f"{V2}/memory.max": 900 * MB,
        "proc/meminfo": f"MemAvailable: {200 << 10} kB\nSwapFree: {100 << 10} kB\n",
    },
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_room_that_a_system_leaves(budget_library, tmp_path, system):
    for name, content in (PLENTY | SYSTEMS[system]).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    room, root = (ctypes.c_uint64 * 1024)(), bytes(tmp_path)
    budget_library.gt_memory_budget_open(room, root, ctypes.c_uint64(0))
    budget_library.gt_memory_budget_take.restype = ctypes.c_bool
    answers = [
        budget_library.gt_memory_budget_take(room, ctypes.c_uint64(n * MB)) for n in (235, 237)
    ]
    assert answers == [True, False]
