"""What "auto" and "cuda" do with a GPU that is absent, too old, busy or failing."""

import numpy as np
import pytest
from support.double_state import fail

import gputest
from gputest import BackendError, LaunchError, _core, _devices, _toolkit
from gputest.__main__ import main

OUT_OF_MEMORY, STUB_LIBRARY, NO_DEVICE, UNKNOWN = 2, 34, 100, 999
DEVICE_UNAVAILABLE, DRIVER_MISMATCH, COMPAT_NOT_SUPPORTED, MPS_MAX_CLIENTS = 46, 803, 804, 808


@pytest.fixture(autouse=True)
def _auto(double, monkeypatch):
    monkeypatch.setenv("GPUTEST_BACKEND", "auto")


@pytest.fixture
def increment(kernels_path):
    """Launches, and gives the backend that it ran on."""

    def run(**keywords):
        x, _ = gputest.run_kernel("increment", kernels_path, 1, [np.int32([4]), 1], **keywords)
        assert x[0] == 5
        return gputest.info().backend

    return run


def toolkit_version():
    return _toolkit.toolkit().version


def check_falls_back(increment, reason):
    assert increment() == "cpu"
    assert gputest.info().reason.startswith("auto chose the CPU, since ")
    assert reason in gputest.info().reason
    with pytest.raises(BackendError, match=reason):
        increment(backend="cuda")


@pytest.mark.parametrize("result", [NO_DEVICE, STUB_LIBRARY, DRIVER_MISMATCH, COMPAT_NOT_SUPPORTED])
def test_auto_falls_back_from_a_driver_with_no_gpu(double_state, increment, result):
    fail(double_state, result, "cuInit")
    check_falls_back(increment, "there is no GPU to run on")


def test_auto_falls_back_from_a_driver_that_counts_no_gpu(monkeypatch, increment):
    monkeypatch.setenv("DOUBLE_GPUS", "")
    check_falls_back(increment, "there is no GPU to run on")


