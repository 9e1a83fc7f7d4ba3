// The two kernels that run before and after the one under test. They move small arguments between
// pinned host memory and the device, which is quicker than a copy engine, and they make the checks.
#include "check_jobs.h"

typedef unsigned long long u64;

// Without it, NVRTC has each thread copy the whole batch to local memory, in order to index it.
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

namespace {

struct __align__(16) chunk {
  u64 low, high;
};

__device__ u64 first_index() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ u64 index_step() { return (u64)gridDim.x * blockDim.x; }

template <class T>
__device__ T& at(u64 address) {
  return *reinterpret_cast<T*>(address);
}

#ifdef __CUDACC__
__device__ long long nanoseconds_now() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}
#endif

// A pattern is aligned to the address space: its lowest byte is at each multiple of four.
__device__ unsigned char pattern_byte(unsigned pattern, u64 address) {
  return (unsigned char)(pattern >> 8 * (address % 4));
}

__device__ chunk pattern_chunk(unsigned pattern) {
  u64 twice = (u64)pattern << 32 | pattern;
  return {twice, twice};
}

// Shares `size` bytes among the threads, by offset: whole chunks where they are aligned, and single
// bytes at both ends. `other` is a second address that must be aligned too.
template <class OnChunk, class OnByte>
__device__ void sweep(u64 address, u64 other, u64 size, OnChunk on_chunk, OnByte on_byte) {
  u64 lead = (0 - address) % sizeof(chunk);
  if (lead > size || (address ^ other) % sizeof(chunk)) lead = size;
  u64 chunks = (size - lead) / sizeof(chunk), covered = chunks * sizeof(chunk);
  for (u64 i = first_index(); i < chunks; i += index_step()) on_chunk(lead + i * sizeof(chunk));
  for (u64 i = first_index(); i < size - covered; i += index_step())
    on_byte(i < lead ? i : i + covered);
}

template <class T>
__device__ void move(u64 from, u64 to, u64 also_to) {
  T value = at<T>(from);
  at<T>(to) = value;
  if (also_to) at<T>(also_to) = value;
}

// `also_to`, if given, is aligned as `to` is.
__device__ void copy(u64 from, u64 to, u64 also_to, u64 size) {
  sweep(
      from, to, size, [=](u64 i) { move<chunk>(from + i, to + i, also_to ? also_to + i : 0); },
      [=](u64 i) { move<char>(from + i, to + i, also_to ? also_to + i : 0); });
}

__device__ void fill(u64 address, u64 size, unsigned pattern) {
  sweep(
      address, address, size, [=](u64 i) { at<chunk>(address + i) = pattern_chunk(pattern); },
      [=](u64 i) { at<unsigned char>(address + i) = pattern_byte(pattern, address + i); });
}

// One thread's share of a counter.
struct counter {
  gt_check_counter own = {0, ~0ull, 0};

  __device__ void add(u64 offset) {
    own.count++;
    if (offset < own.first) own.first = offset;
    if (offset > own.last) own.last = offset;
  }

  __device__ void publish(const gt_check_job& job, int which, u64 signals) const {
    if (own.count == 0) return;
    gt_check_counter& total = at<gt_check_counter>(job.counters + which * sizeof(gt_check_counter));
    if (atomicAdd(&total.count, own.count) == 0) at<volatile gt_check_signals>(signals).alarm = 1;
    atomicMin(&total.first, own.first);
    atomicMax(&total.last, own.last);
  }
};

// Compares with the bytes at `expected`, or with `pattern` if that is 0.
__device__ counter find_changes(u64 address, u64 size, u64 expected, unsigned pattern) {
  counter changes;
  auto on_byte = [&](u64 i) {
    unsigned char wanted =
        expected ? at<unsigned char>(expected + i) : pattern_byte(pattern, address + i);
    if (at<unsigned char>(address + i) != wanted) changes.add(i);
  };
  auto on_chunk = [&](u64 i) {
    chunk found = at<chunk>(address + i);
    chunk wanted = expected ? at<chunk>(expected + i) : pattern_chunk(pattern);
    if (found.low != wanted.low || found.high != wanted.high)
      for (u64 byte = 0; byte < sizeof(chunk); byte++) on_byte(i + byte);
  };
  sweep(address, expected ? expected : address, size, on_chunk, on_byte);
  return changes;
}

