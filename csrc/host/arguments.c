#include "host/arguments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOAT = 1 << 20, CANARY = 0xa5, BYTES_OF_EVIDENCE = 4, RUN_OF_EVIDENCE = 8 };

typedef struct {
    gt_buffer buffer;
    char *start;
    char *pages; /* of a host array, between two moats; else NULL */
    size_t pages_size;
} argument;

static struct {
    int file;
    uint32_t count;
    argument arguments[GT_MAX_BUFFERS];
    gputest_slot slots[GT_MAX_PARAMETERS];
    _Alignas(64) char values[GT_MAX_PARAMETER_BYTES];
    void *gifts[GT_MAX_GIFTS];
} parcel;

/* What an output holds until it is written. Host code cannot be run again over another fill, so
 * this differs from word to word, and is all but sure to differ from any result. As a float or a
 * double it is a NaN. */
static uint8_t fill_at(uint64_t offset) {
    uint32_t word = 0x7ff00001 | (uint32_t)((offset / 4 + 1) * 0x9e3779b97f4a7c15 >> 44);
    return (uint8_t)(word >> 8 * (offset % 4));
}

static gt_status map(argument *a, gt_error *error) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = a->buffer.offset % page;
    size_t size = (lead + a->buffer.size + page - 1) / page * page;
    char *moat = mmap(NULL, MOAT + size + MOAT, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (moat == MAP_FAILED)
        return GT_FAIL_MEMORY(error);
    *a = (argument){a->buffer, moat + MOAT + lead, moat + MOAT, size};
    if (size && mmap(a->pages, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                     parcel.file, (off_t)(a->buffer.offset - lead)) == MAP_FAILED)
        return GT_FAIL_MEMORY(error);
    memset(a->pages, CANARY, lead);
    memset(a->start + a->buffer.size, CANARY, size - lead - a->buffer.size);
    for (uint64_t i = 0; a->buffer.is_output && i < a->buffer.size; i++)
        a->start[i] = (char)fill_at(i);
    if (a->buffer.is_const && gt_visit_checks(GT_FINDING_CONST_WRITE))
        mprotect(a->pages, size, PROT_READ);
    return GT_OK;
}

gt_status gt_parcel_open(int file, gt_error *error) {
    gt_launch *launch = gt_visit.launch;
    parcel.file = file;
    for (parcel.count = 0; parcel.count < launch->buffer_count;) {
        gt_buffer *buffer = &launch->buffers[parcel.count];
        argument *a = &parcel.arguments[parcel.count++];
        *a = (argument){.buffer = *buffer};
        if (!buffer->allocation) {
            *buffer = (gt_buffer){.offset = GT_WINDOW_RESERVED};
            GT_TRY(map(a, error));
        }
    }
    return GT_OK;
}

gputest_slot *gt_parcel_slots(const uint64_t *addresses) {
    const gt_launch *launch = gt_visit.launch;
    for (uint32_t i = 0; i < parcel.count; i++)
        if (parcel.arguments[i].buffer.allocation)
            parcel.arguments[i].start = gt_pointer_of(addresses[i]);
    memcpy(parcel.values, launch->parameter_bytes, sizeof parcel.values);
    for (uint32_t i = 0; i < launch->slot_count; i++) {
        const gt_slot *slot = &launch->slots[i];
        const argument *a = slot->buffer == GT_NO_BUFFER ? NULL : &parcel.arguments[slot->buffer];
        char *value = parcel.values + slot->offset;
        parcel.slots[i] = (gputest_slot){a ? a->start : value, a ? a->buffer.size : 0};
        if (!a && slot->is_pointer)
            memcpy(&parcel.slots[i].data, value, sizeof(void *));
    }
    return parcel.slots;
}

bool gt_parcel_blame(uintptr_t address, uint64_t size, bool is_near, gt_finding *finding,
                     bool *is_device) {
    uint64_t most = 0; /* of several views of one array, the one that reaches furthest */
    for (uint32_t i = 0; i < parcel.count; i++) {
        const argument *a = &parcel.arguments[i];
        uint64_t offset = address - (uintptr_t)a->start;
        bool is_beside = is_near && a->pages &&
                         address - (uintptr_t)(a->pages - MOAT) < MOAT + a->pages_size + MOAT;
        uint64_t reach = offset < a->buffer.size ? a->buffer.size - offset : is_beside;
        if (reach > most) {
            most = reach;
            finding->buffer = (int32_t)i;
            finding->size = a->buffer.size;
            finding->first = (int64_t)offset;
            finding->last = (int64_t)(offset + size - 1);
            *is_device = !a->pages;
        }
    }
    return most;
}

