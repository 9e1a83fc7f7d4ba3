"""What is too large is refused or times out, before it takes the machine's memory."""

import os

import numpy as np
import pytest

import gputest
from gputest import KernelError, LaunchError, Out, cmp

MACHINE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def assert_works(module):
    cmp(module.kernel("increment")[1, 1](np.int32([4]), 1)[0], 5)


@pytest.mark.parametrize("size", [2**62, 2**46, 2**64])
def test_an_array_that_no_machine_could_hold_is_refused(kernels, size):
    endless = np.broadcast_to(np.int32(0), min(size, 2**60))
    for call in (
        lambda: kernels.kernel("increment")[1, 1](Out(size, "i4"), 0),
        lambda: kernels.kernel("increment")[1, 1](endless, 0),
        lambda: kernels.kernel("copy_bytes")[1, 1](None, endless, 0),
        lambda: gputest.zeros(size, "i4"),
        lambda: gputest.to_device(endless),
    ):
        with pytest.raises(LaunchError, match="out of memory"):
            call()
    assert_works(kernels)


def test_outputs_that_fit_one_by_one_but_not_together_are_refused(kernels):
    outputs = Out(MACHINE * 4 // 5, "u1"), Out(MACHINE // 10, "f8")
    with pytest.raises(LaunchError, match="out of memory"):
        kernels.kernel("copy_and_sum")[1, 1](*outputs, None, 0)
    assert_works(kernels)


HOST = """#include <cstdio>
    int first(const char* bytes) { return *bytes; }
    void babble() { static char line[1 << 20]; for (;;) fwrite(line, 1, sizeof line, stdout); }
"""


def test_host_code_is_not_given_more_than_fits(cpu):
    first = gputest.compile(HOST).host("first")
    with pytest.raises(LaunchError, match=r"out of memory: the host has no room for \d+ MiB"):
        first(np.broadcast_to(np.int8(1), 8 * MACHINE))
    assert first(np.ones(1, "i1")) == 1


def test_host_code_that_prints_for_ever_fills_no_memory(cpu, python):
    script = f"""
        import threading
        from gputest import _core, _devices
        babble = gputest.compile({HOST!r}).host("babble")
        output = f"/proc/{{_core.connect(_devices.current().session(), True)[3]}}/fd/2"
        sizes, done, output = [], threading.Event(), open(output)

        def watch():
            while not done.wait(0.01):
                sizes.append(os.fstat(output.fileno()).st_size)

        class Sink:
            def write(self, text):
                self.text = text

        threading.Thread(target=watch).start()
        sys.stdout = sink = Sink()
        try:
            with gputest.config(timeout=2):
                babble()
        except gputest.KernelError as error:
            kind = error.findings[0].kind
        done.set()
        sys.stdout = sys.__stdout__
        is_cut = any(later < earlier for earlier, later in zip(sizes, sizes[1:]) if later > 1 << 27)
        print(kind, len(sink.text) >> 20, "output was lost" in sink.text[-100:], is_cut)
        """
    assert python(script) == "timeout 128 True True"


def test_the_largest_grid_times_out(cpu, kernels_path):
    kernels = gputest.compile(kernels_path)
    with (
        gputest.config(timeout=0.3),
        pytest.raises(KernelError, match=r"^timeout in increment: .* after 0\.3 s"),
    ):
        kernels.kernel("increment")[(2**31 - 1, 65535, 65535), 1024](None, 0)
    assert_works(kernels)


@pytest.mark.parametrize(
    "size",
    ["__import__('os').getpid()", "(1).real", "9**9**9", "1 << 10**9", "[0] * 10**12", "-" * 10**5],
    ids=range(6),
)
def test_a_size_is_only_arithmetic(size, kernels_path):
    with pytest.raises(gputest.ArgumentError, match="Use arithmetic over params"):
        gputest.run_kernel("increment", kernels_path, size, [None, 0])
