"""Mistakes in host code are found, at their lines, and affect that call alone."""

from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import Out

SOURCE = Path(__file__).with_name("faults.cu")
LINES = {
    line.rpartition("  // ")[2]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
}
HOST, DEVICE = np.zeros(4, "i4"), object()
only_on_the_cpu = pytest.mark.parametrize("backend", ["cpu"], indirect=True)


def finding_of(module, name, *arguments):
    given = [gputest.zeros(4, "i4") if value is DEVICE else value for value in arguments]
    with pytest.raises(gputest.KernelError) as caught:
        module.host(name)(*given)
    (finding,) = caught.value.findings
    assert module.host("fine")() == 1
    return finding


SURVIVED = [
    ("swapped_copy", [], "invalid-address", "destination of cudaMemcpy must be device memory"),
    ("device_as_host", [], "invalid-address", "destination of cudaMemcpy must be host memory"),
    ("long_copy", [], "out-of-bounds", "cudaMemcpy of 32 bytes overruns its destination"),
    ("long_copy_to_argument", [HOST], "out-of-bounds", "'out', which has 16 bytes"),
    ("long_memset", [DEVICE], "out-of-bounds", "cudaMemset of 16 bytes overruns"),
    ("long_symbol", [], "out-of-bounds", "refused a cudaMemcpyToSymbol of 12 bytes"),
    ("null_copy", [], "invalid-address", "destination of cudaMemcpy is a null pointer"),
    ("stale_copy", [], "invalid-address", "source of cudaMemcpy has been freed"),
    ("double_free", [], "invalid-address", "// frees"),
    ("free_inside", [], "invalid-address", "cudaFree was given a pointer to byte 4"),
    ("free_host", [], "invalid-address", "no allocation of its kind"),
    ("free_pinned", [], "invalid-address", "cudaFreeHost for pinned"),
    ("free_argument", [DEVICE], "invalid-address", "the argument 'device'"),
    ("device_read", [], "invalid-address", "// allocates"),
    ("device_write", [DEVICE], "invalid-address", "device memory directly, at device[1]"),
    ("null_read", [None], "crash", "through a null pointer"),
    ("host_overrun", [HOST], "out-of-bounds", "past the end of 'x', at x[4]"),
    ("const_write", [HOST], "const-write", "'x' points to const"),
    ("throws", [], "crash", "threw std::runtime_error: no such pixel"),
    ("library_throws", [], "crash", "threw std::out_of_range: vector::_M_range_check"),
    ("throws_number", [], "crash", "threw int"),
    ("exits", [], "crash", "exit(3)"),
    ("aborts", [], "crash", "abort()"),
    ("asserts", [0], "assert", "`x > 0` is false"),
]


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "words"), SURVIVED, ids=[row[0] for row in SURVIVED]
)
def test_a_fault_is_found_at_its_line_and_device_arrays_survive(
    module, name, arguments, kind, words
):
    kept = gputest.to_device(np.int32([7]))
    found = finding_of(module, name, *arguments)
    assert (found.kind, found.file, found.line) == (kind, str(SOURCE), LINES[name])
    assert found.thread is None
    assert words in found.message
    assert kept.to_host() == 7


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("wild_write", [], "Segmentation fault"),
        ("recurses", [0], "Segmentation fault"),
        ("thread_crashes", [], "null pointer"),
        ("spoils_the_heap", [], "double free"),
        ("vanishes", [], "exit status 5"),
    ],
)
def test_a_fault_that_ends_the_worker_is_a_crash(module, name, arguments, words):
    found = finding_of(module, name, *arguments)
    assert found.kind == "crash"
    assert words in found.message
    assert found.line in ((LINES[name], LINES[name] - 1) if name in LINES else (None,))


def test_a_small_overrun_of_a_host_array_is_found(module):
    found = finding_of(module, "slight_overrun", HOST[:3])
    assert (found.kind, found.buffer, found.offset) == ("out-of-bounds", "x", 12)


def test_an_output_must_be_written_in_full(module):
    found = finding_of(module, "half_written", Out(4, "i4"))
    assert (found.kind, found.buffer, found.offset, found.count) == ("unwritten", "out", 4, 2)


def test_a_kernels_overrun_of_a_device_array_names_the_parameter(module):
    found = finding_of(module, "kernel_overruns", DEVICE)
    assert (found.kind, found.buffer, found.offset) == ("out-of-bounds", "device", 16)


def test_checks_can_be_turned_off(module):
    with gputest.config(checks=False):
        assert [module.host(name)() for name in ("double_free", "long_symbol")] == [None, None]


@pytest.mark.parametrize("name", ["sleeps", "kernel_spins"])
def test_a_timeout_quotes_the_line_that_waits(module, name):
    module.host("fine")()
    with (
        gputest.config(timeout=1),
        pytest.raises(gputest.KernelError, match=f"// {name}") as caught,
    ):
        module.host(name)()
    assert [found.kind for found in caught.value.findings] == ["timeout"]
    assert module.host("fine")() == 1


def test_a_reset_spares_the_callers_arrays(module):
    x = gputest.zeros(2, "i4")
    module.host("resets")(x)
    module.kernel("set")[1, 1](x, 1)
    gputest.cmp(x.to_host(), 1)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("big_block", "2000 threads in x is past the device's limit of 1024"),
        ("empty_grid", "grid's size in x is 0"),
        ("much_shared", "60000 bytes of dynamic shared memory"),
    ],
)
def test_an_ignored_launch_error_is_raised_with_its_line(module, name, words):
    with pytest.raises(gputest.LaunchError, match=rf"(?s){words}.*faults\.cu:{LINES[name]}\n"):
        module.host(name)()


def test_a_kernels_fault_is_reported_instead_of_the_hosts_reaction(module):
    found = finding_of(module, "kernel_given_host", HOST)
    assert found.kind == "invalid-address"
    assert "// kernel_given_host" in found.message


@only_on_the_cpu
@pytest.mark.parametrize(
    ("name", "arguments", "kind", "kernel", "words"),
    [
        ("kernel_overruns_own", [], "out-of-bounds", "set", "at byte 16; it has 16 bytes"),
        ("kernel_given_host", [HOST], "invalid-address", "set", "used a host pointer"),
        ("kernel_given_host", [HOST], "invalid-address", "set", "memory from cudaMalloc"),
        ("kernel_races", [], "race", "all_set", "lanes of a warp"),
        ("kernel_uses_unset", [], "uninitialized", "branch", "never set"),
    ],
)
def test_kernels_are_checked(module, name, arguments, kind, kernel, words):
    found = finding_of(module, name, *arguments)
    assert (found.kind, found.line, found.block) == (kind, LINES[f"in {kernel}"], (0, 0, 0))
    assert found.callers == ((str(SOURCE), LINES[name]),)
    assert words in found.message


@only_on_the_cpu
def test_a_copy_that_overruns_the_hosts_heap_is_found(module):
    found = finding_of(module, "long_copy_to_heap")
    assert (found.kind, found.line) == ("out-of-bounds", LINES["long_copy_to_heap"])


@only_on_the_cpu
def test_unset_device_memory_that_reaches_an_output_is_found(module):
    found = finding_of(module, "returns_unset", Out(4, "i4"))
    assert (found.kind, found.line) == ("uninitialized", LINES["returns_unset"])
    assert "reaches 'out'" in found.message
