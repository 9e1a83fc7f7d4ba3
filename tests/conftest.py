"""A test that launches says where, by asking for one of these fixtures:

gpu           a real GPU; it skips without one
cpu           the interpreter; `portable_cpu` is that without AVX2
double        the cuda backend, on the driver double in tests/support
cuda          a real GPU if there is one, and else the double
device        `cuda` and `cpu` in turn; `kernels` is tests/support/kernels.cu compiled there
backend       `gpu` and `cpu` in turn
hopper        `backend`, but it skips on a GPU that is not sm_90
build         `gpu`, and the interpreter on -G PTX and on optimised PTX, in turn
module        for test_NAME.py, NAME.cu compiled in each `build`
"""

import fcntl
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support.double_state import create_state

import gputest
from gputest import _core, _devices, _harness, _toolkit

pytest_plugins = ["pytester"]

SUPPORT = Path(__file__).parent / "support"

# The starts of their ids. They are marked here so that the gallery stays fit to copy.
SLOW = (
    "kernels/nbody/",
    "kernels/workgroup/",
    "tests/base/test_allocation.py",
    "tests/builder/test_private_names.py",
    "tests/coverage_plugin/test_coverage.py",
    "tests/cuda/test_cuda_features.py",
    "tests/fuzz/",
    "tests/host/algorithms/",
    "tests/host/test_host_calls.py",
    "tests/host/test_host_options.py",
    "tests/host/test_thrust.py",
    "tests/pytest_plugin/test_plugin.py",
    "tests/session/test_killing.py",
    "tests/session/test_large_arrays.py",
    "tests/session/test_limits.py",
    "tests/session/test_leaks.py",
    "tests/session/test_threads.py",
    "tests/sim/isa/test_instruction_forms.py::test_optimised_build",
    "tests/sim/libraries/test_cub_",
    "tests/sim/libraries/test_look_back.py",
    "tests/sim/libraries/test_thrust_sequential.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker(pytest.mark.slow)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="add the tests that take minutes")


@pytest.fixture
def thorough(request):
    if not request.config.getoption("--thorough"):
        pytest.skip("it takes long, so it needs --thorough")


def pytest_itemcollected(item):
    """Warnings are errors in tests only: another plugin may warn while pytest starts."""
    item.add_marker(pytest.mark.filterwarnings("error"), append=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The cu12 extra has no nvcc. A test or a fixture that fails for that reason is skipped."""
    try:
        return (yield)
    except (gputest.Error, AssertionError) as error:
        wanted_nvcc = "nvcc, which was not found" in str(error)
        if wanted_nvcc and "no_nvcc" not in item.fixturenames and not _toolkit.installation().nvcc:
            pytest.skip("this toolkit has no nvcc")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("GPUTEST_CACHE_DIR", str(shared / "cache"))
        yield


@pytest.fixture(scope="session")
def why_no_gpu():
    """A GPU that is busy or failing is no reason: its tests fail."""
    with gputest.config(backend="cuda"):
        problem = _devices.current().hardware.problem
    if problem and os.environ.get("GPUTEST_BACKEND") == "cuda":
        raise gputest.BackendError(problem)
    return problem.partition(" (CUDA_ERROR")[0].partition(" (libcuda")[0]


@pytest.fixture
def gpu(why_no_gpu, monkeypatch):
    if why_no_gpu:
        pytest.skip(why_no_gpu)
    monkeypatch.setenv("GPUTEST_BACKEND", "cuda")


@pytest.fixture
def cpu(why_no_gpu, monkeypatch):
    monkeypatch.setenv("GPUTEST_BACKEND", "cpu")


@pytest.fixture
def own_workers(why_no_gpu, monkeypatch):
    """For a test that changes what a worker reads from its environment."""
    devices = {}
    monkeypatch.setattr(_devices, "_devices", devices)
    yield
    for made in devices.values():
        _core.stop_worker(made.started)


@pytest.fixture
def portable_cpu(cpu, own_workers, monkeypatch):
    monkeypatch.setenv("GPUTEST_CPU_SIMD", "0")


@pytest.fixture(params=["gpu", "cpu"])
def backend(request):
    request.getfixturevalue(request.param)
    return os.environ["GPUTEST_BACKEND"]


@pytest.fixture
def hopper(backend):
    if _devices.current().hardware.capability not in (0, 90):
        pytest.skip("it needs a GPU of sm_90")


@pytest.fixture
def run_with(cpu, monkeypatch):
    """Gives later launches the interpreter's options that no setting offers."""
    launch = _core.launch

    def choose(build=-1, policy=-1, budget=0):
        monkeypatch.setattr(_core, "launch", lambda *given: launch(*given, build, policy, budget))

    return choose


@pytest.fixture(params=["gpu", "cpu-debug", "cpu-optimised"])
def build(request):
    request.getfixturevalue(request.param.partition("-")[0])
    if request.param == "cpu-debug":  # or else its values would be the optimised build's too
        request.getfixturevalue("run_with")(build=_core.PTX_DEBUG)
    with gputest.config(checks=request.param != "cpu-optimised"):
        yield request.param


@pytest.fixture
def module(build, request):
    """For test_NAME.py, the module made from NAME.cu beside it."""
    return gputest.compile(request.path.with_name(request.path.stem.removeprefix("test_") + ".cu"))


@pytest.fixture
def sm_90(request):
    """Skips a test whose other fixtures choose a GPU that is older."""
    for name in {"gpu", "cpu", "backend", "build"}.intersection(request.fixturenames):
        request.getfixturevalue(name)
    if 0 < _devices.current().hardware.capability < 90:
        pytest.skip("it needs a GPU of sm_90 or later")


@pytest.fixture(params=["", "\nint main() {}\n"], ids=["nvrtc", "nvcc"])
def host_code(request):
    """Added to a source, it chooses the compiler: NVRTC takes no host code."""
    return request.param


@pytest.fixture
def no_nvcc(monkeypatch):
    found = _toolkit.installation()
    without = _toolkit.Installation(found.nvrtc, None, found.headers)
    monkeypatch.setattr(_toolkit, "installation", lambda: without)
    toolkit = _toolkit.toolkit.__wrapped__()
    monkeypatch.setattr(_toolkit, "toolkit", lambda: toolkit)


@pytest.fixture(scope="session")
def include_flags():
    return [f"-I{folder}" for folder in (_toolkit.SUPPORT, *_toolkit.installation().headers)]


@pytest.fixture(scope="session")
def _double_folder(tmp_path_factory, include_flags):
    folder = tmp_path_factory.mktemp("double")
    flags = ["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fno-gnu-unique", *include_flags]
    outputs = {"driver_double.cpp": "libcuda.so.1", "double_kernels.cpp": "kernels.so"}
    builds = [
        subprocess.Popen(
            ["g++", *flags, "-fno-strict-aliasing", SUPPORT / source, "-o", folder / to]
        )
        for source, to in outputs.items()
    ]
    assert [build.wait() for build in builds] == [0, 0]
    return folder


@pytest.fixture
def double(_double_folder, own_workers, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(_double_folder), prepend=os.pathsep)
    monkeypatch.setattr(_harness, "default_gpu", None)  # it shows two, whatever the machine has
    monkeypatch.setenv("DOUBLE_KERNELS", str(_double_folder / "kernels.so"))
    monkeypatch.setenv("GPUTEST_BACKEND", "cuda")


@pytest.fixture
def double_state(double, monkeypatch, tmp_path):
    monkeypatch.setenv("DOUBLE_STATE", str(tmp_path / "double_state"))
    return create_state(tmp_path / "double_state")


@pytest.fixture
def exclusive(double, monkeypatch, tmp_path):
    """Puts the double's GPUs in exclusive mode. Gives the number of contexts that each has had."""
    folder = tmp_path / "contexts"
    folder.mkdir()
    monkeypatch.setenv("DOUBLE_EXCLUSIVE", str(folder))
    return lambda: {int(path.name): path.read_text().count("\n") for path in folder.iterdir()}


@pytest.fixture
def occupied(exclusive):
    """The double's GPU 0 is another process's, until this file is closed."""
    with open(Path(os.environ["DOUBLE_EXCLUSIVE"], "0"), "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield held


@pytest.fixture
def cuda(why_no_gpu, request):
    request.getfixturevalue("double" if why_no_gpu else "gpu")


@pytest.fixture(params=["cuda", "cpu"])
def device(request):
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture(scope="session")
def kernels_path():
    return SUPPORT / "kernels.cu"


@pytest.fixture
def kernels(device, kernels_path):
    return gputest.compile(kernels_path)


@pytest.fixture
def worker_pid():
    return lambda: _core.connect(_devices.current().session(), True)[3]


@pytest.fixture
def python(kernels_path):
    """Runs a script in a new interpreter, and returns what it printed."""

    def run(script, **environment):
        prelude = f"import os, sys, numpy as np, gputest\nKERNELS = {str(kernels_path)!r}\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(script)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def on_threads(own_workers, monkeypatch):
    """Makes a call on a cpu worker that has so many threads."""

    def run(count, call):
        monkeypatch.setenv("GPUTEST_CPU_THREADS", str(count))
        with gputest.config(device=count):
            assert f"{count} thread" in gputest.info().device_name
            return call()

    return run


@pytest.fixture
def with_and_without_specializing(cpu, own_workers, monkeypatch):
    """Makes a call on a usual cpu worker, and on one that runs -G code as it is."""

    def run(call):
        outcomes = []
        for specializes in 1, 0:
            monkeypatch.setenv("GPUTEST_CPU_SPECIALIZE", str(specializes))
            with gputest.config(device=specializes):
                outcomes.append(call())
        return outcomes

    return run


@pytest.fixture
def toolkit_from_12_8():
    if _toolkit.toolkit().description.startswith(tuple(f"CUDA 12.{n} " for n in range(8))):
        pytest.skip("it needs CUDA 12.8 or later")


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file under `tmp_path`, and returns its path."""

    def write(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write


@pytest.fixture(params=[True, False], ids=["debug", "optimised"])
def checks(request):
    with gputest.config(checks=request.param):
        yield request.param


@pytest.fixture
def fails():
    """Launches the source's kernel `k`, and returns the one finding and the error's text.

    The finding must be at the source's line that has the comment `// here`.
    """

    def run(source, shape, *arguments, **settings):
        launch = gputest.compile(source, name="case.cu").kernel("k")[shape]
        with gputest.config(**settings), pytest.raises(gputest.KernelError) as caught:
            launch(*arguments)
        (finding,) = caught.value.findings
        (line,) = (n for n, text in enumerate(source.splitlines(), 1) if "// here" in text)
        assert (finding.file, finding.line) == ("case.cu", line)
        assert f"case.cu:{line}" in str(caught.value)
        return finding, str(caught.value)

    return run


@pytest.fixture
def suite(pytester, monkeypatch, kernels_path):
    """Writes a test file, and runs pytest on it in a new process, with no setting and no GPU."""
    for name in list(os.environ):
        if name.startswith(("GPUTEST_", "PYTEST_XDIST_", "COV_")) and name != "GPUTEST_CACHE_DIR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("COLUMNS", "200")
    # Other plugins only slow the start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "gputest._pytest._plugin,xdist.plugin,pytest_cov.plugin")
    prelude = f"""
        import numpy as np, pytest, gputest
        KERNELS = {str(kernels_path)!r}
        def launch(n=1):
            module = gputest.compile(KERNELS)
            return module.kernel("increment")[1, n](np.zeros(1, "i4"), n)
        """

    def run(tests, *options):
        pytester.makepyfile(test_it=prelude + tests)
        return pytester.runpytest_subprocess(*options)

    return run


@pytest.fixture
def ptx_of(write):
    """Compiles CUDA text with nvcc, as a user's own build would, and returns the PTX's path."""
    nvcc = _toolkit.installation().nvcc or pytest.skip("this toolkit has no nvcc")

    def run(source, *options):
        path = write("made.cu", source)
        made = path.with_suffix(".ptx")
        subprocess.run([nvcc, "-arch=sm_80", "-ptx", *options, path, "-o", made], check=True)
        return made

    return run
