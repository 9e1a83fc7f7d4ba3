"""The parser alone, under the sanitizers. ptxas stops bad PTX before a launch would see it."""

import re

import pytest

HEADER = ".version 8.0\n.target sm_80, debug\n.address_size 64\n"
KERNEL = """
.global .align 4 .u32 table[2][2] = {{1}, {2, 3}};
.global .u64 pointer = generic(table)+4;
.visible .entry k(.param .u64 .ptr .global .align 4 p) .maxntid 64, 1, 1 {
  .reg .pred %p<2>; .reg .b32 %r<3>; .reg .v2 .f32 v; .reg .b64 a;
  .loc 1 5 3
  ld.param.u64 a, [p+0];
  .loc 2 9 1, function_name $L__info_string0, inlined_at 1 5 3
  .loc 2 20 7, function_name $L__info_string1+4, inlined_at 2 9 1
  { again: @!%p1 bra again; }
  .loc 1 0 0
  ld.shared::cta.v2.f32 v, [%r2+-4]; /* a comment */
  .loc 1 6 1
  setp.lt.and.f32 %p0|%p1, v.x, -1.5e-3, !%p1;
}
.file 1 "k.cu"
.file 2 "a\\\\b\\042.h", 123, 456
.section .debug_str { $L__info_string0: .b8 102, 0 // }
}
"""


@pytest.fixture
def parse(replay):
    return lambda *texts: [told.partition("\n")[0] for told in replay("ptx", "show", *texts)]


def test_a_whole_module_parses_with_its_lines_and_initial_values(parse):
    header = 'a\\b".h'
    chain = f"{header}:20@{header}:9@k.cu:5"
    assert parse(HEADER + KERNEL) == [
        "table=01000000000000000200000003000000/16 pointer=0000000000000000/8 "
        f"k: ld@k.cu:5 bra@{chain} ld@{chain} setp@k.cu:6"
    ]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        (".s32 x = 1 + 2 * 3 - (8 >> 1)", "03000000/4"),
        (".s32 x = -7 / 2", "fdffffff/4"),
        (".u32 x = (.u64)-8 >> 61", "07000000/4"),
        (".u32 x = 1 < 2 && 2 != 2 ? 5 : ~0 & 0xF0 | 0b1 ^ 010", "f9000000/4"),
        (".u16 x[] = {WARP_SZ, 3U, !0}", "200003000100/6"),
        (".f32 x[3] = {1.5, -0f40000000}", "0000c03f000000c0/12"),
        (".f64 x = 0f3F800000", "000000000000f03f/8"),
        (".u8 x[2] = {0xFF(513), 0xFF00(513)}", "0102/2"),
    ],
)
def test_constant_expressions_are_evaluated(parse, declaration, expected):
    assert parse(f"{HEADER}.global {declaration};") == [f"x={expected} "]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".entry k() {\n ret\n}", "line 6 .* expected a number, not `}`"),
        (".entry k() {\n bra nowhere;\n}", "line 5 .* `nowhere` is not declared"),
        (".entry k() {\n { inner: }\n bra inner;\n}", "line 6 .* `inner` is not declared"),
        (".entry k() {\n .reg .b32 r;\n @r ret;\n}", "line 6 .* a predicate register"),
        (".entry k() {\n ret;\n", "line 6 .* but it ends"),
        (".entry k() {}\n.entry k() {}", "line 5 .* has a body already"),
        ("\n.global .b8 x[2] = {1, 2, 3};", "line 5 .* an initial value that fits"),
        (".global .b8 x[1 << 62][8];", "line 4 .* a smaller array"),
        (".global .u32 x = 1 / 0;", "line 4 .* division by 0"),
        (".global .u64 x = 99999999999999999999;", "line 4 .* at most 64 bits"),
        (".global .f32 x = 0f3F80;", "line 4 .* a floating-point number"),
        (".global .align 3 .b8 x;", "line 4 .* a power of 2"),
        (".global x;", "line 4 .* expected a type"),
        (".reg .b32 r;", "line 4 .* a state space that may stand here"),
        (".entry k() " + "{" * 100_000, "line 4 .* less nesting"),
        (".global .u32 x = " + "(" * 100_000, "line 4 .* less nesting"),
        ("hello", "line 4 .* a function or a variable, not `hello`"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_ptx_is_an_error_with_its_line(parse, text, message):
    assert re.match(message, parse(HEADER + text)[0])


def test_no_damage_crashes_it(parse, replay):
    text = HEADER + KERNEL
    verdicts = parse(*(text[:size] for size in range(1, len(text))))
    assert sum(verdict.startswith("line ") for verdict in verdicts) > len(text) / 2
    assert 0 < int(replay("ptx", 3000, text)[0]) < 3000


def test_an_outline_has_references_and_accepts_what_the_full_parser_does_not(replay):
    text = """
        .a_later_directive 1
        .global .align 2097152 .u32 ld, counter[4];
        .func callee(.param .b32 x) { ld.global.u32 %r1, [counter]; }
        .global .u64 table[2] = {callee, generic(counter)};
        .entry direct() { later.instruction <1 2>; call.uni callee, (x); call.uni callee, (x); }
        .entry recursive() { mov.u64 %rd1, recursive; }
        .entry indirect(.param .u64 a, .param .u64 b) { mov.u64 %rd1, table; p: .callprototype _; }
        """
    (printed,) = replay("ptx", "show", text)
    assert printed.splitlines()[1:-1] == [
        "ld: 4 bytes, 0 parameters, uses",
        "counter: 16 bytes, 0 parameters, uses",
        "table: 16 bytes, 0 parameters, uses callee counter (function pointers)",
        "callee: 0 bytes, 1 parameters, uses counter",
        "direct: 0 bytes, 0 parameters, uses callee",
        "recursive: 0 bytes, 0 parameters, uses recursive",
        "indirect: 0 bytes, 2 parameters, uses table (function pointers)",
    ]
