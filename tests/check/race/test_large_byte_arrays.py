"""The race check logs or packs its record of a large array of bytes. That must lose nothing."""

import re
from pathlib import Path

import numpy as np
import pytest

import gputest

SOURCE = """
// The last thread also stores to `victim`, long after its owner used it.
template <class T> __global__ void revisit(T* a, const int* owned, int each, int n, int victim) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; i < n && k < each; k++) {
    int at = owned[i] * each + k;
    T old = a[at];  // read
    a[at] = old | 1;
  }
  if (i == n && victim >= 0) ((char*)a)[victim] = 1;
}

__global__ void in_place(char* a) { a[blockIdx.x * blockDim.x + threadIdx.x]++; }
__global__ void scatter(char* a) {
  a[(blockIdx.x * blockDim.x + threadIdx.x) * 618033989 % (1 << 21)]++;
}
"""
READ_LINE = SOURCE[: SOURCE.index("// read")].count("\n") + 1
THREADS, BLOCK = 150_000, 128
ORDERS = {
    "rising": lambda n: np.arange(n),
    "falling": lambda n: np.arange(n)[::-1],
    "columns": lambda n: np.arange(n).reshape(-1, 1000).T.ravel(),
    "random": np.random.default_rng(0).permutation,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("ctype", "each"), [("char", 1), ("char", 3), ("short", 1)])
def test_a_late_store_races_with_the_thread_that_read_the_byte(cpu, order, ctype, each):
    owned = ORDERS[order](THREADS).astype(np.int32)
    a = np.zeros(THREADS * each, np.int8 if ctype == "char" else np.int16)
    launch = gputest.compile(SOURCE).kernel(f"revisit<{ctype}>")[THREADS // BLOCK + 1, BLOCK]
    gputest.cmp(launch(a, owned, each, THREADS, -1)[0], 1)

    for owner in 0, 511, 512, 77_777:
        victim = (int(owned[owner]) * each + each - 1) * a.itemsize
        with pytest.raises(gputest.KernelError) as caught:
            launch(a, owned, each, THREADS, victim)
        (finding,) = caught.value.findings  # the two stores are equal, so only the read races
        read = finding if finding.line == READ_LINE else finding.other
        assert (finding.kind, finding.offset, read.line) == ("race", victim, READ_LINE)
        assert (read.block[0], read.thread[0]) == divmod(owner, BLOCK)


@pytest.mark.parametrize(("name", "most"), [("in_place", 4), ("scatter", 8)])
def test_the_record_is_small_beside_the_array(cpu, own_workers, worker_pid, name, most):
    def peak():
        status = Path(f"/proc/{worker_pid()}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    a = np.zeros(1 << 21, np.int8)
    launch = gputest.compile(SOURCE).kernel(name)[a.size // BLOCK, BLOCK]
    with gputest.config(checks=False):
        launch(a)
    before = peak()
    gputest.cmp(launch(a)[0], 1)
    assert peak() - before < most * a.nbytes
