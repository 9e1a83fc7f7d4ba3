/* One step of a call into a library of host code: what the services that it calls need to know, and
 * how they report. They have no context of their own, so there is one call in a process. */
#ifndef GT_HOST_CALL_CONTEXT_H
#define GT_HOST_CALL_CONTEXT_H

#include "backend/backend.h"
#include "host/call_thread.h"

typedef struct {
    uint64_t module; /* the backend's, if it runs the library's device code; else 0 */
    int file;        /* holds the library's bytes */
    void *handle;    /* NULL until it is opened */
    gt_code_range code;
    const uint64_t *console; /* NULL unless its kernels print */
} gt_host_library;

typedef struct {
    gt_backend *backend;
    const gt_device *device;
    const char *window;
    gt_launch *launch;
    gt_report *report;
    gt_error *error;
    /* The rest describe the current step. */
    gt_host_library *library;
    gt_status status;
    uint64_t number; /* of this call */
    double timeout, deadline;
    size_t printed; /* words of the console */
    gt_related_call latest_launch;
} gt_call_context_state;

extern gt_call_context_state gt_call_context;

static inline bool gt_call_context_checks(gt_finding_kind kind) {
    return gt_call_context.launch->checks >> kind & 1;
}

/* Adds a finding at the calling thread's place. */
gt_finding *gt_call_context_add(gt_cause cause, const char *detail);

/* Ends the call if a kernel's report has findings. `launch` is where host code launched it. */
void gt_call_context_stop_at_findings(const gt_report *kernels, const gt_backtrace *launch);

/* Notes that a copy to the host read device memory that was never set. Correct code copies padding
 * and unused room too, so this is a finding only if those bytes reach an output. */
void gt_call_context_note_unset_copy(const gt_backtrace *copy);

/* Ends the call if this is a failure, which `error` describes. */
void gt_call_context_stop_on_error(gt_status status);

/* Passes on what kernels have printed. `is_idle` says that none is running. */
void gt_call_context_print(bool is_idle);

#endif
