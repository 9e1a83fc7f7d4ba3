"""Kernel Tuner, at its best."""

import sys
from functools import cache, partial
from importlib.util import find_spec
from types import SimpleNamespace


@cache
def backends():
    """Those of its backends for CUDA that are installed."""
    needs = {"CUPY": "cupy", "NVCUDA": "cuda.bindings", "CUDA": "pycuda"}
    return [
        name for name, module in needs.items() if find_spec("kernel_tuner") and find_spec(module)
    ]


def run_kernel(backend):
    sys.modules["torch"] = None  # or it spends seconds on importing that, where it is installed
    import kernel_tuner

    if backend == "CUPY":
        from kernel_tuner.backends import cupy

        # It only records the GPU's UUID, but stops on cards for which CuPy does not give 16 bytes.
        cupy.uuid = SimpleNamespace(UUID=lambda bytes: bytes.hex())
    del sys.modules["torch"]
    return partial(kernel_tuner.run_kernel, lang=backend, quiet=True)
