#include "host/arguments.h"

#include "base/file.h"
#include "channel/channel.h"
#include "host/expired_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RED_ZONE = 1 << 20, CANARY = 0xa5, BYTES_OF_EVIDENCE = 4, RUN_OF_EVIDENCE = 8 };
enum { RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

typedef struct {
    gt_buffer buffer;
    char *start;
    char *pages; /* of a host array, between two red zones; else NULL */
    size_t pages_size;
    char *original; /* a copy of a const array whose pages are writable, or NULL */
} argument;

static argument arguments[GT_MAX_BUFFERS];
static uint32_t argument_count;
static void *results[GT_MAX_HOST_RESULTS]; /* the bytes of the report's `host_results` */

/* The parameters that are passed by value or by const reference. */
static _Alignas(64) char reused_values[GT_MAX_PARAMETER_BYTES];
static char *values = reused_values;

/* Then all that the call is given has pages of its own, which expire. */
static bool has_objects(void) {
    return gt_call_context.launch->host.objects.has_objects;
}

static void *map_zeros(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, RESERVED, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* The pattern that an output holds until it is written. Host code cannot be run again with another
 * pattern, so this one varies from word to word, and a real result is very unlikely to match it. As
 * a float or a double it is a NaN. */
static uint8_t fill_at(uint64_t offset) {
    uint32_t word = 0x7ff00001 | (uint32_t)((offset / 4 + 1) * 0x9e3779b97f4a7c15 >> 44);
    return (uint8_t)(word >> 8 * (offset % 4));
}

static void fill_output(const argument *a) {
    for (uint64_t i = 0; a->buffer.is_output && i < a->buffer.size; i++)
        a->start[i] = (char)fill_at(i);
}

static gt_status map(argument *a, gt_error *error) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = a->buffer.offset % page;
    size_t size = (lead + a->buffer.size + page - 1) / page * page;
    char *reserved = mmap(NULL, RED_ZONE + size + RED_ZONE, PROT_NONE, RESERVED, -1, 0);
    if (reserved == MAP_FAILED)
        return GT_FAIL_MEMORY(error);
    *a = (argument){a->buffer, reserved + RED_ZONE + lead, reserved + RED_ZONE, size, NULL};
    if (size && mmap(a->pages, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                     GT_CHANNEL_DESCRIPTOR, (off_t)(a->buffer.offset - lead)) == MAP_FAILED)
        return GT_FAIL_MEMORY(error);
    memset(a->pages, CANARY, lead);
    memset(a->start + a->buffer.size, CANARY, size - lead - a->buffer.size);
    fill_output(a);
    if (a->buffer.is_const && gt_call_context_checks(GT_FINDING_CONST_WRITE))
        mprotect(a->pages, size, PROT_READ);
    return GT_OK;
}

/* On a GPU, the backend has red zones around pinned memory, and watches it if it is const. On the
 * cpu backend, it starts on a page, and the interpreter needs it to stay writable. */
static gt_status watch_pinned(argument *a, gt_error *error) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = a->buffer.size;
    a->start = gt_pointer_of(a->buffer.pinned_address);
    fill_output(a);
    if (gt_call_context.device->capability)
        return GT_OK;
    a->pages = a->start;
    a->pages_size = ((uintptr_t)a->start + size + page) / page * page - (uintptr_t)a->start;
    memset(a->start + size, CANARY, a->pages_size - size);
    if (!a->buffer.is_const || !gt_call_context_checks(GT_FINDING_CONST_WRITE))
        return GT_OK;
    if (!(a->original = malloc(size + 1)))
        return GT_FAIL_MEMORY(error);
    memcpy(a->original, a->start, size);
    return GT_OK;
}

