"""Times the cpu backend beside a plain C loop and Numba's CUDA simulator, and measures its memory.

It needs gcc, and Numba for that row. Run it from the repository's root:
python -m tests.bench.bench_cpu
"""

import ctypes
import itertools
import os
import statistics
import subprocess
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import gputest
from gputest import _core, _devices
from tests.bench.timing import ROUNDS, medians

SOURCE = """
__global__ void product(float* c, const float* a, const float* b, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void add(float* c, const float* a, const float* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

// `a` is not const, so its reads are remembered too.
__global__ void smooth(float* c, float* a, const float*, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[max(i - 1, 0)] + a[i] + a[min(i + 1, n - 1)];
}

__global__ void bytes(char* c, const char* a, const char*, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + 1;
}

__global__ void in_place(char*, char* a, const char*, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i]++;
}

__global__ void blur(char* c, char* a, const char*, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[max(i - 1, 0)] + a[i] + a[min(i + 1, n - 1)];
}

__global__ void pixels(char*, char* a, const char*, int n) {
  int i = 3 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 2 < n) a[i] = a[i + 1] = a[i + 2] = a[i] + a[i + 1] + a[i + 2];
}

__global__ void columns(char*, char* a, const char*, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i % 1000 * (n / 1000) + i / 1000]++;
}

__global__ void scatter(char*, char* a, const char*, int n) {
  long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i * 618033989 % n]++;
}
"""
LOOP = """
void product(float *c, const float *a, const float *b, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}
"""
N, BLOCK, MIB = 240, 256, 1 << 20


def on_threads(threads, checks=False, worker=None):
    """Settings for a worker with this many threads. Each device index has its own worker."""
    settings = partial(gputest.config, backend="cpu", device=worker or threads, checks=checks)
    os.environ["GPUTEST_CPU_THREADS"] = str(threads)
    with settings():
        gputest.info()
    return settings


def plain_loop():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "loop.so")
        flags = ["-O2", "-fno-tree-vectorize", "-shared", "-fPIC", "-xc", "-"]
        subprocess.run(["gcc", *flags, "-o", library], input=LOOP, text=True, check=True)
        return ctypes.CDLL(library).product


def by_loop(loop, a, b):
    c = np.empty_like(a)
    loop(*(x.ctypes.data_as(ctypes.c_void_p) for x in (c, a, b)), N)
    return c


def by_module(settings, launch, a, b, n):
    with settings():
        return launch(gputest.Out(a.shape, a.dtype), a, b, n)[0]


def time_product(module):
    a, b = np.random.default_rng(0).random((2, N, N), np.float32)
    launch = module.kernel("product")[(N // 16, N // 16), (16, 16)]
    ways = on_threads(1), on_threads(2), on_threads(1, checks=True)
    calls = [
        partial(by_loop, plain_loop()),
        *(partial(by_module, way, launch, n=N) for way in ways),
    ]
    calls = [partial(call, a, b) for call in calls]
    for call in calls:
        gputest.cmpWithinTolerance(call(), a @ b)
    loop, one, two, checked = medians(calls, 10)
    print(f"{N}x{N} product, plain C loop: {1e3 * loop:.1f} ms")
    print(f"  one thread: {1e3 * one:.1f} ms, {one / loop:.2f} times the loop's time")
    print(f"  two threads: {1e3 * two:.1f} ms, {one / two:.2f} times as fast as one")
    print(f"  one thread, checks on: {1e3 * checked:.1f} ms, {checked / loop:.1f} times the loop's")


def numba_seconds_per_thread():
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    global cuda  # the simulator finds it among a kernel's globals
    from numba import cuda

    @cuda.jit
    def add(c, a, b, n):
        i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if i < n:
            c[i] = a[i] + b[i]

    a, b, c = np.random.default_rng(0).random((3, 8 * BLOCK), np.float32)
    (seconds,) = medians([lambda: add[8, BLOCK](c, a, b, a.size)], 1)
    gputest.cmp(c, a + b)
    return seconds / a.size


def time_add(module):
    a, b = np.random.default_rng(0).random((2, 1 << 20), np.float32)
    launch = module.kernel("add")[a.size // BLOCK, BLOCK]
    call = partial(by_module, on_threads(1), launch, a, b, a.size)
    gputest.cmp(call(), a + b)
    ours = medians([call], 10)[0] / a.size
    print(f"vector add of 2^20, NumPy in and out, one thread: {1e9 * ours:.2f} ns a thread")
    if not find_spec("numba"):
        print("  Numba's simulator: skipped, as it is not installed")
        return
    theirs = numba_seconds_per_thread()
    print(f"  Numba's simulator: {1e6 * theirs:.0f} µs a thread, {theirs / ours:.0f} times as long")


def peak_bytes():
    status = Path(f"/proc/{_core.connect(_devices.current().session(), True)[3]}/status")
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


def measure_grids(module):
    x = np.zeros(1, np.float32)
    with on_threads(1, worker=3)():
        for blocks in 10, 1000, 1_000_000:
            module.kernel("add")[blocks, BLOCK](x, x, x, 1)
            print(
                f"the worker's peak after {blocks} blocks of {BLOCK}: {peak_bytes() / MIB:.1f} MiB"
            )


def measure_checks(module):
    """Each row has a new worker, and counts what its peak grows by when checks are switched on."""
    print("all checks on: kernel, threads, ns a thread, shadow memory over the bytes touched")
    kernels = [("add", 3, "f4"), ("smooth", 2, "f4"), ("bytes", 2, "i1"), ("blur", 2, "i1")]
    kernels += [(name, 1, "i1") for name in ("in_place", "pixels", "columns", "scatter")]
    rows = itertools.product(kernels, [10**6, 10**7])
    for worker, ((name, arrays, dtype), size) in enumerate(rows, 4):
        a, b = np.random.default_rng(0).integers(0, 100, (2, size)).astype(dtype)
        launch = module.kernel(name)[-(-size // BLOCK), BLOCK]
        call = partial(launch, gputest.Out(size, dtype) if arrays > 1 else None, a, b, size)
        with on_threads(1, worker=worker)():
            expected, before = call()[arrays == 1], peak_bytes()
            with gputest.config(checks=True):
                gputest.cmp(call()[arrays == 1], expected)
                growth = peak_bytes() - before
                seconds = statistics.median(call().seconds for _ in range(ROUNDS))
        print(f"  {name:9}{size:9}{1e9 * seconds / size:7.1f}{growth / (arrays * a.nbytes):6.1f}")


def main():
    with on_threads(1)():
        module, info = gputest.compile(SOURCE), gputest.info()
    print(f"{info.device_name}, {info.toolkit.partition(' (')[0]}, medians of {ROUNDS}")
    time_product(module)
    time_add(module)
    measure_grids(module)
    measure_checks(module)


if __name__ == "__main__":
    main()
