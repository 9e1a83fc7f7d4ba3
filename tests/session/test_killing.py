"""Workers die at any moment, kernels fault among good ones, and pytest itself is killed."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from support.processes import wait_for_child, wait_until, with_variable

import gputest
from gputest import KernelError, Out, cmp


def calls_of(module):
    """Calls that take different paths through the worker. Each checks its own result."""
    add = module.kernel("add")[4, 64]

    def launch(size):
        x = np.arange(size, dtype=np.float32)
        cmp(add(Out(size, "f4"), x, x + 1, size)[0], 2 * x + 1)

    def transfer():
        x = np.arange(1 << 19, dtype=np.int32)
        cmp(gputest.to_device(x).copy().to_host(), x)

    def use_variables():
        module["weights"] = np.arange(6, dtype=np.float32)
        module["calls"] = 3
        cmp(module.kernel("read_weights<int>")[1, 1](Out(6, "i4"))[0], range(6))
        cmp(module.kernel("count_call<int>")[1, 1](Out(1, "i4"))[0], 4)

    def print_lines():
        printed = module.kernel("print_lines")[1, 1](300).printed
        assert printed.splitlines() == [f"line {i}" for i in range(300)]

    return [lambda: launch(100), lambda: launch(50_000), transfer, use_variables, print_lines]


@pytest.mark.parametrize("seed", range(8))
def test_a_worker_killed_at_any_moment_costs_one_call_at_most(kernels, worker_pid, seed, request):
    if seed > 1:
        request.getfixturevalue("thorough")
    calls, choices = calls_of(kernels), random.Random(seed)
    durations = []
    for call in calls * 2:
        started = time.monotonic()
        call()
        durations.append(time.monotonic() - started)
    failures = 0
    for _ in range(25):
        which, pid = choices.randrange(len(calls)), worker_pid()
        delay = 2 * choices.random() * durations[len(calls) + which]
        killer = threading.Timer(delay, os.kill, (pid, signal.SIGKILL))
        killer.start()
        try:
            while killer.is_alive():
                calls[which]()
        except AssertionError:
            raise
        except gputest.Error:
            failures += 1
        killer.join()
        wait_for_child(pid)
        calls[which]()
    assert failures


def test_good_launches_work_between_fifty_faults(kernels):
    good = calls_of(kernels)[0]
    faults = [
        ("invalid-address", lambda: kernels.kernel("write_at")[1, 1](16)),
        ("assert", lambda: kernels.kernel("expect_positive")[1, 1](np.zeros(1, "i4"))),
        ("out-of-bounds", lambda: kernels.kernel("increment_at")[1, 1](np.zeros(4), 4)),
    ]
    for turn in range(50):
        kind, fault = faults[turn % len(faults)]
        with pytest.raises(KernelError) as caught:
            fault()
        assert [finding.kind for finding in caught.value.findings] == [kind]
        good()


BUSY = """
import os, threading, gputest

def test_busy():
    spin = gputest.compile({kernels!r}).kernel("spin")[1, 1]
    spin(0)
    stuck = '#include "{pipe}"\\n__global__ void k() {{}}'
    for options in [], ["--nvcc"]:
        threading.Thread(target=gputest.compile, args=(stuck, None, options)).start()
    spin(15)
"""


def test_killing_pytest_leaves_nothing_behind(device, tmp_path, kernels_path):
    """It is killed while a kernel, NVRTC and nvcc are all running."""
    if not gputest._toolkit.installation().nvcc:
        pytest.skip("this toolkit has no nvcc")
    (temporary := tmp_path / "temporary").mkdir()
    os.mkfifo(pipe := tmp_path / "pipe.h")
    (tmp_path / "test_busy.py").write_text(BUSY.format(kernels=str(kernels_path), pipe=pipe))
    mark = f"KILLED_RUN={tmp_path}"
    run = subprocess.Popen(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_busy.py"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary), "KILLED_RUN": str(tmp_path)},
        stdout=subprocess.DEVNULL,
    )
    try:
        wait_until(lambda: len(os.listdir(temporary)) == 2)
        wait_until(lambda: {"_worker", "_builder", "cc1plus"} <= {*with_variable(mark).values()})
        for pid in with_variable(mark):
            with suppress(OSError), open(f"/proc/{pid}/maps") as maps:
                assert "/dev/shm" not in maps.read()
    finally:
        run.kill()
        run.wait()
    wait_until(lambda: not with_variable(mark))
    wait_until(lambda: not os.listdir(temporary))
