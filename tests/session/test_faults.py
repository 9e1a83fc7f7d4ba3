"""Whatever a kernel does fails that call alone."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from support.processes import is_running, wait_for_child, wait_until

import gputest
from gputest import BackendError, KernelError, Out, cmp


def assert_works(module):
    x = np.arange(8, dtype=np.float32)
    cmp(module.kernel("add")[1, 8](Out(8, "f4"), x, x + 1, 8)[0], 2 * x + 1)


def crash(module):
    with pytest.raises(KernelError) as caught:
        module.kernel("write_at")[1, 1](16)
    return caught.value


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for_child(pid)


def test_an_illegal_address_does_not_fail_the_next_call(kernels, capsys):
    for _ in range(2):
        assert [f.kind for f in crash(kernels).findings] == ["invalid-address"]
        assert capsys.readouterr().out == "about to write\n"
        assert_works(kernels)


def test_an_assert_gives_its_line_and_the_first_thread(kernels, kernels_path):
    values = np.ones(128, np.int32)
    values[[70, 71, 100]] = 0
    with pytest.raises(KernelError, match=r"values\[.*\] > 0` is false .* and 2 more") as caught:
        kernels.kernel("expect_positive")[2, 64](values)
    (finding,) = caught.value.findings
    assert (finding.kind, finding.block, finding.thread) == ("assert", (1, 0, 0), (6, 0, 0))
    assert Path(finding.file) == kernels_path
    assert "// the assert" in kernels_path.read_text().splitlines()[finding.line - 1]
    assert_works(kernels)


def test_a_timeout_stops_the_kernel_and_keeps_what_it_printed(kernels, capsys):
    with gputest.config(timeout=0.5), pytest.raises(KernelError, match=r"after 0\.5 s") as caught:
        kernels.kernel("spin")[1, 1](15)
    assert [finding.kind for finding in caught.value.findings] == ["timeout"]
    assert capsys.readouterr().out == "spinning\n"
    assert_works(kernels)


def test_ctrl_c_stops_the_kernel(kernels):
    spin = kernels.kernel("spin")[1, 1]
    spin(0)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            spin(15)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert_works(kernels)


def test_a_worker_killed_during_a_call_is_an_error(kernels, worker_pid):
    spin = kernels.kernel("spin")[1, 1]
    spin(0)
    timer = threading.Timer(0.3, os.kill, (worker_pid(), signal.SIGKILL))
    timer.start()
    with pytest.raises(BackendError, match=r"worker process died \(Killed\)"):
        spin(15)
    timer.join()
    assert_works(kernels)


@pytest.fixture
def restart(device, kernels_path, worker_pid):
    """Ends the worker: by a fault on a GPU, and by a signal on the cpu backend."""
    return lambda: kill(worker_pid()) if device == "cpu" else crash(gputest.compile(kernels_path))


def test_a_fault_on_the_cpu_backend_loses_nothing(cpu, kernels_path):
    module, data = gputest.compile(kernels_path), gputest.to_device(np.float32([1, 2]))
    module.kernel("count_call<int>")[1, 1](Out(1, "i4"))
    crash(gputest.compile(kernels_path))
    cmp(data, [1, 2])
    cmp(module["calls"], 11)


def test_a_device_array_that_a_crash_lost_says_how_to_remake_it(kernels, restart):
    data = gputest.zeros(8, "f4")
    restart()
    with pytest.raises(BackendError, match="to_device"):
        data.to_host()
    with pytest.raises(BackendError, match=r"'c' .* lost"):
        kernels.kernel("add")[1, 8](data, None, None, 0)
    data.free()


def test_a_crash_loses_only_the_variables_that_a_kernel_could_have_changed(kernels, restart):
    kernels["weights"] = np.arange(6, dtype=np.float32)
    count_call = kernels.kernel("count_call<int>")[1, 1]
    count_call(Out(1, "i4"))
    restart()
    with pytest.raises(BackendError, match=r"'calls' was lost .* Assign it again"):
        count_call(Out(1, "i4"))
    cmp(kernels.kernel("read_weights<int>")[1, 1](Out(6, "i4"))[0], range(6))
    cmp(kernels["table"], [1, 2, 3, 4])
    kernels["calls"] = 3
    cmp(count_call(Out(1, "i4"))[0], 4)


def test_a_forked_child_has_a_device_of_its_own(device, python):
    assert (
        python("""
        add = gputest.compile(KERNELS).kernel("add")[8, 64]
        x = np.ones(1 << 20, np.float32)
        held = gputest.to_device(x)
        if os.fork() == 0:
            try:
                held.to_host()
            except gputest.BackendError:
                print("child", add(x, x, x, x.size)[0].mean(), flush=True)
            del held
            gputest.compile("__global__ void fresh() {}")
            os._exit(0)
        assert os.wait()[1] == 0
        print("parent", add(x, held, x, x.size)[0].mean())
        """)
        == "child 2.0\nparent 2.0"
    )


def test_the_worker_ends_with_its_parent(device, python):
    pid = python("""
        from gputest import _core, _devices
        print(_core.connect(_devices.current().session(), True)[3], flush=True)
        os._exit(0)
        """)
    wait_until(lambda: not is_running(int(pid)))


def test_a_worker_that_died_while_idle_is_replaced(kernels, worker_pid):
    assert_works(kernels)
    pid = worker_pid()
    kill(pid)
    assert_works(kernels)
    assert worker_pid() != pid


def test_crashes_leak_no_descriptors(double, kernels_path):
    module = gputest.compile(kernels_path)
    crash(module)  # starts the worker that replays
    assert_works(module)
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(5):
        crash(module)
    assert_works(module)
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("*(volatile int*)((char*)p + 1) = 1;", "misaligned"),
        ("__trap();", "assert"),
        ("__shared__ int s[8]; ((volatile int*)s)[*p + (1 << 20)] = 1;", "invalid-address"),
    ],
)
def test_hardware_faults_have_their_kinds(backend, kernels_path, body, kind):
    with pytest.raises(KernelError) as caught:
        gputest.compile(f"__global__ void k(int* p) {{ {body} }}").kernel("k")[1, 1](
            np.zeros(2, "i4")
        )
    assert [f.kind for f in caught.value.findings] == [kind]
    assert_works(gputest.compile(kernels_path))


def test_an_assert_in_very_many_threads_is_one_finding(backend, kernels_path):
    kernels = gputest.compile(kernels_path)
    with pytest.raises(KernelError, match="is false in block") as caught:
        kernels.kernel("expect_positive")[64, 256](np.zeros(64 * 256, np.int32))
    assert [finding.kind for finding in caught.value.findings] == ["assert"]
    assert_works(kernels)
