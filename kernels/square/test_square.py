import numpy as np
import pytest

import gputest
from gputest import Out, cmp, cmpWithinTolerance, run_kernel

pytestmark = pytest.mark.gputest  # with --gputest-backend=cuda,cpu, each test runs on both


def test_square():
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    y, *_ = run_kernel("square", "square.cu", x.size, [np.zeros_like(x), x, x.size])
    cmpWithinTolerance(y, x**2)


def test_a_module_compiles_once_and_launches_in_any_shape():
    square = gputest.compile("square.cu").kernel("square")
    x = np.arange(64, dtype=np.float32)
    for grid, block in (1, 64), (2, 32), (3, 30):
        result = square[grid, block](Out(64, np.float32), x, n=64)
        cmp(result["out"], x**2)


def test_a_wrong_size_is_caught():
    x = np.arange(64, dtype=np.float32)
    with pytest.raises(gputest.KernelError, match="past the end of 'out'"):
        run_kernel("square", "square.cu", 65, [np.zeros_like(x), x, 65])