gt_status gt_host_arguments_open(gt_error *error) {
    gt_launch *launch = gt_call_context.launch;
    for (argument_count = 0; argument_count < launch->buffer_count;) {
        gt_buffer *buffer = &launch->buffers[argument_count];
        argument *a = &arguments[argument_count++];
        *a = (argument){.buffer = *buffer};
        if (!buffer->allocation) {
            *buffer = (gt_buffer){.offset = GT_WINDOW_RESERVED};
            GT_TRY(map(a, error));
        } else if (buffer->pinned_address) {
            buffer->is_output = false; /* of the call, and not of each launch */
            GT_TRY(watch_pinned(a, error));
        }
    }
    if (has_objects() && launch->slot_count > 0) {
        void *own = map_zeros(sizeof reused_values);
        if (!own)
            return GT_FAIL_MEMORY(error);
        values = own;
    }
    return GT_OK;
}

gputest_slot *gt_host_arguments_slots(const uint64_t *addresses) {
    static gputest_slot slots[GT_MAX_PARAMETERS];
    const gt_launch *launch = gt_call_context.launch;
    for (uint32_t i = 0; i < argument_count; i++)
        if (arguments[i].buffer.allocation)
            arguments[i].start = gt_pointer_of(addresses[i]);
    memcpy(values, launch->parameter_bytes, sizeof reused_values);
    for (uint32_t i = 0; i < launch->slot_count; i++) {
        const gt_slot *slot = &launch->slots[i];
        const argument *a = slot->buffer == GT_NO_BUFFER ? NULL : &arguments[slot->buffer];
        char *value = values + slot->offset;
        slots[i] = (gputest_slot){a ? a->start : value, a ? a->buffer.size : 0, value};
        if (!a && slot->is_pointer)
            memcpy(&slots[i].data, value, sizeof(void *));
    }
    return slots;
}

gt_finding_memory gt_host_arguments_find(uintptr_t address, uint64_t size, bool is_near) {
    gt_finding_memory memory = {.buffer = GT_NO_BUFFER};
    uint64_t most = 0; /* of several views of one array, the one that reaches furthest */
    for (uint32_t i = 0; i < argument_count; i++) {
        const argument *a = &arguments[i];
        uint64_t offset = address - (uintptr_t)a->start;
        bool is_beside =
            is_near && a->pages &&
            address - (uintptr_t)(a->pages - RED_ZONE) < RED_ZONE + a->pages_size + RED_ZONE;
        uint64_t reach = offset < a->buffer.size ? a->buffer.size - offset : is_beside;
        if (reach > most) {
            most = reach;
            memory = gt_finding_buffer((int32_t)i, (int64_t)offset, (int64_t)(offset + size - 1));
            memory.size = a->buffer.size;
        }
    }
    return memory;
}

bool gt_host_arguments_is_on_device(int32_t buffer) {
    return !arguments[buffer].pages && !arguments[buffer].buffer.pinned_address;
}

void *gputest_host_give(int position, size_t size) {
    gt_report *report = gt_call_context.report;
    if (report->host_result_count == GT_MAX_HOST_RESULTS)
        gt_call_context_stop_on_error(
            GT_FAIL(gt_call_context.error, GT_ERROR_LAUNCH,
                    "a host function is limited to %d vectors that it can change",
                    GT_MAX_HOST_RESULTS - 1));
    void *room = has_objects() ? map_zeros(size + 1) : calloc(size + 1, 1);
    gt_call_context_need_memory(room);
    results[report->host_result_count] = room;
    report->host_results[report->host_result_count++] =
        (gt_host_result){(uint32_t)position, 0, size};
    return room;
}

static bool is_intact(const argument *a, const char *byte) {
    uint64_t offset = (uint64_t)(byte - a->start);
    return *byte == (offset < a->buffer.size ? a->original[offset] : (char)CANARY);
}

/* For canaries, or for the bytes of an array that has an `original`. */
static void check_intact(int32_t index, const char *from, const char *to, gt_cause cause) {
    const argument *a = &arguments[index];
    while (from < to && is_intact(a, from))
        from++;
    while (from < to && is_intact(a, to - 1))
        to--;
    if (from < to)
        gt_call_context_add(cause, "")->memory =
            gt_finding_buffer(index, from - a->start, to - 1 - a->start);
}

