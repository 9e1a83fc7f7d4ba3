"""Inputs that once crashed the core, hung it or had it take all memory, cut down to the cause."""

import re
import struct

import pytest
from fuzz_seeds import HEADER, elf, setting

# Each of these has an abbreviation: its tag, whether it has children, and its attributes.
NAME, SIZE, TYPE, OFFSET, COUNT, ENCODING = 0x03, 0x0B, 0x49, 0x38, 0x37, 0x3E
SHAPES = {
    "function": (0x2E, True, [NAME]),
    "parameter": (0x05, False, [TYPE]),
    "pointer": (0x0F, False, [TYPE]),
    "typedef": (0x16, False, [TYPE]),
    "struct": (0x13, True, [SIZE]),
    "member": (0x0D, False, [TYPE, OFFSET]),
    "base": (0x1C, False, [TYPE]),
    "array": (0x01, True, [TYPE]),
    "range": (0x21, False, [COUNT]),
    "number": (0x24, False, [SIZE, ENCODING]),
}
INT = ("number", 4, 5)


def library(*types):
    """A library with a function f, whose parameter has the first type.

    An entry is its shape, its attributes, and then its children. A type is given by its index."""
    forms = {NAME: 0x08, TYPE: 0x14}
    abbreviations = b"".join(
        bytes([code, tag, nests, *(b for a in attributes for b in (a, forms.get(a, 0x07))), 0, 0])
        for code, (tag, nests, attributes) in enumerate(SHAPES.values(), 1)
    )
    starts = [0] * len(types)

    def encode(shape, *rest):
        _, nests, attributes = SHAPES[shape]
        own = bytes([list(SHAPES).index(shape) + 1])
        for attribute, value in zip(attributes, rest, strict=False):
            value = starts[value] if attribute == TYPE else value
            own += value + b"\0" if attribute == NAME else struct.pack("Q", value)
        return own + b"".join(encode(*child) for child in rest[len(attributes) :]) + bytes(nests)

    for _ in range(2):  # the first finds where each starts
        info = bytearray(struct.pack("<HIB", 4, 0, 8) + encode("function", b"f", ("parameter", 0)))
        for i, entry in enumerate(types):
            starts[i] = 4 + len(info)
            info += encode(*entry)
    return elf({".debug_info": struct.pack("I", len(info)) + info, ".debug_abbrev": abbreviations})


def chain(length, link):
    return [*map(link, range(1, length + 1)), INT]


TOO_COMPLEX = "parameter 1 nests more than 256 deep, or has more than 65536 members"
TYPES = {
    "a struct in itself": ([("struct", 4, ("member", 0, 0))], TOO_COMPLEX),
    "its own two bases": ([("struct", 4, ("base", 0), ("base", 0))], TOO_COMPLEX),
    "a typedef of itself": ([("typedef", 0)], TOO_COMPLEX),
    "2^60 members": (
        chain(60, lambda i: ("struct", 4, ("member", i, 0), ("member", i, 0))),
        TOO_COMPLEX,
    ),
    "as deep as may be": (chain(255, lambda i: ("struct", 4, ("member", i, 0))), "4 bytes; "),
    "deeper": (chain(256, lambda i: ("struct", 4, ("member", i, 0))), TOO_COMPLEX),
    "2^60 elements of no size": (
        [("array", 1, ("range", 1 << 60)), ("array", 2, ("range", 0)), INT],
        r"\[0\], 0 bytes\n",
    ),
    "a size that wraps round": ([("array", 1, ("range", (1 << 62) + 1)), INT], ", 0 bytes\n"),
    "a field outside its struct": ([("struct", 4, ("member", 1, 2)), INT], ", 4 bytes\n"),
    "a number of 100 bytes": ([("number", 100, 5)], ", 100 bytes; "),
    "4 GiB by value": ([("struct", 1 << 32)], "take more than 1 GiB"),
}


@pytest.mark.parametrize("name", TYPES)
def test_a_malformed_or_huge_type_is_described_or_refused(replay, name):
    types, expected = TYPES[name]
    assert re.search(expected, replay("debug", "show", library(*types))[0])


def kernel(body, before="", after=""):
    registers = ".reg .pred p; .reg .b16 h; .reg .b32 r, s; .reg .b64 a, b;"
    entry = f".entry k(.param .u64 out) {{ {registers}\nld.param.u64 a, [out];\n{body}\n}}"
    return f"{setting()}{HEADER}{before}\n{entry}\n{after}"


FURTHEST = (1 << 63) - 1
PROGRAMS = {
    "a gigabyte of padding": (
        kernel("", ".global .b8 x[2][1 << 30] = {{1}, {2}};"),
        "leave out at most 16 MiB",
    ),
    "16 million registers": (kernel(".reg .b32 %r<16000000>;"), "registers, up to 4194304"),
    "a kernel that is an alias": (
        kernel("", ".func f(.param .u64 x) { ret; }", ".entry j();\n.alias k, f;\n.alias j, k;"),
        "k, unchecked: ",
    ),
    "a vector at the furthest offset": (
        kernel(f"ld.global.v2.b32 {{r, s}}, [a+{FURTHEST}];"),
        "invalid-address",
    ),
    "atomics at the furthest offset": (
        kernel(f"red.global.add.u32 [a+{FURTHEST}], 1;"),
        "invalid-address",
    ),
    "a split vector at the furthest offset": (
        kernel(f".loc 1 1 1\nld.b32 r, [a+{FURTHEST}];", after='.file 1 "k.cu"'),
        "invalid-address",
    ),
    "a result of no type": (kernel("activemask r;"), "cannot run the instruction activemask"),
    "a terabyte of shared memory under -G": (
        kernel("") + "\f" + kernel(".shared .b8 x[1 << 40]; mov.u32 r, x;"),
        "shared memory",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_extreme_program_is_run_or_refused(replay, name):
    text, expected = PROGRAMS[name]
    assert re.search(expected, replay("interpreter", "show", text)[0])
