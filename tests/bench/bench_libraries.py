"""What the checks cost on the cpu backend for library code, on one core."""

from functools import partial

import numpy as np

import gputest
from tests.bench import report
from tests.bench.timing import keep_to_one_core, race
from tests.bench.workloads import BLOCK, SOURCES

TARGET = 10


def keys(count):
    return np.random.default_rng(0).integers(-1000, 1000, count, np.int32)


def scan(module, count):
    given, launch = keys(count), module.kernel("scan_tiles")[count // BLOCK, BLOCK]
    expected = given.reshape(-1, BLOCK).cumsum(1, dtype=np.int32).ravel()
    return lambda: launch(given)[0], lambda result: gputest.cmp(result, expected)


def sort(module, count):
    given, launch = keys(count), module.kernel("sort_tiles")[count // (4 * BLOCK), BLOCK]
    expected = np.sort(given.reshape(-1, 4 * BLOCK)).ravel()
    return lambda: launch(given)[0], lambda result: gputest.cmp(result, expected)


def draw(state, module, count):
    def verify(means):
        assert abs(means.mean() - 1) < 0.02
        assert abs(means.std() - (2 / 64) ** 0.5) < 0.02

    launch = module.kernel(f"draw<{state}>")[count // BLOCK, BLOCK]
    return lambda: launch(gputest.Out(count, np.float32))[0], verify


WORKS = {
    "cooperative groups' scan": (scan, 2**17),
    "CUB's block radix sort": (sort, 2**15),
    "curand, XORWOW": (partial(draw, "curandStateXORWOW"), 2**12),
    "curand, Philox": (partial(draw, "curandStatePhilox4_32_10"), 2**12),
}


def under(checks, call):
    with gputest.config(checks=checks):
        return call()


def main():
    keep_to_one_core()
    gputest.configure(backend="cpu")
    report.heading("Library code on one core of the cpu backend, with all checks and with none")
    module = gputest.compile(SOURCES / "libraries.cu")
    for name, (make, count) in WORKS.items():
        for size in count, 10 * count:
            call, verify = make(module, size)
            calls = [partial(under, checks, call) for checks in (True, False)]
            for each in calls:
                verify(each())
            checked, unchecked = race(calls, 5)
            report.slower(f"{name}, {size:,}", checked, "checks=False", unchecked, TARGET)


if __name__ == "__main__":
    main()
