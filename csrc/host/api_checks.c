#include "host/api_checks.h"

#include "backend/shape.h"
#include "host/allocations.h"
#include "host/arguments.h"
#include "host/expired_memory.h"
#include "host/registrations.h"

#include <malloc.h>
#include <stdio.h>

enum { NULL_PAGES = 64 << 10, DEFAULT_SHARED_BYTES = 48 << 10 };

/* Defines the service gputest_host_<name>, which makes a call under gt_call_thread_lock. */
#define LOCKED(name, parameters, call)                                                             \
    void gputest_host_##name parameters {                                                          \
        gt_call_thread_lock();                                                                     \
        call;                                                                                      \
        gt_call_thread_unlock();                                                                   \
    }

void gputest_host_loaded(const void *start, const void *end) {
    gt_call_context.library->code = gt_backtrace_library =
        (gt_code_range){(uintptr_t)start, (uintptr_t)end};
}

static void threw(const char *type, const char *what) {
    gt_finding *finding = gt_call_context_add(GT_CAUSE_EXCEPTION, "");
    snprintf(finding->detail, sizeof finding->detail, "%s%s%s", type, *what ? ": " : "", what);
    finding->backtrace = gt_backtrace_of_throw;
}

void gputest_host_lacks(const char *call) {
    gt_call_thread_lock();
    gt_call_context_add(GT_CAUSE_UNSUPPORTED_CALL, call);
    gt_call_thread_stop();
}

void gt_api_checks_describe_allocation(const gt_host_allocation *entry, uintptr_t address,
                                       uint64_t size, gt_finding *finding) {
    static const gt_memory_kind kinds[] = {[GPUTEST_MEMORY_HOST] = GT_MEMORY_HOST_HEAP,
                                           [GPUTEST_MEMORY_PINNED] = GT_MEMORY_PINNED,
                                           [GPUTEST_MEMORY_DEVICE] = GT_MEMORY_ALLOCATION,
                                           [GPUTEST_MEMORY_MANAGED] = GT_MEMORY_MANAGED};
    int64_t first = (int64_t)(address - entry->start);
    finding->memory =
        (gt_finding_memory){kinds[entry->kind], GT_NO_BUFFER, first,
                            (int64_t)((uint64_t)first + size - 1), .size = entry->size};
    if (entry->kind != GPUTEST_MEMORY_HOST && entry->owner == gt_call_context.library)
        finding->related = (gt_related_call){
            entry->is_freed ? GT_RELATION_FREE : GT_RELATION_ALLOCATION, *entry->backtrace};
}

static _Noreturn void stop_at_bad_pointer(gt_cause cause, const char *call,
                                          const gt_host_allocation *entry, uintptr_t address,
                                          bool is_read) {
    gt_finding *finding = gt_call_context_add(cause, call);
    finding->is_read = is_read;
    if (entry)
        gt_api_checks_describe_allocation(entry, address, 1, finding);
    else
        finding->memory = gt_host_arguments_find(address, 1, false);
    gt_call_thread_stop();
}

static void freeing(const char *call, void *start, gputest_memory kind) {
    uintptr_t address = (uintptr_t)start;
    gt_host_allocation *entry = gt_allocations_find(address);
    bool is_checked = gt_call_context_checks(GT_FINDING_INVALID_ADDRESS);
    gputest_memory family =
        !entry || entry->kind == GPUTEST_MEMORY_MANAGED ? GPUTEST_MEMORY_DEVICE : entry->kind;
    if (entry && entry->start == address && family == kind)
        gt_allocations_remove(entry);
    else if (is_checked && entry && entry->kind != GPUTEST_MEMORY_HOST)
        stop_at_bad_pointer(family == kind ? GT_CAUSE_FREE_INSIDE : GT_CAUSE_FREE_MISMATCH, call,
                            entry, address, false);
    else if (!entry && gt_host_arguments_find(address, 1, false).kind)
        stop_at_bad_pointer(GT_CAUSE_FREE_ARGUMENT, call, NULL, address, false);
}

static void refused_to_free(const char *call, void *start) {
    const gt_host_allocation *freed = gt_allocations_find_freed((uintptr_t)start);
    if (gt_call_context_checks(GT_FINDING_INVALID_ADDRESS))
        stop_at_bad_pointer(freed ? GT_CAUSE_FREE_TWICE : GT_CAUSE_FREE_UNKNOWN, call, freed,
                            (uintptr_t)start, false);
}

