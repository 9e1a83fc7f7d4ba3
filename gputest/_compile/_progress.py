"""Shows the elapsed time and the finished files of a long build, on a terminal or in a notebook."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

QUIET_SECONDS = 2.0
_INTERVAL = 0.5


@contextmanager
def _terminal() -> Iterator[TextIO | None]:
    """pytest captures stderr, so under it /dev/tty is used. A log file gets nothing."""
    stream = sys.stderr
    if stream and (stream.isatty() or type(stream).__module__.startswith("ipykernel")):
        yield stream
    elif {"PYTEST_VERSION", "PYTEST_CURRENT_TEST"} & {
        *os.environ
    } and "PYTEST_XDIST_WORKER" not in os.environ:
        with open("/dev/tty", "w") as terminal:
            yield terminal if os.tcgetpgrp(terminal.fileno()) == os.getpgrp() else None
    else:
        yield None


class Progress:
    """Costs nothing until `advance`, which the core calls if no cache has the build."""

    _thread: threading.Thread | None = None
    _files = ""

    def __init__(self, label: str) -> None:
        self._label = label

    def advance(self, done: int, total: int) -> None:
        self._files = f", {done} of {total} files" if total > 1 else ""
        if not self._thread:
            self.start()

    def start(self) -> None:
        self._done = threading.Event()
        thread = threading.Thread(target=self._run, name="gputest progress", daemon=True)
        with suppress(RuntimeError):  # no more threads can start
            thread.start()
            self._thread = thread

    def stop(self) -> None:
        if self._thread:
            self._done.set()
            self._thread.join()

    def _run(self) -> None:
        started = time.monotonic()
        if self._done.wait(QUIET_SECONDS):
            return
        with suppress(OSError, ValueError), _terminal() as screen:
            if screen:
                self._count(screen, started)

    def _count(self, screen: TextIO, started: float) -> None:
        def show(text: str) -> None:
            # A terminal's cursor is put back, with no wrapping, so pytest's own line stays whole.
            framed = f"\x1b7\x1b[?7l\x1b[K{text}\x1b[?7h\x1b8"
            screen.write(framed if screen.isatty() else f"\r{text:{width}}\r")
            screen.flush()

        words = f"[gputest: building {os.path.basename(self._label)}"
        width = len(words) + 32
        while True:
            show(f"{words}{self._files}, {time.monotonic() - started:.0f} s]")
            if self._done.wait(_INTERVAL):
                return show("")
