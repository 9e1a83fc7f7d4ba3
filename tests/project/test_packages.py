"""The headers of installed packages."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import gputest
from gputest import Out


@pytest.fixture
def site(project, monkeypatch):
    monkeypatch.syspath_prepend(project.root)
    for name in "torch", "cupy", "cutlass_library":
        project.write(f"{name}/__init__.py", "raise RuntimeError('it must not be imported')")
        monkeypatch.delitem(sys.modules, name, raising=False)
    return project


@pytest.mark.parametrize(
    ("package", "header"),
    [
        ("torch", "torch/include/own.h"),
        ("torch", "torch/include/torch/csrc/api/include/own.h"),
        ("cupy", "cupy/_core/include/own.h"),
        ("cutlass", "cutlass_library/source/include/own.h"),
    ],
)
def test_a_packages_headers_are_found(cpu, site, package, header):
    site.write(header, "__device__ int value = 3;")
    assert (
        gputest.compile("#include <own.h>\n", include_dirs=gputest.include_dirs(package))["value"]
        == 3
    )


def test_a_missing_or_unknown_package(site):
    with pytest.raises(gputest.ArgumentError, match="install nvidia-cutlass"):
        gputest.include_dirs("cutlass")
    with pytest.raises(gputest.ArgumentError, match='knows the packages "torch"'):
        gputest.include_dirs("jax")


def test_an_extensions_kernel_needs_no_host_build(backend, site):
    site.write("torch/include/ATen/ops/add.h", "")
    site.write("torch/include/torch/csrc/api/include/torch/all.h", "#error C++20 or later")
    site.write(
        "torch/include/torch/extension.h",
        """
        #include <string>
        #ifndef __CUDA_NO_HALF_OPERATORS__
        #error not as PyTorch builds it
        #endif
        template <class T> concept Any = true;
        constexpr int three() { return 3; }
    """,
    )
    text = """
        #include <torch/extension.h>
        // This is not host code with <thrust/sort.h>, which is worth building early.
        template <Any T, unsigned n> __global__ void k(T* out) { *out = n * three(); }
        template <class T> void launch(T* out) { using type = T; k<type, 2><<<1, 1>>>(out); }
        void dispatch() { launch<float>(0), launch<long>(0); }
    """
    if int(subprocess.check_output(["g++", "-dumpversion"]).split(b".")[0]) < 10:
        pytest.skip("it needs a g++ that has C++20")
    module = gputest.compile(text, include_dirs=gputest.include_dirs("torch"))
    compiled = module._compiled_for(gputest._settings.current())
    assert compiled.library is None
    for name, dtype in ("k<float,2>", np.float32), ("k<int64_t, 2u>", np.int64):
        assert module.kernel(name)[1, 1](Out(1, dtype))["out"] == 6
        assert compiled.kernel(name).build is compiled.base


@pytest.mark.parametrize(
    ("package", "module", "header", "type_name"),
    [
        ("torch", "torch", "torch/extension.h", "at::Half"),
        ("cupy", "cupy", "cupy/complex.cuh", "complex<float>"),
        ("cutlass", "cutlass_library", "cutlass/half.h", "cutlass::half_t"),
    ],
)
def test_the_real_package(backend, package, module, header, type_name):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{package} is not installed")
    text = f"#include <{header}>\n__global__ void k(int* out) {{ *out = sizeof({type_name}); }}"
    kernel = gputest.compile(text, include_dirs=gputest.include_dirs(package)).kernel("k")
    assert kernel[1, 1](Out(1, np.int32))["out"] == (8 if package == "cupy" else 2)
