import json
import shlex
import shutil

import pytest


class Project:
    """Files in a folder, with a compilation database in its subfolder `build`."""

    def __init__(self, root):
        self.root = root
        self.build = root / "build"
        self.build.mkdir(parents=True)
        self.entries = []

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def add(self, name, text, flags="", target="lib", compiler=None):
        path = self.write(name, text)
        compiler = compiler or {".cu": "nvcc", ".c": "cc"}.get(path.suffix, "c++")
        output = shlex.quote(f"CMakeFiles/{target}.dir/{name}.o")
        command = f"{compiler} {flags} -o {output} -c {shlex.quote(str(path))}"
        self.entries.append({"directory": str(self.build), "file": str(path), "command": command})
        self.save()
        return path

    def save(self):
        (self.build / "compile_commands.json").write_text(json.dumps(self.entries))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a project")


@pytest.fixture
def compiled_units(tmp_path, monkeypatch):
    """Gives the names of the files compiled since it was last called. Each has `// unit:NAME`."""
    log = tmp_path / "compilers.log"
    log.touch()
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in "gcc", "g++", "cc", "c++":
        (folder / name).write_text(f"""#!/bin/sh
            for word; do case $word in gputest-unit-*.cu)
                source=$(grep -o 'gputest-[0-9]*\\.h' "$word")
                grep -oh 'unit:[a-z]*' $source* >>'{log}'
            esac; done
            exec {shutil.which(name)} "$@"
        """)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")

    def since_last():
        names = {line.removeprefix("unit:") for line in log.read_text().split()}
        log.write_text("")
        return names

    return since_last
