"""The rich views, the pictures of mismatches, and a kernel's resources and timing."""

import io
import pickle
import sys
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import gputest
from gputest import ArgumentError, KernelError, MismatchError, Out, cmp, cmpWithinTolerance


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


def test_measure(backend):
    module = gputest.compile(SOURCE)
    launch = module.kernel("tiled")[1, 1]
    timing = gputest.measure(launch, Out(1, "f4"), i=0, repeats=5)
    assert len(timing.seconds) == 5
    assert 0 < timing.min <= timing.median <= timing.max
    assert timing.device_name == gputest.info().device_name
    assert len(gputest.measure(module.function("helper").run, [0, 1]).seconds) == 20
    with pytest.raises(KernelError):
        gputest.measure(launch, np.zeros(1, "f4"), 1)
    for bad in module.function("helper"), None:
        with pytest.raises(ArgumentError, match="measure takes a launch"):
            gputest.measure(bad, 0)
    with pytest.raises(ArgumentError, match="repeats must be"):
        gputest.measure(launch, repeats=0)


def test_a_result_can_be_pickled(cpu):
    result = gputest.compile(SOURCE).kernel("tiled")[1, 1](Out(1, "f4"), 0)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_timings_statistics():
    timing = gputest.Timing(seconds=(2e-6, 4e-3, 3.0), device_name="a GPU")
    assert repr(timing) == "<Timing 4 ms (2 µs to 3 s), over 3 launches on a GPU>"
    assert shown(timing)[-5:] == ["4 ms", "1.001 s", "1.413 s", "2 µs", "3 s"]


def mismatch(actual, expected):
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(actual, expected)
    return caught.value


def test_the_picture_marks_what_is_wrong_and_not_what_is_near():
    def redness(wrong_rows):
        expected = np.ones((1000, 1000), "f4")
        actual = expected + 1e-4
        actual[wrong_rows, 3::5] = 2
        pixels = np.asarray(Image.open(io.BytesIO(mismatch(actual, expected)._repr_png_())))
        rows = (pixels[..., :3] == (0xD6, 0x27, 0x28)).all(axis=2).sum(axis=1)
        return rows.sum(), np.average(np.arange(len(rows)), weights=rows)

    top, bottom, everywhere = map(redness, (slice(0, 250), slice(750, None), slice(None)))
    assert top[0] == pytest.approx(everywhere[0] / 4, rel=0.1)
    assert top[1] < everywhere[1] < bottom[1]


RECORDS = np.zeros(9, [("$x", "f4"), ("inner", [("v", "i2", (2, 2))], 3)])
RECORDS["inner"]["v"][4, 2, 1] = 1


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([1], [2]),
        (np.arange(10**5), 0),
        (np.zeros((4, 1, 30, 20), bool), True),
        ([[np.nan, np.nan]] * 2, np.inf),
        ([1e308, -1e308, 1j], 0),
        ([2**2000, 1], [0.5, 1]),
        (np.ones((3, 1), ml_dtypes.bfloat16), 2),
        (RECORDS, np.zeros_like(RECORDS)),
        (RECORDS.reshape(3, 3), 0),
    ],
)
def test_any_mismatch_can_be_drawn(actual, expected):
    assert mismatch(actual, expected)._repr_png_().startswith(b"\x89PNG")


def test_where_there_is_no_picture(monkeypatch):
    assert mismatch(1, 2)._repr_png_() is None
    assert mismatch([1], [1, 2])._repr_png_() is None
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert mismatch([1], [2])._repr_png_() is None


def test_a_pickled_mismatch_leaves_its_arrays_behind():
    with pytest.raises(MismatchError) as caught:
        cmp(np.ones(10**5), 0)
    pickled = pickle.dumps(caught.value)
    assert len(pickled) < 2000
    assert (str(pickle.loads(pickled)), pickle.loads(pickled).count) == (str(caught.value), 10**5)
