"""Builds the extension, gputest._core, and the two programs that it starts, into the package."""

import os
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

WORKER, BUILDER = "_worker", "_builder"
FLAGS = ["-std=c11", "-O2", "-Wall", "-Wextra", "-pthread", "-fvisibility=hidden"]
LIBRARIES = ["dl", "m", "pthread"]


def find(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path().glob(pattern))


# The interpreter's instructions are built a second time for AVX2; see csrc/sim/isa/lanes.h.
LANE_FLAGS = [
    *("-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
    "-fno-strict-aliasing",
]
AVX2_FLAGS = ["-DGT_ISA_AVX2", "-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
INSTRUCTIONS = find("csrc/sim/isa/*.c")
INTERPRETER = find("csrc/sim/**/*.c", "csrc/check/**/*.c", "csrc/cpu/*.c")
WORKER_ONLY = find("csrc/cuda/*.c", "csrc/host/*.c", "csrc/worker/*.c")
WORKER_SHARED = find("csrc/base/*.c", "csrc/backend/*.c", "csrc/ptx/*.c", "csrc/channel/channel.c")
BUILDER_ONLY = find("csrc/builder/*.c")
BUILDER_SHARED = find("csrc/base/*.c", "csrc/ptx/*.c", "csrc/compile/**/*.c")
HEADERS = find("csrc/**/*.h", "gputest/include/**/*.h")
MATRIX_KERNELS = find("kernels/gemm/*.cu*", "kernels/fcn/*.cu*", "kernels/spmv/*.cu*")


class BuildPackage(build_py):
    """Adds the gallery's sources that gputest.matrix runs."""

    def run(self) -> None:
        super().run()
        for source in MATRIX_KERNELS:
            target = Path(self.build_lib, "gputest", f"_{source}")
            self.mkpath(str(target.parent))
            self.copy_file(source, str(target))

    def get_source_files(self) -> list[str]:
        return super().get_source_files() + MATRIX_KERNELS


class BuildCore(build_ext):
    """Compiles on every core, and links the worker beside the extension."""

    def objects(
        self, ext: Extension, sources: list[str], flags: Sequence[str] = (), variant: str = ""
    ) -> list[str]:
        folder = os.path.join(self.build_temp, variant)
        headers_changed = max(map(os.path.getmtime, HEADERS))

        def compile_one(source: str) -> str:
            (target,) = self.compiler.object_filenames([source], output_dir=folder)
            changed = max(headers_changed, os.path.getmtime(source))
            if self.force or not os.path.exists(target) or os.path.getmtime(target) <= changed:
                Path(target).parent.mkdir(parents=True, exist_ok=True)
                self.compiler.compile(
                    [source],
                    output_dir=folder,
                    macros=ext.define_macros,
                    include_dirs=ext.include_dirs,
                    extra_postargs=[*FLAGS, *flags],
                )
            return target

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(compile_one, sources))

    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        elsewhere = WORKER_ONLY + INTERPRETER + BUILDER_ONLY
        core = [source for source in ext.sources if source not in elsewhere]
        self.compiler.link_shared_object(self.objects(ext, core), str(target), libraries=LIBRARIES)
        worker = self.objects(ext, WORKER_ONLY + WORKER_SHARED)
        worker += self.objects(ext, INTERPRETER, LANE_FLAGS)
        if platform.machine() == "x86_64":
            worker += self.objects(ext, INSTRUCTIONS, LANE_FLAGS + AVX2_FLAGS, "avx2")
        # Host code that the worker loads finds its services there.
        self.compiler.link_executable(
            worker, WORKER, str(target.parent), libraries=LIBRARIES, extra_postargs=["-rdynamic"]
        )
        builder = self.objects(ext, BUILDER_ONLY + BUILDER_SHARED)
        self.compiler.link_executable(builder, BUILDER, str(target.parent), libraries=LIBRARIES)

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        for program in WORKER, BUILDER:
            self.copy_file(str(Path(self.build_lib, "gputest", program)), f"gputest/{program}")


setup(
    ext_modules=[
        Extension(
            "gputest._core",
            sources=find("csrc/**/*.c"),
            depends=HEADERS,
            include_dirs=["csrc", "gputest/include", np.get_include()],
            define_macros=[("_GNU_SOURCE", None)],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore, "build_py": BuildPackage},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
