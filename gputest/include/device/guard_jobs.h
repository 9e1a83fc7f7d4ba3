/* What the cuda backend asks of the kernels in guard_kernels.cu. Both sides include this.
 * Addresses are the device's, and one that is 0 switches its step off. */
#ifndef GT_GUARD_JOBS_H
#define GT_GUARD_JOBS_H

enum { GT_GUARD_SIZE = 16384, GT_GUARD_BATCH = 8, GT_GUARD_THREADS = 256, GT_GUARD_STEPS = 4 };

enum {
  GT_GUARD_COUNTER_HEAD,
  GT_GUARD_COUNTER_TAIL,
  GT_GUARD_COUNTER_CHANGED,
  GT_GUARD_COUNTER_UNWRITTEN,
  GT_GUARD_COUNTER_COUNT
};

/* Counts damaged bytes or unwritten elements. Offsets are from the start of the range examined. */
typedef struct {
  unsigned long long count, first, last;
} gt_guard_counter;

typedef struct {
  unsigned long long data, size;
  unsigned long long head, tail; /* guard zones: filled before the launch and examined after it */
  unsigned long long source;     /* before: copied to `data` */
  unsigned long long backup;     /* before: receives a copy of `data` */
  unsigned long long sink;       /* after: receives a copy of `data` */
  unsigned long long expected;   /* after: compared with `data` */
  unsigned long long counters;   /* GT_GUARD_COUNTER_COUNT of them */
  unsigned long long spans;      /* three unsigned for each of an element's fields: a gt_span */
  unsigned long long written;    /* a byte for each field, set if any run has changed the field */
  unsigned guard_pattern;
  unsigned fill_pattern;  /* before: if not 0, fills `data` */
  unsigned element_size;  /* after: if not 0, fields that still hold the fill are counted */
  unsigned span_count;    /* 0 if an element is one field */
  unsigned smallest_span; /* smaller fields are skipped */
  unsigned unused;        /* in place of padding, so that jobs can be compared as bytes */
} gt_guard_job;

/* In host memory. */
typedef struct {
  unsigned alarm;        /* set if any counter is not zero */
  long long nanoseconds; /* from the end of one guard kernel to the start of the other */
} gt_guard_signals;

typedef struct {
  gt_guard_job jobs[GT_GUARD_BATCH]; /* one for each blockIdx.y */
  unsigned long long signals;
  unsigned long long clock; /* where the first kernel leaves the time for the second */
} gt_guard_batch;

#endif