__device__ bool holds_pattern(u64 address, unsigned size, unsigned pattern) {
  if ((address | size) % 4 == 0 && at<unsigned>(address) != pattern) return false;
  for (u64 byte = address; byte < address + size; byte++)
    if (at<unsigned char>(byte) != pattern_byte(pattern, byte)) return false;
  return true;
}

__device__ counter find_unwritten(const gt_check_job& job) {
  counter elements;
  unsigned fields = job.span_count ? job.span_count : 1;
  for (u64 i = first_index(); i * job.element_size < job.size; i += index_step()) {
    bool counted = false;
    for (unsigned field = 0; field < fields; field++) {
      const unsigned* span = reinterpret_cast<const unsigned*>(job.spans) + 3 * field;
      u64 offset = i * job.element_size + (job.span_count ? span[0] : 0);
      unsigned size = job.span_count ? span[1] : job.element_size;
      u64 mark = job.written + i * fields + field;
      if (size < job.smallest_span || !holds_pattern(job.data + offset, size, job.fill_pattern)) {
        if (job.written) at<bool>(mark) = true;
      } else if (!counted && !(job.written && at<bool>(mark))) {
        elements.add(offset);
        counted = true;
      }
    }
  }
  return elements;
}

}  // namespace

extern "C" __global__ void gputest_before(const IN_PLACE gt_check_batch batch) {
  const gt_check_job job = batch.jobs[blockIdx.y];
  if (job.source)
    copy(job.source, job.data, job.backup, job.size);
  else if (job.backup)
    copy(job.data, job.backup, 0, job.size);
  if (job.fill_pattern) fill(job.data, job.size, job.fill_pattern);
  if (job.head) fill(job.head, GT_RED_ZONE_SIZE, job.red_zone_pattern);
  if (job.tail) fill(job.tail, GT_RED_ZONE_SIZE, job.red_zone_pattern);
  if (job.counters && first_index() < GT_COUNTER_COUNT)
    at<gt_check_counter>(job.counters + first_index() * sizeof(gt_check_counter)) = counter().own;
  if (batch.clock && threadIdx.x == 0) at<volatile long long>(batch.clock) = nanoseconds_now();
}

extern "C" __global__ void gputest_after(const IN_PLACE gt_check_batch batch) {
  // In a small launch, each step has blocks of its own, so that their waits for memory overlap.
  auto is_mine = [](unsigned step) { return step % gridDim.z == blockIdx.z; };
  if (batch.clock && is_mine(1) && blockIdx.y == 0 && first_index() == 0) {
    long long now = nanoseconds_now();
    at<volatile gt_check_signals>(batch.signals).nanoseconds = now - at<long long>(batch.clock);
  }
  const gt_check_job job = batch.jobs[blockIdx.y];
  if (job.sink && is_mine(0)) copy(job.data, job.sink, 0, job.size);
  if (job.head && is_mine(1))
    find_changes(job.head, GT_RED_ZONE_SIZE, 0, job.red_zone_pattern)
        .publish(job, GT_COUNTER_HEAD, batch.signals);
  if (job.tail && is_mine(2))
    find_changes(job.tail, GT_RED_ZONE_SIZE, 0, job.red_zone_pattern)
        .publish(job, GT_COUNTER_TAIL, batch.signals);
  if (job.expected && is_mine(3))
    find_changes(job.data, job.size, job.expected, 0)
        .publish(job, GT_COUNTER_CHANGED, batch.signals);
  if (job.element_size && is_mine(3))
    find_unwritten(job).publish(job, GT_COUNTER_UNWRITTEN, batch.signals);
}
