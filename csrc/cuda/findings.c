/* Turns what the GPU and the check kernels saw into findings, in the caller's report. */
#include "base/file.h"
#include "cuda/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* triple = number "," number "," number */
static const char *read_triple(const char *line, const char *label, uint32_t triple[3]) {
    char *next = strstr(line, label);
    if (next)
        next += strlen(label);
    for (int axis = 0; next && axis < 3; axis++)
        triple[axis] = (uint32_t)strtoul(next + (axis && *next), &next, 10);
    return next;
}

/* line = file ":" number ": " function ": block: [" triple "], thread: [" triple
 *        "] Assertion `" expression "` failed." */
static bool read_assertion(char *line, gt_finding *finding) {
    static const char opening[] = "] Assertion `";
    const char *rest = read_triple(line, ": block: [", finding->origin.block);
    rest = rest ? read_triple(rest, "thread: [", finding->origin.thread) : NULL;
    const char *closing = rest ? strrchr(rest, '`') : NULL;
    if (!closing || !gt_text_starts_with(rest, opening) || closing < (rest += strlen(opening)))
        return false;
    snprintf(finding->detail, sizeof finding->detail, "%.*s", (int)(closing - rest), rest);
    for (char *colon = line; (colon = strchr(colon, ':')); colon++) {
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits && gt_text_starts_with(colon + 1 + digits, ": ")) {
            *colon = '\0';
            finding->origin.stack = (gt_stack){0};
            gt_stack_push(&finding->origin.stack, line, (uint32_t)strtoul(colon + 1, NULL, 10));
            finding->origin.has_thread = true;
            return true;
        }
    }
    return false;
}

static bool comes_before(const gt_finding *a, const gt_finding *b) {
    for (int i = 5; i >= 0; i--) {
        uint32_t first = i < 3 ? a->origin.thread[i] : a->origin.block[i - 3];
        uint32_t second = i < 3 ? b->origin.thread[i] : b->origin.block[i - 3];
        if (first != second)
            return first < second;
    }
    return false;
}

/* The driver prints a line for each thread that failed, on our stderr, which is a file. */
static void read_assertions(gt_finding *finding) {
    gt_text printed = {0};
    fflush(NULL);
    if (lseek(STDERR_FILENO, 0, SEEK_SET) == 0)
        gt_file_read_to_end(STDERR_FILENO, &printed);
    gt_finding one = *finding;
    uint64_t count = 0;
    for (char *rest = printed.data, *line; (line = strsep(&rest, "\n"));)
        if (read_assertion(line, &one) && (count++ == 0 || comes_before(&one, finding)))
            *finding = one;
    finding->count = count;
    finding->cause = count ? GT_CAUSE_ASSERTION : GT_CAUSE_TRAP;
    gt_text_free(&printed);
}

bool gt_cuda_findings_add_fault(gt_backend *backend, int result, gt_report *report) {
    static const struct {
        int result;
        gt_cause cause;
    } faults[] = {
        {GT_CUDA_ERROR_ILLEGAL_ADDRESS, GT_CAUSE_WILD_ADDRESS},
        {GT_CUDA_ERROR_INVALID_ADDRESS_SPACE, GT_CAUSE_WILD_ADDRESS},
        {GT_CUDA_ERROR_INVALID_PC, GT_CAUSE_WILD_ADDRESS},
        {GT_CUDA_ERROR_MISALIGNED_ADDRESS, GT_CAUSE_MISALIGNED},
        {GT_CUDA_ERROR_HARDWARE_STACK_ERROR, GT_CAUSE_STACK_OVERFLOW},
        {GT_CUDA_ERROR_LAUNCH_TIMEOUT, GT_CAUSE_TIMEOUT},
        {GT_CUDA_ERROR_ASSERT, GT_CAUSE_ASSERTION},
        {GT_CUDA_ERROR_LAUNCH_FAILED, GT_CAUSE_TRAP},
        {GT_CUDA_ERROR_ILLEGAL_INSTRUCTION, GT_CAUSE_CRASH},
        {GT_CUDA_ERROR_TENSOR_MEMORY_LEAK, GT_CAUSE_CRASH},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (faults[i].result == result) {
            gt_finding *finding = gt_report_add(report, faults[i].cause);
            gt_cuda_explain((gt_cuda *)backend, result, finding->detail, sizeof finding->detail);
            if (result == GT_CUDA_ERROR_ASSERT)
                read_assertions(finding);
            return true;
        }
    }
    return false;
}

