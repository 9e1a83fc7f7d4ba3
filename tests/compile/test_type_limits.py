"""Types that are too large or too deep to describe."""

import numpy as np
import pytest

import gputest
from gputest import UnsupportedError, cmp

pytestmark = pytest.mark.usefixtures("cpu")


def test_a_type_with_too_many_members_spoils_only_its_kernel():
    source = """template <int N> struct Tree { Tree<N - 1> left, right; };
    template <> struct Tree<0> { char leaf; };
    __global__ void large(Tree<16>* p) { *(char*)&p->left = 1; }
    __global__ void small(Tree<1>* p) { p->right.leaf = 1; }"""
    module = gputest.compile(source)
    with pytest.raises(UnsupportedError, match=r"more than 65536 members\. Take a void\*"):
        module.kernel("large")[1, 1](np.zeros(1 << 16, "u1"))
    cmp(module.kernel("small")[1, 1](np.zeros(2, "u1"))[0], [0, 1])


def test_a_long_chain_of_pointers_loses_no_type():
    structs = "".join(f"struct S{i} {{ S{i - 1}* next; short own; }};\n" for i in range(1, 400))
    kernels = "".join(f"__global__ void k{i}(S{i}* p) {{ p->own = 1; }}\n" for i in (399, 272, 271))
    walk = "__global__ void walk(S399* p) { p" + "->next" * 399 + "->own = 1; }\n"
    module = gputest.compile(f"struct S0 {{ short own; }};\n{structs}{walk}{kernels}")
    for i in (272, 271):
        with pytest.raises(gputest.ArgumentError, match="structured array"):
            module.kernel(f"k{i}")[1, 1](np.zeros(4, "f4"))


def test_a_struct_too_large_to_lay_out_is_refused():
    source = "struct S { char a[1 << 28]; int n; }; __global__ void k(S* p) { p->n = 1; }"
    with pytest.raises(UnsupportedError, match="more than 16777216 fields and elements"):
        gputest.compile(source).kernel("k")[1, 1](np.zeros((1 << 28) + 4, "u1"))
