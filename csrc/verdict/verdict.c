#include "verdict/verdict.h"

#include "compile/reflect/symbol_names.h"
#include "verdict/addr2line.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void name_memory(gt_diagnosis *diagnosis, const gt_call *call, gt_arena *arena) {
    gt_finding_memory *memory = &diagnosis->finding.memory;
    if (memory->buffer != GT_NO_BUFFER && (size_t)memory->buffer < call->operands.count) {
        const gt_operand *operand = &call->operands.items[memory->buffer];
        memory->kind = GT_MEMORY_ARGUMENT;
        memory->size = operand->size;
        memory->element_size = operand->element_size;
        diagnosis->memory_name = gt_arena_string(arena, operand->name);
        diagnosis->item_size = operand->item_size;
        return;
    }
    diagnosis->memory_name = gt_symbol_label(memory->symbol, arena);
    /* An array of numbers is aligned to the size of one. */
    diagnosis->item_size = memory->element_size     ? memory->element_size
                           : memory->alignment <= 8 ? memory->alignment
                                                    : 0;
}

gt_judgement *gt_judgement_create(const gt_call *call, const gt_report *report, bool is_on_gpu) {
    gt_judgement *j = malloc(sizeof *j + report->finding_count * sizeof(gt_diagnosis));
    if (!j)
        return NULL;
    *j = (gt_judgement){.build = gt_build_hold(call->build),
                        .kernel = call->kernel,
                        .count = report->finding_count};
    for (uint32_t i = 0; i < j->count; i++) {
        const gt_finding *finding = &report->findings[i];
        j->diagnoses[i] =
            (gt_diagnosis){*finding, gt_cause_kind(finding->cause),
                           .needs_replay = is_on_gpu && call->kernel->role != GT_ROLE_HOST &&
                                           gt_replay_can_locate(finding)};
        name_memory(&j->diagnoses[i], call, &j->arena);
        if (finding->cause == GT_CAUSE_TIMEOUT && !*finding->detail)
            snprintf(j->diagnoses[i].finding.detail, sizeof finding->detail,
                     "still running after %g s", call->timeout);
    }
    if (is_on_gpu)
        gt_replay_merge_beside(j);
    if (!j->arena.failed)
        return j;
    gt_judgement_free(j);
    return NULL;
}

void gt_judgement_free(gt_judgement *j) {
    gt_build_release(j->build);
    gt_arena_free(&j->arena);
    free(j);
}

/* The index of the first finding with this cause, or the count. */
static uint32_t find_cause(const gt_judgement *j, gt_cause cause) {
    uint32_t i = 0;
    while (i < j->count && j->diagnoses[i].finding.cause != cause)
        i++;
    return i;
}

bool gt_judgement_has_unset_copy(const gt_judgement *j) {
    return find_cause(j, GT_CAUSE_COPY_MAYBE_UNSET) < j->count;
}

void gt_judgement_blame_output(gt_judgement *j, const char *output) {
    gt_diagnosis *copy = &j->diagnoses[find_cause(j, GT_CAUSE_COPY_MAYBE_UNSET)];
    copy->finding.cause = GT_CAUSE_COPY_UNSET;
    copy->kind = gt_cause_kind(GT_CAUSE_COPY_UNSET);
    snprintf(copy->finding.detail, sizeof copy->finding.detail, "%s", output);
}

void gt_diagnosis_round_offset(gt_diagnosis *diagnosis) {
    int64_t unit = (int64_t)diagnosis->item_size, *first = &diagnosis->finding.memory.first;
    if (unit > 0 && unit <= 8)
        *first -= (*first % unit + unit) % unit;
}

typedef struct {
    const gt_snapshot *snapshot;
    gt_frame_table table; /* of all the backtraces that may be reported */
    gt_arena *arena;
} locator;

static bool is_users_file(const locator *l, const char *file) {
    for (size_t i = 0; i < l->snapshot->line_ranges.count; i++)
        if (strcmp(l->snapshot->line_ranges.items[i].label, file) == 0)
            return true;
    return false;
}

