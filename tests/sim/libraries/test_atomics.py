"""cuda::atomic_ref, cuda::atomic, and the semaphores and latch that are made of them."""

import numpy as np
import pytest
from cub_items import summands

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = summands("i4", (70,))


def zeros(count):
    return np.zeros(count, "i4")


@pytest.mark.parametrize(
    ("code", "scope", "order"),
    [
        ("u1", "device", "relaxed"),
        ("i2", "device", "acq_rel"),
        ("i4", "system", "seq_cst"),
        ("u4", "block", "acquire"),
        ("i8", "device", "release"),
        ("u8", "system", "relaxed"),
        ("f4", "device", "seq_cst"),
        ("f8", "block", "relaxed"),
    ],
)
def test_read_modify_write(module, code, scope, order):
    x = summands(code, (120,))
    start = np.array([0, 0, x[0], x[0], 7, 0, 0, 0, 127, 0, 0, 0], code)
    shape = (1, 120) if scope == "block" else (3, 40)
    cells, displaced, _ = module.kernel(f"update_{code}_{scope}_{order}")[shape](
        start, Out(120, code), x
    )
    sums = [terms.sum(dtype=code) for terms in (x, -x, 2 * x)]
    cmp(cells[[0, 1, 5, 2, 3]], np.array([*sums, x.min(), x.max()]))
    cmp(np.sort(np.append(displaced, cells[4])), np.sort(np.append(x, start[4])))
    if x.dtype.kind != "f":
        cmp(cells[6], np.bitwise_xor.reduce(x))
        cmp(cells[7], np.bitwise_or.reduce(x & 0x5A))
        cmp(cells[8], np.bitwise_and.reduce(x | 0x5A) & 127)
    cmp(cells[9:], 0)


def test_atomic_variables(module):
    numbers, first = module.kernel("owning_atomics")[5, 50](Out(250, "i4"), Out(250, bool))
    cmp(np.sort(numbers), np.arange(100, 350))
    assert first.sum() == 1


def test_fences_order_a_chain_of_blocks(module):
    cmp(module.kernel("chain_of_blocks")[70, 1](X, zeros(1), zeros(1))[0], X.cumsum())


def test_wait_and_notify(module):
    cmp(module.kernel("wait_and_notify")[1, 70](X)[0], X[::-1].cumsum()[::-1])


def test_sequential_consistency(module):
    seen = module.kernel("store_then_load")[2, 100](Out((2, 100), "i4"), zeros(200))[0]
    cmp(seen.max(0), 1)


def test_binary_semaphore(module):
    log, _ = module.kernel("binary_semaphore")[2, 40](Out(80, "i4"), zeros(1))
    cmp(np.sort(log), np.arange(80))


def test_counting_semaphore(module):
    company, seated = module.kernel("counting_semaphore")[2, 40](Out(80, "i4"), zeros(1))
    assert set(company) <= {0, 1, 2}
    cmp(seated, 0)


def test_latch(module):
    cmp(module.kernel("latch")[1, 70](Out(70, "i4"), zeros(70), X)[0], X[::-1])
