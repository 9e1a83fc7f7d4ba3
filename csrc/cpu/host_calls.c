#include "cpu/host_calls.h"

#include "backend/shape.h"
#include "base/clock.h"
#include "host/call_context.h"

#include <stdlib.h>

enum { LONGEST_QUEUE = 1024 };

typedef struct work {
    struct work *next;
    void (*run)(void *);
    gt_backtrace trace; /* of the call that queued it */
    _Alignas(16) char argument[];
} work;

typedef struct {
    gt_cpu_kernel *kernel;
    gt_shape shape;
    bool is_cooperative;
    char parameters[]; /* end to end */
} queued_launch;

static struct {
    work *first, **end, *running;
    unsigned long long added, started;
} queue = {.end = &queue.first};

static gt_cpu *device(void) {
    return (gt_cpu *)gt_call_context.backend;
}

static work *take_work(void) {
    work *taken = queue.first;
    if (!(queue.first = taken->next))
        queue.end = &queue.first;
    queue.started++;
    return taken;
}

static void wait_for(unsigned long long ticket) {
    gt_call_thread_lock();
    while (!queue.running && queue.first && queue.started < ticket) {
        queue.running = take_work();
        queue.running->run(queue.running->argument);
        free(queue.running);
        queue.running = NULL;
    }
    gt_call_thread_unlock();
}

static unsigned long long ticket(void) {
    return queue.added;
}

/* Needs the lock. */
static void *add_work(void (*run)(void *), size_t size) {
    if (queue.added - queue.started >= LONGEST_QUEUE)
        wait_for(queue.started + 1);
    work *added = malloc(sizeof *added + size);
    if (!added) {
        gt_call_context.status = GT_FAIL_MEMORY(gt_call_context.error);
        gt_call_thread_stop();
    }
    added->next = NULL;
    added->run = run;
    gt_backtrace_take(&added->trace, NULL);
    *queue.end = added;
    queue.end = &added->next;
    queue.added++;
    return added->argument;
}

static void later(void (*run)(void *), const void *argument, size_t size) {
    gt_call_thread_lock();
    memcpy(add_work(run, size), argument, size);
    gt_call_thread_unlock();
}

static void run_launch(void *argument) {
    static gt_report report;
    const queued_launch *queued = argument;
    const gt_ptx_variables *parameters = &queued->kernel->syntax->parameters;
    gt_launch *launch = gt_call_context.launch;
    launch->kernel = (uintptr_t)queued->kernel;
    launch->shape = queued->shape;
    launch->synchronises_grid = queued->is_cooperative;
    launch->slot_count = (uint32_t)parameters->count;
    uint32_t size = 0;
    for (size_t i = 0; i < parameters->count; size += (uint32_t)parameters->items[i++]->size)
        launch->slots[i] = (gt_slot){size, .buffer = GT_NO_BUFFER};
    memcpy(launch->parameter_bytes, queued->parameters, size);
    double left = gt_call_context.deadline - gt_clock_now();
    launch->timeout = !gt_call_context.deadline ? 0 : left > 1e-3 ? left : 1e-3;
    report.finding_count = 0;
    gt_call_thread_defer_deadline(true);
    gt_status status =
        gt_cpu_launch(gt_call_context.backend, launch, &report, gt_call_context.error);
    gt_cpu_runtime_trust_shared(&device()->memory);
    gt_call_context_print(true);
    gt_call_context_stop_on_error(status);
    gt_call_context_stop_at_findings(&report, &queue.running->trace);
    gt_call_thread_defer_deadline(false);
}

static int launch(void *handle, const gputest_shape *given, void **arguments, int is_cooperative) {
    gt_cpu_kernel *kernel = handle;
    gt_shape shape = gt_shape_of(given->grid, given->block, given->shared_bytes);
    gt_error *error = gt_call_context.error;
    gt_grid grid = {0};
    gt_status status = gt_shape_check(&shape, gt_call_context.device, false, error);
    if (status == GT_OK)
        status = gt_cpu_admit(device(), kernel, &shape, is_cooperative,
                              gt_call_context.launch->sim.code, &grid, error);
    if (status == GT_ERROR_LAUNCH)
        return false;
    gt_call_context_stop_on_error(status);
    const gt_ptx_variables *parameters = &kernel->syntax->parameters;
    size_t size = 0;
    for (size_t i = 0; i < parameters->count; i++)
        size += parameters->items[i]->size;
    if (size > GT_MAX_PARAMETER_BYTES || parameters->count > GT_MAX_PARAMETERS)
        return false;
    queued_launch *queued = add_work(run_launch, sizeof *queued + size);
    *queued = (queued_launch){kernel, shape, is_cooperative};
    char *next = queued->parameters;
    for (size_t i = 0; i < parameters->count; i++)
        next = mempcpy(next, arguments[i], parameters->items[i]->size);
    return true;
}

