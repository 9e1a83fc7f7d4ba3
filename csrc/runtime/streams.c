/* The queue of work, and the streams and events that refer to positions in it. */
#include "base/clock.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

enum { MAX_QUEUED = 1024 };

/* A handle is FIRST_HANDLE plus an index, and is never reused. The default streams are 0,
 * cudaStreamLegacy and cudaStreamPerThread. */
enum { LAST_DEFAULT_STREAM = 2, FIRST_HANDLE = 256 };

typedef struct work {
    STAILQ_ENTRY(work) link;
    void (*run)(void *);
    gt_backtrace backtrace;
    _Alignas(16) char data[];
} work;

static struct {
    STAILQ_HEAD(, work) waiting;
    work *running;
    uint64_t added, started;
} queue = {.waiting = STAILQ_HEAD_INITIALIZER(queue.waiting)};

static work *dequeue(void) {
    work *taken = STAILQ_FIRST(&queue.waiting);
    STAILQ_REMOVE_HEAD(&queue.waiting, link);
    queue.started++;
    return taken;
}

void gt_queue_wait(uint64_t ticket) {
    ticket = MIN(ticket, queue.added);
    while (!queue.running && !STAILQ_EMPTY(&queue.waiting) && queue.started < ticket) {
        queue.running = dequeue();
        queue.running->run(queue.running->data);
        free(queue.running);
        queue.running = NULL;
    }
}

void gt_queue_finish(bool runs_work) {
    gt_call_thread_lock();
    free(queue.running); /* if a finding ended the call inside it */
    queue.running = NULL;
    if (runs_work)
        gt_queue_wait(UINT64_MAX);
    while (!STAILQ_EMPTY(&queue.waiting))
        free(dequeue());
    gt_call_thread_unlock();
}

const gt_backtrace *gt_queue_backtrace(void) {
    return &queue.running->backtrace;
}

void *gt_stream_add(gt_runtime_handle *stream, void (*run)(void *), size_t size) {
    if (queue.added - queue.started >= MAX_QUEUED)
        gt_queue_wait(queue.started + 1);
    work *added = malloc(sizeof *added + size);
    gt_call_context_need_memory(added);
    added->run = run;
    gt_backtrace_take(&added->backtrace, NULL);
    STAILQ_INSERT_TAIL(&queue.waiting, added, link);
    stream->ticket = ++queue.added;
    return added->data;
}

gt_runtime_handle *gt_handle_find(void *handle, bool is_event) {
    if (!is_event && (uintptr_t)handle <= LAST_DEFAULT_STREAM) {
        gt_runtime->default_stream.ticket = queue.added; /* it waits for all the other streams */
        return &gt_runtime->default_stream;
    }
    size_t index = (uintptr_t)handle - FIRST_HANDLE;
    if (index >= gt_runtime->handles.count)
        return NULL;
    gt_runtime_handle *found = gt_runtime->handles.items[index];
    return found->info.kind && is_event == (found->info.kind != GPUTEST_STREAM) ? found : NULL;
}

gputest_status gputest_handle_create(gputest_handle_info info, void **handle) {
    if (!handle)
        return GPUTEST_INVALID_VALUE;
    gt_runtime_handle *made = gt_arena_allocate(&gt_runtime->arena, sizeof *made);
    if (!made || !GT_LIST_ADD(&gt_runtime->arena, gt_runtime->handles, made))
        return GPUTEST_NO_MEMORY;
    made->info = info;
    *handle = gt_pointer_of(FIRST_HANDLE + gt_runtime->handles.count - 1);
    return GPUTEST_SUCCESS;
}

gputest_status gputest_handle_destroy(void *handle, int is_event) {
    gt_runtime_handle *found = gt_handle_find(handle, is_event);
    if (!found || found == &gt_runtime->default_stream)
        return GPUTEST_INVALID_HANDLE;
    found->info.kind = 0;
    return GPUTEST_SUCCESS;
}

gputest_status gputest_handle_wait(void *handle, int is_event) {
    const gt_runtime_handle *found = gt_handle_find(handle, is_event);
    if (found)
        gt_queue_wait(found->ticket);
    return found ? GPUTEST_SUCCESS : GPUTEST_INVALID_HANDLE;
}

gputest_status gputest_stream_describe(void *stream, gputest_handle_info *info) {
    const gt_runtime_handle *found = gt_handle_find(stream, false);
    if (found)
        *info = found->info;
    return found ? GPUTEST_SUCCESS : GPUTEST_INVALID_HANDLE;
}

gputest_status gputest_stream_wait_event(void *stream, void *event) {
    gt_runtime_handle *own = gt_handle_find(stream, false), *awaited = gt_handle_find(event, true);
    if (!own || !awaited)
        return GPUTEST_INVALID_HANDLE;
    own->ticket = MAX(own->ticket, awaited->ticket);
    return GPUTEST_SUCCESS;
}

gputest_status gputest_stream_add(void *stream, void (*run)(void *), const void *data,
                                  size_t size) {
    gt_runtime_handle *found = gt_handle_find(stream, false);
    if (found)
        memcpy(gt_stream_add(found, run, size), data, size);
    return found ? GPUTEST_SUCCESS : GPUTEST_INVALID_HANDLE;
}

static void complete_event(void *data) {
    gt_runtime_handle *event = *(gt_runtime_handle **)data;
    event->completed = queue.started;
    event->seconds = gt_clock_now();
}

gputest_status gputest_event_record(void *event, void *stream) {
    gt_runtime_handle *own = gt_handle_find(stream, false), *recorded = gt_handle_find(event, true);
    if (!own || !recorded)
        return GPUTEST_INVALID_HANDLE;
    *(gt_runtime_handle **)gt_stream_add(own, complete_event, sizeof(void *)) = recorded;
    recorded->ticket = own->ticket;
    return GPUTEST_SUCCESS;
}

static bool has_time(const gt_runtime_handle *event) {
    return event && event->info.kind == GPUTEST_EVENT && event->ticket;
}

gputest_status gputest_event_elapsed(void *start, void *end, double *seconds) {
    const gt_runtime_handle *first = gt_handle_find(start, true),
                            *second = gt_handle_find(end, true);
    if (!has_time(first) || !has_time(second))
        return GPUTEST_INVALID_HANDLE;
    *seconds = second->seconds - first->seconds;
    bool have_run = first->completed == first->ticket && second->completed == second->ticket;
    return have_run ? GPUTEST_SUCCESS : GPUTEST_NOT_READY;
}