static void check_direction(const char *call, const gputest_extent *end, bool is_read) {
    uintptr_t address = (uintptr_t)end->start;
    bool is_host = end->actual == GPUTEST_MEMORY_HOST;
    const gt_host_allocation *freed = is_host && end->expected == GPUTEST_MEMORY_DEVICE
                                          ? gt_allocations_find_freed(address)
                                          : NULL;
    if (address < NULL_PAGES)
        stop_at_bad_pointer(GT_CAUSE_COPY_NULL, call, NULL, address, is_read);
    gt_cause expiry;
    if (is_host && gt_expired_memory_find(address, &expiry))
        stop_at_bad_pointer(expiry, call, NULL, address, is_read);
    if (freed)
        stop_at_bad_pointer(GT_CAUSE_COPY_FREED, call, freed, address, is_read);
    if (is_host && end->expected == GPUTEST_MEMORY_DEVICE)
        stop_at_bad_pointer(GT_CAUSE_COPY_NOT_DEVICE, call, NULL, address, is_read);
    if (end->actual == GPUTEST_MEMORY_DEVICE && end->expected == GPUTEST_MEMORY_HOST)
        stop_at_bad_pointer(GT_CAUSE_COPY_NOT_HOST, call, NULL, address, is_read);
}

static bool is_current(const gt_host_allocation *entry) {
    return entry->kind != GPUTEST_MEMORY_HOST ||
           malloc_usable_size(gt_pointer_of(entry->start)) == entry->usable;
}

static void check_size(const char *call, const gputest_extent *end, bool is_read) {
    uintptr_t address = (uintptr_t)end->start;
    gt_finding_memory argument = gt_host_arguments_find(address, end->size, true);
    const gt_host_allocation *entry = argument.kind ? NULL : gt_allocations_find(address);
    if (!argument.kind && !entry)
        return;
    uint64_t size = entry ? entry->size : argument.size;
    uint64_t offset = entry ? address - entry->start : (uint64_t)argument.first;
    if ((offset <= size && end->size <= size - offset) || (entry && !is_current(entry)))
        return;
    gt_finding *finding = gt_call_context_add(GT_CAUSE_COPY_OVERRUN, call);
    finding->memory = argument;
    if (entry)
        gt_api_checks_describe_allocation(entry, address, end->size, finding);
    finding->memory.first = (int64_t)(offset > size ? offset : size); /* the first byte outside */
    finding->is_read = is_read;
    finding->byte_count = end->size;
    gt_call_thread_stop();
}

static void copying(const char *call, const gputest_extent *to, const gputest_extent *from) {
    const gputest_extent *ends[] = {to, from};
    for (int i = 0; i < 2 && gt_call_context_checks(GT_FINDING_INVALID_ADDRESS); i++)
        if (ends[i]->size)
            check_direction(call, ends[i], i);
    for (int i = 0; i < 2 && gt_call_context_checks(GT_FINDING_OUT_OF_BOUNDS); i++)
        if (ends[i]->size)
            check_size(call, ends[i], i);
}

static void refused_to_copy(const char *call, size_t size) {
    if (!gt_call_context_checks(GT_FINDING_OUT_OF_BOUNDS))
        return;
    gt_call_context_add(GT_CAUSE_COPY_REFUSED, call)->byte_count = size;
    gt_call_thread_stop();
}

/* A kernel's fault is a sticky error: every later CUDA call would fail too. */
static void stop_at_fault(int result) {
    gt_backend *backend = gt_call_context.backend;
    gt_report *report = gt_call_context.report;
    if (!result || !backend->host->add_fault || !backend->host->add_fault(backend, result, report))
        return;
    report->findings[report->finding_count - 1].related = gt_call_context.latest_launch;
    gt_call_thread_stop();
}

/* The failed launch whose error host code has not asked for, or NULL. There is at most one. */
static gt_finding *find_unchecked_launch(void) {
    gt_report *report = gt_call_context.report;
    for (gt_finding *f = report->findings; f < report->findings + report->finding_count; f++)
        if (gt_cause_verdict(f->cause) == GT_VERDICT_LAUNCH_ERROR && !f->related.backtrace.count)
            return f;
    return NULL;
}

/* Whether a failed launch is reported depends on whose code launched and whose checked for the
 * error. The client decides that, since it has the source lines. */
