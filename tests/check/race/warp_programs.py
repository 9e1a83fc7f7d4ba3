"""Random programs in which whole warps access memory, a kernel that runs them, and their races.

The race check only logs such accesses while it can prove that none race, so most steps here are
harmless: a thread keeps to elements that are its own, or that a barrier has given it. Step i is on
line FIRST_LINE + i.
"""

import random
from typing import NamedTuple

import numpy as np

BLOCKS, BLOCK_SIZE, STEPS, BYTES = 2, 80, 16, 4096  # the last warp is partial
THREADS = BLOCKS * BLOCK_SIZE
TYPES = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "unsigned long long"}
FORMS = {
    **{("load", size): f"got += *({name}*)at;" for size, name in TYPES.items()},
    **{("store", size): f"*({name}*)at = value;" for size, name in TYPES.items()},
    ("atomic", 4): "atomicAdd((unsigned*)at, value | 1);",
    ("atomic", 8): "atomicAdd((unsigned long long*)at, value | 1);",
    ("ldg", 4): "got += __ldg((unsigned*)at);",
    ("block-barrier", 0): "__syncthreads();",
    ("warp-barrier", 0): "__syncwarp();",
    ("half-barrier", 0): "__syncwarp(t & 16 ? 0xffff0000 : 0xffff);",
    ("shuffle", 0): "got += __shfl_sync(~0u, 1, 0);",
}
_CASES = " ".join(f"case {i}: {code} break;" for i, code in enumerate(FORMS.values()))
_HEAD = f"""\
struct Part {{ unsigned long long value; int form, offset; }};
#define STEP(i) {{ \\
  char* at = memory + parts[i * {THREADS} + thread].offset; \\
  unsigned long long value = parts[i * {THREADS} + thread].value; \\
  switch (parts[i * {THREADS} + thread].form) {{ {_CASES} }} }}
__global__ void run(char* data, const Part* parts, bool is_shared) {{
  __shared__ unsigned long long shared[{BYTES // 8}];
  int t = threadIdx.x, thread = blockIdx.x * blockDim.x + t;
  char* memory = is_shared ? (char*)shared : data;
  unsigned long long got = 0;
"""
FIRST_LINE = _HEAD.count("\n") + 1
SOURCE = _HEAD + "".join(f"  STEP({i})\n" for i in range(STEPS))
SOURCE += "  if (!parts) *data = got;  // or the last load would be dropped\n}\n"


class Step(NamedTuple):
    action: str
    size: int = 0
    offsets: np.ndarray = np.zeros(THREADS, int)  # -1 for a thread that takes no part
    value: int = 0  # of each byte that is stored; 0 for one that differs for each thread and step


class Program(NamedTuple):
    steps: list[Step]
    is_shared: bool

    def arguments(self):
        """Different values are those of different threads and steps, as far as a byte allows."""
        parts = np.zeros((STEPS, THREADS), [("value", "u8"), ("form", "i4"), ("offset", "i4")])
        parts["form"] = -1
        for i, step in enumerate(self.steps):
            parts[i]["form"] = np.where(step.offsets < 0, -1, list(FORMS).index(step[:2]))
            parts[i]["offset"] = step.offsets
            parts[i]["value"] = self.values(i) * np.uint64(0x0101010101010101)
        return np.zeros(BYTES, np.uint8), parts.ravel(), self.is_shared

    def values(self, i):
        different = 1 + (np.arange(THREADS) + 37 * i) % 255
        return np.where(self.steps[i].value, self.steps[i].value, different).astype(np.uint64)


_ALL = np.arange(THREADS)
_BLOCK, _THREAD = divmod(_ALL, BLOCK_SIZE)
_WARP = _BLOCK * 32 + _THREAD // 32
_HALF = _BLOCK * 32 + _THREAD // 16
_GROUPS = {"block-barrier": _BLOCK, "warp-barrier": _WARP, "half-barrier": _HALF, "shuffle": _WARP}


