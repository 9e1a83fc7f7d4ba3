"""A GPU's answers, kept in recorded/. To record them anew, on a GPU of sm_90 or later:

    python tests/sim/isa/ptx_recording.py

Each family's file is a line of JSON and then the answers, compressed. An exact form has its answers
to the edge values and a digest of all of them. An approximate form has them all."""

import functools
import hashlib
import json
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import ptx_arithmetic_forms as arithmetic
import ptx_machine_forms as machine
from ptx_harness import answers
from ptx_operands import cases, register_bits

import gputest

FOLDER = Path(__file__).parent / "recorded"

FAMILIES = {
    family.__name__: list(family())
    for family in (
        arithmetic.integer,
        arithmetic.carry,
        arithmetic.bits,
        arithmetic.compare,
        arithmetic.real,
        arithmetic.half,
        arithmetic.approximate,
        arithmetic.convert_integers,
        arithmetic.convert_mixed,
        arithmetic.convert_floats,
        arithmetic.video,
        machine.move,
        machine.access,
        machine.atomic,
        machine.collective,
    )
}


@dataclass(frozen=True)
class Recorded:
    first: np.ndarray  # the answers to the first cases
    digest: str


def digest(array):
    return hashlib.sha256(array.astype("<u8").tobytes()).hexdigest()[:16]


def operand_digests(family):
    return {" ".join(form.domains): digest(cases(form.domains)[0]) for form in family}


def stored_type(form):
    return f"<u{max(1, max(map(register_bits, form.results)) // 8)}"


def save(name, given, made_by):
    """`given` maps each form to its answers."""
    header = {**made_by, "operands": operand_digests(given), "forms": {}}
    data = []
    for form, answer in given.items():
        operands, edge_count = cases(form.domains)
        kept = operands.shape[1] if form.bound or not edge_count else edge_count
        header["forms"][form.name] = [len(answer), kept, stored_type(form), digest(answer)]
        data.append(answer[:, :kept].astype(stored_type(form)).tobytes())
    whole = b"".join([json.dumps(header).encode(), b"\n", *data])
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(whole, preset=6 | lzma.PRESET_EXTREME))


@functools.cache
def load(name):
    """The header, and what was recorded for each form by its name."""
    line, _, data = lzma.decompress((FOLDER / f"{name}.xz").read_bytes()).partition(b"\n")
    header, recorded, offset = json.loads(line), {}, 0
    for form_name, (rows, kept, dtype, summary) in header["forms"].items():
        first = np.frombuffer(data, dtype, rows * kept, offset)
        recorded[form_name] = Recorded(first.reshape(rows, kept), summary)
        offset += first.nbytes
    return header, recorded


def main():
    with gputest.config(backend="cuda", checks=False):
        info = gputest.info()
        made_by = {"gpu": info.device_name, "toolkit": info.toolkit.partition(" (")[0]}
        for name, family in FAMILIES.items():
            save(name, dict(answers(family)), made_by)
            print(f"{name}: {len(family)} forms")


if __name__ == "__main__":
    main()