static void launched(const gputest_shape *given, int result, const char *failure) {
    stop_at_fault(result);
    if (!result && !gt_call_context.library->module) { /* the cpu backend's runtime notes it */
        gt_call_context.latest_launch.relation = GT_RELATION_LATEST_LAUNCH;
        gt_backtrace_take(&gt_call_context.latest_launch.backtrace, NULL);
    }
    if (!result || find_unchecked_launch())
        return;
    gt_shape shape = gt_shape_of(given);
    gt_error why;
    if (gt_shape_check(&shape, gt_call_context.device, false, &why) == GT_OK)
        gt_error_format(&why,
                        "%s, for %u x %u x %u blocks of %u x %u x %u threads with %zu bytes of "
                        "dynamic shared memory",
                        failure, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0],
                        shape.block[1], shape.block[2], given->shared_bytes);
    enum { LAUNCH_OUT_OF_RESOURCES = 701, INVALID_CLUSTER_SIZE = 912 };
    gt_call_context_add(result == LAUNCH_OUT_OF_RESOURCES ? GT_CAUSE_FAILED_LAUNCH_REGISTERS
                        : result == INVALID_CLUSTER_SIZE  ? GT_CAUSE_FAILED_LAUNCH_CLUSTER
                        : given->shared_bytes > DEFAULT_SHARED_BYTES
                            ? GT_CAUSE_FAILED_LAUNCH_SHARED_MEMORY
                            : GT_CAUSE_FAILED_LAUNCH,
                        why.message);
}

static void asked_for_error(int result) {
    stop_at_fault(result);
    gt_finding *launch = find_unchecked_launch();
    if (launch) {
        launch->related.relation = GT_RELATION_ERROR_CHECK;
        gt_backtrace_take(&launch->related.backtrace, NULL);
    }
}

/* The interpreter's output is printed after each launch. */
static void synchronised(int result) {
    if (!gt_call_context.library->module)
        gt_call_context_print(false);
    stop_at_fault(result);
}

bool gt_api_checks_explain(const gt_ending *fault, gt_finding *finding) {
    const gt_host_allocation *entry = gt_allocations_find(fault->address);
    const gt_host_allocation *freed = entry ? NULL : gt_allocations_find_freed(fault->address);
    gt_finding_memory argument = finding->memory = gt_host_arguments_find(fault->address, 1, true);
    finding->is_read = !fault->is_write;
    if (argument.kind && !gt_host_arguments_is_on_device(argument.buffer)) {
        bool is_inside = (uint64_t)argument.first < argument.size;
        finding->cause = is_inside ? GT_CAUSE_CONST_WRITE : GT_CAUSE_OVERRUN;
    } else if (argument.kind || freed || (entry && entry->kind == GPUTEST_MEMORY_DEVICE)) {
        finding->cause = freed ? GT_CAUSE_HOST_USES_FREED : GT_CAUSE_HOST_USES_DEVICE;
        if (!argument.kind)
            gt_api_checks_describe_allocation(freed ? freed : entry, fault->address, 1, finding);
    } else if (fault->address < NULL_PAGES) {
        finding->cause = GT_CAUSE_HOST_USES_NULL;
    } else {
        (void)gt_expired_memory_find(fault->address, &finding->cause);
    }
    return finding->cause != GT_CAUSE_SIGNAL;
}

void gputest_host_reset(void) {
    gt_registrations_end_this_calls();
    gt_call_thread_lock();
    gt_allocations_reclaim(true);
    gt_call_context.launch->limits = (gt_limits){0};
    gt_call_thread_unlock();
}

// clang-format off
LOCKED(threw, (const char *type, const char *what), threw(type, what))
LOCKED(allocated, (void *start, size_t size, gputest_memory kind), gt_allocations_add(start, size, kind))
LOCKED(freeing, (const char *call, void *start, gputest_memory kind), freeing(call, start, kind))
LOCKED(refused_to_free, (const char *call, void *start), refused_to_free(call, start))
LOCKED(copying, (const char *call, gputest_extent to, gputest_extent from), copying(call, &to, &from))
LOCKED(refused_to_copy, (const char *call, size_t size), refused_to_copy(call, size))
LOCKED(launched, (const gputest_shape *shape, int result, const char *why), launched(shape, result, why))
LOCKED(asked_for_error, (int result), asked_for_error(result))
LOCKED(synchronised, (int result), synchronised(result))
// clang-format on
