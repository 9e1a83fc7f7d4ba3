"""The HTML views of modules, kernels, findings, arrays and timings."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import gputest
from gputest import KernelError


def shown(thing):
    """The text of each element, which also shows that the markup is well formed."""
    root = ElementTree.fromstring(f"<all>{thing._repr_html_()}</all>")
    assert {node.tag for node in root.iter()} <= {
        *("all", "div", "b", "span", "pre", "table", "thead", "tbody", "tr", "th", "td")
    }
    return ["".join(node.itertext()) for node in root.iter()]


SOURCE = """\
__constant__ int weights[2];
__device__ int helper(int i) { return weights[i]; }
template <class T> __global__ void generic(T* x) {}
__global__ void __launch_bounds__(128) tiled(float* x, int i) {
  __shared__ float tile[100];
  float spilt[64];
  for (int j = 0; j < 64; j++) tile[j] = spilt[j ^ i] = j;
  __syncthreads();
  x[i] = tile[i] + spilt[i];  // <script>&
}
"""


def test_a_kernels_resources(backend):
    kernel = gputest.compile(SOURCE).kernel("tiled")
    used = kernel.resources
    assert (used.shared_bytes, used.max_threads) == (400, 128)
    if backend == "cuda":
        assert 8 <= used.registers <= 255
        assert used.local_bytes >= 256
    else:
        assert (used.registers, used.local_bytes) == (None, None)
    assert ("registers" in shown(kernel)) == (backend == "cuda")


def test_resources_come_from_the_driver(double, kernels_path):
    kernel = gputest.compile(kernels_path).kernel("increment")
    assert kernel.resources == gputest.Resources(16, 0, 0, 1024)
    assert {"registers", "16"} <= set(shown(kernel))


def test_a_module_lists_what_it_has(backend):
    cells = shown(gputest.compile(SOURCE, name="<b>"))
    assert {"tiled(float* x, int i)", "400", "generic", "helper", "weights"} <= set(cells)
    assert "<b>" in cells[0]
    assert "twice(int x)" in shown(gputest.compile("int twice(int x) { return 2 * x; }"))[0]


def test_a_module_is_shown_with_no_gpu(python):
    script = "print('increment' in gputest.compile(KERNELS)._repr_html_())"
    assert python(script, GPUTEST_BACKEND="cuda", CUDA_VISIBLE_DEVICES="") == "True"


def test_a_finding_shows_its_line_among_the_others(backend):
    with pytest.raises(KernelError) as caught:
        gputest.compile(SOURCE).kernel("tiled")[1, 1](np.zeros(1, "f4"), 1)
    texts = shown(caught.value)
    assert texts == shown(caught.value.findings[0])
    assert " 9    x[i] = tile[i] + spilt[i];  // <script>&" in texts
    assert " 8    __syncthreads();" in texts
    assert "Check the index" in texts[0]
    assert pickle.loads(pickle.dumps(caught.value)).findings == caught.value.findings
    assert "text" in shown(gputest.Finding(kind="race", message="text"))[0]


def test_source_text_and_names_stay_text(cpu):
    tag = "<img src=x onerror=alert(1)>"
    source = f"""template <class img> __device__ img same(img x) {{ return x; }}
        template <class img> struct Box {{ img x; }}; struct img {{}};
        __global__ void k(Box<img>* box, int* out) {{  // {tag}
          printf("{tag}");
          assert(!"{tag}");
        }}"""
    module = gputest.compile(source, name=tag)
    with pytest.raises(gputest.KernelError) as caught:
        module.kernel("k")[1, 1](None, None)
    array = gputest.zeros(1, [(tag, "i4")])
    for shown in module, module.kernel("k"), caught.value, array:
        assert "&lt;" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


def test_a_device_array(device):
    array = gputest.to_device(np.arange(6, dtype="i2").reshape(2, 3))
    assert shown(array)[0] == f"DeviceArray (2, 3) int16 on {device}:0[[0 1 2]\n [3 4 5]]"
    assert "[3 4 5]" in shown(array[1])
    assert "it begins [0 0 0" in shown(gputest.zeros(2**24 + 1, "u1"))[0]
    array.free()
    assert "freed" in shown(array)[0]


def test_a_timings_statistics():
    timing = gputest.Timing(seconds=(2e-6, 4e-3, 3.0), device_name="a GPU")
    assert repr(timing) == "<Timing 4 ms (2 µs to 3 s), over 3 launches on a GPU>"
    assert shown(timing)[-5:] == ["4 ms", "1.001 s", "1.413 s", "2 µs", "3 s"]
