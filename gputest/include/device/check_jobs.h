/* What the cuda backend asks of the kernels in check_kernels.cu. Both sides include this.
 * Addresses are the device's, and one that is 0 switches its step off. */
#ifndef GT_CHECK_JOBS_H
#define GT_CHECK_JOBS_H

enum { GT_RED_ZONE_SIZE = 16384, GT_CHECK_BATCH = 8, GT_CHECK_THREADS = 256, GT_CHECK_STEPS = 4 };

enum {
  GT_COUNTER_HEAD,
  GT_COUNTER_TAIL,
  GT_COUNTER_CHANGED,
  GT_COUNTER_UNWRITTEN,
  GT_COUNTER_COUNT
};

/* Counts damaged bytes or unwritten elements. Offsets are from the start of the range examined. */
typedef struct {
  unsigned long long count, first, last;
} gt_check_counter;

typedef struct {
  unsigned long long data, size;
  unsigned long long head, tail; /* red zones: filled before the launch and examined after it */
  unsigned long long source;     /* before: copied to `data` */
  unsigned long long backup;     /* before: receives a copy of `data` */
  unsigned long long sink;       /* after: receives a copy of `data` */
  unsigned long long expected;   /* after: compared with `data` */
  unsigned long long counters;   /* GT_COUNTER_COUNT of them */
  unsigned long long spans;      /* three unsigned for each of an element's fields: a gt_span */
  unsigned long long written;    /* a byte for each field, set if any run has changed the field */
  unsigned red_zone_pattern;
  unsigned fill_pattern;  /* before: if not 0, fills `data` */
  unsigned element_size;  /* after: if not 0, fields that still hold the fill are counted */
  unsigned span_count;    /* 0 if an element is one field */
  unsigned smallest_span; /* smaller fields are skipped */
  unsigned unused;        /* in place of padding, so that jobs can be compared as bytes */
} gt_check_job;

/* In host memory. */
typedef struct {
  unsigned alarm;        /* set if any counter is not zero */
  long long nanoseconds; /* from the end of one check kernel to the start of the other */
} gt_check_signals;

typedef struct {
  gt_check_job jobs[GT_CHECK_BATCH]; /* one for each blockIdx.y */
  unsigned long long signals;
  unsigned long long clock; /* where the first kernel leaves the time for the second */
} gt_check_batch;

#endif
