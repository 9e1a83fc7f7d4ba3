"""Accesses by whole warps, which the race check logs, against a brute-force model."""

import collections
import itertools
import re

import numpy as np
import pytest
import warp_programs
from warp_programs import BLOCK_SIZE, BLOCKS, FIRST_LINE, random_program

import gputest

SEEDS = range(1000)


def findings_of(launch, *arguments):
    try:
        with gputest.config(checks=["race"]):
            launch(*arguments)
    except gputest.KernelError as error:
        return error.findings
    return []


def sides(finding):
    return frozenset(
        (side.block[0] * BLOCK_SIZE + side.thread[0], side.line - FIRST_LINE)
        for side in (finding, finding.other)
    )


@pytest.mark.parametrize("has_warp_barriers", [True, False])
def test_a_program_races_just_where_the_model_says(cpu, has_warp_barriers):
    """A cell keeps fewer records in a kernel whose barriers are all of the block."""
    source = warp_programs.SOURCE
    source = source if has_warp_barriers else re.sub(r"__syncwarp\(.*?\)", "", source)
    launch = gputest.compile(source).kernel("run")[BLOCKS, BLOCK_SIZE]
    tally = collections.Counter()
    for seed in SEEDS:
        program = random_program(seed, has_warp_barriers)
        races, is_certain = warp_programs.races(program)
        found = {sides(finding) for finding in findings_of(launch, *program.arguments())}
        assert found <= races, f"a false alarm with seed {seed}"
        assert found or not is_certain, f"a race was missed with seed {seed}"
        tally[program.is_shared, bool(races)] += is_certain or not races
    assert len(tally) == 4
    assert min(tally.values()) > len(SEEDS) / 10, tally


LONG = """
// Every thread reads many elements. Then the last one overwrites `victim`.
__global__ void reread(float* a, const int* order, int n, int rounds, int victim, float* sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < rounds; k++) {
    int at = i * rounds + k;
    sum += a[order ? order[at] : at];
  }
  if (i == n - 1 && victim >= 0) a[victim] = 2;
  sums[i] = sum;
}

// Only one thread reads the last element, in the first of many rounds with no barrier.
__global__ void long_phase(int rounds, int victim, int* sums) {
  __shared__ int tile[257];
  int t = threadIdx.x, sum = 0;
  tile[t] = tile[256] = 1;
  __syncthreads();
  for (int k = 0; k < rounds; k++) sum += tile[k == 0 && t == 77 ? 256 : t * k % 256];
  if (t == 255 && victim >= 0) tile[victim] = 2;
  sums[t] = sum;
}

// The loop's reads are copies of one operation. Each element is read by one thread.
__global__ void unrolled(int victim, int* sums) {
  __shared__ int tile[8][64];
  int t = threadIdx.x, sum = 0;
  for (int k = 0; k < 8; k++) tile[k][t] = 1;
  __syncthreads();
  for (int k = 0; k < 7; k++) sum += tile[k][t ^ 1];
  sum += tile[7][t ^ 1];
  if (t == 63 && victim >= 0) tile[victim / 64][victim % 64] = 2;
  sums[t] = sum;
}

// The last thread stores what thread 5 stored last. That races only with the earlier values.
__global__ void accumulate(int* a, int rounds, int step) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < rounds; k++) a[i] = 1 + k * step * (i != 6);
  if (i == 127) a[5] = 1 + (rounds - 1) * step;
  if (i == 127) a[6] = 1;
}
"""


def line_of(text):
    return LONG[: LONG.index(text)].count("\n") + 1


@pytest.mark.parametrize("is_regular", [True, False])
def test_the_reader_is_known_after_any_number_of_reads(cpu, is_regular):
    """Regular reads are predicted, and others fill the log so that it has to be replayed."""
    threads, rounds = 4096, 128
    reads = threads * rounds
    unique = [5, 33 * rounds + 1, reads // 2, reads - rounds - 1]
    order = np.random.default_rng(0).integers(0, 64, reads, np.int32)
    order[unique] = 64 + np.arange(len(unique))
    a = np.ones(reads if is_regular else 128, np.float32)
    launch = gputest.compile(LONG).kernel("reread")[threads // 256, 256]
    arguments = a, None if is_regular else order, threads, rounds
    gputest.cmp(launch(*arguments, -1, gputest.Out(threads, np.float32))[-1], rounds)
    for read in unique:
        victim = read if is_regular else int(order[read])
        (finding,) = findings_of(launch, *arguments, victim, gputest.Out(threads, np.float32))
        (reader,) = (side for side in (finding, finding.other) if side.line == line_of("sum += a["))
        assert (finding.offset, finding.count) == (4 * victim, 1)
        assert (reader.block[0], reader.thread[0]) == divmod(read // rounds, 256)


@pytest.mark.parametrize("rounds", [1, 100, 5000])
def test_a_read_of_shared_memory_is_kept_until_the_barrier(cpu, rounds):
    launch = gputest.compile(LONG).kernel("long_phase")[1, 256]
    gputest.cmp(launch(rounds, -1, gputest.Out(256, np.int32))[-1], rounds)
    (finding,) = findings_of(launch, rounds, 256, gputest.Out(256, np.int32))
    assert {side.thread[0] for side in (finding, finding.other)} == {77, 255}


def test_each_read_of_an_unrolled_loop_is_kept(cpu):
    launch = gputest.compile(LONG).kernel("unrolled")[1, 64]
    gputest.cmp(launch(-1, gputest.Out(64, np.int32))[-1], 8)
    for row, column in itertools.product(range(8), (0, 31, 40)):
        (finding,) = findings_of(launch, 64 * row + column, gputest.Out(64, np.int32))
        (reader,) = (side for side in (finding, finding.other) if side.thread[0] != 63)
        assert (finding.offset, reader.thread[0]) == (4 * (64 * row + column), column ^ 1)
        assert reader.line == line_of("sum += tile[7]" if row == 7 else "sum += tile[k][t ^ 1]")


@pytest.mark.parametrize("rounds", [2, 3, 3000])
def test_the_log_knows_which_stores_changed_a_value(cpu, rounds):
    launch = gputest.compile(LONG).kernel("accumulate")[2, 64]
    assert not findings_of(launch, np.zeros(128, np.int32), rounds, 0)
    (finding,) = findings_of(launch, np.zeros(128, np.int32), rounds, 1)
    assert finding.offset == 4 * 5