/* Adds a finding if this check of the buffer was on, and its counter is not zero. `check` is a
 * GT_COUNTER_ constant, and indexes the two tables. */
static void add(const gt_plan *plan, size_t buffer, int check, gt_report *report) {
    static const gt_cause causes[] = {[GT_COUNTER_HEAD] = GT_CAUSE_OVERRUN,
                                      [GT_COUNTER_TAIL] = GT_CAUSE_OVERRUN,
                                      [GT_COUNTER_CHANGED] = GT_CAUSE_CONST_WRITE,
                                      [GT_COUNTER_UNWRITTEN] = GT_CAUSE_UNWRITTEN};
    const gt_check_job *job = &plan->jobs.items[buffer];
    /* For each check, the address that its counter's offsets start from, or 0 if it was off. */
    const uint64_t examined[] = {[GT_COUNTER_HEAD] = job->head,
                                 [GT_COUNTER_TAIL] = job->tail,
                                 [GT_COUNTER_CHANGED] = job->expected ? job->data : 0,
                                 [GT_COUNTER_UNWRITTEN] = job->element_size ? job->data : 0};
    const gt_check_counter *counter = &plan->counters[buffer][check];
    if (!examined[check] || !counter->count)
        return;
    gt_finding *finding = gt_report_add(report, causes[check]);
    uint64_t start = examined[check] - job->data;
    finding->memory = gt_finding_buffer((int32_t)buffer, (int64_t)(start + counter->first),
                                        (int64_t)(start + counter->last));
    /* The other counters count bytes, which says nothing of how many threads wrote them. */
    finding->count = check == GT_COUNTER_UNWRITTEN ? counter->count : 0;
}

/* Whether writes started inside the buffer and went on through the whole of the red zone on this
 * side, and left the other alone. */
static bool crossed_red_zone(const gt_check_job *job, const gt_check_counter *counters, int side) {
    enum { EDGE = 1024 };
    bool hit_head = job->head && counters[GT_COUNTER_HEAD].count;
    bool hit_tail = job->tail && counters[GT_COUNTER_TAIL].count;
    return hit_head != hit_tail && (side == GT_COUNTER_HEAD ? hit_head : hit_tail) &&
           counters[side].first < EDGE && counters[side].last >= GT_RED_ZONE_SIZE - EDGE;
}

gt_status gt_cuda_findings_add_damage(gt_plan *plan, gt_report *report, gt_error *error) {
    const gt_cuda *cuda = plan->cuda;
    if (!gt_cuda_signals(cuda)->alarm)
        return GT_OK;
    size_t count = plan->launch->buffer_count, size = count * sizeof *plan->counters;
    if (!plan->counters && !(plan->counters = gt_arena_allocate(&plan->arena, size)))
        return GT_FAIL_MEMORY(error);
    int result = cuda->driver.download(plan->counters, cuda->counters, size, cuda->stream);
    GT_TRY(gt_cuda_wait(cuda, result, "read the checks' results", error));
    /* Writes that cross a whole red zone land in other buffers, which should not be blamed. A
     * buffer that they entered from below looks as if it had underrun, so overruns are tried
     * first. */
    uint32_t known = report->finding_count;
    for (int side = GT_COUNTER_TAIL; side >= GT_COUNTER_HEAD; side--) {
        for (size_t i = 0; i < count; i++)
            if (crossed_red_zone(&plan->jobs.items[i], plan->counters[i], side))
                add(plan, i, side, report);
        if (report->finding_count != known)
            return GT_OK;
    }
    for (size_t i = 0; i < count; i++) {
        add(plan, i, GT_COUNTER_TAIL, report);
        add(plan, i, GT_COUNTER_HEAD, report);
        add(plan, i, GT_COUNTER_CHANGED, report);
    }
    return GT_OK;
}

void gt_cuda_findings_add_unwritten(const gt_plan *plan, gt_report *report) {
    for (size_t i = 0; i < plan->launch->buffer_count; i++)
        add(plan, i, GT_COUNTER_UNWRITTEN, report);
}
