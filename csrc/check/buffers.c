#include "check/buffers.h"

#include "sim/exec/machine.h"

#include <string.h>

/* Several buffers may be views of one device array. An output has a region to itself. */
typedef struct {
    GT_LIST(int32_t) buffers;
    bool has_const, has_writable, is_output;
    char *written; /* a byte for each of an output's, or NULL */
} watch;

bool gt_buffers_watch(const gt_findings *findings, gt_region *const *regions,
                      gt_memory_budget *budget, gt_arena *arena) {
    const gt_launch *launch = findings->launch;
    uint64_t marks = 0;
    for (int32_t i = 0; i < (int32_t)launch->buffer_count; i++) {
        const gt_buffer *buffer = &launch->buffers[i];
        if (!regions[i]->watch && !(regions[i]->watch = gt_arena_allocate(arena, sizeof(watch))))
            break;
        watch *w = regions[i]->watch;
        (void)GT_LIST_ADD(arena, w->buffers, i);
        w->has_const |= buffer->is_const && gt_findings_wanted(findings, GT_FINDING_CONST_WRITE);
        w->has_writable |= !buffer->is_const || buffer->size < regions[i]->size;
        w->is_output = buffer->is_output;
        if (buffer->is_output && gt_findings_wanted(findings, GT_FINDING_UNWRITTEN)) {
            w->written = gt_arena_allocate(arena, regions[i]->size + GT_SLACK);
            marks += regions[i]->size;
        }
    }
    return !arena->failed && gt_memory_budget_take(budget, marks);
}

void gt_buffers_end_watch(const gt_launch *launch, gt_region *const *regions) {
    for (size_t i = 0; i < launch->buffer_count; i++)
        regions[i]->watch = NULL;
}

/* Unless writes through const are looked for, one may race. */
bool gt_buffers_is_all_const(const gt_region *region) {
    const watch *w = region->watch;
    return w && w->has_const && !w->has_writable;
}

bool gt_buffers_is_output(const gt_region *region) {
    const watch *w = region->watch;
    return w && w->is_output;
}

static uint64_t distance(const gt_buffer *buffer, int64_t offset) {
    int64_t start = (int64_t)gt_buffers_start(buffer), end = start + (int64_t)buffer->size;
    return offset < start ? start - offset : offset >= end ? offset - end + 1 : 0;
}

int32_t gt_buffers_blame(const gt_launch *launch, const gt_region *region, int64_t offset) {
    const watch *w = region->kind == GT_REGION_BUFFER ? region->watch : NULL;
    int32_t best = GT_NO_BUFFER;
    for (size_t i = 0; w && i < w->buffers.count; i++)
        if (best == GT_NO_BUFFER || distance(&launch->buffers[w->buffers.items[i]], offset) <
                                        distance(&launch->buffers[best], offset))
            best = w->buffers.items[i];
    return best;
}

/* A byte that is also in a writable view may be written. */
static bool is_const(const gt_launch *launch, const watch *w, int64_t offset) {
    bool found = false;
    for (size_t i = 0; i < w->buffers.count; i++) {
        const gt_buffer *buffer = &launch->buffers[w->buffers.items[i]];
        if (distance(buffer, offset) == 0 && !(found = buffer->is_const))
            break;
    }
    return found;
}

static void check_const(gt_findings *findings, gt_warp *warp, const gt_access *access) {
    gt_fault fault = {.cause = GT_CAUSE_CONST_WRITE,
                      .region = access->region,
                      .is_write = true,
                      .first = INT64_MAX};
    gt_mask culprits = 0;
    GT_EACH_ACTIVE (lane, access->lanes) {
        int64_t offset = (int64_t)(access->origin + access->offsets[lane]);
        if (!is_const(findings->launch, access->region->watch, offset))
            continue;
        culprits |= 1u << lane;
        fault.first = offset < fault.first ? offset : fault.first;
        fault.last = offset > fault.last ? offset : fault.last;
        fault.count++;
    }
    if (culprits) {
        fault.site = gt_warp_site(warp, access->op, culprits);
        gt_findings_add(findings, &fault);
    }
}

void gt_buffers_see(gt_findings *findings, gt_warp *warp, const gt_access *access) {
    const gt_region *region = access->region;
    if (access->op->memop.mode == GT_READ || region->kind != GT_REGION_BUFFER || !region->watch)
        return;
    const watch *w = region->watch;
    if (w->has_const)
        check_const(findings, warp, access);
    unsigned size = access->op->memop.size;
    for (unsigned lane = 0; w->written && lane < GT_LANES; lane++) {
        char *marks = w->written + access->origin + access->offsets[lane];
        if (size == 4)
            memset(marks, 1, 4);
        else
            memset(marks, 1, size);
    }
}

/* Of a union or a run of bit-fields, any byte will do. */
static void check_written(const gt_buffer *buffer, int32_t index, const char *written,
                          const char *window, gt_report *report) {
    int64_t low = 0, high = 0;
    uint64_t elements = 0;
    gt_span whole;
    size_t count;
    const gt_span *first = gt_buffer_fields(buffer, window, &whole, &count), *end = first + count;
    for (uint64_t start = 0; start + buffer->element_size <= buffer->size;
         start += buffer->element_size) {
        bool is_counted = false;
        for (const gt_span *field = first; field < end; field++) {
            const char *marks = written + start + field->offset;
            if (field->is_opaque ? !!memchr(marks, 1, field->size) : !memchr(marks, 0, field->size))
                continue;
            high = (int64_t)(start + field->offset);
            low = elements ? low : high;
            elements += !is_counted;
            is_counted = true;
        }
    }
    if (elements)
        gt_report_add_unwritten(report, index, low, high, elements);
}

void gt_buffers_report_unwritten(const gt_launch *launch, gt_region *const *regions,
                                 const char *window, gt_report *report) {
    for (int32_t i = 0; i < (int32_t)launch->buffer_count; i++) {
        const gt_buffer *buffer = &launch->buffers[i];
        const char *written = ((const watch *)regions[i]->watch)->written;
        if (written && buffer->is_output && buffer->element_size &&
            memchr(written, 0, buffer->size))
            check_written(buffer, i, written, window, report);
    }
}
