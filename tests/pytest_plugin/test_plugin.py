"""Real pytest runs. Where one needs a GPU, it has the driver double, which shows two."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def with_gpus(double, suite, monkeypatch):
    monkeypatch.delenv("GPUTEST_BACKEND", raising=False)


def own_lines(run):
    return [line for line in run.outlines if line.startswith("gputest:")]


def test_an_unrelated_suite_sees_nothing_and_loads_nothing(pytester, suite, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTEST_PLUGINS")
    pytester.makeconftest("""
        import sys
        def pytest_unconfigure():
            print("loaded", sorted(name for name in sys.modules if name.startswith("gputest")))
        """)
    pytester.makepyfile("def test_passes(): pass\ndef test_fails(): assert 0")
    run = pytester.runpytest_subprocess()
    run.assert_outcomes(passed=1, failed=1)
    assert own_lines(run) == []
    assert (
        "loaded ['gputest', 'gputest._harness', 'gputest._pytest', 'gputest._pytest._plugin']"
        in run.outlines
    )


def test_the_header_and_the_summary_say_that_auto_fell_back(suite):
    run = suite("def test_it(): launch(), launch()")
    run.assert_outcomes(passed=1)
    why = "*interpreter*: auto chose the CPU, since there is no GPU to run on: *"
    run.stdout.fnmatch_lines(
        [
            f"gputest: cpu, {why}",
            "gputest: CUDA 1*",
            "test_it.py .*",
            f"gputest: 2 calls on cpu, {why}",
        ]
    )


@pytest.mark.parametrize("options", [["-q"], ["-n2"]])
def test_the_summary_is_never_left_out(suite, options):
    run = suite(
        """
        @pytest.mark.parametrize("i", range(4))
        def test_it(i): launch()""",
        *options,
    )
    assert re.match("gputest: 4 calls on cpu, .*auto chose the CPU", own_lines(run)[-1])


def test_a_missing_gpu_fails_a_run_that_names_it(suite):
    run = suite(
        """
        @pytest.mark.gputest_gpu
        def test_it(): launch()""",
        "--gputest-backend=cuda",
    )
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["gputest: cannot run kernels: there is no GPU*", "collected*"])


EACH_BACKEND = """
        seen = lambda: gputest.info().backend

        @pytest.fixture(scope="module")
        def array(gputest_backend):
            return gputest.zeros(1, "i4")

        @pytest.mark.gputest
        def test_marked(request):
            launch()
            assert f"[{seen()}]" in request.node.name

        @pytest.mark.parametrize("n", [1])
        def test_fixture(array, gputest_backend, n):
            assert gputest_backend == seen()
            assert f"on {seen()}:" in repr(array)

        @pytest.mark.gputest
        class TestClass:
            @pytest.mark.gputest_gpu
            def test_gpu_only(self): assert seen() == "cuda"

        @pytest.mark.gputest_gpu
        def test_gpu_once(): assert seen() == "cuda"

        def test_plain(): assert seen() == "cpu"
        """


@pytest.mark.parametrize("source", ["option", "environment", "ini"])
def test_a_list_of_backends_runs_marked_tests_on_each(suite, with_gpus, monkeypatch, source):
    options = {"option": ["--gputest-backend=cpu,cuda"], "ini": ["-ogputest_backend=cpu, cuda"]}
    if source == "environment":
        monkeypatch.setenv("GPUTEST_BACKEND", "cpu,cuda")
    run = suite(EACH_BACKEND, "-v", "-rs", "--strict-markers", *options.get(source, []))
    run.assert_outcomes(passed=7, skipped=1)
    for name in (
        "marked[cpu]",
        "marked[cuda]",
        "fixture[cpu-1]",
        "fixture[cuda-1]",
        "gpu_only[cuda]",
    ):
        assert f"::test_{name} PASSED" in run.stdout.str()
    run.stdout.fnmatch_lines(
        [
            "gputest: cuda, driver double (GPU 0): the settings name it",
            "gputest: 1 call on cpu, *: the settings name it",
            "gputest: 1 call on cuda, driver double (GPU 0): the settings name it",
            "SKIPPED*test_it.py:*: needs a GPU, and the backend is cpu: the settings name it",
        ]
    )


def test_the_backend_in_a_tests_id_beats_configure(suite, with_gpus, pytester):
    pytester.makeconftest("import gputest; gputest.configure(backend='cpu')")
    suite(EACH_BACKEND, "--gputest-backend=cuda,cpu").assert_outcomes(passed=7, skipped=1)


def test_a_test_may_pin_its_backend_and_one_that_cannot_be_repeated_warns(suite, with_gpus):
    tests = """
        import unittest
        @pytest.mark.gputest
        class TestOld(unittest.TestCase):
            def test_it(self): launch()
        @pytest.mark.parametrize("gputest_backend", ["cpu"], indirect=True)
        def test_pinned(gputest_backend): assert gputest_backend == gputest.info().backend == "cpu"
        """
    run = suite(tests, "--gputest-backend=cuda,cpu")
    run.assert_outcomes(passed=2, warnings=1)
    run.stdout.fnmatch_lines(["*TestOld::test_it", "*on the first backend alone*"])


def test_with_one_backend_each_test_runs_once(suite):
    run = suite(EACH_BACKEND, "-rs", "-k", "not marked")
    run.assert_outcomes(passed=2, skipped=2)
    run.stdout.fnmatch_lines(["SKIPPED*needs a GPU*auto chose the CPU, since there is no GPU*"])


@pytest.mark.parametrize("text", ["cuda,tpu", "auto,cpu", ","])
def test_a_bad_list_is_a_usage_error(suite, text):
    run = suite("", f"--gputest-backend={text}")
    assert run.ret == pytest.ExitCode.USAGE_ERROR
    run.stderr.fnmatch_lines([f"*--gputest-backend cannot be '{text}'*"])


FAILURES = """
        def test_kernel():
            source = '__global__ void k(int* x) { printf("from the kernel\\\\n"); x[1] = 0; }'
            gputest.run_kernel("k", source, 1, [np.zeros(1, "i4")], {"block_size_x": 1})
        def test_mismatch(): gputest.cmp([1], [2])
        def test_syntax(): gputest.compile("__global__ void k() { oops; }")
        def test_name(): gputest.compile("__device__ void f() {}").function("g")
        def test_shape(): gputest.zeros(-1, "f4")
        def test_rows(): gputest.cmp([[1], [1, 2]], 0)
        def test_setting(): gputest.configure(timeout=-1)
        def test_no_gpu():
            with gputest.config(backend="cuda"): gputest.info()
        def test_callback(): gputest.matrix.Test(lambda *_: launch(2)).test_basic_size(1, 1, 1)
        """


def test_a_failure_shows_only_the_users_frames(suite):
    run = suite(FAILURES)
    run.assert_outcomes(failed=9)
    assert set(re.findall(r"^(\S+\.py):\d+:", run.stdout.str(), re.M)) == {"test_it.py"}
    assert "another exception" not in run.stdout.str()
    run.stdout.fnmatch_lines(
        [
            '> *gputest.run_kernel("k", source*',
            "E *gputest.KernelError: out-of-bounds in k: *",
            "*Captured stdout call*",
            "from the kernel",
            "*test_mismatch*",
            "> *return module.kernel*",
        ]
    )


def test_full_trace_shows_every_frame(suite):
    assert "_arrays.py:" in suite(FAILURES, "--full-trace", "-k", "shape").stdout.str()


def test_a_failed_comparison_leaves_artifacts(suite, pytester):
    run = suite(
        """
        @pytest.mark.parametrize("name", ["a/b", "a b", "../" + "c" * 300])
        def test_fails(name): gputest.cmp(np.eye(3), np.ones((3, 3)) * len(name))
        def test_shapes(): gputest.cmp([1, 2], [1])
        def test_matrix():
            gputest.matrix.Test().multiply_and_cmp([[0.]], [[1]], [[1]], [[1]], 1, 1, (1, 0))
        def test_expects_it():
            with pytest.raises(gputest.MismatchError): gputest.cmp(1, 2)
        @pytest.mark.xfail
        def test_known(): gputest.cmp(1, 2)
        """,
        "--gputest-artifacts=out/new",
        "-n2",
    )
    run.assert_outcomes(failed=5, passed=1, xfailed=1)
    root = pytester.path / "out/new"
    assert len(list(root.iterdir())) == 5
    similar_names = list(root.glob("*test_fails-a-b-*"))
    assert len(similar_names) == 2
    for folder in similar_names:
        np.testing.assert_equal(np.load(folder / "actual.npy"), np.eye(3))
        np.testing.assert_equal(np.load(folder / "expected.npy"), 3)
        assert f"a picture of where they differ is {folder}/mismatch.png" in run.stdout.str()
    assert len(list(root.glob("*/mismatch.png"))) == 4
    assert len(list(root.glob("*test_matrix*/*/golden.txt"))) == 1


def test_each_mismatch_of_a_test_is_kept(suite, pytester):
    tests = """
        import unittest
        class TestOld(unittest.TestCase):
            def test_unittest(self): gputest.cmp(0, 1)
        @pytest.fixture
        def checks_after():
            yield
            gputest.cmp(0, 3)
        def test_group(checks_after):
            with pytest.raises(gputest.MismatchError) as caught: gputest.cmp(0, 2)
            raise ExceptionGroup("several", [ValueError(), caught.value])
        """
    run = suite(tests, "--gputest-artifacts=out")
    saved = sorted((int(np.load(path)), path) for path in pytester.path.glob("out/**/expected.npy"))
    assert [value for value, _ in saved] == [1, 2, 3]
    assert all(f"saved both arrays in {path.parent}\n" in run.stdout.str() for _, path in saved)
    assert "_compare.py" not in run.stdout.str()


SHAPES_DIFFER = "def test_it(): gputest.cmp([1], [])"


def test_the_artifacts_folder_in_an_ini_file_is_relative_to_that_file(suite, pytester, monkeypatch):
    pytester.makeini("[pytest]\ngputest_artifacts = from_ini")
    monkeypatch.chdir(pytester.mkdir("elsewhere"))
    suite(SHAPES_DIFFER, "..")
    assert len(list(pytester.path.glob("from_ini/*/actual.npy"))) == 1


def test_an_unusable_artifacts_folder_does_not_hide_the_mismatch(suite, pytester, monkeypatch):
    """The variable, which overrides the ini file, names a file in place of a folder."""
    pytester.makeini("[pytest]\ngputest_artifacts = from_ini")
    monkeypatch.chdir(pytester.mkdir("elsewhere"))
    monkeypatch.setenv("GPUTEST_ARTIFACTS", "../tox.ini")
    run = suite(SHAPES_DIFFER, "..")
    run.stdout.fnmatch_lines(["E*shapes differ*", "E*could not save*artifacts"])


@pytest.mark.parametrize(
    ("options", "devices"),
    [([], "0 1 0"), (["--gputest-device=1"], "1 1 1"), (["--gputest-backend=cpu"], "0 0 0")],
)
def test_xdist_workers_spread_over_the_gpus(suite, with_gpus, pytester, options, devices):
    test = """
        def test_it(worker_id):
            launch()
            open(worker_id, "w").write(str(gputest.info().device))"""
    suite(test, "-n3", "--dist=each", *options).assert_outcomes(passed=3)
    assert " ".join((pytester.path / f"gw{i}").read_text() for i in range(3)) == devices


def test_xdist_workers_build_a_source_once(suite, pytester, monkeypatch):
    script = f'#!/bin/sh\necho "$@" >> "$0.log"\nexec {shutil.which("g++")} "$@"'
    wrapper = pytester.makefile("", **{"g++": script})
    wrapper.chmod(0o755)
    test = """
        def test_it(): assert gputest.compile("int f() { return 7; }").host("f")() == 7"""
    monkeypatch.setenv("PATH", str(pytester.path), prepend=":")
    monkeypatch.setenv("GPUTEST_CACHE_DIR", str(pytester.path / "cache"))
    suite(test, "-n3", "--dist=each").assert_outcomes(passed=3)
    assert (pytester.path / "g++.log").read_text().count("-shared") == 1
    assert list(pytester.path.glob("cache/builds/*.claim")) == []


NEEDS_A_GPU = """
        @pytest.mark.gputest_gpu
        def test_marked(): launch()
        def test_fixture(gputest_backend):
            if gputest_backend == "cpu": pytest.skip()
            launch()
        def test_plain(): launch()
        """


@pytest.mark.parametrize("options", [[], ["-n1"]])
def test_a_busy_gpu_fails_every_test_that_would_use_it(suite, with_gpus, occupied, options):
    run = suite(NEEDS_A_GPU, *options)
    run.assert_outcomes(failed=1, errors=2)
    run.stdout.fnmatch_lines(["E*BackendError: GPU 0 is busy: *"] * 3)


def test_more_workers_than_exclusive_gpus_is_an_error(suite, with_gpus, exclusive, monkeypatch):
    monkeypatch.setenv("DOUBLE_GPUS", "80")
    test = """
        import glob, time
        @pytest.fixture(scope="module", autouse=True)
        def outlasts_the_other(worker_id):
            yield
            open(f"tried-{worker_id}", "w").close()
            while len(glob.glob("tried-*")) < 2: time.sleep(0.01)
        def test_it(): launch()"""
    run = suite(test, "-n2", "--dist=each")
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["E*GPU 0 is busy: *no more xdist workers than GPUs*"])


@pytest.mark.parametrize("named", ["auto", "cuda"])
def test_under_xdist_each_gpu_gets_one_context(suite, with_gpus, exclusive, named):
    run = suite(NEEDS_A_GPU, "-n2", "--dist=each", f"--gputest-backend={named}")
    run.assert_outcomes(passed=6)
    run.stdout.fnmatch_lines(["gputest: cuda, driver double (GPU 0): *"])
    assert exclusive() == {0: 1, 1: 1}


@pytest.mark.parametrize("gpus", ["80 35", "35 80"])
def test_xdist_workers_skip_a_gpu_that_is_too_old(suite, with_gpus, monkeypatch, gpus):
    monkeypatch.setenv("DOUBLE_GPUS", gpus)
    suite(NEEDS_A_GPU, "-n2", "--dist=each").assert_outcomes(passed=6)


@pytest.mark.parametrize("options", [[], ["-n1", "--gputest-backend=auto"]])
def test_the_header_and_a_skip_say_that_the_gpu_is_too_old(suite, with_gpus, monkeypatch, options):
    monkeypatch.setenv("DOUBLE_GPUS", "35")
    run = suite(NEEDS_A_GPU, "-rs", *options)
    run.assert_outcomes(passed=1, skipped=2)
    why = "*auto chose the CPU, since GPU 0 (driver double) cannot run *sm_35*"
    run.stdout.fnmatch_lines([f"gputest: cpu, {why}", f"SKIPPED*needs a GPU{why}"])


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_the_summary_counts_the_launches_checked_beside_the_gpu(with_gpus, suite, options):
    run = suite(
        """
        @pytest.mark.parametrize("i", range(3))
        def test_small(i): launch(), launch()
        def test_large():
            kernel = gputest.compile(KERNELS).kernel("increment")
            kernel[1 << 14, 256](np.zeros(1 << 22, "i4"), 1 << 22)""",
        *options,
    )
    run.assert_outcomes(passed=4)
    line = "gputest: beside the GPU, 3 first launches checked wholly, 1 partly, 0 not at all"
    assert own_lines(run)[-1] == line


def test_the_schedule_is_an_option(suite):
    run = suite(
        """
        def test_it():
            gputest.compile(KERNELS).kernel("increment_at")[2, 1](np.zeros(1), 0)""",
        "--gputest-schedule=42",
    )
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["*Seen under schedule=42"])


@pytest.mark.parametrize(
    ("option", "variable", "expected"),
    [
        ("", "", "from_ini"),
        ("", "from_variable", "start/from_variable"),
        ("from_option", "from_variable", "start/from_option"),
        ("none", "from_variable", None),
    ],
)
def test_the_database_stays_put_when_a_test_changes_folder(
    suite, pytester, monkeypatch, option, variable, expected
):
    pytester.makeini("[pytest]\ngputest_compile_commands = from_ini")
    monkeypatch.chdir(pytester.mkdir("start"))
    monkeypatch.setenv("GPUTEST_COMPILE_COMMANDS", variable)
    path = expected and str(pytester.path / expected)
    test = f"""
        from gputest import _settings
        def test_it(monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            assert _settings.current().compile_commands == {path!r}"""
    suite(test, "..", "-q", f"--gputest-compile-commands={option}").assert_outcomes(passed=1)


EARLY = """
        from gputest import _devices, compile
        started = [early.device for early in _devices._early]
        def test_it(monkeypatch):
            {}
            launch()
            print("early:", [device is _devices.current() for device in started])"""


@pytest.mark.parametrize("options", [[], ["--gputest-backend=cuda"]])
def test_the_gpu_starts_during_the_collection(suite, with_gpus, options):
    test = EARLY.format("").replace(", compile", "" if options else ", compile")
    assert "early: [True]" in suite(test, "-qs", *options).stdout.str()


def test_a_worker_can_start_before_numpy_is_imported(with_gpus):
    code = "import gputest._devices as d, sys; d.start_early(); print(len(d._early), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (printed[0], "numpy" in printed) == ("1", False)


def test_an_early_worker_is_replaced_if_the_environment_changes(suite, with_gpus):
    run = suite(EARLY.format('monkeypatch.setenv("DOUBLE_GPUS", "35")'), "-qs")
    run.stdout.fnmatch_lines(["early: [[]False]", "gputest: 1 call on cpu*sm_35*"])


def test_an_early_worker_leaves_an_exclusive_gpu_free(suite, with_gpus, exclusive):
    test = """
        from gputest import _core, _devices
        def test_it():
            _core.connect(_devices._early[0].device.started, False)
            import time; time.sleep(0.1)"""
    suite(test, "-q", "--gputest-backend=cuda").assert_outcomes(passed=1)
    assert exclusive() == {}


OTHER = """
    import os, pytest
    def test_other():
        pytest.raises(ChildProcessError, os.waitpid, -1, os.WNOHANG)"""


@pytest.mark.parametrize("selection", [["test_other.py"], ["-k", "test_other"]])
def test_other_tests_of_a_project_run_with_no_worker(pytester, suite, with_gpus, selection):
    pytester.makepyfile(test_other=OTHER)
    run = suite(EARLY.format(""), "-q", "--gputest-backend=cuda", *selection)
    run.assert_outcomes(passed=1)


def test_an_early_worker_stops_if_a_fixture_chooses_the_cpu(suite, with_gpus):
    test = EARLY.format('monkeypatch.setenv("GPUTEST_BACKEND", "cpu")')
    run = suite(f"{test}\n            assert not _devices._early", "-qs")
    run.stdout.fnmatch_lines(["early: [[]False]", "*1 passed*"])