static void *find_kernel(size_t unit, const char *name) {
    uint64_t kernel = 0;
    gt_call_context_stop_on_error(
        gt_cpu_find_kernel(gt_call_context.backend, gt_call_context.library->module,
                           (gt_symbol){name, unit}, &kernel, gt_call_context.error));
    return gt_pointer_of(kernel);
}

static void *find_variable(size_t unit, const char *name, int is_managed) {
    uint64_t address = 0;
    gt_cpu_find_variable(gt_call_context.backend, gt_call_context.library->module,
                         (gt_symbol){name, unit}, &address, gt_call_context.error);
    if (address && is_managed &&
        !gt_address_space_map_on_host(gt_address_space_find(&device()->memory, address), true))
        gt_call_context_stop_on_error(GT_FAIL_MEMORY(gt_call_context.error));
    return gt_pointer_of(address);
}

static gputest_kernel_limits describe(void *handle) {
    gt_resources used = {0};
    gt_call_context_stop_on_error(gt_cpu_describe_kernel(gt_call_context.backend, (uintptr_t)handle,
                                                         &used, gt_call_context.error));
    return (gputest_kernel_limits){(size_t)used.shared_bytes, (unsigned)used.max_threads};
}

static unsigned occupancy(void *handle, unsigned threads, size_t shared_bytes) {
    const gt_cpu_kernel *kernel = handle;
    gputest_kernel_limits limits = describe(handle);
    return threads > limits.max_threads
               ? 0
               : gt_device_model_occupancy(&kernel->module->linked_ptx.model, threads,
                                           limits.static_shared_bytes + shared_bytes);
}

static void *allocate(size_t size, gputest_memory kind) {
    return gt_cpu_runtime_allocate(&device()->memory, size, kind);
}

static int release(void *start, gputest_memory kind) {
    return gt_cpu_runtime_release(&device()->memory, start, kind);
}

static void *map(void *host, size_t size) {
    return gt_cpu_runtime_map(&device()->memory, host, size);
}

static gputest_memory classify(const void *address) {
    return gt_cpu_runtime_classify(&device()->memory, address);
}

static int holds(const void *start, size_t size) {
    return gt_cpu_runtime_holds(&device()->memory, start, size);
}

static void copy(void *to, const void *from, size_t size) {
    if (gt_cpu_runtime_copy(&device()->memory, to, from, size))
        gt_call_context_note_unset_copy(&queue.running->trace);
}

static void fill(void *to, int byte, size_t size) {
    gt_cpu_runtime_fill(&device()->memory, to, byte, size);
}

static void measure(size_t *available, size_t *total) {
    *total = device()->memory.capacity;
    *available = *total - device()->memory.used;
}

static void lock(int is_taken) {
    if (is_taken)
        gt_call_thread_lock();
    else
        gt_call_thread_unlock();
}

const gputest_device_services gputest_device = {
    allocate,  release, map,           classify,    holds,    copy,
    fill,      measure, find_variable, find_kernel, describe, gt_device_model_for,
    occupancy, launch,  later,         ticket,      wait_for, lock};

static gt_status begin(gt_backend *backend, gt_launch *own, uint64_t *addresses, gt_error *error) {
    (void)backend, (void)error;
    for (size_t i = 0; i < own->buffer_count; i++) {
        const gt_region *region = gt_pointer_of(own->buffers[i].allocation);
        addresses[i] = region ? region->address + own->buffers[i].offset : 0;
    }
    own->reaches_any_allocation = true;
    return GT_OK;
}

static void enter_thread(gt_backend *backend) {
    (void)backend;
}

/* A launch that goes wrong ends the call at once. */
static bool add_fault(gt_backend *backend, int result, gt_report *report) {
    (void)backend, (void)result, (void)report;
    return false;
}

static gt_status finish(gt_backend *backend, bool drains, gt_report *report, gt_error *error) {
    (void)backend, (void)report, (void)error;
    free(queue.running);
    queue.running = NULL;
    if (drains)
        wait_for(queue.added);
    while (queue.first)
        free(take_work());
    return GT_OK;
}

static void reclaim(gt_backend *backend, uint64_t address, bool is_pinned) {
    gt_cpu_runtime_release(&((gt_cpu *)backend)->memory, gt_pointer_of(address),
                           is_pinned ? GPUTEST_MEMORY_PINNED : GPUTEST_MEMORY_DEVICE);
}

/* Loading the module has set the link. */
static gt_status link_console(gt_backend *backend, uint64_t link, const uint64_t **console,
                              gt_error *error) {
    (void)link, (void)error;
    *console = ((gt_cpu *)backend)->shared->console;
    return GT_OK;
}

const gt_backend_host gt_cpu_host_calls = {begin,  enter_thread, add_fault,
                                           finish, reclaim,      link_console};
