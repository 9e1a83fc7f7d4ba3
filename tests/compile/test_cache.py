"""The caches never give stale code, and a bad disk cache costs only time."""

import fcntl
import os
import random
import subprocess
import sys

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
def test_the_disk_cache_notices_an_edit_of_the_same_size_and_time(
    write, builds, in_new_process, include
):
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
    assert repr(module.kernel("k<1>")) == "<Kernel k<1>(char x)>"


BOOL_IN_CPP20 = "#if __cplusplus > 201703\n#define T bool\n#endif\n__global__ void k(T x) {}"


def test_defines_are_part_of_the_key():
    assert parameter(BOOL_IN_CPP20, defines={"T": "char"}) == "char"
    assert parameter(BOOL_IN_CPP20, defines={"T": "long"}) == "long"


def test_options_are_part_of_the_key():
    assert parameter(BOOL_IN_CPP20, options=["-std=c++20"]) == "bool"
    with pytest.raises(gputest.CompileError, match='identifier "T" is undefined'):
        parameter(BOOL_IN_CPP20, options=["-std=c++17"])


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


def test_a_flipped_bit_in_an_entry_does_not_change_a_result(builds, cpu, python):
    """Host code is the hardest case: the worker loads its cached library unparsed."""
    script = 'print(gputest.compile("int thrice(int x) { return 3 * x; }").host("thrice")(5))'
    choices = random.Random(0)
    assert python(script) == "15"
    entries = list(builds.iterdir())
    assert entries
    for entry in entries:
        data = bytearray(entry.read_bytes())
        data[choices.randrange(len(data))] ^= 1 << choices.randrange(8)
        entry.write_bytes(data)
    assert python(script) == "15"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")])
def test_an_entry_that_is_not_a_regular_file_is_ignored(source, builds, in_new_process, make):
    in_new_process(source)
    (entry,) = builds.iterdir()
    entry.unlink()
    make(entry)
    assert in_new_process(source) == "char"


def test_an_entry_that_others_can_write_to_is_rebuilt(source, builds, in_new_process):
    in_new_process(source)
    (entry,) = builds.iterdir()
    entry.chmod(0o666)
    assert in_new_process(source) == "char"
    assert entry.stat().st_mode & 0o077 == 0


def test_a_full_disk_does_not_fail_a_build(source, builds, python):
    """A limit on file sizes stands in for a full disk."""
    script = f"""
        import resource, signal
        gputest.compile("__global__ void first() {{}}", backend="cpu")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(gputest.compile({str(source)!r}, backend="cpu").kernel("k"))
        """
    assert python(script) == "<Kernel k(char x)>"
    assert len(list(builds.iterdir())) == 1


def test_a_read_only_folder_is_still_read(source, builds, in_new_process, python):
    """Permissions bind root too, once it has given up its capabilities."""
    in_new_process(source)
    before = identities(builds)
    builds.chmod(0o500)
    script = f"""
        import ctypes
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0
        print(gputest.compile("__global__ void k(int x) {{}}", backend="cpu").kernel("k"))
        os.environ["GPUTEST_COMPILE_TIMEOUT"] = "which only a compilation would refuse"
        print(gputest.compile({str(source)!r}, backend="cpu").kernel("k"))
        """
    assert python(script) == "<Kernel k(int x)>\n<Kernel k(char x)>"
    assert identities(builds) == before
    builds.chmod(0o700)


def test_eight_processes_build_one_source_at_once(builds):
    script = (
        "import gputest; gputest.info(); print(flush=True); input();"
        "k = gputest.compile('__global__ void k(int* out) { *out = 8; }').kernel('k');"
        "print(k[1, 1](gputest.Out(1, 'i4'))[0])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"GPUTEST_BACKEND": "cpu"}
    runs = [
        subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) for _ in range(8)
    ]
    assert [run.stdout.readline() for run in runs] == ["\n"] * 8
    for run in runs:
        print(file=run.stdin, flush=True)
    assert [run.communicate(timeout=120)[0] for run in runs] == ["[8]\n"] * 8
    assert [path.suffix for path in builds.iterdir()] == [""]


def test_what_a_killed_process_left_is_cleared_away(source, builds):
    builds.mkdir(0o700, parents=True)
    names = [f"{'0' * 32}.{ending}" for ending in ("claim", "oldone", "newone")]
    for name in names:
        (builds / name).touch()
    os.utime(builds / names[1], (1e9, 1e9))
    with (builds / f"{'1' * 32}.claim").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        gputest.compile(source)
    assert sorted(path.name for path in builds.glob("*.*")) == [names[2], f"{'1' * 32}.claim"]


def test_many_entries_never_pass_the_cap(builds, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_MB", "1")
    builds.mkdir(0o700, parents=True)
    (builds / ("0" * 32)).write_bytes(bytes(1_000_000))
    for i in range(12):
        gputest.compile(f"__global__ void k(int* out) {{ *out = {i}; }} // {builds}")
        assert sum(path.stat().st_size for path in builds.iterdir()) <= 1 << 20
    assert len(list(builds.iterdir())) == 12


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


def test_the_default_is_a_private_folder_in_the_users_cache(source, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUTEST_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    gputest.compile(source)
    assert len(list((tmp_path / "xdg/gputest/builds").iterdir())) == 1
    assert (tmp_path / "xdg/gputest/builds").stat().st_mode & 0o777 == 0o700


def test_a_bad_cap_is_named(source, monkeypatch):
    monkeypatch.setenv("GPUTEST_CACHE_MB", "1G")
    with pytest.raises(gputest.ArgumentError, match="GPUTEST_CACHE_MB cannot be '1G'"):
        gputest.compile(source)


CLAIMED = "__global__ void claimed() {}"


@pytest.fixture
def claim(builds, python):
    """The open lock file for building CLAIMED, whose cache entry has been removed."""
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
