"""Host code builds under the options that projects use, and a failure says why."""

import os
import shutil

import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

PROGRAM = r"""
#include <cstdarg>
#include <cstdio>
#include <vector>
__global__ void put(int* p) { printf("device %d\n", *p = 7); }
static void say(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vprintf(format, arguments);
  va_end(arguments);
}
int main() {
  std::vector<int> h(1);
  int* d;
  cudaMalloc(&d, 4);
  put<<<1, 1>>>(d);
  cudaMemcpy(h.data(), d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  say("host %d\n", h[0]);
}
"""


def assert_runs(options):
    printed = gputest.compile(PROGRAM, options=options).main().printed
    assert sorted(printed.splitlines()) == ["device 7", "host 7"]


@pytest.mark.parametrize(
    "options",
    [
        "-O1 -ccbin gcc",
        "-O3 -Xcompiler -Wall,-Wextra,-Werror -Werror all-warnings",
        "-Xcompiler -O2,-D_FORTIFY_SOURCE=2,-flto,-fvisibility=hidden -Xlinker --as-needed",
        r"--keep -Xcompiler '-fPIE,-pie,-Wl\,--as-needed' -Xlinker -s",
    ],
)
def test_a_program_prints_from_both_sides(options):
    assert_runs(options)


def test_clang_is_a_host_compiler():
    if not shutil.which("clang++"):
        pytest.skip("there is no clang++")
    assert_runs("-O2 -ccbin clang++ -Xcompiler -Wall,-Werror")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f.c", "-std=c89 -Xcompiler -Wmissing-prototypes"),
        ("f.cpp", "-std=c++11 -Xcompiler -Wold-style-cast"),
    ],
)
def test_strict_warnings_apply_to_the_users_code_alone(tmp_path, name, options):
    (tmp_path / name).write_text("int f(int x);\nint f(int x) { return x + 1; }")
    strict = "-Xcompiler -Wall,-Wextra,-Wconversion,-Wmissing-declarations,-pedantic,-Werror"
    assert gputest.compile(tmp_path / name, options=f"{options} {strict}").host("f")(1) == 2


def test_a_relative_host_compiler_is_found(tmp_path, monkeypatch):
    (tmp_path / "tools").mkdir()
    os.symlink(shutil.which("g++"), tmp_path / "tools" / "g++")
    monkeypatch.chdir(tmp_path)
    assert gputest.compile("int f() { return 3; }", options="-ccbin tools/g++").host("f")() == 3


def test_a_forwarded_option_reaches_the_linker():
    source = """#include <omp.h>
__global__ void k() {}
int threads() {
  int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
  count++;
  return count;
}"""
    module = gputest.compile(source, options="-forward-unknown-to-host-compiler -fopenmp")
    assert module.host("threads")() == 3


def test_an_error_of_the_host_compiler_keeps_its_line():
    source = "__global__ void k() {}\nint f(int n) {\n  int table[n];\n  return table[0] = 1;\n}"
    with pytest.raises(gputest.CompileError, match=r"<source>:3:\d+: error: .*table"):
        gputest.compile(source, options="-Xcompiler -Werror=vla").host("f")


def test_an_error_of_the_linker_names_the_function():
    source = """__global__ void k() {}
namespace lab { int lost(float*); }
int f() { return lab::lost(0); }"""
    with pytest.raises(gputest.CompileError, match=r"lab::lost\(float\*\)(?s:.*)error: ") as error:
        gputest.compile(source).host("f")
    assert "_Z" not in str(error.value)