/* Whether the user's own code made the call. If no line is known, it may have. */
static bool is_users_call(const locator *l, const gt_backtrace *backtrace) {
    gt_source_frames frames = gt_addr2line_frames(&l->table, backtrace, l->arena);
    return !frames.count || is_users_file(l, frames.items->file);
}

/* A project may have GoogleTest among its own files. */
static bool is_googletests(const char *file) {
    return fnmatch("*/@(google@(test|mock)/src/g@(test|mock)|include/g@(test|mock)/)*", file,
                   FNM_EXTMATCH) == 0;
}

/* The frames in the user's files, with each line once. */
static gt_source_frames users_frames(const locator *l, const gt_backtrace *backtrace) {
    gt_source_frames all = gt_addr2line_frames(&l->table, backtrace, l->arena);
    gt_source_frames kept = {all.items, 0};
    GT_EACH_ITEM (const gt_source_frame, frame, all) {
        bool is_new = is_users_file(l, frame->file) && !is_googletests(frame->file);
        GT_EACH_ITEM (const gt_source_frame, earlier, kept)
            is_new &= earlier->line != frame->line || strcmp(earlier->file, frame->file) != 0;
        if (is_new)
            kept.items[kept.count++] = *frame;
    }
    return kept;
}

/* The host's frames follow the kernel's own, or replace those of a library's kernel. */
static gt_source_frames add_frames(const locator *l, const gt_backtrace *backtrace,
                                   gt_stack *stack) {
    gt_source_frames frames = users_frames(l, backtrace);
    if (frames.count && !is_users_file(l, gt_stack_file(stack, 0)))
        *stack = (gt_stack){0};
    for (size_t i = 0; i < frames.count; i++)
        gt_stack_push(stack, frames.items[i].file, frames.items[i].line);
    return frames;
}

/* If the other side of a race is in the same launch, it needs a host's line only in place of a
 * library's. */
static void add_host_lines(const locator *l, gt_diagnosis *diagnosis) {
    gt_finding *finding = &diagnosis->finding;
    gt_source_frames frames = add_frames(l, &finding->backtrace, &finding->origin.stack);
    gt_stack *other = &finding->other.stack;
    add_frames(l, &finding->other_backtrace, other);
    if (frames.count && other->depth && !is_users_file(l, gt_stack_file(other, 0))) {
        *other = (gt_stack){0};
        gt_stack_push(other, frames.items->file, frames.items->line);
    }
    frames = users_frames(l, &finding->related.backtrace);
    if (frames.count) {
        diagnosis->related_file = frames.items->file;
        diagnosis->related_line = frames.items->line;
    }
}

/* What goes wrong in a __device__ function's wrapper, such as storing an unset result, is blamed on
 * the function. */
static void move_out_of_wrapper(gt_stack *stack, const gt_kernel *function, const char *support) {
    if (!gt_text_starts_with(gt_stack_file(stack, 0), support))
        return;
    gt_stack moved = {0};
    if (function->file && *function->file && !gt_text_starts_with(function->file, support))
        gt_stack_push(&moved, function->file, function->line);
    for (uint32_t i = 1; moved.depth && i < stack->depth; i++)
        gt_stack_push(&moved, gt_stack_file(stack, i), stack->frames[i].line);
    *stack = moved;
}

/* Uses what the worker could not know to narrow a bug's cause, and clears what it cannot vouch for
 * without a line. */
static void refine_bug(gt_diagnosis *diagnosis) {
    gt_finding *finding = &diagnosis->finding;
    gt_finding_detect_host_pointer(finding);
    if (strcmp(diagnosis->memory_name, GT_RESULT_NAME) == 0) {
        finding->cause = GT_CAUSE_UNSET_RESULT;
        diagnosis->memory_name = "";
    } else if (finding->cause == GT_CAUSE_CONST_WRITE &&
               finding->memory.kind != GT_MEMORY_ARGUMENT) {
        finding->cause = GT_CAUSE_READ_ONLY_WRITE;
    }
    bool is_exact = finding->origin.stack.depth || diagnosis->kind == GT_FINDING_UNWRITTEN;
    finding->count = !is_exact ? 0 : finding->count ? finding->count : 1;
    if (!is_exact && !finding->is_by_host)
        gt_diagnosis_round_offset(diagnosis);
}

