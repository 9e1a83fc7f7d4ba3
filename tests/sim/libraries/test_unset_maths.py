"""The maths library may be given unset values, if what it returns is thrown away."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

UNARY = "sin cos tan sinpi asin acosh exp expm1 log log1p cbrt erf erfc erfinv tgamma lgamma j0 y1"
CALLS = [f"{name}(x)" for name in UNARY.split()]
CALLS += ["pow(x, x)", "atan2(x, x)", "fmod(x, x)", "hypot(x, x)", "(sincos(x, &s, &c), s + c)"]


@pytest.mark.parametrize("c_type", ["float", "double"])
def test_an_unset_argument_only_leaves_the_result_unset(cpu, c_type):
    cases = "".join(f"case {i}: y = {call}; break;" for i, call in enumerate(CALLS))
    source = f"""__global__ void k(int* out, int which, bool keep) {{
      T x, y = 0, s, c;
      if (which < 0) x = 1;
      switch (which) {{ {cases} }}
      *out = keep ? y : 7;
    }}"""
    launch = gputest.compile(source, defines={"T": c_type}).kernel("k")[1, 1]
    for which in range(len(CALLS)):
        cmp(launch(Out(1, np.int32), which, False)[0], 7)
        with pytest.raises(gputest.KernelError, match=r"^uninitialized in k: what this stores"):
            launch(Out(1, np.int32), which, True)
