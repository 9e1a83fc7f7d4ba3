"""The edit loop of a Thrust source, beside nvcc's build of that source into a program."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gputest
from gputest import _devices, _toolkit
from tests.bench import report
from tests.bench.timing import Sample, python, seconds_of

NBODY = Path(__file__).parents[2] / "kernels" / "nbody" / "nbody.cu"
STEP = "atomicAdd(&counts[pixel(body.y) * size + pixel(body.x)], 1)"
MAIN = "\nint main() { return render(draw_bodies(1, 0), 1, 1)[0]; }\n"
BODIES, SIZE, ROUNDS = 10, 4, 3


def edit(source, weight):
    """Each body then counts `weight` times."""
    text = NBODY.read_text()
    assert STEP in text
    source.write_text(text.replace(STEP, STEP.replace("1)", f"{weight})")) + MAIN)


def answer(source, weight):
    """In a new process, whose worker has started."""
    bodies = [(i / BODIES, 0, 0, 0) for i in range(BODIES)]
    expected = weight * np.bincount([i * SIZE // BODIES for i in range(BODIES)], minlength=SIZE**2)
    counts = gputest.zeros(SIZE**2, np.int32)
    started = time.perf_counter()
    module = gputest.compile(source)
    gputest.cmp(module.host("render")(bodies, SIZE, 1)[::3], expected)
    answered = time.perf_counter()
    module.function("CountPixel::operator()")(module.new("CountPixel", SIZE, counts), bodies)
    gputest.cmp(counts, expected)
    print(answered - started, time.perf_counter() - answered)


def build_with_nvcc(source, architecture):
    """The wheels keep their libraries where their nvcc does not look."""
    nvcc, program = Path(_toolkit.installation().nvcc), source.with_suffix("")
    libraries = f"-L{nvcc.parents[1] / 'lib'}"
    subprocess.run([nvcc, f"-arch=sm_{architecture}", libraries, source, "-o", program], check=True)


def time_backend(backend, folder):
    source = Path(folder, f"{backend}.cu")
    with gputest.config(backend=backend):
        architecture = _devices.current().hardware.capability or 80
    settings = {"GPUTEST_BACKEND": backend, "GPUTEST_CACHE_DIR": os.path.join(folder, "cache")}
    rounds = []
    for weight in range(1, ROUNDS + 2):
        edit(source, weight)
        ours = map(float, python("-m", __spec__.name, source, weight, **settings).split())
        rounds.append([*ours, seconds_of(lambda: build_with_nvcc(source, architecture))])
    first, further, nvcc = map(Sample.of, zip(*rounds[1:], strict=True))
    report.slower(f"an edit, to its answer on {backend}", first, "nvcc", nvcc, 1.0)
    report.slower("  then a constructor and a functor", further, "nvcc", nvcc, 0.25)


def main():
    report.heading("Editing a Thrust source")
    if not _toolkit.installation().nvcc:
        return report.skipped("an edit, to its answer", "nvcc")
    with tempfile.TemporaryDirectory() as folder:
        for backend in dict.fromkeys([gputest.info().backend, "cpu"]):
            time_backend(backend, folder)


if __name__ == "__main__":
    answer(Path(sys.argv[1]), int(sys.argv[2])) if sys.argv[1:] else main()
