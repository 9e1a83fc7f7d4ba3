"""A long build shows that it is working, but only to a person."""

import io
import os
import pty
import sys
import time

import pytest

import gputest
from gputest._compile import _progress


@pytest.fixture
def slow_compile(monkeypatch, tmp_path):
    """Compiles a new source, and holds the build up until it must have been shown."""
    start = _progress.Progress.start
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(_progress.Progress, "start", lambda self: (start(self), time.sleep(0.3)))
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "any")
    return lambda: gputest.compile(f"// {tmp_path}\n", name="slow.cu")


def test_a_terminal_shows_progress_and_is_then_cleared(slow_compile, monkeypatch):
    reader, writer = pty.openpty()
    with open(writer, "w") as terminal, open(reader, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        slow_compile()
        terminal.write("cached:")
        terminal.flush()
        slow_compile()
        os.write(writer, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += screen.read(4096)
    assert b"[gputest: building slow.cu, 0 s]" in shown
    assert shown.endswith(b"\x1b[K\x1b[?7h\x1b8cached:end")


@pytest.mark.parametrize(("home", "is_shown"), [("ipykernel.iostream", True), ("logs", False)])
def test_a_notebook_shows_progress_and_a_log_does_not(slow_compile, monkeypatch, home, is_shown):
    stream = type("Stream", (io.StringIO,), {"__module__": home})()
    monkeypatch.setattr(sys, "stderr", stream)
    slow_compile()
    assert ("building slow.cu" in stream.getvalue()) == is_shown
    assert not stream.getvalue().rstrip("\r").rpartition("\r")[2].strip()
