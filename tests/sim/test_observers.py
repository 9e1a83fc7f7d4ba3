"""The interpreter's list of observers."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def test_each_observer_hears_its_own_hooks_in_the_order_of_adding(tmp_path):
    program = tmp_path / "observers"
    includes = [f"-I{ROOT / 'csrc'}", f"-I{ROOT / 'gputest/include'}"]
    subprocess.run(["gcc", *includes, HERE / "observers.c", "-o", program], check=True)
    printed = subprocess.run([program], check=True, capture_output=True, text=True).stdout
    assert printed.splitlines() == [
        "second: barrier_open 3",
        "first: end_block",
        "second: end_block",
        "observed: start_block 0, barrier_open 1",
    ]
