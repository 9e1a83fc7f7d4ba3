"""No source can crash Python, hang it or fill its memory, and nothing reaches a shell."""

import os
import signal
import threading

import pytest
from support.processes import children_of, wait_for_child, wait_until

import gputest
from gputest import ArgumentError, BackendError, CompileError, Out, _toolkit, cmp

KERNEL = "__global__ void k(int* out, int a) {{ {} }}\n"
NESTINGS = {
    "brackets": lambda depth: "*out = " + "(" * depth + "a" + ")" * depth + ";",
    "blocks": lambda depth: "{" * depth + "*out = a;" + "}" * depth,
    "operators": lambda depth: "*out = " + "~~" * depth + "a;",
}


def assert_compiles(body="*out = a;", **keywords):
    """A random comment makes the source new, so that no cache has it."""
    module = gputest.compile(KERNEL.format(body) + f"// {os.urandom(8).hex()}", **keywords)
    cmp(module.kernel("k")[1, 1](Out(1, "i4"), 7)[0], 7)


def builders():
    return [pid for pid, name in children_of(os.getpid()).items() if name == "_builder"]


@pytest.fixture(autouse=True)
def temporary(cpu, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert os.listdir(folder) == []


@pytest.fixture
def endless(tmp_path, host_code):
    """A source whose compiler waits for ever, to read a pipe."""
    if host_code and not _toolkit.installation().nvcc:
        pytest.skip("this toolkit has no nvcc")
    os.mkfifo(tmp_path / "pipe.h")
    return f'#include "{tmp_path}/pipe.h"\n{KERNEL.format("")}', ["--nvcc"] * bool(host_code)


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_the_compiler_recovers_from_nesting_that_crashes_it(nest):
    with pytest.raises(CompileError, match=r"<source>: the compiler crashed .* nested"):
        gputest.compile(KERNEL.format(nest(1_000_000)))
    assert_compiles(nest(1000))


def test_a_compilation_that_does_not_end_is_stopped(endless, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GPUTEST_COMPILE_TIMEOUT", "1")
        with pytest.raises(CompileError, match=r"stopped after 1 s.* raise GPUTEST_COMPILE_TIME"):
            gputest.compile(endless[0], options=endless[1])
    assert_compiles()


@pytest.mark.parametrize("value", ["0", "1.5", "soon"])
def test_a_bad_timeout_is_named(value, monkeypatch):
    monkeypatch.setenv("GPUTEST_COMPILE_TIMEOUT", value)
    with pytest.raises(ArgumentError, match=f"GPUTEST_COMPILE_TIMEOUT cannot be '{value}'"):
        assert_compiles()


def when_busy(temporary, action):
    thread = threading.Thread(target=lambda: (wait_until(lambda: os.listdir(temporary)), action()))
    thread.start()
    return thread


def test_ctrl_c_stops_the_compiler(endless, temporary):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = when_busy(temporary, lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            gputest.compile(endless[0], options=endless[1])
    finally:
        thread.join()
        signal.signal(signal.SIGINT, previous)
    assert_compiles()


def kill_builders():
    for pid in builders():
        os.kill(pid, signal.SIGKILL)
        wait_for_child(pid)


def test_a_builder_that_is_killed_costs_one_call_at_most(endless, temporary):
    thread = when_busy(temporary, kill_builders)
    with pytest.raises(BackendError, match=r"compiler's process died \(Killed\)"):
        gputest.compile(endless[0], options=endless[1])
    thread.join()
    assert_compiles()
    kill_builders()
    assert_compiles()


def test_a_compiler_that_runs_out_of_memory_is_an_error(python):
    script = """
        import contextlib, mmap, resource
        from gputest import _toolkit
        found = _toolkit.installation()
        _toolkit.installation = lambda: _toolkit.Installation(found.nvrtc, None, found.headers)
        used = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
        with contextlib.suppress(OSError):
            mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
            sys.exit(print("unlimited"))
        doubling = "".join(f"#define A{i + 1} A{i} A{i}\\n" for i in range(40))
        try:
            gputest.compile(f'#define A0 "{"x" * 10000}"\\n{doubling}__device__ char s[] = A40;')
        except gputest.CompileError as error:
            print(error)
        print(gputest.compile("__global__ void small() {}").kernel("small"))
        """.replace('{"x" * 10000}', "x" * 10000)
    printed = python(script)
    if printed == "unlimited":
        pytest.skip("this kernel does not enforce RLIMIT_DATA")
    assert "memory" in printed
    assert printed.endswith("<Kernel small()>")


def test_the_compilers_memory_is_limited():
    assert_compiles()
    with open(f"/proc/{builders()[0]}/limits") as limits:
        (line,) = (line for line in limits if line.startswith("Max data size"))
    assert int(line.split()[3]) <= 16 << 30


def test_a_source_past_the_limit_of_size_is_not_read(write):
    os.truncate(write("a.h", ""), 257 << 20)
    with pytest.raises(CompileError, match=r"a\.h takes .* past the limit of 256 MiB"):
        gputest.compile(write("k.cu", '#include "a.h"\n'))
    with pytest.raises(CompileError, match=r"<source> takes .* past the limit of 256 MiB"):
        gputest.compile(bytes(257 << 20))


@pytest.mark.parametrize(
    "option",
    [
        "-Xcompiler=-O1;touch {}",
        "-Xptxas=`touch {}`",
        "-U$(touch {})",
        "-ccbin=g++|touch {}",
        "--unknown=&touch {}",
        "-std=c++17\ntouch {}",
        "-Xcompiler=>{}",
    ],
)
def test_an_option_that_nvcc_would_hand_to_a_shell_is_refused(option, tmp_path):
    with pytest.raises(ArgumentError, match="would hand it to a shell"):
        assert_compiles(options=["--nvcc", option.format(tmp_path / "touched")])
    assert not (tmp_path / "touched").exists()


def test_quotes_and_nvccs_escapes_are_accepted():
    assert_compiles(options=['-Xcompiler="-fPIC"', r"-Xcompiler=-Wl\,-z\,now", "--nvcc"])


def test_options_in_a_file_are_refused():
    with pytest.raises(ArgumentError, match=r"pass the options in flags\.txt themselves"):
        assert_compiles(options="--options-file flags.txt")


def test_names_defines_and_paths_are_not_commands(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TOUCHED", str(tmp_path / "touched"))
    command = "$(touch $TOUCHED)`touch $TOUCHED`;touch $TOUCHED;[x]"
    folder = write(f"{command}/own.h", "#define ONE 1\n").parent
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.chdir(folder)
    source = (
        "#define OWN <own.h>\n#include OWN\nint size() { return sizeof(TEXT) * ONE; }\n"
        "__global__ void k() {}"
    )
    module = gputest.compile(
        source,
        defines={"TEXT": f'"{command}"'},
        options=["--nvcc", f"-L{folder}", f'-DOTHER="{command}"'],
        include_dirs=[folder],
        name=command,
    )
    assert module.host("size")() == len(command) + 1
    with pytest.raises(ArgumentError, match=r"a name is a C\+\+ one"):
        module.kernel(command)
    assert not (tmp_path / "touched").exists()
    assert os.listdir(folder) == ["own.h"]


ODD_PROCESSES = {
    "closed streams": """
        report = os.fdopen(os.dup(1), "w")
        os.closerange(0, 3)
        work()
        for number in range(3):
            with contextlib.suppress(OSError):
                os.write(number, b"a line of a log")
        sys.stdout = report
        """,
    "a folder out of reach": """
        os.makedirs(inner := f"{os.environ['SPARE']}/outer/inner")
        os.chdir(inner)
        os.chmod("..", 0)
        atexit.register(os.chmod, os.path.dirname(inner), 0o700)
        ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)  # so that root's children get no capabilities back
        ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())
        """,
    "SIGCHLD ignored": """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        try:
            gputest.compile("int x = " + "(" * 10**6 + "1; __global__ void k() {}")
        except gputest.BackendError as error:
            assert "SIGCHLD is ignored" in str(error)
        else:
            sys.exit("the compiler's crash went unnoticed")
        """,
    "a handler that compiles the same": """
        source = f"#include <limits>\\n__global__ void k() {{}} // {os.urandom(8).hex()}"
        from gputest import compile  # now, so that the signal interrupts no import
        gputest.info()
        signal.signal(signal.SIGALRM, lambda *_: compile(source))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        compile(source)
        """,
}


@pytest.mark.parametrize("script", ODD_PROCESSES.values(), ids=ODD_PROCESSES)
def test_a_process_in_an_unusual_state_can_compile(script, python, tmp_path):
    start = """
        import atexit, contextlib, ctypes, signal

        def work():
            source = f"__global__ void k(int* x) {{ *x = 7; }} // {os.urandom(8).hex()}"
            return gputest.compile(source).kernel("k")[1, 1](gputest.Out(1, "i4"))[0]
        """
    assert python(f"{start}{script}print(work(), flush=True)", SPARE=str(tmp_path)) == "[7]"
