"""`gputest doctor` and `gputest cache`."""

import os
import re
import subprocess
import sys

import pytest

import gputest
from gputest import _toolkit
from gputest.__main__ import main


def command(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "gputest", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def verdicts(printed):
    return {line[7:23].strip(): line[:7].strip() for line in printed.splitlines() if line[0] != " "}


def test_doctor_passes_with_no_gpu():
    status, printed = command("doctor", GPUTEST_BACKEND="auto", CUDA_VISIBLE_DEVICES="")
    found = verdicts(printed)
    assert status == 0
    assert [found[name] for name in ("toolkit", "cache", "cpu kernel")] == ["ok"] * 3
    assert found["driver"] == "absent"
    assert "cpu: auto chose the CPU, since" in printed


def test_doctor_describes_a_gpu(gpu):
    status, printed = command()
    assert status == 0
    assert [verdicts(printed)[name] for name in ("driver", "GPU 0", "cuda kernel")] == ["ok"] * 3
    assert re.search(r"sm_\d+, [1-9]\d* GiB", printed)


def test_doctor_finds_what_is_broken(tmp_path):
    (tmp_path / "builds").mkdir()
    (tmp_path / "builds").chmod(0o777)
    broken = {"GPUTEST_BACKEND": "cuda", "CUDA_VISIBLE_DEVICES": "", "PATH": "/nowhere"}
    status, printed = command("doctor", GPUTEST_CACHE_DIR=str(tmp_path), **broken)
    found = verdicts(printed)
    assert status == 1
    assert [found[name] for name in ("cache", "driver", "g++")] == ["FAILED", "FAILED", "absent"]
    assert "Set GPUTEST_CACHE_DIR to a private folder" in printed
    assert "apt install g++" in printed


def test_doctor_goes_on_after_its_first_failure(monkeypatch, capsys):
    monkeypatch.setattr(_toolkit, "toolkit", lambda: _toolkit.choose(iter([])))
    monkeypatch.setenv("GPUTEST_TIMEOUT", "soon")
    assert main(["doctor"]) == 1
    printed = capsys.readouterr().out
    assert re.search("FAILED toolkit .*pip install 'cuda-toolkit", printed)
    assert re.search("FAILED settings .*GPUTEST_TIMEOUT cannot be 'soon'", printed)


@pytest.mark.parametrize("clear", ["clear", "--clear"])
def test_the_cache_is_shown_and_cleared(cpu, tmp_path, monkeypatch, capsys, clear):
    def run(*arguments):
        assert main(["cache", *arguments]) == 0
        return capsys.readouterr().out

    monkeypatch.setenv("GPUTEST_CACHE_DIR", str(tmp_path))
    empty = f"{tmp_path}/builds: 0 builds, 0.0 of 1024 MiB\n"
    assert run(clear) == empty
    gputest.compile(f"__global__ void k() {{}} // {tmp_path}")
    (tmp_path / "builds/notes").touch()
    assert ": 1 build, " in run()
    assert run(clear) == empty
    assert os.listdir(tmp_path / "builds") == ["notes"]


def test_a_bad_setting_fails_the_command():
    status, printed = command("cache", GPUTEST_CACHE_MB="lots")
    assert status == 1
    assert "GPUTEST_CACHE_MB cannot be 'lots'" in printed


def test_an_unknown_command_is_a_usage_error():
    status, printed = command("tidy")
    assert status == 2
    assert "invalid choice: 'tidy'" in printed
