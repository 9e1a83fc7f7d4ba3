"""Random kernels that pass values and pointers through calls, branches, loops and local memory.

Every expression is unsigned and has no side effect, so a program without bugs has one result. With
bugs, a few variables start unset, and a few indices and divisors are not limited.
"""

import random

THREADS, OUTPUTS = 64, 8

PRELUDE = r"""
struct Mixed { unsigned char tag; unsigned short count; unsigned word; unsigned long long wide; };
struct Holder { unsigned *target; unsigned cells[4]; Mixed mixed; };
union Bytes { unsigned long long wide; unsigned words[2]; unsigned char bytes[8]; };

__device__ unsigned &smaller(unsigned &a, unsigned &b) { return b < a ? b : a; }
__device__ __forceinline__ void exchange(unsigned &a, unsigned &b) { unsigned t = a; a = b; b = t; }
__device__ __noinline__ void bump(unsigned *p, unsigned by) { *p += by; }
__device__ Mixed make(unsigned x) {
    Mixed m; m.tag = x; m.count = x >> 3; m.word = ~x; m.wide = x * 0x100000003ull; return m;
}
__device__ unsigned fold(Mixed m) { return m.tag + m.count + m.word + (unsigned)(m.wide >> 29); }
__device__ unsigned total(const unsigned *first, const unsigned *end) {
    unsigned sum = 0;
    while (first != end) sum = sum * 3 + *first++;
    return sum;
}
__device__ unsigned find(const unsigned (&cells)[4], unsigned bit) {
    for (unsigned i = 0; i < 4; i++) if (cells[i] >> bit % 8 & 1) return i;
    return 9;
}
__device__ unsigned descend(unsigned *p, unsigned n) {
    unsigned own = n;
    if (n) *p += descend(&own, n - 1);
    return own + *p;
}
__device__ void through(Holder &h, unsigned x) { *h.target ^= x; }
__device__ void (*const actions[])(unsigned *, unsigned) = {bump};
template <typename T> __device__ void copy_bytes(T *to, const T *from) {
    for (unsigned i = 0; i < sizeof(T); i++) ((char *)to)[i] = ((const char *)from)[i];
}
"""


