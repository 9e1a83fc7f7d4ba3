"""Parameter types and struct layouts are the compiler's own."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gputest

TYPES = """
    #include <cstdint>
    #include <cuComplex.h>
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    typedef float real;
    enum class Mode : short { off = -1, on };
    struct Point { float x, y; __device__ Point() {} static const int count = 2; };
    struct Body { char tag; double mass; Point path[2]; Mode mode; float* next; };
    struct Charged : Point { int charge; };
    struct __align__(16) Padded { int n; };
    struct __attribute__((packed)) Packed { char c; int n; };
    union Either { int whole; double real; };
    namespace ns { template <class T, int N> struct Row { T cells[N][2]; }; }
"""
POINT = np.dtype([("x", "f4"), ("y", "f4")])


def layout(names, formats, offsets, size):
    return {"names": names.split(), "formats": formats, "offsets": offsets, "itemsize": size}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("real", "f4"),
        ("const std::uint16_t", "u2"),
        ("size_t", "u8"),
        ("bool", "?"),
        ("Mode", "i2"),
        ("__half", "f2"),
        ("__nv_bfloat16", ml_dtypes.bfloat16),
        ("Point", POINT),
        ("int3", [("x", "i4"), ("y", "i4"), ("z", "i4")]),
        ("Charged", [("x", "f4"), ("y", "f4"), ("charge", "i4")]),
        ("Padded", layout("n", ["i4"], [0], 16)),
        ("Packed", layout("c n", ["i1", "i4"], [0, 1], 5)),
        ("Either", layout("whole real", ["i4", "f8"], [0, 0], 8)),
        ("ns::Row<short, 3>", [("cells", "i2", (3, 2))]),
        (
            "Body",
            layout(
                "tag mass path mode next",
                ["i1", "f8", (POINT, (2,)), "i2", "u8"],
                [0, 8, 16, 32, 40],
                48,
            ),
        ),
    ],
)
def test_a_types_dtype_has_its_layout(name, expected):
    assert gputest.compile(TYPES).dtype(name) == np.dtype(expected)


def test_nvcc_describes_the_same_layout():
    by_nvrtc, by_nvcc = gputest.compile(TYPES), gputest.compile(TYPES + "int main() {}")
    assert by_nvcc.dtype("Body") == by_nvrtc.dtype("Body")


def test_an_unknown_type_lists_the_near_ones():
    with pytest.raises(gputest.CompileError, match=r"no type 'Boddy'\. Did you mean Body\?"):
        gputest.compile(TYPES).dtype("Boddy")


NUMBERS = {"signed char": "i1", "unsigned short": "u2", "int": "i4", "float": "f4", "double": "f8"}
MEMBERS = st.recursive(
    st.sampled_from(list(NUMBERS)),
    lambda inner: st.lists(st.tuples(inner, st.lists(st.integers(1, 3), max_size=2)), min_size=1),
    max_leaves=8,
)


def spell(member):
    """A type, in C and as NumPy aligns it."""
    if isinstance(member, str):
        return member, np.dtype(NUMBERS[member])
    lines, fields = [], []
    for i, (inner, shape) in enumerate(member):
        text, dtype = spell(inner)
        lines.append(f"{text} m{i}{''.join(f'[{n}]' for n in shape)};")
        fields.append((f"m{i}", dtype, tuple(shape)))
    return f"struct {{ {' '.join(lines)} }}", np.dtype(fields, align=True)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(member=MEMBERS)
def test_any_plain_struct_is_laid_out_as_numpy_aligns_it(member):
    text, expected = spell([(member, [])])
    assert gputest.compile(f"typedef {text} S;").dtype("S") == expected


@pytest.mark.parametrize(
    ("declared", "shown"),
    [
        ("const real* __restrict__ in, unsigned n", "const real* in, unsigned int n"),
        ("float rows[][3], float** table", "float[3]* rows, float** table"),
        ("Body, Point* p, struct Declared* d, void* v", "Body, Point* p, Declared* d, void* v"),
        ("", ""),
    ],
)
def test_a_kernels_repr_has_its_parameters(declared, shown):
    kernel = gputest.compile(f"{TYPES} __global__ void k({declared}) {{}}").kernel("k")
    assert repr(kernel) == f"<Kernel k({shown})>"


def test_types_are_read_from_a_newer_architectures_debug_information(toolkit_from_12_8, host_code):
    source = TYPES + "__global__ void k(Body* bodies, real dt) { bodies->mass = dt; }" + host_code
    module = gputest.compile(source, options=["-arch=sm_100"], backend="cpu")
    assert repr(module.kernel("k")) == "<Kernel k(Body* bodies, real dt)>"
    assert module.dtype("Body") == gputest.compile(TYPES).dtype("Body")
