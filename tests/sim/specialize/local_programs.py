"""Random kernels that pass values and pointers through calls, branches, loops and local memory.

Every expression is unsigned and has no side effect, so a program without bugs has one result. With
bugs, a few variables start unset, and a few indices and divisors are not limited. The compiler must
not warn of those, since less is simplified in a file that has such a warning.
"""

import random

THREADS, OUTPUTS = 64, 11

PRELUDE = r"""
struct Mixed { unsigned char tag; unsigned short count; unsigned word; unsigned long long wide; };
struct Holder { unsigned *target; unsigned cells[4]; Mixed mixed; };
union Bytes { unsigned long long wide; unsigned words[2]; unsigned char bytes[8]; };

struct Fields { unsigned low : 3, middle : 11; int high : 9; };
struct __attribute__((packed)) Packed { unsigned char tag; unsigned word; unsigned short count; };
struct Shape { __device__ virtual unsigned area(unsigned &x) const { return x++; } };
struct Square : Shape {
    unsigned side;
    __device__ unsigned area(unsigned &x) const override { return side * x--; }
};

template <typename T> __device__ T unset() { T two[2]; two[0] = 0; return two[threadIdx.z + 1]; }
__device__ unsigned checked(unsigned i) { if (i >= 64) __trap(); return i; }
template <typename F> __device__ void twice(F f) { f(0u); f(1u); }
template <typename T> __device__ const T &larger(const T &a, const T &b) { return a < b ? b : a; }
__device__ void pack(Packed &k, unsigned x) { k.tag = x; k.word = x * 5; k.count = x >> 7; }
__device__ uint2 halves(double x) { uint2 v; memcpy(&v, &x, 8); return v; }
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
__device__ unsigned total(const unsigned *first, unsigned n) { return total(first, first + n); }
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
        # Under a branch on an unset value, a math function with no loop runs only if it is inlined.
        self.has_short_math = not has_bugs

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
        narrow += "f.low", "f.middle", "f.high", "k.word", "k.count", "v.y", "s", "own[t]"
        return self.pick(*[self.word] * 15, *narrow, lambda: f"u.bytes[{self.index(8)}]")

    def term(self):
        return self.pick(
            *"abcd", "t", "checked(t)", "n", f"{self.random.randrange(9)}u", *self.counters
        )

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
            *[lambda: f"(unsigned)ilogbf({inner()} + 1.0f)"] * self.has_short_math,
            lambda: f"in[{self.index(THREADS)}]",
            lambda: (
                f"(unsigned)((const {self.pick('short', 'unsigned char')} *)in)[{self.index(9)}]"
            ),
            lambda: f"larger({inner()}, {inner()})",
            lambda: f"(unsigned)larger<unsigned char>({inner()}, m.tag)",
            "(unsigned)larger(m.wide, u.wide)",
            lambda: f"halves({inner()} * 0.5).{self.pick(*'xy')}",
            lambda: f"(unsigned)({self.pick('sinf', 'cosf')}({inner()} % 9 * 1.0) > 0.3)",
            lambda: f"(unsigned)fmodf({inner()} % 99, 7)",
            lambda: f"(unsigned)(&cells[{self.index(4)}] - cells)",
            lambda: f"(unsigned)({self.pick('signed char', 'short', 'bool')})({inner()})",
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

        def discard():
            chosen = f"unset<unsigned>() % 2 ? {self.value()} : {self.value(1)}"
            return f"{{ unsigned z = {chosen};\nd += n == 3 ? 1 : z; }}"

        leave = [lambda: f"if ({self.condition()}) {self.pick('break', 'continue')};"]
        return self.pick(
            *[assign] * 8,
            *[discard] * 3 * self.has_bugs,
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
            "p = (unsigned *)((size_t)q ^ n ^ 3);",
            lambda: f"pack(k, {self.value(1)});",
            lambda: f"v = make_uint4(v.y, {self.value(1)}, v.w, v.x);",
            lambda: f"twice([&](unsigned i) {{ {self.place()} += i + {self.value(1)}; }});",
            lambda: f"{{ unsigned r = shape->area({self.word()}); c = r; }}",
            lambda: f"shape = {self.condition()} ? &square : &plain;",
            lambda: f"{{ unsigned r = atomicExch(&own[t], {self.pick(*'ab')}); a = r; }}",
            *[lambda: f"{{ int e; frexp({self.term()} + 1.0, &e); b = e; }}"] * self.has_short_math,
            lambda: (
                f"{{ unsigned r = total(Holder{{p, {{{self.value(0)}}}}}.cells, t % 4); d = r; }}"
            ),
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

    def together(self):
        """Statements that all threads reach."""
        return self.pick(
            lambda: f"{{ unsigned r = __shfl_xor_sync(~0u, {self.value(1)}, 3); b = r; }}",
            lambda: f"{{ unsigned r = __ballot_sync(~0u, {self.condition(0)}); c = r; }}",
            "__syncthreads(); d = own[t ^ 33]; __syncthreads();",
            "p = (unsigned *)__shfl_sync(~0u, (size_t)q, t % 32);",
            lambda: (
                f"for (int j = 0; j < {self.pick('2', 'n')}; j++) "
                f"{{ {self.block(1)}\n{self.together()} }}"
            ),
        )

    def start(self, place):
        value = "unset<unsigned>()" if self.is_bug(0.05) else self.pick("t", "3", "in[t]")
        return f"{place} = {'make' * (place in ('m', 'h.mixed'))}({value});"

    def kernel(self, name):
        places = [*"abcds", "m", "h.mixed", "u.wide", "f.low", "f.middle", "f.high", "v.y"]
        places += ["k.word", "k.count", "own[t]", "square.side"]
        places += [f"{array}[{i}]" for array in ("cells", "h.cells") for i in range(4)]
        starts = "\n".join(map(self.start, places))
        results = ["a", "b + c", "d", "*p + *q", "fold(m) + fold(h.mixed)", "u.words[0]"]
        results += ["total(cells, cells + 4)", "total(h.cells, h.cells + 4)"]
        results += ["f.low + f.middle + f.high", "k.word + k.count + s", "v.x + v.y + own[t]"]
        stores = "\n".join(
            f"out[{i}] += {result};" for i, result in enumerate(results) if not self.is_bug(0.6)
        )
        return f"""
__global__ void {name}(unsigned *out, const unsigned *in, unsigned n) {{
__shared__ unsigned *volatile kept[{THREADS}];
__shared__ unsigned own[{THREADS}];
const unsigned t = threadIdx.x;
unsigned a, b, c, d, cells[4], *p = &a, *q = &cells[1];
Mixed m;
Holder h;
Bytes u;
Fields f;
Packed k;
uint4 v = {{}};
short s;
Square square;
Shape plain, *shape = &plain;
h.target = &b;
out += t * {OUTPUTS};
{starts}
{self.block(3, 6)}
{self.together()}
{self.block(2)}
{stores}
}}
"""


def source_of(seeds, has_bugs):
    """Its kernels are named k and the seed."""
    return PRELUDE + "".join(Program(seed, has_bugs).kernel(f"k{seed}") for seed in seeds)
