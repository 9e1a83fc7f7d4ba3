import statistics
import time

ROUNDS = 9


def medians(calls, repeats):
    """Seconds per call. The contenders take turns, so that a busy spell slows them all."""
    rounds = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, rounds, strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            times.append((time.perf_counter() - start) / repeats)
    return [statistics.median(times) for times in rounds]
