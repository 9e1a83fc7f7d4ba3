"""The IPython extension, in a real Jupyter kernel."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
manager = pytest.importorskip("jupyter_client.manager")

# Jupyter's libraries leave sockets and event loops to the garbage collector.
pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture(autouse=True)
def _own_profile(tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)


def text_of(outputs):
    parts = []
    for output in outputs:
        parts += [output.get("text", ""), *output.get("traceback", [])]
        parts += [value for kind, value in output.get("data", {}).items() if "text" in kind]
    return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(parts))


def kinds_of(cell):
    return {kind for out in cell.outputs for kind in out.get("data", [out.get("ename", "text")])}


def test_the_tutorial(backend):
    """A cell that the tutorial shows failing must fail in the same way, and any other must not."""
    path = Path(__file__).parents[2] / "docs/tutorial.ipynb"
    saved, fresh = nbformat.read(path, 4), nbformat.read(path, 4)
    nbclient.NotebookClient(fresh, timeout=120).execute()
    for old, new in zip(saved.cells, fresh.cells, strict=True):
        if old.cell_type == "code":
            assert kinds_of(new) - {"text"} == kinds_of(old) - {"text"}, new.source
    text = text_of(out for cell in fresh.cells for out in cell.get("outputs", []))
    assert "thread 1 sees 2.20" in text
    assert ("registers" in text) == (backend == "cuda")
    assert ".py" not in text


@pytest.fixture
def run_cell(backend):
    kernel, client = manager.start_new_kernel(startup_timeout=120)

    def run(code, interrupts=False):
        outputs = []

        def note(message):
            outputs.append(message["content"])
            if interrupts and "begun" in message["content"].get("text", ""):
                time.sleep(0.5)
                kernel.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=note, timeout=120, stop_on_error=False)
        return reply["content"].get("ename"), text_of(outputs)

    assert run("%load_ext gputest\n%reload_ext gputest\nimport numpy as np")[0] is None
    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_the_manuals_cells(run_cell):
    page = (Path(__file__).parents[2] / "docs/notebooks.md").read_text()
    cells = re.findall(r"^```ipython\n(.*?)^```\n(?:\n```\n(.*?)\n```)?", page, re.M | re.S)
    assert cells
    for code, shown in cells:
        error, text = run_cell(code)
        assert error is None, text
        assert shown in text


KERNELS = """%%cuda m -DSTEP=2 -I "my headers" -l m # a comment
#include "value.h"
__global__ void add(int* x, long long i) { x[i] += STEP * VALUE; }
__global__ void spin(int* x) {
  for (long long start = clock64(); clock64() - start < 15e9;) *x += 1;
}"""
ADD = "m.kernel('add')[1, 1](np.zeros(1, 'i4'), {})[0]"


def test_a_session(run_cell, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/value.h").write_text("#define VALUE 21")
    assert run_cell(KERNELS)[0] is None

    error, text = run_cell(ADD.format(2**40))
    assert error == "KernelError"
    assert "<cell m>:3:" in text
    assert text.count("&lt;cell m&gt;:3:") == 1
    assert "array([42]" in run_cell(ADD.format(0))[1]

    spin = "go = m.kernel('spin')[1, 1]; print('begun', flush=True); go(np.zeros(1, 'i4'))"
    assert run_cell(spin, interrupts=True)[0] == "KeyboardInterrupt"
    assert "array([42]" in run_cell(ADD.format(0))[1]

    error, text = run_cell("%%cuda m\n\n__global__ void add() {\n  oops;\n}")
    assert error == "CompileError"
    assert '<cell m>(4): error: identifier "oops" is undefined' in text
    assert ".py" not in text
    assert run_cell(ADD.format(0))[0] == "NameError"

    for line in "", " 3d", ' m "':
        error, text = run_cell(f"%%cuda{line}\n__global__ void k() {{}}")
        assert error == "ArgumentError"
        assert "%%cuda NAME [OPTIONS]" in text


def test_a_terminals_ipython(cpu):
    code = "%load_ext gputest\nimport gputest\ngputest.cmp([1, 2], [1, 3])"
    command = [sys.executable, "-m", "IPython", "--colors=nocolor", "-c", code]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert "MismatchError: 1 of 2 elements" in printed
    assert ".py" not in printed
