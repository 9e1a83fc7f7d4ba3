"""The values that instructions are tried on, as bits. Only integer arithmetic makes them, so they
are the same with every NumPy and on every machine."""

import functools
import itertools
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

BLOCK = 128
RANDOM_CASES = 1024
MOST_EDGE_CASES = {1: 1500, 2: 1300, 3: 2200, 4: 1300}


def noise(seed, count):
    """SplitMix64."""
    x = (np.arange(1, count + 1, dtype=np.uint64) + (seed << 32)) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


@dataclass(frozen=True)
class Domain:
    bits: int  # of the register; 1 is a predicate
    edges: list[int]  # the most telling first
    random: Callable  # from two arrays of noise


def unique(values, bits):
    return list(dict.fromkeys(value % (1 << bits) for value in values))


def integers(bits):
    top = 1 << bits - 1
    edges = [0, 1, -1, top, top - 1, 2, -2, top + 1, 0x0123456789ABCDEF, 1 << bits // 2, 3]
    for power in (bits // 2, 7, 8, 15, 23, 24, 31, 32, 53):
        edges += [(1 << power) + step for step in (0, -1)] + [-(1 << power)]
    for power in range(2, bits):
        edges += [sign * ((1 << power) + step) for sign in (1, -1) for step in (0, -1, 1)]
    for digits in (8, 11, 24, 53):
        for power in {digits, digits + 1, bits - 2, bits - 1} & set(range(digits, bits)):
            half = 1 << power - digits
            ties = [(1 << power) + odd * half + step for odd in (1, 3) for step in (0, 1, -1)]
            edges += sorted(ties + [-tie for tie in ties])

    def random(x, y):
        shortened = x.view(np.int64) >> (64 - bits + y % bits).astype(np.int64)
        return np.where(y >> 32 & 1, x, shortened.view(np.uint64))

    return Domain(bits, unique(edges, bits), random)


def floats(exponent_bits, fraction_bits):
    bits = 1 + exponent_bits + fraction_bits
    sign, unit, bias = 1 << bits - 1, 1 << fraction_bits, (1 << exponent_bits - 1) - 1
    one, infinity, quiet = bias * unit, (2 * bias + 1) * unit, unit // 2

    def near(value):
        (double,) = struct.unpack("<Q", struct.pack("<d", value))
        return min(max((double >> 52 - fraction_bits) - (1023 - bias) * unit, 0), infinity)

    edges = [0, sign, one, infinity, infinity + quiet + 5, sign + infinity + 3, 1, unit + 1]
    edges += [one - 2, sign + one + 1, infinity - 1, sign + infinity, sign + unit - 1]
    edges += [unit, one - 1, one + 1, sign + one, sign + 1, unit - 1, sign + unit, unit // 2]
    edges += [sign + infinity - 1, sign - 1, infinity + 1, sign + infinity + quiet]
    edges += [near(value) for value in (0.5, 1.5, 2, 3, 1 / 3, math.pi)] + [sign + near(2.5)]
    edges += [one - (fraction_bits + 1) * unit, infinity - unit, infinity - 2 * unit, 3]

    # Where a conversion ties, overflows or underflows.
    marks = [0.5, 1.5, 2.5, 3.5, 127.5, 128.5, 255.5, 32767.5, 32768.5, 65535.5, 2**31 - 0.5]
    marks += [2**31 + 0.5, 2**32 - 0.5, 448, 464, 480, 57344, 61440, 65504, 65520]
    marks += [2.0**power for power in (7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 126, 128)]
    for digits, least, most in (
        (3, -14, 15),
        (4, -6, 8),
        (8, -126, 127),
        (11, -14, 15),
        (24, -126, 127),
    ):
        tie = 2.0**-digits
        marks += [1 + tie, 1 + 3 * tie, (2 - tie) * 2.0**most]
        marks += [2.0**least * scale for scale in (1, 1 - tie, 1 - tie / 2, tie, 2 * tie, 3 * tie)]
    for mark, step, negative in itertools.product(marks, (0, -1, 1), (0, sign)):
        edges.append(max(near(mark) + step, 0) + negative)

    def random(x, y):
        """Any bits; or a size near 1, so that operands interact; and often a short fraction."""
        spread = np.where(y & 4, 3, min(bias - 1, 34)).astype(np.uint64)
        exponent = bias - spread + (y >> 8 & 0xFFFF) % (2 * spread + 1)
        x = np.where(y & 3, x & sign + unit - 1 | exponent << fraction_bits, x)
        cut = np.where(y & 8, (y >> 32) % fraction_bits, 0).astype(np.uint64)
        return x >> cut << cut

    return Domain(bits, unique(edges, bits), random)


def pairs(part):
    count = len(part.edges)
    edges = [edge | part.edges[(i + 5) % count] << 16 for i, edge in enumerate(part.edges)]

    def random(x, y):
        return part.random(x, y) & 0xFFFF | part.random(x >> 16, y >> 13) << 16

    return Domain(32, edges, random)


def below(limit, edges, bits=32):
    return Domain(bits, unique(edges, bits), lambda x, y: x % limit)


def across_warps(bits, values):
    """Blocks and warps that agree, warps with one lane apart, and warps with no pattern."""

    def random(x, y):
        thread = np.arange(len(x))
        warp, block = thread // 32, thread // BLOCK
        choices = [block % 2, warp % 2, (warp + (thread % 32 == warp)) % 2]
        index = np.select([block < 2, block < 3, block < 5], choices, (x >> 1).view(np.int64))
        return np.array(values, np.uint64)[index % len(values)]

    return Domain(bits, [], random)


BYTES = [0, -1, 0x80808080, 0x7F7F7F7F, 0x01FF807F, 0x7FFF8000, 0x80007FFF, 1, 0x80000000]
BYTES += [0x7FFFFFFF, 0xFE027F81]
COUNTS = [0, 1, 31, 32, 33, 8, 63, 64, 255, 256, -1, 15, 16, 17, 65, 257, 1 << 31, 1 << 16]

DOMAINS = {
    "pred": below(2, [0, 1], bits=1),
    "f16": floats(5, 10),
    "bf16": floats(8, 7),
    "f32": floats(8, 23),
    "f64": floats(11, 52),
    "f16x2": pairs(floats(5, 10)),
    "bf16x2": pairs(floats(8, 7)),
    "u16x2": pairs(integers(16)),
    "s16x2": pairs(integers(16)),
    "f8x2": below(1 << 16, [i | (i * 7 + 3) % 256 << 8 for i in range(256)], bits=16),
    "bytes": below(1 << 32, BYTES),
    "count": below(72, COUNTS),
    # The manual restricts a field's position and length to 8 bits.
    "place": below(72, [count for count in COUNTS if 0 <= count < 256]),
    "lane": below(32, [0, 31, 1, 16, 15]),
    "offset": Domain(32, unique([0, 1, -1, 2, -2, 32, -32, 33], 32), lambda x, y: x % 25 - 12),
    "selector": below(1 << 32, [0x3210, 0x7654, 0xBA98, 0xFEDC, 1, 2, 3, 0xFFFF0123]),
    # A clamp in bits 0 to 4, and a mask of segments in bits 8 to 12.
    "segment": Domain(32, [0x1F, 0, 0x101F, 0x1800, 0x1C03], lambda x, y: x & 0x1F1F),
    "ballot": across_warps(1, [0, 1]),
    "few32": across_warps(32, [7, 0x80000007, 0, 0xFFFFFFFF, 0x10007]),
    "few64": across_warps(64, [7, 7 + (1 << 32), 0, 1 << 63, 8]),
    **{f"b{bits}": integers(bits) for bits in (16, 32, 64)},
}


def domain_name(kind):
    """`kind` is a domain, or a PTX type. An 8-bit integer is held in a 16-bit register."""
    if kind in DOMAINS:
        return kind
    return {"tf32": "f32", "e4m3x2": "f8x2", "e5m2x2": "f8x2"}.get(kind) or (
        f"b{max(int(kind[1:]), 16)}"
    )


def register_bits(kind):
    return DOMAINS[domain_name(kind)].bits


@functools.cache
def cases(names):
    """One row for each operand, and how many of the columns are crossed edge values. The rest are
    random, with any edge value in one place out of eight."""
    domains = [DOMAINS[name] for name in names]
    most = MOST_EDGE_CASES[len(names)]
    take = max(
        count
        for count in range(1, most + 1)
        if math.prod(min(count, len(domain.edges)) for domain in domains) <= most
    )
    crossed = list(itertools.product(*(domain.edges[:take] for domain in domains)))
    count = RANDOM_CASES + -len(crossed) % BLOCK
    rows = []
    for i, domain in enumerate(domains):
        x, y, z = (noise(3 * i + j, count) for j in range(3))
        row = domain.random(x, y)
        if domain.edges:
            edges = np.array(domain.edges, np.uint64)
            row = np.where(z & 7, row, edges[(z >> 3) % len(edges)])
        row &= (1 << domain.bits) - 1
        rows.append(np.concatenate([np.array([case[i] for case in crossed], np.uint64), row]))
    return np.array(rows), len(crossed)
