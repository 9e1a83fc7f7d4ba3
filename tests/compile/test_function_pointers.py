"""A function pointer is valid only in its own build, and each template instance is built apart."""

import pytest

import gputest
from gputest import Out, UnsupportedError, cmp

SOURCE = """
    typedef int (*Op)(int);
    __device__ __noinline__ int next(int x) { return x + 1; }
    __device__ __noinline__ int tenfold(int x) { return 10 * x; }
    template <class T> __device__ __noinline__ int negate(int x) { return -x; }
    __device__ Op table[] = {next, tenfold};
    __global__ void plain(int* out, int i) { *out = table[i](5); }
    template <class T> __global__ void lookup(T* out, int i) {
      *out = (i > 1 ? negate<T> : table[i])(5);
    }

    struct Base { __device__ virtual int value() { return 1; } };
    struct Derived : Base { __device__ int value() override { return 42; } };
    __global__ void make(Base** object) { *object = new Derived; }
    template <class T> __global__ void use(Base** object, T* out) { *out = (*object)->value(); }

    template <class T> __global__ void alone(T* out, int i) { *out = (i ? next : negate<T>)(5); }
    template <class T> __global__ void direct(T** out) { **out = next(5); }
"""
INSTANCES = """
    template __global__ void lookup<unsigned>(unsigned*, int);
    template __global__ void use<int>(Base**, int*);
"""


@pytest.mark.parametrize(
    ("first", "second"),
    [("plain", "lookup<int>"), ("use<int>", "make"), ("lookup<int>", "lookup<long>")],
)
def test_kernels_that_could_pass_them_between_builds_are_refused(first, second):
    module = gputest.compile(SOURCE)
    module.kernel(first)
    with pytest.raises(UnsupportedError, match="Instantiate the templates in the source"):
        module.kernel(second)


@pytest.mark.parametrize("options", [[], ["-G"]])
def test_kernels_that_cannot_pass_them_are_not_refused(options):
    module = gputest.compile(SOURCE, options=options)
    for name in "lookup<int>", "lookup< int >", "alone<int>", "alone<long>", "direct<int>":
        assert name.replace(" ", "") in repr(module.kernel(name))


def test_instances_in_the_source_are_one_build():
    module = gputest.compile(SOURCE + INSTANCES)
    for name in "plain", "lookup<unsigned>", "make", "use<int>":
        assert name.rstrip(">") in repr(module.kernel(name))


def test_a_table_of_function_pointers_works_within_one_build(backend):
    module = gputest.compile(SOURCE + INSTANCES)
    cmp(module.kernel("plain")[1, 1](Out(1, "i4"), 1)[0], 50)
    cmp(module.kernel("lookup<unsigned>")[1, 1](Out(1, "u4"), 1)[0], 50)


def test_a_virtual_object_passes_between_kernels_of_one_build(backend):
    module = gputest.compile(SOURCE + INSTANCES)
    slot = gputest.zeros(1, "u8")
    module.kernel("make")[1, 1](slot)
    cmp(module.kernel("use<int>")[1, 1](slot, Out(1, "i4"))[1], 42)
