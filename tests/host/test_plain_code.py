"""C and C++ with no CUDA in them, and libraries."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import Out, _toolkit, cmp, run_kernel

X = np.arange(8, dtype="f4")
ADD = """
    extern "C" float add(float* c, const float* a, const float* b, int n) {
      for (int i = 0; i < n; i++) c[i] = a[i] + FACTOR * b[i];
      return 0;
    }"""
C = """
    #include <stdio.h>
    #include <stdlib.h>
    typedef float row[2];
    typedef struct { int new; double class; } pair;
    static inline int size_of_a_character(void) { return sizeof 'a'; }
    inline pair swap(pair p) { return (pair){.class = p.new, .new = p.class}; }
    float trace(int n, const float m[restrict n][n], row both) {
      float* sum = calloc(1, sizeof *sum);
      for (int i = 0; i < n; i++) *sum += m[i][i];
      return both[1] = *sum;
    }
    const char* name(int known) { return known ? "plain" : NULL; }
    void overrun(char* text) { text[16] = 0; }
    int main(int count, char** words) { puts(words[1]); return count; }
"""


@pytest.mark.parametrize("lang", ["C", "c", None])
def test_run_kernel_calls_a_host_function_on_copies(device, lang):
    given = [np.zeros(8, "f4"), X, X, 8]
    c, a, b, n = run_kernel("add", ADD, 8, given, {"FACTOR": 2}, lang=lang)
    cmp(c, 3 * X)
    assert (n, a is X, a is b, given[0].any()) == (8, False, False, False)


def test_run_kernel_enables_openmp(cpu):
    source = """#include <omp.h>
        void count(int* n) {
        #pragma omp parallel num_threads(3)
        #pragma omp atomic
          ++*n;
        }"""
    assert [run_kernel("count", source, 1, [np.int32([0])])[0] for _ in range(2)] == [3, 3]


def test_run_kernel_sets_constants_for_host_code_that_launches(backend):
    source = """
        __constant__ int value;
        __global__ void fill(int* x) { x[threadIdx.x] = value; }
        void filled(int* out) {
          int* x;
          cudaMalloc(&x, 16);
          fill<<<1, 4>>>(x);
          cudaMemcpy(out, x, 16, cudaMemcpyDeviceToHost);
        }"""
    (out,) = run_kernel("filled", source, 1, [Out(4, "i4")], lang="C", cmem_args={"value": 6})
    cmp(out, 6)


@pytest.fixture(scope="module")
def c_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.c"
    path.write_text(C)
    return path


@pytest.fixture(params=["text", "text -O3", "file", "file -O3"])
def c_module(cpu, no_nvcc, c_file, request):
    form, *options = request.param.split()
    return gputest.compile(c_file if form == "file" else C, options=options)


def test_c_is_not_compiled_as_cpp(c_module):
    assert c_module.host("size_of_a_character")() == 4
    assert c_module.host("swap")(p=(1, 2)).item() == (2, 1)


def test_a_c_string_is_returned_as_a_str_or_none(c_module):
    assert [c_module.host("name")(known) for known in (1, 0)] == ["plain", None]


def test_a_variable_length_array_may_be_flat_or_have_rows(c_module):
    r = c_module.host("trace").run(2, X[:4], both=X[:2])
    assert (r.value, r["both"].tolist()) == (3, [0, 3])
    assert c_module.host("trace")(2, X[:4].reshape(2, 2), X[:2]) == 3


def test_a_c_program_gets_its_arguments(c_module):
    assert (c_module.main("hi").returncode, c_module.main("hi").printed) == (2, "hi\n")


def test_an_overrun_in_c_quotes_its_line(c_module):
    with pytest.raises(gputest.KernelError, match=r"(?s)^out-of-bounds.*text\[16\] = 0"):
        c_module.host("overrun")(bytearray(16))


def test_a_compile_error_is_at_the_users_line(cpu, tmp_path):
    (tmp_path / "bad.c").write_text("int f(void) {\n  return missing;\n}")
    with pytest.raises(gputest.CompileError, match=r"bad\.c:2:\d+: error: .missing"):
        gputest.compile(tmp_path / "bad.c")


def test_a_compile_error_under_run_kernel_is_at_the_users_line(cpu):
    with pytest.raises(gputest.CompileError, match=r"<source>[(:]2"):
        run_kernel("f", "int f() {\n  return missing;\n}", 1, [], lang="C")


def test_an_output_of_bytes_is_no_alarm_whatever_it_holds(cpu):
    fill = gputest.compile("void f(char* x, int n, int v) { while (n--) x[n] = v; }").host("f")
    for value in range(0, 256, 5):
        cmp(fill.run(Out(999, "u1"), 999, value)[0], value)
    with pytest.raises(gputest.KernelError, match="9 of the 999 elements"):
        fill(Out(999, "u1"), 990, 0)


def make_library(folder, name, value):
    (folder / "own.c").write_text(f"int from_library(void) {{ return {value}; }}")
    subprocess.run(["gcc", "-g", "-fPIC", "-c", "own.c"], cwd=folder, check=True)
    archive = ["ar", "rcs", name, "own.o"]
    command = archive if name.endswith(".a") else ["gcc", "-shared", "own.o", "-o", name]
    subprocess.run(command, cwd=folder, check=True)
    return folder / name


USES_LIBRARY = 'extern "C" int from_library(); int f() { return from_library(); }'


@pytest.mark.parametrize("cuda_code", ["", "__global__ void k() {}"])
def test_an_undefined_function_suggests_libraries(backend, cuda_code):
    with pytest.raises(gputest.CompileError, match=r"(?s)libraries=.*from_library"):
        gputest.compile(USES_LIBRARY + cuda_code).host("f")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a b, c").mkdir()
    return tmp_path / "a b, c"


@pytest.mark.parametrize("cuda_code", ["", "__global__ void k() {}"])
def test_a_library_is_found_by_name_even_with_a_version_suffix(backend, folder, cuda_code):
    make_library(folder, "libown.so.1", 1)
    module = gputest.compile(USES_LIBRARY + cuda_code, options=["-L", folder], libraries=["own"])
    assert module.host("f")() == 1


@pytest.mark.parametrize("cuda_code", ["", "__global__ void k() {}"])
def test_an_archive_given_by_path_is_linked_again_when_it_changes(backend, folder, cuda_code):
    for value in 2, 3:
        archive = make_library(folder, "libown.a", value)
        assert gputest.compile(USES_LIBRARY + cuda_code, libraries=[archive]).host("f")() == value


def test_a_missing_library_file_is_named(cpu):
    with pytest.raises(gputest.ArgumentError, match=r"there is no library .*libnone\.so"):
        gputest.compile(USES_LIBRARY, libraries=["libnone.so"])


def test_a_library_name_that_the_linker_cannot_find_is_named(cpu):
    with pytest.raises(gputest.CompileError, match="-lnone"):
        gputest.compile(USES_LIBRARY, libraries=["none"]).host("f")


def test_cublas_runs_on_a_gpu_and_is_refused_on_the_cpu(backend):
    if not any(Path(f, "cublas_v2.h").exists() for f in _toolkit.installation().headers):
        pytest.skip("this toolkit has no cuBLAS")
    source = """#include <cublas_v2.h>
        float dot(const float* x, int n) {
          cublasHandle_t handle;
          float result = 0;
          cublasCreate(&handle);
          cublasSdot(handle, n, x, 1, x, 1, &result);
          cublasDestroy(handle);
          return result;
        }"""
    dot = gputest.compile(source, libraries=["cublas"]).host("dot")
    if backend == "cuda":
        assert dot(gputest.to_device(X), 8) == X @ X
    else:
        with pytest.raises(gputest.UnsupportedError, match="lacks cublasCreate"):
            dot(gputest.to_device(X), 8)


@pytest.mark.parametrize("cuda_code", ["", "__global__ void k() {}"])
def test_a_function_that_cannot_be_wrapped_does_not_spoil_the_rest(cpu, cuda_code):
    source = """
        struct Unique { Unique() {} Unique(const Unique&) = delete; };
        int by_value(Unique) { return 0; }
        void elsewhere();
        inline void never_called() { elsewhere(); }
        int n;
        void put(int to) { n = to; }
        int get() { return n; }"""
    module = gputest.compile(source + cuda_code)
    module.host("put")(7)
    assert module.host("get")() == 7


@pytest.fixture(scope="module")
def several_files(tmp_path_factory):
    files = {
        "both.h": "inline int shared() { return 5; }",
        "first.cpp": """#include "both.h"
            #include <tuple>
            extern "C" int in_c(int);
            int scale(int x) { return in_c(x); }
            std::tuple<int, float> two() { return {1, 2}; }""",
        "second.cpp": '#include "both.h"\ndouble scale(double x) { return x / 2; }',
        "third.c": "int in_c(int x) { return 3 * x; }",
    }
    folder = tmp_path_factory.mktemp("several")
    for name, text in files.items():
        (folder / name).write_text(text)
    return [folder / name for name in files if name != "both.h"]


def test_c_and_cpp_files_are_linked(cpu, several_files):
    module = gputest.compile(several_files)
    assert (module.host("shared")(), module.host("scale(int)")(1)) == (5, 3)


def test_a_name_that_several_files_overload_is_not_guessed(cpu, several_files):
    with pytest.raises(gputest.UnsupportedError, match="several of the source files define scale"):
        gputest.compile(several_files).host("scale")


def test_a_result_that_cannot_be_returned_is_named(cpu, several_files):
    with pytest.raises(gputest.UnsupportedError, match="std::tuple"):
        gputest.compile(several_files).host("two")


def test_a_program_leaves_the_standard_streams_as_they_were(cpu, tmp_path):
    module = gputest.compile("""
        #include <fstream>
        #include <iostream>
        int main(int count, char** words) {
          std::ios::sync_with_stdio(false);
          if (count == 2) freopen(words[1], "w", stdout);
          std::ofstream file(count == 3 ? words[1] : "/dev/null");
          if (count == 3) std::cout.rdbuf(file.rdbuf());
          std::cout << "said";
          fclose(stdout);
        }""")
    for extra in [], ["by the stream"]:
        path = tmp_path / f"{len(extra)}.txt"
        assert (module.main(path, *extra).printed, path.read_text()) == ("", "said")
        assert module.main().printed == "said"
