"""Dependencies point one way."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_cores_folders():
    uses = {folder.name: set() for folder in (ROOT / "csrc").iterdir()}
    for path in ROOT.glob("csrc/**/*.[ch]"):
        own, text = path.relative_to(ROOT).parts[1], path.read_text()
        uses[own] |= set(re.findall(r'#include "(\w+)/', text)) & uses.keys() - {own}
        assert own == "python" or not re.search(r"Python\.h|numpy/", text), path
    assert next(TopologicalSorter(uses).static_order()) == "base"
    assert not uses["sim"] & {"check", "backend"}
    assert not any(used & {"python", "worker", "builder"} for used in uses.values())


def test_the_packages_modules():
    """An error imports its displays only when it is shown."""
    uses = {}
    for path in ROOT.glob("gputest/*.py"):
        uses[path.stem] = {
            node.module.removeprefix("gputest.") if "." in node.module else name.name
            for node in ast.parse(path.read_text()).body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gputest")
            for name in node.names
        }
    order = list(TopologicalSorter(uses).static_order())
    assert order.index("_errors") < order.index("_kernel") < order.index("_module")
    assert uses["_plugin"] == {"_harness"}
