/* The state of the CUDA runtime on the cpu backend; cudart/runtime_services.h is its interface.
 * A library of host code owns its gputest_runtime, and frees it when it is unloaded. Device memory
 * and the queue belong to the process. */
#pragma once

#include "cpu/cpu.h"
#include "cudart/runtime_services.h"
#include "host/call_context.h"

/* A stream or an event. A ticket is a position in the queue, from 1. */
typedef struct {
    gputest_handle_info info; /* its kind is 0 once it is destroyed */
    uint64_t ticket;          /* of a stream's latest work, or of an event's latest record; or 0 */
    uint64_t completed;       /* the ticket of the event's latest record that has run, */
    double seconds;           /* and when it ran */
} gt_runtime_handle;

struct gputest_runtime {
    gputest_device_model model;
    gt_arena arena;
    gt_runtime_handle default_stream;
    GT_LIST(gt_runtime_handle *) handles;
    GT_LIST(struct gt_runtime_symbol) symbols;
    struct gt_registration *registrations; /* of cudaHostRegister */
};

extern gputest_runtime *gt_runtime; /* the one that has been entered */

/* The cpu backend's part in a call of host code. */
extern const gt_backend_host gt_runtime_host_calls;

static inline gt_cpu *gt_runtime_cpu(void) {
    return (gt_cpu *)gt_call_context.backend;
}

/* streams.c. gt_handle_find returns NULL for an invalid handle. */
gt_runtime_handle *gt_handle_find(void *handle, bool is_event);
/* Queues `run`, and returns `size` bytes for the caller to fill, which `run` will get. */
void *gt_stream_add(gt_runtime_handle *stream, void (*run)(void *), size_t size);
/* Runs the queue up to a ticket. UINT64_MAX is all that has been queued. */
void gt_queue_wait(uint64_t ticket);
/* Empties the queue at the end of a call, by running the work or else by dropping it. */
void gt_queue_finish(bool runs_work);
/* Where host code queued the work that is running. */
const gt_backtrace *gt_queue_backtrace(void);

/* memory.c. Host code's stores cannot be observed, so memory that it can reach counts as set. */
void gt_runtime_trust_host_memory(void);
void gt_runtime_unregister_all(void);