class Program:
    def __init__(self, seed, has_bugs):
        self.random, self.has_bugs = random.Random(seed), has_bugs
        self.counters, self.labels = [], 0

    def is_bug(self, chance):
        return self.has_bugs and self.random.random() < chance

    def pick(self, *makers):
        maker = self.random.choice(makers)
        return maker() if callable(maker) else maker

    def index(self, size):
        value = self.pick(str(self.random.randrange(size)), *self.counters * 2, self.term)
        return f"({value}) % {size + self.is_bug(0.02)}"

    def word(self):
        return self.pick(
            *"abcd",
            "*p",
            "*q",
            "h.mixed.word",
            lambda: f"cells[{self.index(4)}]",
            lambda: f"h.cells[{self.index(4)}]",
            lambda: f"u.words[{self.random.randrange(2)}]",
        )

    def place(self):
        narrow = "m.tag", "m.count", "m.wide", "h.mixed.tag", "u.wide"
        return self.pick(*[self.word] * 9, *narrow, lambda: f"u.bytes[{self.index(8)}]")

    def term(self):
        return self.pick(*"abcd", "t", "n", f"{self.random.randrange(9)}u", *self.counters)

    def value(self, depth=2):
        if not depth:
            return self.pick(self.term, self.word, lambda: f"(unsigned){self.place()}")

        def inner():
            return self.value(depth - 1)

        return self.pick(
            inner,
            inner,
            lambda: f"({inner()} {self.pick(*'+-*&|^')} {inner()})",
            lambda: f"({inner()} {self.pick('<<', '>>')} {self.random.randrange(9)})",
            lambda: f"({inner()} / ({inner()} % 4 + {1 - self.is_bug(0.1)}))",
            lambda: f"({self.condition(depth - 1)} ? {inner()} : {inner()})",
            lambda: f"(unsigned)({self.condition(depth - 1)})",
            lambda: f"smaller({self.word()}, {self.word()})",
            lambda: f"fold({self.pick('m', 'h.mixed')})",
            lambda: f"total(cells, cells + {self.index(5)})",
            lambda: f"find({self.pick('cells', 'h.cells')}, {inner()})",
            lambda: f"(unsigned)ilogbf({inner()} + 1.0f)",
            lambda: f"in[{self.index(THREADS)}]",
        )

    def condition(self, depth=1):
        test = f"{self.value(depth)} % {self.random.randrange(2, 5)} {self.pick('==', '!=')} 1"
        others = [lambda: f"({test} {self.pick('&&', '||')} {self.condition(0)})"] * (depth > 0)
        return self.pick(test, test, test, "p == q", f"p != &{self.pick(*'ab')}", *others)

    def loop(self, depth):
        name = f"i{len(self.counters)}"
        bound = self.pick(*"1234", "n", "t % 3", "70" if depth == 1 else "2")
        self.counters.append(name)
        body = self.block(depth - 1)
        self.counters.pop()
        return self.pick(
            f"for (unsigned {name} = 0; {name} < {bound}; {name}++) {body}",
            f"{{ unsigned {name} = 0; do {body} while (++{name} < {bound}); }}",
        )

    def skip(self, depth):
        self.labels += 1
        label = f"past{self.labels}"
        return f"if ({self.condition()}) goto {label};\n{self.block(depth - 1)}\n{label}:;"

    def simple(self):
        def assign():
            return f"{self.place()} {self.pick('=', '=', '+=', '^=')} {self.value()};"

        leave = [lambda: f"if ({self.condition()}) {self.pick('break', 'continue')};"]
        return self.pick(
            *[assign] * 8,
            *leave * bool(self.counters),
            lambda: f"{self.pick('p', 'q', 'h.target')} = &{self.word()};",
            lambda: f"p = &smaller({self.word()}, {self.word()});",
            "{ unsigned *r = p; p = q; q = r; }",
            lambda: f"exchange({self.word()}, {self.word()});",
            lambda: f"{self.pick('bump', 'actions[t / 64]')}(&{self.word()}, {self.value(1)});",
            lambda: f"through(h, {self.value(1)});",
            lambda: f"{self.pick('m', 'h.mixed')} = make({self.value(1)});",
            lambda: f"{{ unsigned r = descend(&{self.word()}, n); d = r; }}",
            "{ Holder g; copy_bytes(&g, &h); through(g, 5); m = g.mixed; }",
            "{ Holder g = h; g.cells[1] += a; h = g; }",
            "memcpy(&u, &m.wide, 6);",
            "kept[t] = q; p = kept[t];",
            lambda: f"out[{self.random.randrange(OUTPUTS)}] += {self.value(1)};",
        )

    def statement(self, depth):
        def block():
            return self.block(depth - 1)

        nested = [
            lambda: f"if ({self.condition()}) {block()}",
            lambda: f"if ({self.condition()}) {block()} else {block()}",
            lambda: f"switch ({self.index(3)}) {{ case 0: {block()} case 2: {block()} }}",
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: self.skip(depth),
        ]
        return self.pick(*[self.simple] * 8, *nested * (depth > 0))

    def block(self, depth, most=3):
        count = self.random.randint(1, most)
        return "{\n" + "\n".join(self.statement(depth) for _ in range(count)) + "\n}"

    def kernel(self, name):
        places = [*"abcd", "m", "h.mixed", "u.wide"]
        places += [f"{array}[{i}]" for array in ("cells", "h.cells") for i in range(4)]
        starts = "\n".join(
            f"{place} = {'make' * (place in ('m', 'h.mixed'))}({self.pick('t', '3', 'in[t]')});"
            for place in places
            if not self.is_bug(0.06)
        )
        results = ["a", "b + c", "d", "*p + *q", "fold(m) + fold(h.mixed)", "u.words[0]"]
        results += ["total(cells, cells + 4)", "total(h.cells, h.cells + 4)"]
        stores = "\n".join(
            f"out[{i}] += {result};" for i, result in enumerate(results) if not self.is_bug(0.6)
        )
        return f"""
__global__ void {name}(unsigned *out, const unsigned *in, unsigned n) {{
__shared__ unsigned *volatile kept[{THREADS}];
const unsigned t = threadIdx.x;
unsigned a, b, c, d, cells[4], *p = &a, *q = &cells[1];
Mixed m;
Holder h;
Bytes u;
h.target = &b;
out += t * {OUTPUTS};
{starts}
{self.block(3, 8)}
{stores}
}}
"""


def source_of(seeds, has_bugs):
    """Its kernels are named k and the seed."""
    return PRELUDE + "".join(Program(seed, has_bugs).kernel(f"k{seed}") for seed in seeds)
