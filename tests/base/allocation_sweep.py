"""Runs a scenario again and again, failing another allocation of the core each time.

    allocation_sweep.py SCENARIO [SAMPLE]

It needs tests/support/failing_allocator.c preloaded. The allocations are failed in a random order.
With SAMPLE, it stops after so many, once one has raised an error: the core can do without some,
such as a cache's. It prints the number of runs, and of those that raised an error.
"""

import ctypes
import os
import random
import re
import sys
from pathlib import Path

import numpy as np

import gputest
from gputest import Out, _core, _devices, cmp

KERNELS = Path(__file__).parents[1] / "support/kernels.cu"
# A process that cannot start, or read its request, exits with status 1 and a reason: no crash.
CRASH = re.compile(r"compiler crashed|process died (?!\(exit status 1\).*allocate memory)", re.S)
X = np.arange(64, dtype=np.float32)


def start():
    _core.stop_worker(_devices.current().started)
    cmp(gputest.compile(KERNELS).kernel("add")[1, 64](Out(64, "f4"), X, X, 64)[0], 2 * X)


def launch():
    module = gputest.compile(KERNELS)
    held = gputest.to_device(X)
    cmp(module.kernel("add")[2, 32](Out(64, "f4"), held.copy(), X[::-1], 64)[0], 63)
    cmp(gputest.run_kernel("increment", KERNELS, 1, [np.zeros(3, "i4"), 3])[0], 1)
    module["weights"] = X[:6]
    cmp(module.kernel("read_weights<int>")[1, 1](Out(6, "i4"))[0], X[:6])
    cmp(module.kernel("count_call<int>")[1, 1](Out(1, "i4"))[0], module["calls"])
    bodies = module.kernel("make_bodies")[1, 1](Out(2, module.dtype("Body")), 2, True)[0]
    cmp(bodies, bodies.copy())
    assert module.kernel("print_lines")[1, 1](2).printed == "line 0\nline 1\n"


def raised(kind, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        return error
    raise AssertionError("it passed")


def findings():
    module = gputest.compile(KERNELS)
    for kind, name, arguments in (
        ("unwritten", "fill_range", (Out(4, "f4"), 0, 3, None)),
        ("out-of-bounds", "increment_at", (np.zeros(4), 4)),
        ("const-write", "write_const", (np.zeros(4, "i4"), 1)),
    ):
        error = raised(gputest.KernelError, module.kernel(name)[1, 1], *arguments)
        assert [finding.kind for finding in error.findings] == [kind], error
    assert raised(gputest.MismatchError, gputest.cmpWithinTolerance, X, X + 1).count == 64


def build():
    """`run` calls it twice, so a wrong build that the first call cached would fail the second."""
    source = f"""#include <cstdint>
        struct Pair {{ uint8_t a; double b; }};
        __device__ double sum(Pair p) {{ return p.a + p.b + EXTRA; }}
        __global__ void k(Pair p, double* out) {{ *out = sum(p); }} // {salt}"""
    module = gputest.compile(source, defines={"EXTRA": 4}, options=["-DOTHER", "-std=c++17"])
    cmp(module.kernel("k")[1, 1]((1, 2), Out(1, "f8"))[1], 7)
    cmp(module.function("sum")((1, 2)), 7)


def host(comment=""):
    source = """#include <cstdio>
        long total(const int* x, int n) { puts("in"); return n ? *x + x[n - 1] + EXTRA : 0; }"""
    module = gputest.compile(f"{source} // {comment}", defines={"EXTRA": 4})
    result = module.host("total").run(np.arange(1, 4, dtype=np.int32), 3)
    assert (result.value, result.printed) == (8, "in\n")


def build_host():
    host(salt)


def run(scenario, left, countdown):
    """Returns whether it raised an error, and the allocations that it made."""
    global salt
    salt = os.urandom(8).hex()
    left[0], has_raised = countdown, False
    try:
        scenario()
    except (MemoryError, gputest.Error) as error:
        if left[0] or isinstance(error, AssertionError) or CRASH.search(str(error)):
            raise
        has_raised = True
    finally:
        made, left[0] = countdown - left[0], 0
    scenario()
    return has_raised, made


def main(name, sample=sys.maxsize):
    left = np.memmap(os.environ["ALLOCATIONS_LEFT"], np.int64)
    ctypes.CDLL(None).find_gputest()
    scenario, report, sys.stdout = globals()[name], sys.stdout, None
    run(scenario, left, 0)
    _, total = run(scenario, left, 1 << 60)
    runs = errors = 0
    for countdown in random.Random(0).sample(range(1, total + 1), total):
        print(f"failing allocation {countdown} of {total}", file=sys.stderr, flush=True)
        errors += run(scenario, left, countdown)[0]
        runs += 1
        if errors and runs >= int(sample):
            break
    print(runs, errors, file=report)


if __name__ == "__main__":
    main(*sys.argv[1:])
