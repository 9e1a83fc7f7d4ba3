/* A launch and its outcome, as plain data that crosses between the two processes. */
#ifndef GT_BACKEND_LAUNCH_H
#define GT_BACKEND_LAUNCH_H

#include "report/causes.h"
#include "sim/options.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GT_MAX_BUFFERS = 4096,
    GT_MAX_PARAMETERS = 4096,
    GT_MAX_PARAMETER_BYTES = 32768,
    GT_MAX_VARIABLES = 4096,
    GT_MAX_FINDINGS = 16,
    GT_MAX_BACKTRACE = 64,
    GT_MAX_HOST_RESULTS = 64,
    GT_NO_BUFFER = -1,
};

/* A field within an element. */
typedef struct {
    uint32_t offset, size;
    uint32_t is_opaque; /* a union, a run of bit-fields or raw bytes, which may hold padding */
} gt_span;

/* Memory that the kernel is given. */
typedef struct {
    /* If 0, the bytes are in the window: the backend finds room for them on the device, and copies
     * them back unless they are const. For host code, they are in the channel's file. */
    uint64_t allocation;
    uint64_t offset, size; /* within the allocation or the window */
    uint32_t element_size;
    uint32_t spans, span_count; /* an element's fields, in the window; none if an element is one */
    bool is_const;
    bool is_output; /* has no contents yet, and must be written in full */
} gt_buffer;

/* An element's fields. `whole` is room for them if the element is one. */
static inline const gt_span *gt_buffer_fields(const gt_buffer *buffer, const char *window,
                                              gt_span *whole, size_t *count) {
    *whole = (gt_span){.size = buffer->element_size};
    *count = buffer->span_count ? buffer->span_count : 1;
    return buffer->span_count ? (const gt_span *)(window + buffer->spans) : whole;
}

typedef struct {
    uint32_t offset; /* of its value in `parameter_bytes` */
    int32_t buffer;  /* whose address the backend puts there, or GT_NO_BUFFER */
    bool is_pointer;
} gt_slot;

typedef struct {
    uint64_t address, size;
} gt_range;

typedef struct {
    uint32_t grid[3], block[3], shared_bytes; /* a grid with a 0 in it runs no thread */
} gt_shape;

typedef enum {
    GT_HOST_OPEN, /* runs the library's constructors */
    GT_HOST_CALL,
    GT_HOST_CLOSE, /* runs its destructors */
} gt_host_step;

typedef struct {
    gt_host_step step;
    bool is_program;      /* the call is of main */
    uint32_t environment; /* in the window; see base/environment.h */
    char symbol[64];
} gt_host_call;

typedef struct {
    uint64_t kernel; /* or a library of host code */
    gt_host_call host;
    gt_shape shape;
    uint32_t checks;    /* bit N stands for kind N */
    gt_sim_options sim; /* for the cpu backend */
    double timeout;     /* in seconds; 0 for none */
    bool prints, uses_heap, synchronises_grid;
    bool reaches_any_allocation; /* through pointers that are not among `buffers` */
    uint32_t argument_count;     /* the buffers after these are reached through pointers */
    atomic_uint runs;            /* the backend adds one each time it runs the kernel again */
    uint32_t window_used, slot_count, buffer_count, variable_count;
    gt_slot slots[GT_MAX_PARAMETERS];
    gt_buffer buffers[GT_MAX_BUFFERS];
    gt_range variables[GT_MAX_VARIABLES]; /* those that the kernel may change */
    char parameter_bytes[GT_MAX_PARAMETER_BYTES];
} gt_launch;

#define GT_TIMEOUT_DETAIL "still running after %g s"

/* One thread at one source line. */
typedef struct {
    uint32_t line; /* 0 if the rest is unknown too */
    uint32_t block[3], thread[3];
    char access[32]; /* a race's side, such as "read" */
    char file[1024];
    char callers[2048]; /* "line:file" and a newline for each call that leads there, from the
                           innermost */
} gt_origin;

/* Instructions in a library of host code, from the innermost call. */
typedef struct {
    uint32_t count, offsets[GT_MAX_BACKTRACE];
} gt_backtrace;

typedef struct {
    gt_finding_kind kind;
    bool is_by_host; /* and not by a kernel */
    bool is_notice;  /* no fault in itself, but for the client to judge by its cause */
    int32_t buffer;  /* or GT_NO_BUFFER */
    /* Byte offsets from the start of the buffer, or else of what is in `space`. */
    int64_t first, last;
    /* For an output, of elements; for a guard zone, of bytes; else of the times that threads did
     * it. */
    uint64_t count;
    char cause[24]; /* a word that narrows the kind down, or "" */
    bool is_read;
    uint64_t address; /* a wild one; or for host code, a number that the cause explains */
    /* Memory that is no buffer: "array", "global", "constant", "heap", "shared" or "local"; what
     * host code took, as "allocation", "managed", "pinned" or "host"; or "".
     */
    char space[16];
    uint64_t size, element_size, alignment; /* 0 if unknown */
    char symbol[512];                       /* a variable's, or "" */
    char detail[512]; /* the failed expression, a mask, or the fault in the driver's or the
                         interpreter's words */
    gt_origin origin, other;
    gt_backtrace trace;       /* of the host code that did it, or that launched the kernel */
    gt_backtrace other_trace; /* of an earlier call that bears on it */
} gt_finding;

/* A result of host code, in the channel's file. Position 0 is the function's, and its parameters
 * count from 1. */
typedef struct {
    uint32_t position;
    uint64_t offset, size;
} gt_host_result;

typedef struct {
    double seconds;
    uint32_t finding_count, host_result_count;
    bool has_lost_output; /* of host code's kernels */
    gt_host_result host_results[GT_MAX_HOST_RESULTS];
    gt_finding findings[GT_MAX_FINDINGS];
} gt_report;

/* A cleared finding, in the report. When that is full, it replaces the last. */
static inline gt_finding *gt_report_add(gt_report *report, gt_finding_kind kind) {
    report->finding_count += report->finding_count < GT_MAX_FINDINGS;
    gt_finding *finding = &report->findings[report->finding_count - 1];
    *finding = (gt_finding){.kind = kind, .buffer = GT_NO_BUFFER};
    return finding;
}

/* `count` elements of an output were not written. `first` and `last` are byte offsets. */
static inline void gt_report_add_unwritten(gt_report *report, int32_t buffer, int64_t first,
                                           int64_t last, uint64_t count) {
    *gt_report_add(report, GT_FINDING_UNWRITTEN) = (gt_finding){
        GT_FINDING_UNWRITTEN, .buffer = buffer, .first = first, .last = last, .count = count};
}

static inline bool gt_report_has_faults(const gt_report *report) {
    bool found = false;
    for (uint32_t i = 0; i < report->finding_count; i++)
        found |= !report->findings[i].is_notice;
    return found;
}

#endif
