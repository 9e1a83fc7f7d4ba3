"""run_kernel gives the code what Kernel Tuner does, or refuses. Expectations are from its 1.5.0."""

from importlib.util import find_spec

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, Out, UnsupportedError, cmp, run_kernel

pytestmark = pytest.mark.usefixtures("cpu")

ONE = {"block_size_x": 1}
COPY = "void copy(int* to, const int* from, int n) { for (int i = 0; i < n; i++) to[i] = from[i]; }"
CUBE = np.arange(24, dtype="i4").reshape(2, 3, 4)
GPU_LANGUAGES = [None, "CUDA", "pycuda", "cupy", "nvcuda"]


def seen(array, lang=None):
    """The elements, in the order in which the code finds them."""
    source, n = COPY if lang == "C" else "__global__ " + COPY, int(np.prod(array.shape))
    return run_kernel("copy", source, 1, [Out(n, "i4"), array, n], ONE, lang=lang)[0]


class Foreign:
    """A host array of a library that gputest knows only through DLPack."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class CupyDouble(Foreign):
    """What gputest uses of a CuPy array."""

    __module__ = "cupy"
    strides = property(lambda self: self.array.strides)
    itemsize = 4

    def get(self):
        return np.array(self.array, order="C")


@pytest.mark.parametrize("lang", [*GPU_LANGUAGES, "C"])
@pytest.mark.parametrize("array", [np.asfortranarray(CUBE), CUBE[0].T], ids=["made", "transposed"])
def test_fortran_order_is_refused_and_both_fixes_work(lang, array):
    with pytest.raises(ArgumentError, match=r"'from' .* Fortran.*np.ascontiguousarray\(a\).* a\.T"):
        seen(array, lang)
    cmp(seen(np.ascontiguousarray(array), lang), array.ravel("C"))
    cmp(seen(array.T, lang), array.ravel("F"))


def test_a_modules_launch_keeps_logical_order():
    copy = gputest.compile("__global__ " + COPY).kernel("copy")[1, 1]
    cmp(copy(Out(24, "i4"), CUBE.T, 24)[0], CUBE.T.ravel())


@pytest.mark.parametrize("kind", [Foreign, CupyDouble])
def test_another_librarys_fortran_order_is_refused(kind):
    with pytest.raises(ArgumentError, match="Fortran order"):
        seen(kind(CUBE.T))
    cmp(seen(kind(CUBE)), CUBE.ravel())


def test_a_constant_in_fortran_order_is_refused():
    source = "__constant__ int table[3][4]; __global__ void k() {}"
    with pytest.raises(ArgumentError, match=r"cmem_args: 'table' .* Fortran order"):
        run_kernel("k", source, 1, [], cmem_args={"table": np.asfortranarray(CUBE[0])})


@pytest.mark.parametrize("lang", [None, "C"])
@pytest.mark.parametrize("array", [CUBE[0, :1].T, CUBE[:0].T, CUBE[1, 1:]])
def test_an_array_with_one_order_is_taken(lang, array):
    cmp(seen(array, lang), array.ravel())


VIEWS = {
    "gaps": CUBE[:, :, ::2],
    "reversed": CUBE.ravel()[::-1],
    "permuted": CUBE.transpose(1, 0, 2),
    "broadcast": np.broadcast_to(CUBE[0, 0], (3, 4)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_strided_view_is_refused_only_where_its_strides_would_be_ignored(view):
    cmp(seen(VIEWS[view], "cupy"), VIEWS[view].ravel())
    for array, lang in (VIEWS[view], "C"), (CupyDouble(VIEWS[view]), "cupy"):
        with pytest.raises(ArgumentError, match=r"not contiguous.*ascontiguousarray"):
            seen(array, lang)


def test_fortran_order_is_refused_for_a_reference():
    source = "void second(int* x, int (&a)[3][4]) { *x = a[0][1]; }"
    assert run_kernel("second", source, 1, [Out(1, "i4"), CUBE[0]])[0] == 1
    with pytest.raises(ArgumentError, match="Fortran order"):
        run_kernel("second", source, 1, [Out(1, "i4"), np.asfortranarray(CUBE[0])])


def test_a_vector_has_no_order_but_the_logical_one():
    source = "#include <vector>\nvoid second(int* x, std::vector<int> v) { *x = v[1]; }"
    assert run_kernel("second", source, 1, [Out(1, "i4"), CUBE.ravel()[::2]])[0] == 2


@pytest.mark.parametrize("lang", ["pycuda", "PyCUDA", "cuda", "NVCUDA"])
def test_lang_may_be_in_any_letter_case(lang):
    cmp(seen(CUBE, lang), CUBE.ravel())


def test_an_unknown_language_lists_the_known():
    with pytest.raises(UnsupportedError, match=r"not HIP: .*PYCUDA"):
        seen(CUBE, "HIP")


@pytest.mark.parametrize(
    ("lang", "is_kernel", "in_preprocessor"),
    [
        (None, True, 0),
        ("cuda", True, 0),
        ("pycuda", True, 4),
        ("CuPy", True, 4),
        ("nvcuda", True, 4),
        ("c", False, 4),
        (None, False, 4),
    ],
)
@pytest.mark.parametrize("given_as", ["params", "defines"])
def test_where_an_unroll_factor_is_a_macro(lang, is_kernel, in_preprocessor, given_as):
    source = f"""{"__global__" * is_kernel} void k(int* x) {{
        x[0] = loop_unroll_factor_i;
        #if loop_unroll_factor_i == 4
        x[1] = 4;
        #endif
        x[2] = {"grid_size_x" if given_as == "params" else 1};
        }}"""
    keywords = {given_as: {"loop_unroll_factor_i": 4}}
    (x,) = run_kernel("k", source, 1, [np.zeros(3, "i4")], lang=lang, **keywords)
    cmp(x, [4, in_preprocessor, 1])


@pytest.mark.parametrize("lang", ["pycuda", "cupy", "nvcuda"])
@pytest.mark.parametrize("condition", ["ifdef loop_unroll_factor_i", "if FACTOR == 2"])
def test_a_macro_serves_both_a_condition_and_the_pragma(lang, condition, host_code):
    source = f"""#define FACTOR loop_unroll_factor_i
        #include <cuda_fp16.h>
        __global__ void k(int* x) {{
        #{condition}
        #pragma unroll loop_unroll_factor_i
        for (int i = 0; i < 4; i++) x[i] = i;
        #endif
        }}{host_code}"""
    params = ONE | {"loop_unroll_factor_i": 2}
    cmp(run_kernel("k", source, 1, [Out(4, "i4")], params, lang=lang)[0], range(4))


def test_an_empty_macro_leaves_the_pragma_bare():
    source = "__global__ void k(int* x) {\n#pragma unroll loop_unroll_factor_i\n"
    source += "for (int i = 0; i < 4; i++) x[i] = i;\n}"
    params = ONE | {"loop_unroll_factor_i": ""}
    cmp(run_kernel("k", source, 1, [Out(4, "i4")], params, lang="cupy")[0], range(4))


@pytest.mark.parametrize("lang", GPU_LANGUAGES)
@pytest.mark.parametrize("factor", [0, 2])
def test_the_pragma_takes_an_unroll_factor(lang, factor, host_code):
    source = "__global__ void k(int* x) {\n#pragma unroll loop_unroll_factor_i\n"
    source += "for (int i = 0; i < 4; i++) x[i] = i;\n}" + host_code
    params = ONE | {"loop_unroll_factor_i": factor}
    cmp(run_kernel("k", source, 1, [Out(4, "i4")], params, lang=lang)[0], range(4))


LAUNCHER = """
    __global__ void twice(int* x) { x[threadIdx.x] *= 2; }
    extern "C" float launch(int* on_device, int* on_host) {
      twice<<<1, 4>>>(on_device);
      cudaMemcpy(on_host, on_device, 16, cudaMemcpyDeviceToHost);
      return 0;
    }"""


@pytest.mark.parametrize("lang", ["C", "c"])
def test_a_cupy_array_is_device_memory_for_a_host_function(lang):
    given = CupyDouble(np.int32([1, 2, 3, 4]))
    results = run_kernel("launch", LAUNCHER, 1, [given, Foreign(np.zeros(4, "i4"))], lang=lang)
    assert [type(result) for result in results] == [np.ndarray] * 2
    cmp(results, [[2, 4, 6, 8]] * 2)
    cmp(given.get(), [1, 2, 3, 4])


def test_host_code_cannot_read_a_cupy_array():
    with pytest.raises(
        gputest.KernelError, match=r"^invalid-address .* read device memory directly"
    ):
        seen(CupyDouble(CUBE), "C")


@pytest.mark.parametrize(
    ("library", "make"), [("cupy", "lib.asarray"), ("torch", "lambda x: lib.tensor(x).cuda()")]
)
def test_real_gpu_arrays_follow_the_same_rules(gpu, python, library, make):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    script = f"""
        import pytest, {library} as lib
        make = {make}
        x, host = make(np.int32([[1, 2], [3, 4]])), np.zeros(4, "i4")
        for lang, name, rest in ("C", "launch", [host]), ("cupy", "twice", []):
            def run(array):
                params = {{"block_size_x": 4}}
                return gputest.run_kernel(name, {LAUNCHER!r}, 4, [array, *rest], params, lang=lang)
            gputest.cmp(run(x)[0], [[2, 4], [6, 8]])
            with pytest.raises(gputest.ArgumentError, match="Fortran order"):
                run(x.T)
            with pytest.raises(gputest.ArgumentError, match="not contiguous"):
                run(x[:, 0])
        print("agrees")
        """
    assert python(script, GPUTEST_BACKEND="cuda") == "agrees"


def test_real_host_tensors_follow_the_same_rules(python):
    if not find_spec("torch"):
        pytest.skip("torch is not installed")
    script = f"""
        import pytest, torch
        x = torch.arange(24, dtype=torch.int32).reshape(2, 3, 4)
        def seen(tensor):
            arguments = [gputest.Out(tensor.numel(), "i4"), tensor, tensor.numel()]
            return gputest.run_kernel("copy", {"__global__ " + COPY!r}, 1, arguments, {ONE})[0]
        for taken in x, x[:, :, ::2], x[0, :1].T:
            gputest.cmp(seen(taken), taken.numpy().ravel())
        for refused in x[0].T, x.permute(1, 0, 2):
            with pytest.raises(gputest.ArgumentError, match="a.contiguous"):
                seen(refused)
        print("agrees")
        """
    assert python(script) == "agrees"