void *gt_parcel_give(int position, size_t size) {
    gt_report *report = gt_visit.report;
    if (report->gift_count == GT_MAX_GIFTS)
        gt_visit_insist(GT_FAIL(gt_visit.error, GT_ERROR_LAUNCH,
                                "a host function is limited to %d vectors that it can change",
                                GT_MAX_GIFTS - 1));
    void *room = calloc(size + 1, 1);
    if (!room)
        gt_visit_insist(GT_FAIL_MEMORY(gt_visit.error));
    parcel.gifts[report->gift_count] = room;
    report->gifts[report->gift_count++] = (gt_gift){(uint32_t)position, 0, size};
    return room;
}

static void check_canaries(int32_t index, const char *from, const char *to) {
    const argument *a = &parcel.arguments[index];
    while (from < to && *from == (char)CANARY)
        from++;
    while (from < to && to[-1] == (char)CANARY)
        to--;
    if (from == to)
        return;
    gt_finding *finding = gt_visit_add(GT_FINDING_OUT_OF_BOUNDS, "", "");
    finding->buffer = index;
    finding->first = from - a->start;
    finding->last = to - 1 - a->start;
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

static void check_written(int32_t index, const char *window) {
    const argument *a = &parcel.arguments[index];
    gt_span whole;
    size_t count;
    const gt_span *fields = gt_buffer_fields(&a->buffer, window, &whole, &count);
    gt_finding *finding = NULL;
    for (uint64_t start = 0; whole.size && start + whole.size <= a->buffer.size;
         start += whole.size) {
        size_t i = 0;
        while (i < count && !is_unwritten(a, start + fields[i].offset, fields[i].size))
            i++;
        if (i == count)
            continue;
        finding = finding ? finding : gt_visit_add(GT_FINDING_UNWRITTEN, "", "");
        finding->buffer = index;
        finding->last = (int64_t)(start + fields[i].offset);
        finding->first = finding->count++ ? finding->first : finding->last;
    }
}

static gt_status send_gifts(gt_error *error) {
    off_t end = lseek(parcel.file, 0, SEEK_END);
    for (uint32_t i = 0; i < gt_visit.report->gift_count; i++) {
        gt_gift *gift = &gt_visit.report->gifts[i];
        gift->offset = (uint64_t)end;
        for (uint64_t sent = 0; sent < gift->size;) {
            ssize_t size =
                pwrite(parcel.file, (char *)parcel.gifts[i] + sent, gift->size - sent, end);
            if (size < 0 && errno != EINTR)
                return GT_FAIL_MEMORY(error);
            sent += size > 0 ? (uint64_t)size : 0;
            end += size > 0 ? size : 0;
        }
    }
    return GT_OK;
}

gt_status gt_parcel_finish(const char *window, gt_error *error) {
    for (int32_t i = 0; i < (int32_t)parcel.count; i++) {
        const argument *a = &parcel.arguments[i];
        if (a->pages && gt_visit_checks(GT_FINDING_OUT_OF_BOUNDS)) {
            check_canaries(i, a->start + a->buffer.size, a->pages + a->pages_size);
            check_canaries(i, a->pages, a->start);
        }
        if (a->pages && a->buffer.is_output && gt_visit_checks(GT_FINDING_UNWRITTEN))
            check_written(i, window);
    }
    return send_gifts(error);
}

void gt_parcel_close(void) {
    for (const argument *a = parcel.arguments; a < parcel.arguments + parcel.count; a++)
        if (a->pages)
            munmap(a->pages - MOAT, MOAT + a->pages_size + MOAT);
    parcel.count = 0;
    for (size_t i = 0; i < GT_MAX_GIFTS; i++) {
        free(parcel.gifts[i]);
        parcel.gifts[i] = NULL;
    }
}
