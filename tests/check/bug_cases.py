"""Reads the cases in bugs/*.cu.

A case starts at one or more `////` lines, and is compiled alone, after the text that precedes its
file's first case. Its kernel is `k(float* out, const float* in, int n)`. With FIXED=0 it has a bug,
which is reported on lines marked HERE; with FIXED=1 it has none. The header is a name, and then:

kind            of the finding, or several joined by `|`; `none` for a kernel with no bug
grid, block     the launch shape, such as `16,4`; by default 1 and 64
shared          bytes of dynamic shared memory
n               how many whole numbers from 1 to 9 `in` holds; by default one for each thread
size            of `out`, by default n. It starts as zeros, or unwritten with `out=fresh`
expect          what the mended build gives, from `in` as x, n and np; by default x
buffer, offset  what the finding says, where given
findings        the most findings allowed, where a mistake spoils several accesses; by default 1
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gputest

_CASE = re.compile(r"((?:^////.*\n)+)((?:(?!////).*\n)*)", re.MULTILINE)


@dataclass
class Case:
    name: str
    file: str
    source: str  # its lines are numbered as in the file
    kind: str
    grid: str = "1"
    block: str = "64"
    shared: str = "0"
    n: str | None = None
    size: str | None = None
    out: str = "zeros"
    expect: str = "x"
    buffer: str | None = None
    offset: str | None = None
    findings: str = "1"

    @property
    def marked_lines(self):
        return {i for i, line in enumerate(self.source.splitlines(), 1) if "// HERE" in line}

    @property
    def shape(self):
        return [tuple(map(int, sizes.split(","))) for sizes in (self.grid, self.block)]

    @property
    def x(self):
        n = int(self.n or math.prod(map(math.prod, self.shape)))
        return np.random.default_rng(n).integers(1, 10, n).astype(np.float32)

    @property
    def expected(self):
        return np.asarray(eval(self.expect, {"np": np, "x": self.x, "n": self.x.size}), np.float32)

    def launch(self, *, fixed):
        module = gputest.compile(self.source, defines={"FIXED": int(fixed)}, name=self.file)
        make_output = {"zeros": np.zeros, "fresh": gputest.Out}[self.out]
        out = make_output(int(self.size or self.x.size), np.float32)
        return module.kernel("k")[*self.shape, int(self.shared)](out, self.x, self.x.size)[0]


def _cases_in(path):
    text = path.read_text()
    preamble = text[: text.index("\n////") + 1]
    for match in _CASE.finditer(text):
        name, *settings = match[1].replace("////", " ").split()
        gap = "\n" * text.count("\n", len(preamble), match.start(2))
        yield Case(
            name, path.name, preamble + gap + match[2], **dict(s.split("=", 1) for s in settings)
        )


CASES = [
    case for path in sorted(Path(__file__).parent.glob("bugs/*.cu")) for case in _cases_in(path)
]
BUGS = [case for case in CASES if case.kind != "none"]
