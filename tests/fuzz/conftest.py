import fcntl
import os
import subprocess
import sys

import fuzz_builds
import pytest

STRIDE = 8  # of the known bugs and the instructions that become seeds


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Gives a folder that is filled once in a run, whichever of xdist's workers asks first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def get(name, fill):
        with (base / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                fill(base / name)
                lock.write("done")
        return base / name

    return get


@pytest.fixture(scope="session")
def seeds(once):
    command = [sys.executable, fuzz_builds.HERE / "fuzz_seeds.py"]
    folder = once("seeds", lambda to: subprocess.run([*command, to, str(STRIDE)], check=True))
    return lambda kind: {path.name: path.read_bytes() for path in sorted((folder / kind).iterdir())}


@pytest.fixture
def replay(once, tmp_path):
    """Runs replay.c on these inputs, and returns what it printed for each."""
    program = once("sanitized", fuzz_builds.replayer) / "replay"

    def run(target, mode, *inputs):
        for i, given in enumerate(inputs):
            (tmp_path / str(i)).write_bytes(given.encode() if isinstance(given, str) else given)
        command = [program, target, str(mode), *map(str, range(len(inputs)))]
        done = subprocess.run(
            command, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}, capture_output=True
        )
        log = done.stderr.decode(errors="replace").rpartition("\r")[2][-6000:]
        assert done.returncode == 0, f"the inputs are in {tmp_path}\n{log}"
        printed = done.stdout.decode(errors="replace").split("\0")[:-1]
        assert len(printed) == len(inputs)
        return printed

    return run
