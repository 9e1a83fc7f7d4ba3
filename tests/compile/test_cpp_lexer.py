"""The core's lexer of C++ text and its decoder of source files."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gputest
from gputest import _core
from gputest._compile._file_table import FileTable


def words(text):
    return [word for _, word, _ in _core.tokenize(text)]


def table(text):
    return FileTable(_core.load_snapshot([("<source>", text.encode())], [], [], [], []))


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        ("identifier", ["x", "_a1", "__global__", "a$b", "größe", "R", "u8"]),
        ("number", ["0", "1'000'000", "0xFF'FFu", "1.5e-3f", ".5", "1.", "0x1p+4", "12_km"]),
        ("literal", ['""', r'"a\"b"', r'"\\"', '"// /*"', '"a\\\nb"', 'u8"x"', 'L"x"']),
        ("literal", ["'a'", r"'\''", "'\"'", "L'a'", "u8'a'"]),
        ("literal", ['R"()"', r'R"(\)"', 'R"x(a)"\n#b)x"', 'u8R"(")"', 'LR"--(/*)--"']),
        ("punctuator", ["::", "->", "++", "--", "<", "#", "@", "\\"]),
    ],
)
def test_a_token_is_read_whole(kind, spellings):
    for spelling in spellings:
        assert _core.tokenize(f"({spelling})")[1:-1] == [(kind, spelling, 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/* b */c", ["a", "c"]),
        ("a /*/ b */ c", ["a", "c"]),
        ("a // b /*\nc", ["a", "c"]),
        ("a // b \\\n c\nd", ["a", "d"]),
        ("a /* it's */ b // \"\nc", ["a", "b", "c"]),
        ("a \\\n\t\f\v\r b", ["a", "b"]),
        ("a /* never closed", ["a"]),
        ("a+=b<<<c", ["a", "+", "=", "b", "<", "<", "<", "c"]),
        ("i-->1-2", ["i", "--", ">", "1", "-", "2"]),
        ('ERROR"(" x ")"', ["ERROR", '"("', "x", '")"']),
        ("don't stop\nx", ["don", "'t stop", "x"]),
        ('R"(never closed\nx', ['R"(never closed', "x"]),
        ('"\\', ['"\\']),
        ("", []),
    ],
)
def test_where_tokens_end(text, expected):
    assert words(text) == expected


def test_a_token_has_the_line_on_which_it_starts():
    text = 'a /*\n*/ b R"(\n)" c \\\nd\n#define E \\\n 1\n\nf'
    assert [line for _, _, line in _core.tokenize(text)] == [1, 2, 2, 3, 4, 5, 8]


def test_a_directive_is_one_token():
    directive = '# define A "/*" \\\n 1 /* two\nlines */ + 2'
    assert _core.tokenize(f" {directive}\nb") == [
        ("directive", directive, 1),
        ("identifier", "b", 4),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#if A // why\n  #  endif", [["if", "A"], ["endif"]]),
        ("/* a\nb */ #pragma unroll \\\n 4", [["pragma", "unroll", "4"]]),
        ("#define S(x) #x", [["define", "S", "(", "x", ")", "#", "x"]]),
        ("#include <a//b c.h>", [["include", "<a//b c.h>"]]),
        ('#include "a\\"\n#include NAME', [["include", '"a\\"'], ["include", "NAME"]]),
        ("#include <a\n#if b > c", [["include", "<", "a"], ["if", "b", ">", "c"]]),
        ("#\n#", [[], []]),
        ("a #if\nb \\\n#if", []),
        ('/*\n#if\n*/ R"(\n#if\n)" // \\\n#if', []),
    ],
)
def test_the_tokens_of_directives(text, expected):
    assert _core.list_directives(text) == expected


PIECES = [*"\"'\\\n#<>()/*.+ é1eR", "/*", "*/", "//", 'R"(', ')"', "#include"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_tokens_that_are_in_it_in_order(text):
    end = 0
    for _, word, line in _core.tokenize(text):
        line_start = sum(len(earlier) + 1 for earlier in text.split("\n")[: line - 1])
        start = text.index(word, max(end, line_start))
        assert word
        assert text.count("\n", 0, start) == line - 1
        end = start + len(word)


def test_names_are_not_taken_from_comments_literals_or_a_directives_first_line():
    text = """
        const char* s = R"(
        __global__ void in_string() {})";
        #define SHORT __global__ void in_first_line() {}
        #define KERNEL \\
        __global__ void in_macro() {}
        int n = 1'0; namespace a::b { __global__ void __launch_bounds__(32) k(char c = '}') {} }
        // __global__ void in_comment() {}"""
    assert table(text).find_scoped("kernel") == ["in_macro", "a::b::k"]


TEXT = f"// 😀 größe {'語' * 99}\nint a;\n"  # longer in UTF-8 than in UTF-16


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(TEXT.encode(), id="utf-8"),
        pytest.param(TEXT.encode("utf-8-sig"), id="utf-8 with a mark"),
        pytest.param(codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"), id="utf-16-le"),
        pytest.param(codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), id="utf-16-be"),
        pytest.param(TEXT.encode("utf-16") + b"\n", id="utf-16 and an odd byte"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16 and crlf"),
        pytest.param(TEXT.replace("\n", "\r").encode(), id="cr"),
        pytest.param(TEXT.replace("\n", "\r\r\n").encode(), id="crlf converted twice"),
        pytest.param(TEXT.encode() + b"\x1a", id="ctrl-z"),
    ],
)
def test_a_file_is_decoded_however_it_was_saved(write, saved):
    assert _core.read_source(write("k.cu", saved)) == TEXT


@pytest.mark.parametrize("saved", [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE])
def test_an_empty_file_is_decoded(write, saved):
    assert _core.read_source(write("k.cu", saved)) == ""


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.cu"):
        _core.read_source(tmp_path / "absent.cu")


def test_malformed_utf16_is_refused(write):
    path = write("k.cu", "// \ud800 \n".encode("utf-16", "surrogatepass"))
    with pytest.raises(gputest.CompileError, match=r"k\.cu .*: save it as UTF-8 text"):
        gputest.compile(path)


def test_a_line_outside_the_snapshot_is_read_from_the_disk(write):
    path = write("library.h", b"// caf\xe9\r\nint a;\r\n")
    assert [table("").line(str(path), line) for line in (0, 2, 9)] == ["", "int a;", ""]