def random_program(seed, has_warp_barriers=True):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    is_shared, slip_rate = rng.random() < 0.5, rng.choice((0, 0.05, 0.15))
    width = rng.choice((1, 2, 4, 4, 8))
    sizes = rng.choice(([width], [width], [size for size in TYPES if size <= width]))
    rows = _ALL // 16 * 40 + _ALL % 16, _ALL // 8 * 9 + _ALL % 8
    scattered = numbers.permutation(BYTES // 8)[:THREADS]
    elements = rng.choice((_ALL, _ALL + 5, 3 * _ALL, _ALL[::-1], *rows, scattered))
    common = rng.choice((0, 0, 0.3, 0.9))  # how often threads overlap in a way that is allowed
    harmless = rng.choice(("load", "load", "atomic"))
    kinds = ["load", "store"] * 4 + ["atomic"] + ["ldg"] * (not is_shared and rng.random() < 0.2)
    steps, sync_rate = [], rng.choice((0, 0.2, 0.4))
    while len(steps) < STEPS:
        if rng.random() < sync_rate:
            action = rng.choice([*_GROUPS, "block-barrier", "warp-barrier"])
            action = action if has_warp_barriers or action == "shuffle" else "block-barrier"
            steps.append(Step(action))
            if action != "shuffle" or rng.random() < 0.3:  # the group exchanges its elements
                order = np.lexsort((numbers.random(THREADS), _GROUPS[action]))
                elements = elements[order] if rng.random() < 0.7 else elements
            continue
        action, chosen = rng.choice(kinds), elements
        if rng.random() < common:
            action = harmless
            chosen = elements[rng.choice((_ALL // 4, _ALL % 32, (_ALL + 1) % THREADS, 0 * _ALL))]
        elif rng.random() < slip_rate:
            chosen = elements.copy()
            chosen[rng.randrange(THREADS)] = rng.choice(elements)
        size = rng.choice(sizes)
        if (action, size) not in FORMS:
            action = "load"
        offsets = chosen * width + size * rng.randrange(width // size)
        if rng.random() < 0.3:
            offsets = np.where(numbers.random(THREADS) < rng.choice((0.02, 0.5, 0.95)), offsets, -1)
        steps.append(Step(action, size, offsets, 7 * (seed % 4 == 3 and rng.random() < 0.7)))
    return Program(steps[: rng.choice((3, 6, STEPS, STEPS))], is_shared)


def races(program):
    """Each is a pair of (thread, step). The second result says whether one must be reported. Stores
    of one value may excuse other pairs too, and a store may follow atomics that its thread saw."""
    steps, found, is_certain, has_equal_stores = program.steps, set(), False, False
    for i, a in enumerate(steps):
        ordered, read_is_ordered = np.eye(THREADS, dtype=bool), np.eye(THREADS, dtype=bool)
        for j, b in enumerate(steps[i:] if a.size else [], i):
            if not b.size:
                together = _GROUPS[b.action][:, None] == _GROUPS[b.action]
                read_is_ordered |= together
                ordered |= together & (b.action != "shuffle")
                continue
            actions = {a.action, b.action}
            if actions <= {"load", "ldg"} or actions == {"atomic"}:
                continue
            x, y = a.offsets[:, None], b.offsets
            meet = (x >= 0) & (y >= 0) & (x < y + b.size) & (y < x + a.size)
            meet &= (_BLOCK[:, None] == _BLOCK) | (not program.is_shared)
            if "ldg" in actions:  # only a thread's own later store is safe
                meet &= ~np.eye(THREADS, dtype=bool) | (b.action == "ldg")
            else:
                meet &= ~(read_is_ordered if a.action == "load" else ordered)
            pairs = np.argwhere(meet).tolist()
            if actions == {"store"}:
                first, second = program.values(i), program.values(j)
                has_equal_stores |= any(first[s] == second[t] for s, t in pairs)
            is_certain |= bool(pairs) and (a.action, b.action) != ("atomic", "store")
            found |= {frozenset(((s, i), (t, j))) for s, t in pairs}
    return found, is_certain and not has_equal_stores
