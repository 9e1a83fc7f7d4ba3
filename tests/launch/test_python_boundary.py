"""The extension keeps the rules of Python's and NumPy's C APIs, whatever it is given."""

import os
import signal
from collections import namedtuple

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, Out, cmp

SOURCE = """
struct Label { char text[4]; };
__global__ void first(char* out, Label label) { *out = label.text[0]; }
__global__ void scale(float4* x, float by, bool really) { x->x *= really ? by : 1; }
"""


@pytest.fixture
def module(cpu):
    return gputest.compile(SOURCE)


def test_numpys_own_bytes_are_bytes(module):
    first = module.kernel("first")[1, 1]
    for label in np.bytes_(b"abcd"), (np.bytes_(b"ab"),):
        cmp(first(Out(1, "i1"), label)[0], ord("a"))


def test_items_of_no_size_are_refused(module):
    with pytest.raises(ArgumentError, match="'x' is float4"):
        module.kernel("scale")[1, 1](np.ndarray(4, "U0"), 1, True)


def test_a_scalar_may_offer_dlpack(module):
    class Scalar(np.float32):
        def __dlpack__(self):
            raise NotImplementedError

    cmp(module.kernel("scale")[1, 1](np.ones(4, "f4"), Scalar(2), np.True_)[0], [2, 1, 1, 1])


def test_the_names_in_host_code_need_not_be_ascii(cpu):
    source = """struct Pair { int größe, höhe; };
        int area(Pair pair, int maß) { return pair.größe * pair.höhe * maß; }"""
    area = gputest.compile(source).host("area")
    assert area({"größe": 2, "höhe": 3}, maß=5) == 30
    with pytest.raises(ArgumentError, match="another order"):
        area(namedtuple("Pair", "höhe größe")(2, 3), 5)
    with pytest.raises(ArgumentError, match="'höhe' is at offset 0"):
        area(np.zeros((), [("höhe", "i4"), ("größe", "i4")]), 5)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interrupt_or_a_memory_error_does_not_become_an_argument_error(module, error):
    def throw(*_):
        raise error

    def having(method):
        return type("Given", (), {method: throw})()

    scale, x = module.kernel("scale"), np.ones(4, "f4")
    for call in (
        lambda: scale[having("__index__"), 1],
        lambda: scale[1, 1](x, having("__float__"), True),
        lambda: scale[1, 1](x, having("__getattr__"), True),
        lambda: scale[1, 1](having("__getattr__"), 1, True),
    ):
        with pytest.raises(error):
            call()


def test_a_signal_while_freeing_raises_its_own_exception(cpu, own_workers, worker_pid):
    def ring(*_):
        raise TimeoutError

    array = gputest.zeros(1, "i4")
    previous = signal.signal(signal.SIGALRM, ring)
    os.kill(worker_pid(), signal.SIGSTOP)

    def free_until_the_signal():
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        array.free()
        signal.pause()

    try:
        with pytest.raises(TimeoutError):
            free_until_the_signal()
    finally:
        signal.signal(signal.SIGALRM, previous)
