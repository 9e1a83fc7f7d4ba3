"""The caches never give stale code, and a bad disk cache costs only time."""

import fcntl
import os

import pytest

import gputest

KERNEL = '#include "outer.h"\n__global__ void k(T x) {}\n'


def parameter(source, **keywords):
    return repr(gputest.compile(source, **keywords).kernel("k")).partition("(")[2].split()[0]


def edit_in_disguise(path, old, new):
    """Keeps the file's size, time and inode."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "builds"


@pytest.fixture
def in_new_process(python):
    """The parameter's type, as a process with an empty memory cache sees it."""

    def run(path, **environment):
        script = f"print(gputest.compile({str(path)!r}, backend='cpu').kernel('k'))"
        return python(script, **environment).partition("(")[2].split()[0]

    return run


def identities(folder):
    """An entry that is built again is a new file."""
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


@pytest.mark.parametrize("edited", ["k.cu", "outer.h", "deep/inner.h"])
def test_an_edit_of_the_same_size_and_time_is_noticed(write, tmp_path, host_code, edited):
    texts = {"k.cu": KERNEL + host_code, "outer.h": '#include "deep/inner.h"\n', "deep/inner.h": ""}
    for name, text in texts.items():
        write(name, "#define T char\n" * (name == edited) + text)
    assert parameter(tmp_path / "k.cu") == "char"
    edit_in_disguise(tmp_path / edited, b"char", b"long")
    assert parameter(tmp_path / "k.cu") == "long"
    edit_in_disguise(tmp_path / edited, b"long", b"char")
    assert parameter(tmp_path / "k.cu") == "char"


@pytest.mark.parametrize("include", ['"outer.h"', "NAME"])
def test_the_disk_cache_notices_it_too(write, builds, in_new_process, include):
    header = write("outer.h", "#define T char\n")
    path = write("k.cu", '#define NAME "outer.h"\n' + KERNEL.replace('"outer.h"', include))
    assert in_new_process(path) == "char"
    edit_in_disguise(header, b"char", b"long")
    assert in_new_process(path) == "long"


def test_an_edit_to_a_toolkit_header_is_noticed(write, host_code):
    header = write("toolkit/outer.h", "#define T char\n")
    write("toolkit/cuda/std/version", "")  # so that the folder counts as a toolkit's
    source = KERNEL.replace('"outer.h"', "<outer.h>") + f"// {header}" + host_code
    assert parameter(source, include_dirs=[header.parent]) == "char"
    edit_in_disguise(header, b"char", b"long")
    assert parameter(source, include_dirs=[header.parent]) == "long"


@pytest.mark.parametrize("prefix", ["", "#define NAME <cmath>\n#include NAME\n"])
def test_a_new_header_that_hides_another_is_noticed(write, prefix):
    path, far = write("k.cu", prefix + KERNEL), write("far/outer.h", "#define T char\n")
    assert parameter(path, include_dirs=[far.parent]) == "char"
    write("outer.h", "#define T long\n")
    assert parameter(path, include_dirs=[far.parent]) == "long"


def test_a_module_keeps_the_source_that_it_was_made_from(write):
    path = write("k.cu", "template <int N> __global__ void k(char x) {}")
    module = gputest.compile(path)
    edit_in_disguise(path, b"char", b"long")
    assert "char x" in repr(module.kernel("k<1>"))


def test_defines_and_options_are_part_of_the_key():
    source = "#if __cplusplus > 201703\n#define T bool\n#endif\n__global__ void k(T x) {}"
    assert parameter(source, defines={"T": "char"}) == "char"
    assert parameter(source, defines={"T": "long"}) == "long"
    assert parameter(source, options=["-std=c++20"]) == "bool"
    with pytest.raises(gputest.CompileError):
        parameter(source, options=["-std=c++17"])


@pytest.fixture
def source(write):
    write("outer.h", "#define T char\n")
    return write("k.cu", KERNEL)


def test_a_second_process_builds_nothing(source, builds, in_new_process):
    assert in_new_process(source) == "char"
    before = identities(builds)
    assert in_new_process(source) == "char"
    assert len(before) == 1
    assert identities(builds) == before
    assert builds.stat().st_mode & 0o077 == 0


def test_a_second_call_does_not_go_to_the_disk(source, builds):
    gputest.compile(source)
    (entry,) = builds.iterdir()
    entry.unlink()
    gputest.compile(source)
    assert list(builds.iterdir()) == []


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data.replace(b"99", b"98")],
    ids=["emptied", "cut short", "changed"],
)
def test_a_damaged_entry_is_rebuilt(source, builds, in_new_process, damage):
    in_new_process(source)
    (entry,) = builds.iterdir()
    damaged = damage(entry.read_bytes())
    assert damaged != entry.read_bytes()
    entry.write_bytes(damaged)
    assert in_new_process(source) == "char"
    assert entry.read_bytes() != damaged


def test_the_folder_stays_under_its_cap_and_keeps_the_newest(builds, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_MB", "1")
    builds.mkdir(0o700, parents=True)
    (builds / "notes.txt").write_text("not ours")
    for age in range(4):
        entry = builds / (str(age) * 32)
        entry.write_bytes(bytes(400_000))
        os.utime(entry, (1e9 - age, 1e9 - age))
    gputest.compile(f"__global__ void k() {{}} // {builds}")
    names = {path.name for path in builds.iterdir()}
    assert len(names) == 4
    assert names > {"0" * 32, "1" * 32, "notes.txt"}


def test_a_folder_that_others_can_write_to_is_not_used(source, builds):
    builds.mkdir(parents=True)
    builds.chmod(0o777)
    assert parameter(source) == "char"
    assert list(builds.iterdir()) == []


def test_a_folder_that_cannot_be_made_is_no_error(source, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_DIR", str(source / "under a file"))
    assert parameter(source) == "char"


def test_the_default_folder_is_the_users_cache(source, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUTEST_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    gputest.compile(source)
    assert len(list((tmp_path / "xdg/gputest/builds").iterdir())) == 1


def test_a_bad_cap_is_named(source, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_MB", "1G")
    with pytest.raises(gputest.ArgumentError, match="GPUTEST_CACHE_MB cannot be '1G'"):
        gputest.compile(source)


CLAIMED = "__global__ void claimed() {}"


@pytest.fixture
def claim(builds, python):
    """The open file by which another would claim the build of CLAIMED, which no cache has."""
    python(f"gputest.compile({CLAIMED!r})")
    (entry,) = builds.iterdir()
    entry.unlink()
    with entry.with_suffix(".claim").open("w") as file:
        yield file


def test_a_claim_whose_holder_died_delays_nothing(claim, builds, python):
    python(f"gputest.compile({CLAIMED!r})")
    assert [path.suffix for path in builds.iterdir()] == [""]


def test_waiting_for_anothers_build_can_be_interrupted(claim, builds, python):
    fcntl.flock(claim, fcntl.LOCK_EX)
    script = f"""
        import signal
        gputest.info()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1)
        try:
            gputest.compile({CLAIMED!r})
        except KeyboardInterrupt:
            print("interrupted")
        """
    assert python(script) == "interrupted"
    assert [path.suffix for path in builds.iterdir()] == [".claim"]