/* A program that calls exit() need not free its memory first. */
static bool may_be_reported(const gt_judgement *j, const gt_finding *finding) {
    gt_verdict verdict = gt_cause_verdict(finding->cause);
    return verdict && !(verdict == GT_VERDICT_LEAK && j->exit_status >= 0);
}

static gt_verdict verdict_of(const gt_judgement *j, const locator *l, const gt_finding *finding) {
    gt_verdict verdict =
        may_be_reported(j, finding) ? gt_cause_verdict(finding->cause) : GT_VERDICT_NONE;
    /* A library handles the errors of its own launches, but discards those of the user's. */
    const gt_backtrace *check = &finding->related.backtrace;
    if (verdict == GT_VERDICT_LAUNCH_ERROR && finding->is_by_host &&
        (!is_users_call(l, &finding->backtrace) || (check->count && is_users_call(l, check))))
        return GT_VERDICT_NONE;
    return verdict;
}

/* Sets the verdict, and lists the findings that have it. */
static void select_findings(gt_judgement *j, const locator *l) {
    bool has_kernel_bug = false;
    for (uint32_t i = 0; i < j->count; i++) {
        const gt_finding *finding = &j->diagnoses[i].finding;
        gt_verdict verdict = verdict_of(j, l, finding);
        j->verdict = verdict > j->verdict ? verdict : j->verdict;
        has_kernel_bug |= verdict == GT_VERDICT_BUG && !finding->is_by_host;
    }
    for (uint32_t i = 0; j->verdict && i < j->count; i++) {
        /* The worker lists leaks from the newest. */
        gt_diagnosis *next = &j->diagnoses[j->verdict == GT_VERDICT_LEAK ? j->count - 1 - i : i];
        /* What host code does about a kernel's bug, such as abort(), is no bug of its own. */
        bool is_reaction =
            j->verdict == GT_VERDICT_BUG && has_kernel_bug && next->finding.is_by_host;
        if (verdict_of(j, l, &next->finding) != j->verdict || is_reaction)
            continue;
        (void)GT_LIST_ADD(&j->arena, j->reported, next);
        if (j->verdict > GT_VERDICT_BUG)
            break;
    }
}

gt_status gt_judgement_decide(gt_judgement *j, const gt_snapshot *snapshot, const char *support,
                              const gt_interrupt *interrupt, gt_error *error) {
    uint32_t exit = find_cause(j, GT_CAUSE_EXIT_FROM_MAIN);
    j->exit_status = exit < j->count ? j->diagnoses[exit].finding.exit_status : -1;
    locator l = {snapshot, .arena = &j->arena};
    for (uint32_t i = 0; i < j->count; i++) {
        const gt_finding *finding = &j->diagnoses[i].finding;
        if (may_be_reported(j, finding)) {
            gt_addr2line_request(&l.table, &finding->backtrace, &j->arena);
            gt_addr2line_request(&l.table, &finding->other_backtrace, &j->arena);
            gt_addr2line_request(&l.table, &finding->related.backtrace, &j->arena);
        }
    }
    GT_TRY(gt_addr2line_run(&l.table, j->build, interrupt, &j->arena, error));
    select_findings(j, &l);
    for (size_t i = 0; i < j->reported.count; i++) {
        gt_diagnosis *diagnosis = j->reported.items[i];
        add_host_lines(&l, diagnosis);
        if (j->kernel->role == GT_ROLE_FUNCTION) {
            move_out_of_wrapper(&diagnosis->finding.origin.stack, j->kernel, support);
            move_out_of_wrapper(&diagnosis->finding.other.stack, j->kernel, support);
        }
        if (j->verdict == GT_VERDICT_BUG)
            refine_bug(diagnosis);
    }
    return j->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}
