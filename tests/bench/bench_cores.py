"""How the cpu backend speeds up with more cores."""

import itertools
import os

import gputest
from tests.bench import report
from tests.bench.timing import in_turns
from tests.bench.workloads import Workload

SIZES = {  # with checks off, and on
    "add": (2**23, 2**22),
    "product": (640, 320),
    "reduction": (2**22, 2**20),
    "histogram": (2**21, 2**19),
    "stencil": (2048, 1024),
    "mandelbrot": (2048, 1024),
}
MOST_THREADS = 16
USUAL_TARGET, CHECKED_TARGETS = 12, {"histogram": 6, "stencil": 10}


def start_worker(threads):
    """Each device index has a worker of its own."""
    os.environ["GPUTEST_CPU_THREADS"] = str(threads)
    with gputest.config(device=threads):
        gputest.info()


def run(work, threads, checks):
    with gputest.config(device=threads, checks=checks):
        return work.launcher()()


def main():
    gputest.configure(backend="cpu")
    most = min(len(os.sched_getaffinity(0)), MOST_THREADS)
    report.heading(f"The cpu backend on {most} cores and on one: the kernel's own time")
    counts = sorted({most, *(count for count in (1, 2, 4, 8) if count < most)})
    for threads in counts:
        start_worker(threads)
    for checks, (name, sizes) in itertools.product([False, True], SIZES.items()):
        work = Workload.of(name, sizes[checks])
        work.verify(run(work, most, checks)[0])
        samples = in_turns([lambda n=n, w=work, c=checks: run(w, n, c).seconds for n in counts], 5)
        label = f"{work.label}, {'all checks' if checks else 'checks=False'}"
        aim = CHECKED_TARGETS.get(name, USUAL_TARGET) if checks else USUAL_TARGET
        aim = aim if most == MOST_THREADS else None
        report.faster(label, samples[-1], "one core", samples[0], aim)
        ratios = (
            f"{n}: {samples[0].median / s.median:.1f}" for n, s in zip(counts, samples, strict=True)
        )
        report.row(f"  by cores, {', '.join(ratios)}")


if __name__ == "__main__":
    main()