static bool holds_fill(const argument *a, uint64_t offset, uint64_t size) {
    for (uint64_t i = offset; i < offset + size; i++)
        if (i >= a->buffer.size || (uint8_t)a->start[i] != fill_at(i))
            return false;
    return true;
}

/* A narrow field may hold the fill by chance, unless its neighbours do too. */
static bool is_unwritten(const argument *a, uint64_t offset, uint32_t size) {
    if (!holds_fill(a, offset, size))
        return false;
    uint64_t start = offset, end = offset + size;
    while (start > 0 && end - start < RUN_OF_EVIDENCE && holds_fill(a, start - 1, 1))
        start--;
    while (end - start < RUN_OF_EVIDENCE && holds_fill(a, end, 1))
        end++;
    return size >= BYTES_OF_EVIDENCE || end - start >= RUN_OF_EVIDENCE;
}

static void check_written(int32_t index) {
    const argument *a = &arguments[index];
    gt_span whole;
    size_t count;
    const gt_span *fields = gt_buffer_fields(&a->buffer, gt_call_context.window, &whole, &count);
    gt_finding *finding = NULL;
    for (uint64_t start = 0; whole.size && start + whole.size <= a->buffer.size;
         start += whole.size) {
        size_t i = 0;
        while (i < count && !is_unwritten(a, start + fields[i].offset, fields[i].size))
            i++;
        if (i == count)
            continue;
        finding = finding ? finding : gt_call_context_add(GT_CAUSE_HOST_UNWRITTEN, "");
        int64_t last = (int64_t)(start + fields[i].offset);
        finding->memory =
            gt_finding_buffer(index, finding->count++ ? finding->memory.first : last, last);
    }
}

gt_status gt_host_arguments_finish(gt_error *error) {
    for (int32_t i = 0; i < (int32_t)argument_count; i++) {
        const argument *a = &arguments[i];
        if (a->pages && gt_call_context_checks(GT_FINDING_OUT_OF_BOUNDS)) {
            check_intact(i, a->start + a->buffer.size, a->pages + a->pages_size, GT_CAUSE_OVERRUN);
            check_intact(i, a->pages, a->start, GT_CAUSE_OVERRUN);
        }
        if (a->original)
            check_intact(i, a->start, a->start + a->buffer.size, GT_CAUSE_CONST_WRITE);
        if (a->buffer.is_output && gt_call_context_checks(GT_FINDING_UNWRITTEN))
            check_written(i);
    }
    for (uint32_t i = 0; i < gt_call_context.report->host_result_count; i++) {
        gt_host_result *result = &gt_call_context.report->host_results[i];
        result->offset = (uint64_t)lseek(GT_CHANNEL_DESCRIPTOR, 0, SEEK_END);
        if (!gt_file_write_all(GT_CHANNEL_DESCRIPTOR, results[i], result->size))
            return GT_FAIL_MEMORY(error);
    }
    return GT_OK;
}

static void unmap(char *start, size_t size) {
    if (has_objects())
        gt_expired_memory_add(start, size);
    else
        munmap(start, size);
}

void gt_host_arguments_close(void) {
    if (values != reused_values)
        unmap(values, sizeof reused_values);
    values = reused_values;
    for (const argument *a = arguments; a < arguments + argument_count; a++) {
        if (a->pages && !a->buffer.pinned_address)
            unmap(a->pages - RED_ZONE, RED_ZONE + a->pages_size + RED_ZONE);
        free(a->original);
    }
    argument_count = 0;
    for (uint32_t i = 0; i < gt_call_context.report->host_result_count; i++)
        if (has_objects())
            unmap(results[i], gt_call_context.report->host_results[i].size + 1);
        else
            free(results[i]);
}
