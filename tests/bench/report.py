"""Prints the rows."""

import os
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import gputest
from gputest import _devices


def amount(seconds):
    unit, scale = next(
        (pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if abs(seconds) >= pair[1]),
        ("ns", 1e-9),
    )
    return f"{number(seconds / scale)} {unit}"


def number(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def shown(sample):
    return amount(sample.median) + ("" if sample.spread is None else f" ±{sample.spread:.0%}")


def row(work, ours="", peer="", theirs="", verdict=""):
    print(f"{work:40} {ours:>14}  {peer:26} {theirs:>14}  {verdict}".rstrip(), flush=True)


def judged(text, target, is_met):
    return f"{text} (target {target}: {'met' if is_met else 'MISSED'})"


def speed_up(ratio, at_least=None):
    text = f"{number(ratio)} times as fast"
    return judged(text, f"{at_least:,}", ratio >= at_least) if at_least else text


def faster(work, ours, peer, theirs, at_least=None):
    row(work, shown(ours), peer, shown(theirs), speed_up(theirs.median / ours.median, at_least))


def overhead(ratio, at_most=None):
    text = f"{number(ratio)} times its time"
    return judged(text, at_most, ratio <= at_most) if at_most else text


def slower(work, ours, peer, theirs, at_most=None):
    row(work, shown(ours), peer, shown(theirs), overhead(ours.median / theirs.median, at_most))


def skipped(work, peer, reason="it is not installed"):
    row(work, "", peer, "", f"skipped: {reason}")


def _versions(packages):
    for package in packages:
        try:
            yield f"{package} {version(package)}"
        except PackageNotFoundError:
            continue


def heading(title, *packages, uses_device=True, has_times=True):
    cores = len(os.sched_getaffinity(0))
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = [f"{cores} core{'s' * (cores > 1)}", processor[1] if processor else ""]
    if uses_device:
        info = gputest.info()
        facts += [info.device_name, info.toolkit.partition(" (")[0]]
    print(f"\n{title}\n{', '.join(filter(None, [*facts, *_versions(['numpy', *packages])]))}")
    if has_times:
        row("", "gputest")


def has_gpu(work):
    """Says so if there is none."""
    with gputest.config(backend="cuda"):
        problem = _devices.current().hardware.problem
    if problem:
        print(f"\n{work}\nskipped: there is no GPU")
    return not problem
