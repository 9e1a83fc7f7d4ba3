"""Unset bytes in struct outputs, and in arrays that outlive a launch."""

import numpy as np
import pytest
from support.findings import only_finding

import gputest
from gputest import Out, cmp

SOURCE = """
struct Padded { char tag; double value; short count; };
struct Nested { Padded items[2]; char last; };
struct Bits { unsigned low : 3, high : 7; };
union Either { float real; int whole; };
struct Tagged { bool is_real; Either value; };

__device__ Padded make_padded(int i, bool whole) {
  Padded made;
  made.tag = 1;
  made.value = i;
  if (whole) made.count = 2;
  return made;
}

__global__ void padded(Padded* out, bool whole) {
  out[threadIdx.x] = make_padded(threadIdx.x, whole);  // padded
}

__global__ void padded_by_field(Padded* out, bool whole) {
  out[threadIdx.x].tag = 1;
  out[threadIdx.x].value = threadIdx.x;
  if (whole) out[threadIdx.x].count = 2;
}

__global__ void padded_by_words(Padded* out) {
  __shared__ Padded staged[32];
  staged[threadIdx.x] = make_padded(threadIdx.x, true);
  __syncthreads();
  for (int i = threadIdx.x; i < sizeof staged / 4; i += 32) ((int*)out)[i] = ((int*)staged)[i];
}

__global__ void nested(Nested* out) {
  Nested made;
  for (Padded& item : made.items) item = make_padded(threadIdx.x, true);
  made.last = 3;
  out[threadIdx.x] = made;
}

__global__ void bits(Bits* out) {
  Bits made;
  made.low = 5;
  made.high = threadIdx.x;
  out[threadIdx.x] = made;
}

__global__ void tagged(Tagged* out) {
  Tagged made;
  made.is_real = false;
  made.value.whole = threadIdx.x;
  out[threadIdx.x] = made;
}

__global__ void fill(int* to) { to[threadIdx.x] = threadIdx.x; }

__global__ void twice(int* out, const int* in) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // twice
}

__global__ void count_odd(int* count, const int* in) {
  if (in[threadIdx.x] % 2) atomicAdd(count, 1);  // count_odd
}
"""
PADDED = np.dtype([("tag", "i1"), ("value", "f8"), ("count", "i2")], align=True)
PADDED_VALUES = np.array([(1, i, 2) for i in range(32)], PADDED)


@pytest.fixture
def module():
    return gputest.compile(SOURCE, name="unset.cu")


def assert_unset_at(finding, comment, thread=0):
    assert finding.kind == "uninitialized"
    assert SOURCE.splitlines()[finding.line - 1].endswith(f"// {comment}")
    assert finding.thread == (thread, 0, 0)


@pytest.mark.parametrize("name", ["padded", "padded_by_field"])
def test_padding_may_stay_unset(backend, module, name):
    cmp(module.kernel(name)[1, 32](Out(32, PADDED), True)[0], PADDED_VALUES)


def test_padding_may_be_copied_as_words(backend, module):
    cmp(module.kernel("padded_by_words")[1, 32](Out(32, PADDED))[0], PADDED_VALUES)


def test_padding_of_nested_structs_may_stay_unset(backend, module):
    nested = np.dtype([("items", PADDED, 2), ("last", "i1")], align=True)
    out = module.kernel("nested")[1, 32](Out(32, nested))[0]
    cmp(out["items"], np.stack([PADDED_VALUES] * 2, 1))
    cmp(out["last"], 3)


def test_the_spare_bits_of_bit_fields_may_stay_unset(backend, module):
    out = module.kernel("bits")[1, 32](np.zeros(32 * 4, np.uint8))[0]
    cmp(out.view(np.uint32) & 0x3FF, 8 * np.arange(32) + 5)


def test_a_tagged_union_is_copied_with_its_padding(backend, module):
    out = module.kernel("tagged")[1, 32](np.ones(32 * 8, np.uint8))[0]
    cmp(out.view(np.int32)[1::2], np.arange(32))
    cmp(out[::8], 0)


def test_an_unset_field_is_not_taken_for_padding(cpu, module):
    assert_unset_at(only_finding(module.kernel("padded")[1, 32], Out(32, PADDED), False), "padded")


def test_an_unwritten_field_is_not_taken_for_padding(cpu, module):
    finding = only_finding(module.kernel("padded_by_field")[1, 32], Out(32, PADDED), False)
    assert (finding.kind, finding.buffer) == ("unwritten", "out")
    assert (finding.offset, finding.count) == (PADDED.fields["count"][1], 32)


def copied_into_zeros(array):
    target = gputest.zeros(array.shape, array.dtype)
    target.copy_from(array)
    return target


ROUTES = pytest.mark.parametrize(
    "route",
    [lambda array: array, lambda array: array.copy(), copied_into_zeros],
    ids=["itself", "copy", "copy_from"],
)


def filled_to(module, count):
    array = gputest.empty(32, np.int32)
    module.kernel("fill")[1, count](array)
    return array


@ROUTES
@pytest.mark.parametrize("name", ["twice", "count_odd"])
def test_what_an_earlier_launch_skipped_is_unset(cpu, module, route, name):
    array = route(filled_to(module, 31))
    finding = only_finding(module.kernel(name)[1, 32], np.zeros(32, np.int32), array)
    assert_unset_at(finding, name, thread=31)


@ROUTES
def test_what_an_earlier_launch_wrote_is_set(backend, module, route):
    array = route(filled_to(module, 31))
    cmp(module.kernel("twice")[1, 31](Out(31, np.int32), array)[0], 2 * np.arange(31))


def test_a_copy_into_a_slice_sets_only_the_slice(cpu, module):
    array = filled_to(module, 20)
    array[20:31].copy_from(np.arange(20, 31, dtype=np.int32))
    twice = module.kernel("twice")
    cmp(twice[1, 31](Out(31, np.int32), array)[0], 2 * np.arange(31))
    assert_unset_at(only_finding(twice[1, 32], Out(32, np.int32), array), "twice", thread=31)


def test_a_new_array_does_not_inherit_a_freed_ones_state(cpu, module):
    filled_to(module, 32).free()
    array = gputest.empty(32, np.int32)
    assert_unset_at(only_finding(module.kernel("twice")[1, 32], Out(32, np.int32), array), "twice")
