/* The "unwritten" check: finds elements of an output that the kernel never wrote. Its state in an
 * output's region is one flag for each byte. */
#include "base/pages.h"
#include "check/checker.h"

#include <string.h>

static gt_status prepare_buffers(gt_checker *checker, gt_error *error) {
    gt_checks *checks = checker->checks;
    uint64_t total = 0;
    for (size_t i = 0; i < checks->launch->buffer_count; i++) {
        gt_region *region = checks->regions[i];
        if (!checks->launch->buffers[i].is_output)
            continue;
        void *flags = region->observer_state[checker->observer.slot] =
            gt_arena_allocate(&checks->arena, region->size + GT_SLACK);
        /* A run that may stop early touches few of them. */
        if (flags && !checks->grid->schedule.may_stop_early)
            gt_pages_prefer_huge(flags, region->size);
        total += region->size;
    }
    if (checks->arena.failed || !gt_memory_budget_take(&checks->memory->budget, total))
        return gt_address_space_out_of_memory(checks->memory, "the record of written outputs",
                                              error);
    return GT_OK;
}

static inline __attribute__((always_inline)) void mark(char *written, const gt_access *access,
                                                       size_t size) {
    if (access->run)
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < GT_LANES; lane += GT_SHORTEST_RUN)
            memset(written + access->offsets[lane], 1, GT_SHORTEST_RUN * size);
    else
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            memset(written + access->offsets[lane], 1, size);
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    (void)warp;
    char *written = access->region->observer_state[observer->slot];
    if (access->op->memop.mode == GT_READ || !written)
        return true;
    unsigned size = access->op->memop.size;
    written += access->origin;
    for (unsigned lane = 0; lane < GT_LANES; lane += GT_LANES / 2)
        __builtin_prefetch(written + access->offsets[lane] + GT_PREFETCH_DISTANCE);
    if (size == 4)
        mark(written, access, 4);
    else if (size == 8)
        mark(written, access, 8);
    else if (size == 2)
        mark(written, access, 2);
    else if (size == 1)
        mark(written, access, 1);
    else
        mark(written, access, size);
    return true;
}

/* A union or a run of bit-fields counts as written if any of its bytes is. */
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
            const char *flags = written + start + field->offset;
            if (field->is_opaque ? !!memchr(flags, 1, field->size) : !memchr(flags, 0, field->size))
                continue;
            high = (int64_t)(start + field->offset);
            low = elements ? low : high;
            elements += !is_counted;
            is_counted = true;
        }
    }
    if (!elements)
        return;
    gt_finding *finding = gt_report_add(report, GT_CAUSE_UNWRITTEN);
    finding->memory = gt_finding_buffer(index, low, high);
    finding->count = elements;
}

static void check_outputs(gt_checker *checker, const char *window, gt_report *report) {
    const gt_checks *checks = checker->checks;
    for (int32_t i = 0; i < (int32_t)checks->launch->buffer_count; i++) {
        const gt_buffer *buffer = &checks->launch->buffers[i];
        const char *written = checks->regions[i]->observer_state[checker->observer.slot];
        if (buffer->is_output && buffer->element_size && memchr(written, 0, buffer->size))
            check_written(buffer, i, written, window, report);
    }
}

const gt_checker_type gt_unwritten_checker = {
    .kinds = 1 << GT_FINDING_UNWRITTEN,
    .cores = GT_CORES_ANY,
    .hooks = {.access = on_access, .ignores = GT_IGNORE_SHARED | GT_IGNORE_READS},
    .prepare_buffers = prepare_buffers,
    .check_outputs = check_outputs,
};
