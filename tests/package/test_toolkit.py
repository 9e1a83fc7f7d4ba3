"""Finding a toolkit, in folders laid out as each kind of installation is."""

import pytest

from gputest import BackendError
from gputest._toolkit import choose, examine

HEADERS = "cuda_runtime.h", "crt/host_defines.h"


@pytest.fixture
def lay_out(tmp_path):
    def lay_out(root, *files):
        for name in files:
            (tmp_path / root / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / root / name).touch()
        return tmp_path / root

    return lay_out


def whole(lay_out, root, version, *more):
    headers = (f"include/{name}" for name in (*HEADERS, "cccl/cuda/std/version"))
    return examine(lay_out(root, f"lib64/libnvrtc.so.{version}", *headers, *more))


def test_a_system_toolkit_is_found_with_its_nvcc(lay_out, tmp_path):
    found = whole(lay_out, "cuda", 13, "bin/nvcc")
    assert found.is_complete
    assert (found.nvcc, found.major_version) == (tmp_path / "cuda/bin/nvcc", "13")


@pytest.mark.parametrize("start", ["", "targets/x86_64-linux"])
def test_a_conda_toolkit_is_found_from_its_root_or_its_target(lay_out, start):
    names = "lib/libnvrtc.so.12.9.86", *(f"include/{h}" for h in (*HEADERS, "cuda/std/version"))
    root = lay_out("env", "bin/nvcc", *(f"targets/x86_64-linux/{name}" for name in names))
    found = examine(root / start)
    assert found.is_complete
    assert (found.nvcc, found.major_version) == (root / "bin/nvcc", "12")


def test_cuda_12s_wheels_are_complete_without_nvcc(lay_out):
    root = lay_out(
        "nvidia",
        "cuda_nvrtc/lib/libnvrtc.so.12",
        "cuda_runtime/include/cuda_runtime.h",
        "cuda_nvcc/include/crt/host_defines.h",
        "cuda_cccl/include/cuda/std/version",
    )
    found = examine(root / "cuda_nvrtc")
    assert found.is_complete
    assert found.nvcc is None


def test_a_whole_toolkit_beats_the_nvrtc_that_another_library_brought(lay_out):
    partial = examine(lay_out("wheel", "lib/libnvrtc.so.13", "include/cuda_runtime.h"))
    system = whole(lay_out, "cuda", 12, "bin/nvcc")
    assert choose(iter([partial, system])) == system
    assert choose(iter([partial])) == partial


def test_an_nvcc_is_borrowed_only_within_a_major_version(lay_out):
    wheels = whole(lay_out, "wheels", 12)
    newer, same = whole(lay_out, "new", 13, "bin/nvcc"), whole(lay_out, "old", 12, "bin/nvcc")
    assert choose(iter([wheels, newer])) == wheels
    chosen = choose(iter([wheels, newer, same]))
    assert (chosen.nvrtc, chosen.nvcc) == (wheels.nvrtc, same.nvcc)


def test_an_empty_folder_is_no_toolkit(tmp_path):
    assert examine(tmp_path) is None


def test_no_toolkit_says_how_to_get_one():
    with pytest.raises(BackendError, match=r"Set CUDA_HOME .* pip install 'cuda-toolkit"):
        choose(iter([]))
