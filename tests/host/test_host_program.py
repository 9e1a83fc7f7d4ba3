"""A source's own main."""

import os
from pathlib import Path

import pytest

import gputest


def test_each_run_starts_afresh(module):
    first, second = module.main(), module.main()
    assert first.returncode == 0
    assert first.printed == second.printed == "program run 1 383\n"


@pytest.mark.parametrize("option", ["-r", "-e"])
@pytest.mark.parametrize(("status", "returncode"), [(0, 0), (3, 3), (-1, 255)])
def test_the_status_of_return_or_exit_is_the_return_code(module, option, status, returncode):
    assert module.main(option, status).returncode == returncode


@pytest.mark.parametrize("ending", [[], ["-e", 1]])
def test_destructors_run(module, tmp_path, ending):
    assert module.main("-o", tmp_path / "log", *ending).printed.endswith("goodbye\n")
    assert (tmp_path / "log").read_text() == "written"


def test_a_leak_is_a_warning(module):
    with pytest.warns(gputest.LeakWarning, match=r"(?s)200 bytes in 2 blocks.*// leaks") as caught:
        assert module.main("-l", "-l").returncode == 0
    assert [warning.filename for warning in caught] == [__file__]


def test_memory_that_a_device_reset_frees_is_no_leak(module):
    assert module.main("-l", "-R").returncode == 0


def test_an_uncaught_exception_fails_that_run_alone(module):
    with pytest.raises(gputest.KernelError, match=r"(?s)crash in main: it threw.*thrown"):
        module.main("-t")
    assert module.main().returncode == 0


def test_device_variables_are_the_modules(module):
    module["launches"] = 10
    module.main("-k", "-k")
    assert module["launches"] == 12


def test_runs_leave_nothing_in_the_worker(module, worker_pid):
    def resources_held():
        folder = Path(f"/proc/{worker_pid()}")
        libraries = (folder / "maps").read_text().count("gputest-library")
        return libraries, len(os.listdir(folder / "fd")), len(os.listdir(folder / "task"))

    module.main("-k")
    before = resources_held()
    for ending in [], ["-e", 1]:
        for _ in range(5):
            module.main("-k", *ending)
    after = resources_held()
    assert all(now <= then for now, then in zip(after, before, strict=True)), (before, after)


def test_mains_arguments_must_be_strings(module):
    for argument in [1], None, "a\0b":
        with pytest.raises(gputest.ArgumentError, match="strings with no NUL"):
            module.main(argument)


def test_main_is_not_a_host_function(module):
    with pytest.raises(gputest.ArgumentError, match=r"module\.main"):
        module.host("main")


def test_several_files_are_linked(backend):
    module = gputest.compile(
        [
            """__device__ int twice(int); int helper();
           __global__ void k() { printf("%d\\n", twice(4)); }
           int main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); return helper(); }""",
            """__device__ int factor = 2; __device__ int twice(int x) { return factor * x; }
           int helper() { return 5; }""",
        ]
    )
    module["factor"] = 3
    ended = module.main()
    assert (ended.returncode, ended.printed, module.host("helper")()) == (5, "12\n", 5)


def test_destructors_run_in_a_workers_first_program_too(own_workers, module, tmp_path):
    """That program loads the C++ library, which is never unloaded."""
    assert module.main("-o", tmp_path / "log").printed.endswith("goodbye\n")
