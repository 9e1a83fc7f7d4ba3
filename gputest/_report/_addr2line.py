"""Turns places in a library of host code into source lines, with binutils' addr2line."""

import os
import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from gputest import _core

_BUILD_FOLDER = re.compile(r"^.*/gputest-[0-9a-f]{16}/gputest-\w{6}/(\./)?")
_FRAME = re.compile(r"^(?: \(inlined by\) |0x([0-9a-f]+): )(\S+) at (.*):(\d+)", re.MULTILINE)


class Frame(NamedTuple):
    function: str  # its symbol
    file: str
    line: int


def _ask(build: "_core.Build", offsets: Iterable[int]) -> str:
    with os.fdopen(os.memfd_create("gputest-library"), "wb") as library:
        library.write(_core.library_bytes(build))
        library.flush()
        done = subprocess.run(
            ["addr2line", "-afip", "-e", f"/proc/self/fd/{library.fileno()}", *map(hex, offsets)],
            pass_fds=[library.fileno()],
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
    return os.fsdecode(done.stdout)


def resolve(build: "_core.Build", offsets: set[int]) -> dict[int, list[Frame]]:
    """The frames at each offset, from the innermost. There are none if no line is known."""
    frames: dict[int, list[Frame]] = {offset: [] for offset in offsets}
    try:
        answer = _ask(build, offsets) if offsets else ""
    except (OSError, subprocess.TimeoutExpired):
        return frames
    current: list[Frame] = []
    for address, function, file, line in _FRAME.findall(answer):
        current = frames[int(address, 16)] if address else current
        current.append(Frame(function, _BUILD_FOLDER.sub("", file), int(line)))
    return frames


def from_launch_site(frames: list[Frame]) -> list[Frame]:
    """Drops the frames of nvcc's stubs, one of which has the kernel's own line."""
    stubs = [i for i, frame in enumerate(frames) if "__device_stub_" in frame.function]
    rest = frames[stubs[-1] + 2 :] if stubs else frames
    return [frame for frame in rest if not frame.file.endswith("/cuda_runtime.h")]
