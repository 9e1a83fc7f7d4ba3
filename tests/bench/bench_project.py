"""The time to an answer in a CMake project and in a PyTorch extension, beside their own builds."""

import importlib.util
import shutil
import subprocess
import tempfile
from pathlib import Path

import gputest
from gputest import _toolkit
from gputest._compile import _packages
from tests.bench import report
from tests.bench.timing import Sample, in_turns, python, seconds_of

HEAT = Path(__file__).parents[2] / "kernels/heat"
PRINTED = "0.0 25.0 50.0 25.0 0.0"
PROGRAM = """
import gputest
gputest.compile("src/main.cpp", compile_commands="build").main(0.25)
"""
EXTENSION = """
#include <torch/extension.h>
template <class T>
__global__ void twice(torch::PackedTensorAccessor32<T, 1> x) { x[threadIdx.x] *= 2; }
void forward(torch::Tensor x) {
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "twice", [&] {
    twice<<<1, x.size(0)>>>(x.packed_accessor32<scalar_t, 1>());
  });
}
"""
LAUNCH = """
import gputest, numpy as np
module = gputest.compile("twice.cu", include_dirs=gputest.include_dirs("torch"))
gputest.cmp(module.kernel("twice<float>")[1, 4](np.ones(4, np.float32))["x"], 2)
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def time_heat():
    """Seconds for gputest and for CMake, at first and then after an edit."""
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(HEAT, Path(folder, "heat"))
        run("cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", cwd=root)

        def ours():
            printed = python("-c", PROGRAM, cwd=root, GPUTEST_CACHE_DIR=f"{folder}/cache")
            assert printed.split() == PRINTED.split()

        def both():
            theirs = seconds_of(lambda: run("cmake", "--build", "build", "-j", cwd=root))
            return [seconds_of(ours), theirs]

        first = both()
        edited = root / "src/diffuse.cu"
        edited.write_text(edited.read_text().replace("2 * tile[t]", "tile[t] * 2"))
        return first + both()


def time_extension(folder):
    Path(folder, "twice.cu").write_text(EXTENSION)
    headers = gputest.include_dirs("torch")
    options = [*_packages.torch_options(headers), *(f"-I{each}" for each in headers)]

    def ours():
        with tempfile.TemporaryDirectory() as cache:
            return seconds_of(lambda: python("-c", LAUNCH, cwd=folder, GPUTEST_CACHE_DIR=cache))

    def nvccs():
        nvcc = _toolkit.installation().nvcc
        return seconds_of(lambda: run(nvcc, "-ptx", *options, "twice.cu", cwd=folder))

    return in_turns([ours, nvccs], 3)


def main():
    report.heading("From a new process to the answer, with empty caches at first", "torch")
    if shutil.which("cmake") and shutil.which("nvcc"):
        times = [*map(Sample.of, zip(*(time_heat() for _ in range(3)), strict=True))]
        report.slower("the heat project's program", times[0], "cmake --build", times[1])
        report.slower("the same after an edit to its kernel", times[2], "cmake --build", times[3])
    else:
        report.skipped("the heat project's program", "cmake and nvcc")
    if importlib.util.find_spec("torch"):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = time_extension(folder)
        report.slower("a kernel of a PyTorch extension", ours, "nvcc -ptx", theirs, 2)
    else:
        report.skipped("a kernel of a PyTorch extension", "PyTorch")


if __name__ == "__main__":
    main()
