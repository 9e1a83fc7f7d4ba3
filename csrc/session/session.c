#include "session/session.h"

#include "session/instance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double SECONDS_TO_START = 120;
static const long NANOSECONDS_BETWEEN_CHECKS = 20000000;

static _Atomic(gt_session *) all_sessions;

static void reset_lock(gt_session *session) {
    session->lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
}

/* Another thread may have been using the session at the fork, so its state is leaked, not freed. */
static void detach_after_fork(void) {
    for (gt_session *session = all_sessions; session; session = session->next) {
        reset_lock(session);
        if (session->client.channel)
            gt_client_detach(&session->client);
        session->generation++;
        session->worker = (struct gt_worker_state){0};
    }
}

gt_status gt_session_create(const char *worker_path, const char *backend, int index,
                            const char *opening, gt_session **created, gt_error *error) {
    gt_session *session = calloc(1, sizeof *session);
    if (!session || !(session->worker_path = strdup(worker_path)) ||
        !(session->backend = strdup(backend))) {
        free(session ? session->worker_path : NULL);
        free(session);
        return GT_FAIL_MEMORY(error);
    }
    session->index = index;
    snprintf(session->opening, sizeof session->opening, "%s", opening);
    gt_memory_budget_open(&session->budget, "", 0);
    reset_lock(session);
    session->next = all_sessions;
    while (!atomic_compare_exchange_weak(&all_sessions, &session->next, session))
        continue;
    if (!session->next) /* it is the first */
        pthread_atfork(NULL, NULL, detach_after_fork);
    *created = session;
    return GT_OK;
}

void gt_session_stop_worker(gt_session *session) {
    gt_client_stop(&session->client);
    while (session->worker.instances)
        gt_instance_drop(session, session->worker.instances->owner, 0);
    session->generation++;
    session->worker = (struct gt_worker_state){0};
}

static int lock_briefly(gt_session *session) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += NANOSECONDS_BETWEEN_CHECKS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    return pthread_mutex_timedlock(&session->lock, &deadline);
}

gt_status gt_session_enter(gt_session *session, const gt_interrupt *interrupt, gt_error *error) {
    for (int busy = pthread_mutex_trylock(&session->lock);
         busy && (busy = lock_briefly(session));) {
        if (busy == EDEADLK)
            return GT_FAIL(
                error, GT_ERROR_BACKEND,
                "a signal handler cannot use the device while the call that it interrupted does");
        if (interrupt->should_stop(interrupt->context))
            return GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted");
    }
    session->client.interrupt = interrupt;
    /* A worker that has not replied yet is left alone, since its reply may say why it exited. */
    if (session->client.replies && !gt_client_holds_alive_lock(&session->client))
        gt_session_stop_worker(session);
    return GT_OK;
}

void gt_session_leave(gt_session *session) {
    session->client.interrupt = NULL;
    for (gt_garbage *next, *item = atomic_exchange(&session->garbage, NULL); item; item = next) {
        next = item->next;
        item->dispose(item);
    }
    if (session->client.must_stop)
        gt_session_stop_worker(session);
    pthread_mutex_unlock(&session->lock);
}

void gt_session_discard(gt_session *session, gt_garbage *garbage) {
    garbage->next = session->garbage;
    while (!atomic_compare_exchange_weak(&session->garbage, &garbage->next, garbage))
        continue;
    if (pthread_mutex_trylock(&session->lock) == 0)
        gt_session_leave(session);
}

gt_status gt_session_start(gt_session *session, gt_error *error) {
    if (session->client.channel)
        return GT_OK;
    return gt_client_start(&session->client, session->worker_path, session->backend, session->index,
                           session->opening, error);
}

gt_status gt_session_connect(gt_session *session, gt_error *error) {
    if (session->client.replies)
        return GT_OK;
    GT_TRY(gt_session_start(session, error));
    gt_status status = gt_client_receive(&session->client, SECONDS_TO_START, error);
    /* A device that an earlier worker found, and this one does not, has failed. */
    if (status == GT_ERROR_UNSUPPORTED && session->device.count)
        status = error->status = GT_ERROR_BACKEND;
    GT_TRY(status);
    session->device = session->client.channel->device;
    return GT_OK;
}

gt_status gt_session_request(gt_session *session, gt_request request, gt_error *error) {
    gt_client_send(&session->client, request);
    return gt_client_receive(&session->client, 0, error);
}

gt_status gt_session_copy(gt_session *session, uint64_t to, uint64_t from, uint64_t size,
                          gt_error *error) {
    gt_request request = {.kind = GT_REQUEST_COPY, .address = to, .source = from, .size = size};
    return gt_session_request(session, request, error);
}

/* Small sizes are not checked: that costs more than a small launch, and the budget has a
 * reserve. */
gt_status gt_session_reserve_memory(gt_session *session, uint64_t size, gt_error *error) {
    if (size <= GT_WINDOW_SIZE || gt_memory_budget_take(&session->budget, size))
        return GT_OK;
    return GT_FAIL(error, GT_ERROR_LAUNCH,
                   "out of memory: the host has no room for %" PRIu64
                   " MiB of copies. Use smaller arrays, or keep them on the device as DeviceArrays",
                   size >> 20);
}

gt_status gt_session_take_lines(gt_session *session, gt_text *lines, gt_error *error) {
    const gt_channel *channel = session->client.channel;
    for (bool has_more = channel && session->client.replies; has_more;) {
        GT_TRY(gt_session_request(session, (gt_request){.kind = GT_REQUEST_TAKE_LINES}, error));
        gt_text_append(lines, channel->shared.window, channel->reply.size);
        has_more = channel->reply.size == GT_WINDOW_SIZE;
    }
    return lines->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

void gt_session_release(gt_session *session, gt_request_kind kind, uint64_t handle) {
    gt_error ignored;
    if (session->client.channel && !session->client.must_stop)
        gt_session_request(session, (gt_request){.kind = kind, .handle = handle}, &ignored);
}
