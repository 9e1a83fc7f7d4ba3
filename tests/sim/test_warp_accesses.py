"""Loads and stores by whole warps have shortcuts, which depend on how the lanes' addresses lie."""

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

SOURCE = """
// Each thread uses three elements through one register. A thread with a negative index sits out.
template <class T> __device__ void rotate(T* p) {
  T a = p[0], b = p[256];
  T c = p[-256];  // lowest
  p[0] = b;
  p[-256] = a;
  p[256] = c;
}

template <class T> __global__ void in_global(T* data, const int* indices) {
  if (indices[threadIdx.x] >= 0) rotate(data + indices[threadIdx.x]);
}

template <class T> __global__ void in_shared(T* data, const int* indices) {
  __shared__ T tile[768];
  for (int i = threadIdx.x; i < 768; i += blockDim.x) tile[i] = data[i];
  __syncthreads();
  if (indices[threadIdx.x] >= 0) rotate(tile + indices[threadIdx.x]);
  __syncthreads();
  for (int i = threadIdx.x; i < 768; i += blockDim.x) data[i] = tile[i];
}

template <class T> __global__ void gather(T* out, T* data, const int* indices, int unset) {
  __shared__ T tile[768];
  for (int i = threadIdx.x; i < 768; i += blockDim.x)
    if (i != unset) tile[i] = data[i];
  __syncthreads();
  int i = indices[threadIdx.x];
  out[threadIdx.x] = i < 0 ? 0 : tile[i] + tile[i + 256] + data[i] + data[i - 1];
}

template <class T> __global__ void scatter(T* out, const int* indices) {
  if (indices[threadIdx.x] >= 0) out[indices[threadIdx.x]] = 1;
}

// One lane sets the bits of `given`, and a higher one then ORs in an unset value.
__global__ void combine(unsigned* out, unsigned given) {
  __shared__ unsigned word, operands[32];
  if (threadIdx.x == 0) word = 0;
  if (threadIdx.x != 20) operands[threadIdx.x] = threadIdx.x == 3 ? given : 0;
  __syncwarp();
  atomicOr(&word, operands[threadIdx.x]);
  __syncwarp();
  if (threadIdx.x == 0) *out = word;
}
"""
LOWEST_LINE = SOURCE[: SOURCE.index("// lowest")].count("\n") + 1
TYPES = {"unsigned char": "u1", "unsigned short": "u2", "unsigned": "u4", "unsigned long": "u8"}
T = np.arange(64)
DISTINCT = {
    "consecutive": T + 3,
    "rows of 16": T // 16 * 50 + T % 16,
    "rows of 8": T // 8 * 9 + T % 8,
    "rows of 4": T // 4 * 5 + T % 4,
    "one astray": np.where(T == 21, 200, T),
    "strided": 4 * T,
    "falling": 255 - T,
    "random": np.random.default_rng(0).permutation(256)[:64],
    "partial": np.where(T % 5 == 0, -1, T),
}
OVERLAPPING = {"broadcast": 0 * T + 9, "pairs": T // 2, "near": T // 8 * 8 + T * 3 % 8}


def launch(name, ctype):
    return gputest.compile(SOURCE).kernel(f"{name}<{ctype}>")[1, len(T)]


def indices_of(layout):
    return np.where(layout < 0, -1, layout + 256).astype("i4")


def data_of(ctype):
    return np.random.default_rng(1).integers(0, 2**63, 768).astype(TYPES[ctype])


@pytest.mark.parametrize("ctype", TYPES)
@pytest.mark.parametrize("name", ["in_global", "in_shared"])
def test_each_lane_loads_and_stores_its_own_elements(backend, checks, name, ctype):
    data = data_of(ctype)
    for label, layout in DISTINCT.items():
        expected, at = data.copy(), 256 + layout[layout >= 0]
        expected[[at, at - 256, at + 256]] = data[[at + 256, at, at - 256]]
        assert np.array_equal(launch(name, ctype)(data, indices_of(layout))[0], expected), label


@pytest.mark.parametrize("ctype", TYPES)
def test_lanes_may_load_the_same_elements(backend, checks, ctype):
    data = data_of(ctype)
    for label, layout in (DISTINCT | OVERLAPPING).items():
        at = indices_of(layout)
        result = launch("gather", ctype)(Out(64, data.dtype), data, at, -1)[0]
        expected = np.where(at < 0, 0, 2 * data[at] + data[at + 256] + data[at - 1])
        assert np.array_equal(result, expected), label


@pytest.mark.parametrize("ctype", TYPES)
@pytest.mark.parametrize("name", ["in_global", "in_shared"])
@pytest.mark.parametrize("lane", [0, 13, 63])
def test_one_lane_is_out_of_bounds_at_a_later_offset(cpu, name, ctype, lane):
    data = data_of(ctype)
    for index, offset, line in (255, -1, LOWEST_LINE), (512, 768, LOWEST_LINE - 1):
        at = indices_of(T + 1)
        at[lane] = index
        with pytest.raises(KernelError) as caught:
            launch(name, ctype)(data, at)
        found = {(f.kind, f.offset, f.thread[0], f.line) for f in caught.value.findings}
        assert ("out-of-bounds", offset * data.itemsize, lane, line) in found


@pytest.mark.parametrize("ctype", TYPES)
def test_one_lane_loads_an_unset_element(cpu, ctype):
    data = data_of(ctype)
    for label, layout in (DISTINCT | OVERLAPPING).items():
        at = indices_of(layout)
        launch("gather", ctype)(Out(64, data.dtype), data, at, 255)
        for unset in at[7], at[63], at[38] + 256:
            with pytest.raises(KernelError) as caught:
                launch("gather", ctype)(Out(64, data.dtype), data, at, int(unset))
            (finding,) = caught.value.findings
            readers = sum((at >= 0) & (at % 256 == unset % 256))
            assert (finding.kind, finding.count) == ("uninitialized", readers), label


@pytest.mark.parametrize("ctype", TYPES)
def test_just_the_stored_elements_count_as_written(cpu, ctype):
    for label, layout in DISTINCT.items():
        with pytest.raises(KernelError) as caught:
            launch("scatter", ctype)(Out(256, TYPES[ctype]), layout.astype("i4"))
        (finding,) = caught.value.findings
        assert (finding.kind, finding.count) == ("unwritten", 256 - sum(layout >= 0)), label
    cmp(launch("scatter", ctype)(Out(64, TYPES[ctype]), T.astype("i4"))[0], 1)


def test_an_atomic_or_sees_the_bits_that_lower_lanes_set(cpu):
    combine = gputest.compile(SOURCE).kernel("combine")[1, 32]
    cmp(combine(Out(1, "u4"), 0xFFFFFFFF)[0], 0xFFFFFFFF)
    with pytest.raises(KernelError) as caught:
        combine(Out(1, "u4"), 0xFFFF7FFF)
    assert [finding.kind for finding in caught.value.findings] == ["uninitialized"]
