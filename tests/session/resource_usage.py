"""Makes many calls and many modules, and prints what the processes hold as they go, as JSON.

resource_usage.py CALLS MODULES
"""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import gputest
from gputest import Out, cmp

sys.path.append(str(Path(__file__).parents[1]))
from support.processes import children_of

KERNELS = Path(__file__).parents[1] / "support/kernels.cu"
STAGES = 4
X = np.arange(256, dtype=np.float32)
WATCHED = [X, X.dtype, np.dtype("i4"), KERNELS, Out, gputest.KernelError, gputest.ArgumentError]


def kibibytes(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


def count_objects():
    gc.collect()
    sys._clear_type_cache()
    return sys.getallocatedblocks()


def resources_held():
    """Mapped memory also shows a leak on a GPU, whose memory takes address space in the worker."""
    processes = {os.getpid(): "python"} | children_of(os.getpid())
    held = {"references": sum(map(sys.getrefcount, WATCHED))}
    for pid, name in processes.items():
        for what, count in (
            ("resident KiB", kibibytes(pid, "VmRSS")),
            ("mapped KiB", kibibytes(pid, "VmSize")),
            ("descriptors", len(os.listdir(f"/proc/{pid}/fd"))),
            ("threads", len(os.listdir(f"/proc/{pid}/task"))),
        ):
            held[f"{name} {what}"] = held.get(f"{name} {what}", 0) + count
    return held


def call(module, add, turn):
    """Nine calls in ten are plain launches. The others go through the rest of the API in turn."""
    if turn % 10:
        return add(Out(256, "f4"), X, X, n=256)
    if turn % 500 == 0:
        return make_module(1)
    match turn // 10 % 7:
        case 0:
            cmp(gputest.run_kernel("add", KERNELS, 256, [X, X, X, 256])[0], 2 * X)
        case 1:
            cmp(add(gputest.empty(256, "f4"), gputest.to_device(X), X[::-1], 256)[0], 255)
        case 2:
            module["weights"] = X[:6]
            cmp(module["weights"].ravel(), X[:6])
        case 3:
            with suppress(gputest.ArgumentError):
                add(X, X, "x", 1)
        case 4:
            with suppress(gputest.KernelError):
                add(Out(256, "f4"), X, X, 255)
        case 5:
            with suppress(gputest.MismatchError):
                gputest.cmpWithinTolerance(X, X + 1)
        case 6:
            module.kernel("print_lines")[1, 1](2)


def make_module(turn):
    """The driver double runs only the kernels that kernels.cu has."""
    source = f"""{"__device__ int state;" * (turn % 2)}
        __global__ void increment(int* values, size_t n) {{ if (n) ++*values; }} // {turn}"""
    cmp(gputest.compile(source).kernel("increment")[1, 1](np.full(1, turn, "i4"), 1)[0], turn + 1)


def main(calls, modules):
    report, sys.stdout = sys.stdout, None
    module = gputest.compile(KERNELS)
    add = module.kernel("add")[1, 32]
    stages, objects = [], 0
    for stage in range(STAGES):
        objects -= count_objects()  # so that the records of earlier stages do not count
        for turn in range(calls // STAGES):
            call(module, add, turn)
        for turn in range(modules // STAGES):
            make_module(stage * modules + turn)
        objects += count_objects()
        stages.append(resources_held() | {"objects": objects})
    json.dump(stages, report)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
