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
    assert not uses["cpu"] & {"host", "runtime"}
    assert not any(used & {"python", "worker", "builder"} for used in uses.values())


def imports():
    """Of each module, those that it imports as it loads."""
    names = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.glob("gputest/**/*.py")
    }
    return {
        name: {
            inner if (inner := f"{node.module}.{alias.name}") in names else node.module
            for node in ast.parse(path.read_text()).body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gputest")
            for alias in node.names
        }
        for name, path in names.items()
    }


def test_the_packages_modules_have_no_cycle():
    order = list(TopologicalSorter(imports()).static_order())
    layers = ["gputest._errors", "gputest._launch._kernel", "gputest._module"]
    assert [name for name in order if name in layers] == layers


def test_the_plugin_imports_only_the_harness():
    assert imports()["gputest._pytest._plugin"] == {"gputest._harness"}
