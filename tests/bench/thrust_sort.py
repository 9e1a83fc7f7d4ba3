"""Prints the seconds to a cached module's first checked sort, and those of a later sort.

It uses only what version 0.1.0 has, so that it can run on that too.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import gputest

SORTS = Path(__file__).parents[1] / "host" / "sorts.cu"


def seconds_to_sort(count, random, find_function):
    """New keys each time, since an exact repeat of a launch need not be checked again."""
    keys = random.integers(-(2**31), 2**31, count, np.int32)
    started = time.perf_counter()
    result = find_function()(keys)
    seconds = time.perf_counter() - started
    gputest.cmp(result, np.sort(keys))
    return seconds


def main(count, repeats):
    random = np.random.default_rng(0)
    gputest.info()
    print(seconds_to_sort(count, random, lambda: gputest.compile(SORTS).host("sorted")))
    function = gputest.compile(SORTS).host("sorted")
    later = [seconds_to_sort(count, random, lambda: function) for _ in range(repeats)]
    print(statistics.median(later))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
