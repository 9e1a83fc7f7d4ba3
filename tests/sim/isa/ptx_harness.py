"""Turns snippets of PTX into kernels, and runs them. Each thread tries one case."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from ptx_operands import BLOCK, cases, domain_name, register_bits

import gputest

OPERANDS = "abce"
RESULTS = ("d", "d1", "d2", "d3")
FORMS_PER_KERNEL = 150


@dataclass(frozen=True)
class Form:
    """Statements that set the registers in RESULTS from those in OPERANDS. They may use the
    predicates p and q and the words t and u. `m` is the address of 16 bytes of the thread's own."""

    text: str
    results: tuple[str, ...]
    operands: tuple[str, ...]
    memory: str | None = None  # a key of ADDRESSES
    sm: int = 80
    bound: Callable | None = None  # the error allowed in an approximate instruction

    @property
    def name(self):
        """An access may use registers of several widths, in several places."""
        widths = f"{register_bits(self.operands[0])} to {register_bits(self.results[0])} bits"
        return f"{self.text} (in {self.memory}, {widths})" if self.memory else self.text

    @property
    def domains(self):
        return tuple(map(domain_name, self.operands))


def form(text, results, operands, **more):
    """`results` and `operands` list types. A lone opcode gets them all as its operands."""
    results, operands = tuple(results.split()), tuple(operands.split())
    if " " not in text:
        text += f" {'|'.join(RESULTS[: len(results)])}, {', '.join(OPERANDS[: len(operands)])}"
    return Form(text, results, operands, **more)


def spellings(pattern):
    """'add{,.sat}.{u,s}32' stands for four opcodes, as in a shell."""
    pieces = re.split(r"\{([^{} ]*)\}", pattern)
    choices = [piece.split(",") if i % 2 else [piece] for i, piece in enumerate(pieces)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def forms(pattern, results, operands, **more):
    """In `results` and `operands`, T is the first opcode's last type and S the one before it."""
    for text in spellings(pattern):
        *_, before, last = ["", *text.split()[0].split(".")]
        types = [kinds.replace("T", last).replace("S", before) for kinds in (results, operands)]
        yield form(text, *types, **more)


ADDRESSES = {
    "global": "__cvta_generic_to_global(in_global + 2 * i)",
    "shared": "__cvta_generic_to_shared(in_shared + 2 * threadIdx.x)",
    "local": "__cvta_generic_to_local(in_local)",
    "const": "__cvta_generic_to_constant(in_const + 2 * (i % 2))",
    "generic global": "(word)(in_global + 2 * i)",
    "generic shared": "(word)(in_shared + 2 * threadIdx.x)",
    "generic local": "(word)in_local",
    "generic const": "(word)(in_const + 2 * (i % 2))",
    "operand": "__cvta_generic_to_global(operands + 4 * (i & ~1))",
}

KERNEL = """\
typedef unsigned long long word;
__constant__ __align__(16) word in_const[] = {0x8091a2b3c4d5e6f7, 0x7f6e5d4c3b2a1908,
                                              0x00ff807f01fe8000, 0xffffffff7fffffff};
extern "C" __global__ void run(word* results, const word* operands, word* in_global) {
  __shared__ __align__(16) word in_shared[2 * BLOCK];
  __align__(16) word in_local[2];
  unsigned i = blockIdx.x * BLOCK + threadIdx.x;
  word from = __cvta_generic_to_global(operands + 4 * i);
  word to = __cvta_generic_to_global(results + i);
"""


def statement(form, first_row, count):
    """Operands are loaded anew after each store, so ptxas can neither fold nor fuse anything."""
    declared = [".reg .pred p, q", ".reg .b32 t, u", ".reg .b64 m"]
    before, after = ["mov.b64 m, %2"] if form.memory else [], []
    for name, kind in zip(OPERANDS, form.operands, strict=False):
        bits, place = register_bits(kind), f"[%0+{8 * OPERANDS.index(name)}]"
        declared.append(f".reg .pred {name}" if bits == 1 else f".reg .b{bits} {name}")
        if bits == 1:
            before += [f"ld.global.b32 t, {place}", f"setp.ne.b32 {name}, t, 0"]
        else:
            before.append(f"ld.global.b{bits} {name}, {place}")
    for row, (name, kind) in enumerate(zip(RESULTS, form.results, strict=False), first_row):
        bits, place = register_bits(kind), f"[%1+{8 * row * count}]"
        declared.append(f".reg .pred {name}" if bits == 1 else f".reg .b{bits} {name}")
        if bits == 1:
            after += [f"selp.b32 t, 1, 0, {name}", f"st.global.b32 {place}, t"]
        else:
            after.append(f"st.global.b{bits} {place}, {name}")
    text = "; ".join([*declared, *before, form.text.replace("%", "%%"), *after])
    address = f', "l"({ADDRESSES[form.memory]})' if form.memory else ""
    return f'  asm volatile("{{ {text}; }}" :: "l"(from), "l"(to){address} : "memory");\n'


def source(batch):
    count = cases(batch[0].domains)[0].shape[1]
    rows = itertools.accumulate((len(form.results) for form in batch), initial=0)
    body = "".join(statement(form, row, count) for form, row in zip(batch, rows, strict=False))
    return KERNEL.replace("BLOCK", str(BLOCK)) + body + "}\n"


def batches(family):
    """Lists of forms that can share a kernel."""
    alike = defaultdict(list)
    for form in family:
        alike[form.domains, form.sm].append(form)
    for group in alike.values():
        for first in range(0, len(group), FORMS_PER_KERNEL):
            yield group[first : first + FORMS_PER_KERNEL]


def run(batch):
    """Each form's answers: a row for each result, and a column for each case."""
    operands, _ = cases(batch[0].domains)
    count = operands.shape[1]
    padded = np.zeros((count, len(OPERANDS)), np.uint64)
    padded[:, : len(operands)] = operands.T
    sizes = [len(form.results) for form in batch]
    options = [f"-arch=sm_{batch[0].sm}"] if batch[0].sm > 80 else []
    kernel = gputest.compile(source(batch), options=options).kernel("run")
    results = np.zeros((sum(sizes), count), np.uint64)
    done = kernel[count // BLOCK, BLOCK](results, padded, np.zeros(2 * count, np.uint64))
    return np.split(done["results"], np.cumsum(sizes)[:-1])


def answers(family):
    for batch in batches(family):
        yield from zip(batch, run(batch), strict=True)
