"""What kernels print."""

import numpy as np
import pytest

import gputest


def test_each_format_is_printed_as_in_c(kernels, capsys):
    result = kernels.kernel("print_formats")[1, 1]("héllo\0".encode(), gputest.Out((), "i4"))
    assert result.printed.splitlines() == [
        "-1|    2|ff  |-1099511627776|z|1|100%",
        "1.50| 1.2e+03|0.25|7  |2.2|0042",
        "héllo|hé|  exactly8|h\ufffd||18446744073709551615",
    ]
    assert capsys.readouterr().out == result.printed
    assert result["count"] == 7


def test_many_lines_all_arrive(kernels):
    result = kernels.kernel("print_lines")[64, 256](100_000)
    assert result.printed_all
    assert sorted(result.printed.splitlines()) == sorted(f"line {i}" for i in range(100_000))


def test_lost_lines_are_reported_and_the_next_call_starts_clean(kernels):
    result = kernels.kernel("print_lines")[64, 256](600_000)
    *lines, last = result.printed.splitlines()
    assert not result.printed_all
    assert "output was lost" in last
    assert len(set(lines)) == len(lines) > 400_000
    after = kernels.kernel("print_lines")[1, 1](2)
    assert (after.printed, after.printed_all) == ("line 0\nline 1\n", True)


@pytest.mark.parametrize(
    "sources",
    [
        '#include <iostream>\n__global__ void k(int i) { std::printf("%d\\n", i); }',
        [
            "__device__ void say(int); __global__ void k(int i) { say(i); }",
            '__device__ void say(int i) { printf("%d\\n", i); }',
        ],
    ],
    ids=["nvcc", "linked"],
)
@pytest.mark.parametrize("options", [[], ["-G"]], ids=["optimised", "debug"])
def test_printf_works_under_nvcc(backend, sources, options):
    assert gputest.compile(sources, options=options).kernel("k")[1, 2](7).printed == "7\n7\n"


@pytest.mark.parametrize("linked", [False, True])
def test_values_held_across_printf_survive(backend, linked):
    source = """
    __global__ void k(float* x) {
      float held[48];
      for (int i = 0; i < 48; i++) held[i] = x[i];
      printf("%s %g\\n", "first", held[0]);
      for (int i = 0; i < 48; i++) x[47 - i] = held[i];
    }"""
    module = gputest.compile(["__device__ int other;", source] if linked else source)
    x = np.arange(48, dtype=np.float32)
    result = module.kernel("k")[1, 1](x)
    assert result.printed == "first 0\n"
    gputest.cmp(result["x"], x[::-1])
