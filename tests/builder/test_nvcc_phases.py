"""The builder runs nvcc's commands for a CUDA object itself, the host's beside the device's."""

import pytest

import gputest

SOURCE = """
#ifdef __CUDA_ARCH__
#include <device$#.h>
#else
#include <host$#.h>
#endif
namespace {
__device__ int hidden;
__global__ void store() { hidden = VALUE; }
}
int both() {
  int stored;
  store<<<1, 1>>>();
  cudaMemcpyFromSymbol(&stored, hidden, sizeof stored);
  return 10 * stored + VALUE;
}
"""


@pytest.mark.parametrize(
    "others", [[], pytest.param(["int other() { return 0; }"], marks=pytest.mark.slow)]
)
def test_an_edit_to_a_header_that_one_side_reads_is_noticed(backend, tmp_path, others):
    for side, value, expected in (None, 1, 11), ("host", 2, 12), ("device", 3, 32):
        for name in [side] if side else ["host", "device"]:
            (tmp_path / f"{name}$#.h").write_text(f"#define VALUE {value}\n")
        module = gputest.compile([SOURCE, *others], options=["-isystem", str(tmp_path)])
        assert module.host("both")() == expected


@pytest.mark.parametrize("test", ["ifdef", "ifndef"])
def test_an_error_that_one_side_sees_is_reported_once(cpu, test):
    source = f"__global__ void k() {{}}\nvoid f() {{\n#{test} __CUDA_ARCH__\n  wrong;\n#endif\n}}"
    with pytest.raises(gputest.CompileError, match=r'\(4\): error: .*"wrong"') as caught:
        gputest.compile(source).host("f")
    assert str(caught.value).count("error: ") == 1
