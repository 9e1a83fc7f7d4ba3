#include "host/api_checks.h"

#include "backend/shape.h"
#include "host/allocations.h"
#include "host/arguments.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

enum { NULL_PAGES = 64 << 10 };

/* Defines a service that holds the guard's lock. */
#define LOCKED(name, parameters, arguments)                                                        \
    static void locked_##name parameters {                                                         \
        gt_call_thread_lock();                                                                     \
        name arguments;                                                                            \
        gt_call_thread_unlock();                                                                   \
    }

static void loaded(const void *start, const void *end) {
    gt_call_context.library->code = gt_backtrace_library =
        (gt_code_range){(uintptr_t)start, (uintptr_t)end};
}

static void threw(const char *type, const char *what) {
    gt_finding *finding = gt_call_context_add(GT_FINDING_CRASH, "exception", "");
    snprintf(finding->detail, sizeof finding->detail, "%s%s%s", type, *what ? ": " : "", what);
    finding->trace = *gt_backtrace_of_throw();
}

static void lacks(const char *call) {
    gt_call_context_add(GT_FINDING_CRASH, "unsupported", call);
    gt_call_thread_stop();
}

static void describe_entry(const gt_host_allocation *entry, uintptr_t address, uint64_t size,
                           gt_finding *finding) {
    static const char *const spaces[] = {"host", "pinned", "allocation", "managed"};
    snprintf(finding->space, sizeof finding->space, "%s", spaces[entry->kind]);
    finding->size = entry->size;
    finding->first = (int64_t)(address - entry->start);
    finding->last = finding->first + (int64_t)size - 1;
    if (entry->kind != GPUTEST_MEMORY_HOST && entry->owner == gt_call_context.library)
        finding->other_trace = *entry->trace;
}

static _Noreturn void reject(const char *cause, const char *call, const gt_host_allocation *entry,
                             uintptr_t address, bool is_read) {
    gt_finding *finding = gt_call_context_add(GT_FINDING_INVALID_ADDRESS, cause, call);
    bool is_device;
    finding->is_read = is_read;
    if (entry)
        describe_entry(entry, address, 1, finding);
    else
        gt_host_arguments_blame(address, 1, false, finding, &is_device);
    gt_call_thread_stop();
}

static void freeing(const char *call, void *start, gputest_memory kind) {
    uintptr_t address = (uintptr_t)start;
    gt_host_allocation *entry = gt_allocations_find(address);
    bool is_checked = gt_call_context_checks(GT_FINDING_INVALID_ADDRESS), is_device;
    gputest_memory family =
        !entry || entry->kind == GPUTEST_MEMORY_MANAGED ? GPUTEST_MEMORY_DEVICE : entry->kind;
    if (entry && entry->start == address && family == kind)
        gt_allocations_remove(entry);
    else if (is_checked && entry && entry->kind != GPUTEST_MEMORY_HOST)
        reject(family == kind ? "free-inside" : "free-mismatch", call, entry, address, false);
    else if (!entry && gt_host_arguments_blame(address, 1, false, &(gt_finding){0}, &is_device))
        reject("free-argument", call, NULL, address, false);
}

static void refused_to_free(const char *call, void *start) {
    const gt_host_allocation *freed = gt_allocations_find_freed((uintptr_t)start);
    if (gt_call_context_checks(GT_FINDING_INVALID_ADDRESS))
        reject(freed ? "free-twice" : "free-unknown", call, freed, (uintptr_t)start, false);
}

static void check_direction(const char *call, const gputest_extent *end, bool is_read) {
    uintptr_t address = (uintptr_t)end->start;
    bool is_host = end->actual == GPUTEST_MEMORY_HOST;
    const gt_host_allocation *freed = is_host && end->expected == GPUTEST_MEMORY_DEVICE
                                          ? gt_allocations_find_freed(address)
                                          : NULL;
    if (address < NULL_PAGES)
        reject("copy-null", call, NULL, address, is_read);
    if (freed)
        reject("copy-freed", call, freed, address, is_read);
    if (is_host && end->expected == GPUTEST_MEMORY_DEVICE)
        reject("copy-not-device", call, NULL, address, is_read);
    if (end->actual == GPUTEST_MEMORY_DEVICE && end->expected == GPUTEST_MEMORY_HOST)
        reject("copy-not-host", call, NULL, address, is_read);
}

static bool is_current(const gt_host_allocation *entry) {
    return entry->kind != GPUTEST_MEMORY_HOST ||
           malloc_usable_size(gt_pointer_of(entry->start)) == entry->usable;
}

static void check_size(const char *call, const gputest_extent *end, bool is_read) {
    uintptr_t address = (uintptr_t)end->start;
    const gt_host_allocation *entry = gt_allocations_find(address);
    gt_finding memory = {.buffer = GT_NO_BUFFER};
    bool is_device;
    if (gt_host_arguments_blame(address, end->size, true, &memory, &is_device))
        entry = NULL;
    else if (entry)
        describe_entry(entry, address, end->size, &memory);
    else
        return;
    bool fits = memory.first >= 0 && (uint64_t)memory.first <= memory.size &&
                end->size <= memory.size - (uint64_t)memory.first;
    if (fits || (entry && !is_current(entry)))
        return;
    gt_finding *finding = gt_call_context_add(GT_FINDING_OUT_OF_BOUNDS, "copy", call);
    if (entry)
        describe_entry(entry, address, end->size, finding);
    else
        gt_host_arguments_blame(address, end->size, true, finding, &is_device);
    finding->is_read = is_read;
    finding->address = end->size;
    finding->first = memory.first < 0 || memory.first > (int64_t)memory.size ? memory.first
                                                                             : (int64_t)memory.size;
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
    gt_call_context_add(GT_FINDING_OUT_OF_BOUNDS, "copy-refused", call)->address = size;
    gt_call_thread_stop();
}

