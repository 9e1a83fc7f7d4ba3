"""The library that runs is the one that is on the disk now."""

import os
import subprocess

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

ASK = 'extern "C" int answer(); int ask() { return answer(); }'


def build(path, code, *options):
    command = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-x", "none", "-o", path, *options]
    subprocess.run(command, input=code, text=True, check=True)


def answering(value):
    return f'extern "C" int answer() {{ return {value}; }}'


def ask(**keywords):
    return gputest.compile(ASK, **keywords).host("ask")()


@pytest.mark.parametrize("soname", [[], ["-Wl,-soname,libanswer.so"]], ids=["bare", "soname"])
def test_a_rebuilt_library_is_used_without_losing_device_arrays(tmp_path, soname):
    kept = gputest.to_device(np.arange(3))
    for value in 1, 2, 3:
        build(tmp_path / "libanswer.so", answering(value), *soname)
        assert ask(libraries=["answer"], options=[f"-L{tmp_path}"]) == value
    assert kept.to_host().tolist() == [0, 1, 2]


def test_a_library_that_is_overwritten_in_place_is_used(tmp_path):
    library = tmp_path / "libanswer.so"
    for value in 1, 2:
        build(tmp_path / "new.so", answering(value))
        library.write_bytes((tmp_path / "new.so").read_bytes())
        os.utime(library, (0, 0))
        assert ask(libraries=[library]) == value


def test_a_rebuilt_library_has_its_own_static_variables(tmp_path):
    for value in 1, 2:
        code = f"inline int& kept() {{ static int v = {value}; return v; }}" + answering("kept()")
        build(tmp_path / "libanswer.so", code)
        assert ask(libraries=[tmp_path / "libanswer.so"]) == value


def test_a_rebuilt_dependency_of_a_library_is_used(tmp_path):
    inner = tmp_path / "libinner.so"
    for value in 1, 2:
        build(inner, f"int inner() {{ return {value}; }}")
        if value == 1:
            build(tmp_path / "libanswer.so", "int inner();" + answering("inner()"), inner)
        assert ask(libraries=[tmp_path / "libanswer.so"]) == value


def test_stdin_is_left_alone_if_the_next_worker_cannot_start(tmp_path, python):
    """A rebuilt dependency takes a new worker, in the middle of the call."""
    inner, library, stdin = (tmp_path / name for name in ("libinner.so", "libanswer.so", "stdin"))
    build(inner, "int inner() { return 1; }")
    build(tmp_path / "next.so", "int inner() { return 2; }")
    build(library, "int inner();" + answering("inner()"), inner)
    stdin.write_text("the user's data")
    script = f"""
        from gputest import _devices
        os.chdir({str(tmp_path)!r})
        os.dup2(os.open("stdin", os.O_RDWR), 0)
        os.symlink(_devices._WORKER, "worker")
        _devices._WORKER = os.fsencode(os.path.abspath("worker"))
        gputest.compile({ASK!r}, libraries=[{str(library)!r}]).host("ask")()
        os.replace("next.so", "libinner.so")
        os.remove("worker")
        try:
            gputest.compile({ASK!r}, libraries=[{str(library)!r}]).host("ask")()
        except gputest.BackendError as error:
            print(error)
    """
    assert "worker: No such file" in python(script)
    assert stdin.read_text() == "the user's data"


def test_two_libraries_with_one_soname_are_kept_apart(tmp_path):
    for value in 1, 2:
        (tmp_path / str(value)).mkdir()
        build(tmp_path / str(value) / "libanswer.so", answering(value), "-Wl,-soname,libanswer.so")
    assert [ask(libraries=[tmp_path / n / "libanswer.so"]) for n in "121"] == [1, 2, 1]


def test_a_new_library_in_an_earlier_folder_is_used(tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    for value, folder in enumerate(reversed(folders)):
        build(folder / "libanswer.so", answering(value))
        assert ask(libraries=["answer"], options=[f"-L{f}" for f in folders]) == value


@pytest.mark.parametrize(
    "options",
    [
        "-L. -lcurand_own",
        "-L. -l:libcurand_own.a",
        "-Xlinker -L. -lcurand_own",
        "-Xlinker --whole-archive,libcurand_own.a,--no-whole-archive",
    ],
)
def test_a_rebuilt_archive_is_used(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    for value in 1, 2:
        build("answer.o", answering(value), "-c")
        subprocess.run(["ar", "rcs", "libcurand_own.a", "answer.o"], check=True)
        assert ask(options=options) == value


def test_a_link_to_a_new_version_is_followed(tmp_path):
    for value in 1, 2:
        build(
            tmp_path / f"libanswer.so.{value}",
            answering(value),
            f"-Wl,-soname,libanswer.so.{value}",
        )
        os.symlink(f"libanswer.so.{value}", tmp_path / "link")
        os.replace(tmp_path / "link", tmp_path / "libanswer.so")
        assert ask(libraries=[tmp_path / "libanswer.so"]) == value
