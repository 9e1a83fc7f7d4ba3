/* One device of one backend, as the Python process sees it. A session starts a worker when needed,
 * and replaces one that has died. Sessions are never freed.
 *
 * gt_session_enter locks the session for one thread. Unless they say otherwise, the functions in
 * this folder must be called between that and gt_session_leave. */
#pragma once

#include "base/memory_budget.h"
#include "channel/client.h"
#include "compile/build.h"

#include <sys/queue.h>

/* Something to free once the session can be entered. */
typedef struct gt_garbage {
    void (*dispose)(struct gt_garbage *);
    struct gt_garbage *next;
} gt_garbage;

typedef struct gt_session {
    char *worker_path, *backend;
    int index;
    char opening[8]; /* see gt_client_start */
    pthread_mutex_t lock;
    gt_client client;
    gt_device device;        /* valid once connected */
    gt_memory_budget budget; /* of the host */
    gt_build *support;
    _Atomic(gt_garbage *) garbage;
    struct gt_session *next;
    /* Incremented when a worker ends. Everything from an earlier generation is lost. */
    uint64_t generation;
    struct gt_worker_state {
        bool support_loaded;
        struct gt_instance *instances; /* the latest used first */
        LIST_HEAD(, gt_array) exposed; /* those whose addresses the user knows */
    } worker;
} gt_session;

/* Completes "... was lost". */
#define GT_LOST_BECAUSE                                                                            \
    "with the worker process that held it, after a kernel's fault, a timeout, Ctrl-C, a lack of "  \
    "memory, a fork or the rebuilding of a shared library"

gt_status gt_session_create(const char *worker_path, const char *backend, int index,
                            const char *opening, gt_session **created, gt_error *error);

gt_status gt_session_enter(gt_session *session, const gt_interrupt *interrupt, gt_error *error);
void gt_session_leave(gt_session *session);

/* Starts a worker if there is none. gt_session_connect also waits until it knows its device. */
gt_status gt_session_start(gt_session *session, gt_error *error);
gt_status gt_session_connect(gt_session *session, gt_error *error);

/* Ends the worker. */
void gt_session_stop_worker(gt_session *session);

/* Needs a connected session. The reply is in the channel. */
gt_status gt_session_request(gt_session *session, gt_request request, gt_error *error);

/* Copies between two device addresses. The ranges must not overlap. */
gt_status gt_session_copy(gt_session *session, uint64_t to, uint64_t from, uint64_t size,
                          gt_error *error);

/* Fails if the host cannot spare `size` bytes of new pages. */
gt_status gt_session_reserve_memory(gt_session *session, uint64_t size, gt_error *error);

/* Appends what the backend's `take_lines` gives. The lines of a worker that ended are lost. */
gt_status gt_session_take_lines(gt_session *session, gt_text *lines, gt_error *error);

/* Asks the worker to free something, if the worker is still running. */
void gt_session_release(gt_session *session, gt_request_kind kind, uint64_t handle);

/* The session need not be entered, and this never blocks on another thread, so a finaliser may call
 * it. */
void gt_session_discard(gt_session *session, gt_garbage *garbage);