/* A fault stays with the context, so every later call would fail. */
static void stop_at_fault(int result) {
    if (!result || !gt_call_context.backend->host->add_fault(gt_call_context.backend, result,
                                                             gt_call_context.report))
        return;
    gt_call_context.report->findings[gt_call_context.report->finding_count - 1].other_trace =
        gt_call_context.latest_launch;
    gt_call_thread_stop();
}

static bool is_unheeded(const gt_finding *finding) {
    return finding->is_notice && strcmp(finding->cause, "launch") == 0 &&
           !finding->other_trace.count;
}

/* The client judges a failure, by who launched and who asked for the error. */
static void launched(const gputest_shape *given, int result, const char *failure) {
    stop_at_fault(result);
    if (!result) {
        gt_backtrace_take(&gt_call_context.latest_launch, NULL);
        return;
    }
    const gt_report *report = gt_call_context.report;
    for (uint32_t i = 0; i < report->finding_count; i++)
        if (is_unheeded(&report->findings[i]))
            return;
    gt_shape shape = gt_shape_of(given->grid, given->block, given->shared_bytes);
    gt_error why;
    if (gt_shape_check(&shape, gt_call_context.device, false, &why) == GT_OK)
        gt_error_format(&why,
                        "%s, for %u x %u x %u blocks of %u x %u x %u threads with %zu bytes of "
                        "dynamic shared memory",
                        failure, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0],
                        shape.block[1], shape.block[2], given->shared_bytes);
    gt_finding *finding = gt_call_context_add(GT_FINDING_CRASH, "launch", why.message);
    finding->is_notice = true;
    finding->address = given->shared_bytes;
}

static void asked_for_error(int result) {
    stop_at_fault(result);
    gt_report *report = gt_call_context.report;
    for (uint32_t i = 0; i < report->finding_count; i++)
        if (is_unheeded(&report->findings[i]))
            gt_backtrace_take(&report->findings[i].other_trace, NULL);
}

static void synchronised(int result) {
    gt_call_context_print(false);
    stop_at_fault(result);
}

static void reset(void) {
    gt_allocations_reclaim(true);
}

bool gt_api_checks_explain(const gt_ending *fault, gt_finding *finding) {
    const gt_host_allocation *entry = gt_allocations_find(fault->address);
    const gt_host_allocation *freed = entry ? NULL : gt_allocations_find_freed(fault->address);
    const char *cause = "";
    bool is_device = false;
    finding->is_read = !fault->is_write;
    if (gt_host_arguments_blame(fault->address, 1, true, finding, &is_device) && !is_device) {
        bool is_inside = (uint64_t)finding->first < finding->size;
        finding->kind = is_inside ? GT_FINDING_CONST_WRITE : GT_FINDING_OUT_OF_BOUNDS;
    } else if (is_device || freed || (entry && entry->kind == GPUTEST_MEMORY_DEVICE)) {
        finding->kind = GT_FINDING_INVALID_ADDRESS;
        cause = freed ? "freed-on-host" : "device-on-host";
        if (!is_device)
            describe_entry(freed ? freed : entry, fault->address, 1, finding);
    } else if (fault->address < NULL_PAGES) {
        cause = "null-on-host";
    } else {
        return false;
    }
    snprintf(finding->cause, sizeof finding->cause, "%s", cause);
    return true;
}

// clang-format off
LOCKED(threw, (const char *type, const char *what), (type, what))
LOCKED(lacks, (const char *call), (call))
LOCKED(gt_allocations_add, (void *start, size_t size, gputest_memory kind), (start, size, kind))
LOCKED(freeing, (const char *call, void *start, gputest_memory kind), (call, start, kind))
LOCKED(refused_to_free, (const char *call, void *start), (call, start))
LOCKED(copying, (const char *call, const gputest_extent *to, const gputest_extent *from), (call, to, from))
LOCKED(refused_to_copy, (const char *call, size_t size), (call, size))
LOCKED(launched, (const gputest_shape *shape, int result, const char *why), (shape, result, why))
LOCKED(asked_for_error, (int result), (result))
LOCKED(synchronised, (int result), (result))
LOCKED(reset, (void), ())
// clang-format on

const gputest_services gputest_host = {
    .loaded = loaded,
    .give = gt_host_arguments_give,
    .threw = locked_threw,
    .lacks = locked_lacks,
    .allocated = locked_gt_allocations_add,
    .freeing = locked_freeing,
    .refused_to_free = locked_refused_to_free,
    .copying = locked_copying,
    .refused_to_copy = locked_refused_to_copy,
    .launched = locked_launched,
    .asked_for_error = locked_asked_for_error,
    .synchronised = locked_synchronised,
    .reset = locked_reset,
};
