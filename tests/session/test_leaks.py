"""Once the caches are full, more calls and more modules hold no more of anything."""

import json
import subprocess
import sys
from pathlib import Path

# What the second half of a run may add. Any leak in each call or module would be larger.
ALLOWED = {
    "references": 0,
    "descriptors": 0,
    "threads": 0,
    "objects": 20,
    "resident KiB": 4 << 10,
    "mapped KiB": 128 << 10,
}


def growth_in_second_half(calls, modules):
    command = [
        sys.executable,
        Path(__file__).with_name("resource_usage.py"),
        str(calls),
        str(modules),
    ]
    _, middle, _, end = json.loads(subprocess.check_output(command))
    print(middle, end, sep="\n")
    assert middle.keys() == end.keys() >= {"_worker descriptors"}
    return {
        name: end[name] - middle[name]
        for name in end
        if end[name] - middle[name] > next(n for what, n in ALLOWED.items() if name.endswith(what))
    }


def test_many_calls_leak_nothing(device, request):
    calls = 100_000 if request.config.getoption("--thorough") else 4000
    assert growth_in_second_half(calls, 0) == {}


def test_over_a_thousand_modules_leak_nothing(thorough, device):
    assert growth_in_second_half(0, 1200) == {}
