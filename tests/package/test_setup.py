"""setup.py rebuilds an object exactly when its command or one of its inputs changes."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest
from setuptools import Distribution, Extension

SETUP = runpy.run_path(str(Path(__file__).parents[2] / "setup.py"))
FILES = {
    "inner dir/value.h": "#define VALUE 1\n",
    "outer.h": '#include "inner dir/value.h"\n',
    "user.c": '#include "outer.h"\nint other(void);\nint main(void) { return VALUE + other(); }\n',
    "other.c": "int other(void) { return 10; }\n",
}


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds FILES as setup.py builds the core. Gives the files compiled, and main's result."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inner dir").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)

    class Build(SETUP["BuildCore"]):
        def build_extension(self, ext):
            self.made = self.objects(ext.sources)

    def stamps():
        return {path: path.stat().st_mtime_ns for path in Path().glob("build/**/*.o")}

    def run():
        before = stamps()
        command = Build(Distribution({"ext_modules": [Extension("x", ["user.c", "other.c"])]}))
        command.ensure_finalized()
        command.run()
        subprocess.run(["gcc", *command.made, "-o", "main"], check=True)
        compiled = {path.stem for path, stamp in stamps().items() if before.get(path) != stamp}
        return compiled, subprocess.run(["./main"]).returncode

    assert run() == ({"user", "other"}, 11)
    return run


def test_nothing_is_compiled_when_nothing_changed(build):
    assert build() == (set(), 11)


def test_a_changed_header_recompiles_only_the_files_that_include_it(build):
    Path("inner dir/value.h").write_text("#define VALUE 22\n")
    assert build() == ({"user"}, 32)


def test_a_header_replaced_by_an_older_file_of_the_same_size_counts_as_changed(build):
    Path("inner dir/value.h").write_text("#define VALUE 2\n")
    os.utime("inner dir/value.h", (1, 1))
    assert build() == ({"user"}, 12)


def test_a_header_that_is_gone_and_no_longer_included_is_no_error(build):
    Path("inner dir/value.h").unlink()
    Path("outer.h").write_text("#define VALUE 3\n")
    assert build() == ({"user"}, 13)


def test_a_deleted_object_is_made_again(build):
    next(Path().glob("build/**/other.o")).unlink()
    assert build() == ({"other"}, 11)


def test_other_flags_recompile_everything(build, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -DANOTHER")
    assert build() == ({"user", "other"}, 11)


def test_every_source_of_the_core_is_in_a_program():
    listed = {*SETUP["EXTENSION"], *SETUP["BUILDER"], *SETUP["WORKER"]}
    assert listed == set(SETUP["find"]("csrc/**/*.c"))