def test_auto_falls_back_from_a_driver_of_an_older_major_version(monkeypatch, increment):
    monkeypatch.setenv("DOUBLE_VERSION", str(toolkit_version() // 1000 * 1000 - 960))
    check_falls_back(increment, "is too old for the toolkit")


def test_auto_falls_back_from_a_gpu_too_old_for_the_toolkit(monkeypatch, increment):
    monkeypatch.setenv("DOUBLE_GPUS", "35")
    check_falls_back(increment, "cannot compile for this GPU")


def test_a_gpu_newer_than_the_toolkit_needs_a_driver_that_reads_its_ptx(monkeypatch, increment):
    if toolkit_version() % 1000 == 0:
        pytest.skip("no driver of this toolkit's major version is older than it")
    monkeypatch.setenv("DOUBLE_GPUS", "990")
    monkeypatch.setenv("DOUBLE_VERSION", str(toolkit_version() - 10))
    check_falls_back(increment, "Update the driver")


@pytest.mark.parametrize("result", [200, 209, 218, 221, 222, 223])
def test_auto_falls_back_from_a_driver_that_refuses_our_code(double_state, increment, result):
    fail(double_state, result, "cuModuleLoadData")
    check_falls_back(increment, "cannot run the code that gputest builds")


def test_an_older_driver_of_the_same_major_version_runs_cubins(monkeypatch, increment):
    monkeypatch.setenv("DOUBLE_VERSION", str(toolkit_version() // 1000 * 1000))
    assert increment() == "cuda"


def test_a_newer_gpu_with_a_newer_driver_is_taken(monkeypatch):
    monkeypatch.setenv("DOUBLE_GPUS", "990")
    monkeypatch.setenv("DOUBLE_VERSION", str(toolkit_version() + 1000))
    assert gputest.info().backend == "cuda"


def test_each_gpu_is_judged_by_itself(monkeypatch, increment):
    monkeypatch.setenv("DOUBLE_GPUS", "80 35")
    assert increment() == "cuda"
    with gputest.config(device=1):
        check_falls_back(increment, "cannot compile for this GPU")


def test_a_gpu_that_is_ruled_out_keeps_no_context(exclusive, monkeypatch, python):
    with monkeypatch.context() as patch:
        patch.setenv("DOUBLE_GPUS", "35")
        assert gputest.info().backend == "cpu"
    assert python("print(gputest.info().backend)") == "cuda"


@pytest.mark.parametrize("named", ["auto", "cuda"])
def test_a_busy_gpu_is_an_error_until_it_is_free(occupied, increment, named):
    with gputest.config(backend=named):
        for use in increment, gputest.info, lambda: gputest.zeros(1, "i4"):
            with pytest.raises(BackendError, match=r"GPU 0 is busy: .*exclusive.*BACKEND=cpu"):
                use()
        occupied.close()
        assert increment() == "cuda"


@pytest.mark.parametrize(
    ("function", "result", "error", "message"),
    [
        ("cuInit", UNKNOWN, BackendError, "failed to start"),
        ("cuInit", DEVICE_UNAVAILABLE, BackendError, "failed to start"),
        ("cuInit", MPS_MAX_CLIENTS, BackendError, "failed to start"),
        ("cuInit", OUT_OF_MEMORY, LaunchError, "out of memory"),
        ("cuDeviceGetCount", UNKNOWN, BackendError, "failed to start"),
        ("cuDeviceGetAttribute", UNKNOWN, BackendError, "failed to describe"),
        ("cuDevicePrimaryCtxRetain", UNKNOWN, BackendError, "busy or has failed.*compute mode"),
        ("cuDevicePrimaryCtxRetain", OUT_OF_MEMORY, LaunchError, "out of memory.*nvidia-smi"),
        ("cuStreamCreate", OUT_OF_MEMORY, LaunchError, "out of memory"),
        ("cuModuleLoadData", OUT_OF_MEMORY, LaunchError, "out of memory"),
        ("cuModuleLoadData", UNKNOWN, BackendError, "failed to load"),
    ],
)
def test_a_failing_gpu_is_an_error_once(double_state, increment, function, result, error, message):
    fail(double_state, result, function)
    with pytest.raises(error, match=message):
        increment()
    assert increment() == "cuda"


def test_a_gpu_that_disappears_is_an_error(double_state, increment):
    assert increment() == "cuda"
    _core.stop_worker(_devices.current().started)
    fail(double_state, NO_DEVICE, "cuInit")
    with pytest.raises(BackendError, match="failed to start"):
        increment()


def test_a_new_worker_takes_over_an_exclusive_gpu(exclusive, increment):
    assert increment() == "cuda"
    _core.stop_worker(_devices.current().started)
    assert increment() == "cuda"
    assert exclusive() == {0: 2}


def test_a_busy_gpu_does_not_stop_the_use_of_another(occupied, increment):
    with gputest.config(device=1):
        assert increment() == "cuda"
    with gputest.config(backend="cpu"):
        assert increment() == "cpu"


def test_gputests_own_builds_are_cached_apart_and_cleared_too(python, tmp_path):
    assert python("print(gputest.info().backend)", GPUTEST_CACHE_DIR=str(tmp_path)) == "cuda"
    assert [path.parent.name for path in tmp_path.glob("*/*")] == ["support"]
    script = "from gputest.__main__ import main; main(['cache', 'clear'])"
    python(script, GPUTEST_CACHE_DIR=str(tmp_path))
    assert list(tmp_path.glob("*/*")) == []


@pytest.fixture
def doctor(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # so that a real GPU does not count as needed
    monkeypatch.setattr(
        "gputest._cli._doctor._run_host_code", lambda *_: "is left out, as it is slow"
    )
    return lambda: (main(["doctor"]), " ".join(capsys.readouterr().out.split()))


@pytest.mark.parametrize(("named", "status"), [("auto", 0), ("cuda", 1)])
def test_doctor_says_why_a_gpu_is_ruled_out(doctor, monkeypatch, named, status):
    monkeypatch.setenv("GPUTEST_BACKEND", named)
    monkeypatch.setenv("DOUBLE_GPUS", "35")
    found, printed = doctor()
    assert found == status
    assert "ok driver supports CUDA" in printed
    assert f"{'FAILED' if status else 'absent'} GPU 0 GPU 0 (driver double) cannot run" in printed


def test_doctor_fails_on_a_busy_gpu(doctor, occupied, exclusive):
    status, printed = doctor()
    assert status == 1
    assert "FAILED tests run on GPU 0 is busy" in printed
    assert exclusive() == {0: 0}
