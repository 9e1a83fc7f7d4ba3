#include "runtime/runtime.h"

#include "host/googletest.h"
#include "host/idle_calls.h"
#include "runtime/device.h"
#include "runtime/handles.h"
#include "runtime/memory/ordered_memory.h"

#include <stdlib.h>

_Thread_local gputest_runtime *gt_runtime;

gputest_runtime *gputest_runtime_enter(gputest_runtime **own, unsigned architecture, int is_query) {
    gt_googletest_note_cuda_call();
    gt_call_thread_lock();
    if (!*own) {
        *own = calloc(1, sizeof **own);
        gt_call_context_need_memory(*own);
        const gt_cpu_module *module = gt_pointer_of(gt_call_context.library->module);
        (*own)->model =
            gt_device_model_for(architecture, module && module->linked_ptx.is_architecture_chosen);
    }
    if (!is_query) {
        if (!gt_queue_running())
            gt_queue_limit_length();
        gt_device_claim();
    }
    gputest_runtime *outer = gt_runtime;
    gt_runtime = *own;
    return outer;
}

void gputest_runtime_leave(gputest_runtime *outer) {
    gt_runtime = outer;
    gt_call_thread_unlock();
}

gputest_device_model gputest_runtime_model(void) {
    return gt_runtime->model;
}

void gputest_runtime_free(void) {
    gt_queue_wait(NULL);
    gt_runtime->is_unloading = true;
    gputest_capture_abandon_all();
    gt_handle_remove_all();
    gt_ordered_memory_free_all();
    gt_runtime_unregister_all();
    gt_arena_free(&gt_runtime->arena);
    free(gt_runtime);
}

static gt_status begin(gt_backend *backend, gt_launch *own, uint64_t *addresses, gt_error *error) {
    (void)error;
    ((gt_cpu *)backend)->has_host_threads = gt_call_thread_has_others;
    for (size_t i = 0; i < own->buffer_count; i++) {
        gt_region *region = gt_pointer_of(own->buffers[i].allocation);
        if (region && own->buffers[i].pinned_address)
            region->number = GPUTEST_MEMORY_PINNED + 1; /* see memory/allocations.c */
        addresses[i] = region ? region->address + own->buffers[i].offset : 0;
    }
    own->reaches_any_allocation = true;
    if (own->host.step == GT_HOST_CALL)
        gt_idle_calls_open(gt_call_context.library->code);
    return GT_OK;
}

static void enter_thread(gt_backend *backend) {
    (void)backend;
}

static gt_status finish(gt_backend *backend, bool drains, gt_report *report, gt_error *error) {
    (void)backend, (void)report, (void)error;
    gt_idle_calls_close();
    gt_call_thread_lock();
    gt_queue_finish(drains);
    gputest_capture_abandon_all();
    gt_ordered_memory_end_call();
    gt_streams_end_call();
    gt_call_thread_unlock();
    return GT_OK;
}

static void reclaim(gt_backend *backend, uint64_t address, bool is_pinned) {
    (void)backend;
    gt_call_thread_lock();
    gputest_memory_free(gt_pointer_of(address),
                        is_pinned ? GPUTEST_MEMORY_PINNED : GPUTEST_MEMORY_DEVICE);
    gt_call_thread_unlock();
}

/* Loading the module has already set the link. */
static gt_status link_console(gt_backend *backend, uint64_t link, const uint64_t **console,
                              gt_error *error) {
    (void)link, (void)error;
    *console = ((gt_cpu *)backend)->shared->console;
    return GT_OK;
}

/* There is no add_fault, since a kernel's fault ends the call at once. */
const gt_backend_host gt_runtime_host_calls = {begin,  enter_thread, NULL,
                                               finish, reclaim,      link_console};
