"""Host code gets the hooks that show its accesses only where it needs them."""

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.parametrize("backend", ["cpu"], indirect=True)

SOURCE = r"""
__global__ void put(int* p) { *p = 7; }

extern "C" void __tsan_ignore_thread_begin() __attribute__((weak));  // is linked with the hooks
int has_hooks() { return __tsan_ignore_thread_begin != nullptr; }

template <class T>
T too_early(T* p) {
  if (p) put<<<1, 1>>>(p);
  return p ? *p : 0;
}
int read_too_early(int* p) { return too_early(p); }
"""


def pinned():
    return gputest.Pinned(np.zeros(1, np.int32))


def races():
    return pytest.raises(gputest.KernelError, match="the host and work that it has not waited for")


def test_a_pinned_argument_takes_a_second_build_of_code_without_state(backend):
    module = gputest.compile(SOURCE + "// cudaMallocHost\n#if 0\ncudaMallocManaged\n#endif")
    assert not module.host("has_hooks")()
    for name in "read_too_early", "too_early<int>":
        with races():
            module.host(name)(p=pinned())


def test_variables_are_never_split_and_main_needs_no_hooks(backend):
    module = gputest.compile(
        SOURCE
        + """
        int calls;
        int count(int*) { return ++calls; }
        int main() { return has_hooks(); }"""
    )
    assert module.main().returncode == 0
    count = module.host("count")
    assert [count(None), count(pinned()), count(None)] == [1, 2, 3]
    assert module.host("has_hooks")()
    with races():
        module.host("read_too_early")(pinned())


def test_an_allocation_that_a_system_header_hides(backend):
    module = gputest.compile(
        SOURCE
        + r"""
        int* allocate();
        int main() { return too_early(allocate()); }
        #line 1 "library.h"
        int* allocate() { int* p; cudaMallocHost(&p, 4); return p; }"""
    )
    with races():
        module.main()
