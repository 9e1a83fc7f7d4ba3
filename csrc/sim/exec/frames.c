/* Calls and returns, and each thread's stack of local memory. */
#include "base/poison.h"
#include "sim/exec/scheduler.h"
#include "sim/shadow/pending_registers.h"

#include <stdlib.h>
#include <sys/param.h>

static bool fail_for_memory(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    return gt_warp_fail(warp, op, lanes, GT_FAULT_MEMORY, "the threads' registers and stacks");
}

static bool enlarge(const gt_warp *warp, uint32_t (**rows)[GT_LANES], size_t capacity) {
    size_t size = capacity * GT_LANES + GT_SLACK;
    void *grown = gt_memory_budget_take(&warp->memory->budget, size) ? realloc(*rows, size) : NULL;
    *rows = grown ? grown : *rows;
    return grown;
}

static bool enlarge_marks(gt_warp *warp, size_t capacity) {
    gt_pending_mark *grown = realloc(warp->local_marks, capacity / 4 * sizeof *grown);
    warp->local_marks = grown ? grown : warp->local_marks;
    return grown;
}

static bool grow_local(gt_warp *warp, const gt_op *op, gt_mask lanes, uint64_t start,
                       uint64_t end) {
    if (end > GT_MAX_LOCAL_BYTES)
        return gt_warp_fail_for(warp, op, lanes, GT_CAUSE_STACK_OVERFLOW,
                                "a thread has at most %d bytes of local memory",
                                GT_MAX_LOCAL_BYTES);
    if (end > warp->local_capacity) {
        size_t capacity = end + end / 32 * 16;
        if (!enlarge(warp, &warp->local, capacity) ||
            (GT_IS_OBSERVED(warp->observers, use_unset) &&
             !enlarge(warp, &warp->local_unset, capacity)) ||
            (gt_pending_is_tracked(warp) && !enlarge_marks(warp, capacity)))
            return fail_for_memory(warp, op, lanes);
        warp->local_capacity = (uint32_t)capacity;
        gt_scheduler_add_cost(warp, end > start ? capacity : 0); /* for the new pages */
    }
    gt_scheduler_add_cost(warp, end > start ? (end - start) / 8 : 0);
    const uint64_t poison = GT_POISON, unset = UINT64_MAX;
    for (uint64_t row = start / 4; row < end / 4; row++) {
        warp->isa->fill[GT_WORDS](warp->local[row], &poison, NULL, NULL, 0, lanes);
        if (warp->local_unset)
            warp->isa->fill[GT_WORDS](warp->local_unset[row], &unset, NULL, NULL, 0, lanes);
        if (warp->local_marks)
            warp->local_marks[row] = (gt_pending_mark){0};
    }
    return true;
}

bool gt_frame_resize(gt_warp *warp, const gt_op *op, gt_mask lanes, uint64_t end) {
    if (!grow_local(warp, op, warp->frame->lanes & lanes, warp->frame->local_end, end))
        return false;
    warp->frame->local_end = (uint32_t)end;
    return true;
}

bool gt_frame_pool_start(gt_runner *runner) {
    return (runner->spare_frames = calloc(runner->grid->code->functions.count, sizeof(gt_frame *)));
}

void gt_frame_pool_free(gt_runner *runner) {
    for (gt_frame *frame; (frame = runner->frames);) {
        runner->frames = frame->older;
        free(frame);
    }
    free(runner->spare_frames);
}

static gt_frame *take_frame(gt_warp *warp, const gt_function *function) {
    gt_frame **spare = &warp->cta->runner->spare_frames[function->number], *frame = *spare;
    if (frame) {
        *spare = frame->caller;
        if (frame->has_unset)
            memset(gt_unset_masks(frame), 0, gt_unset_bytes(function) - function->register_bytes);
        return frame;
    }
    bool has_marks = gt_pending_is_tracked(warp);
    /* There is one spare unit, because a step may read a 32-bit register as GT_LONGS. */
    size_t size =
        sizeof *frame + function->register_bytes + GT_REGISTER_UNIT +
        (has_marks || GT_IS_OBSERVED(warp->observers, use_unset) ? gt_unset_bytes(function) : 0) +
        (has_marks ? gt_pending_bytes(function) : 0);
    size += -size % alignof(gt_frame);
    if (!gt_memory_budget_take(&warp->memory->budget, size) ||
        !(frame = aligned_alloc(alignof(gt_frame), size)))
        return NULL;
    memset(frame, 0, size);
    frame->older = warp->cta->runner->frames;
    return warp->cta->runner->frames = frame;
}

/* Only ptxas knows how much of the stack a call takes, so this allows for the least. */
enum { USUAL_MAX_DEPTH = 1024, SMALLEST_FRAME = 8 };
static uint32_t max_depth(const gt_warp *warp) {
    uint32_t depth = gt_warp_grid(warp)->stack_bytes / SMALLEST_FRAME;
    return depth > USUAL_MAX_DEPTH ? depth : USUAL_MAX_DEPTH;
}

/* Makes a frame and a lane group at the function's start. The caller's frame stays selected. */
static inline __attribute__((always_inline)) gt_frame *push(gt_warp *warp,
                                                            const gt_function *function,
                                                            const gt_op *call, gt_mask lanes,
                                                            uint32_t extra_bytes) {
    gt_frame *caller = call ? warp->frame : NULL;
    uint32_t bottom = caller ? gt_frame_local_end(caller, call->inlined_at) : 0;
    uint32_t depth = caller ? caller->depth : 0;
    for (const gt_op *outer = call; outer; outer = outer->inlined_at)
        depth++;
    uint32_t start = bottom + (-bottom & (function->local_alignment - 1));
    uint32_t end = start + function->local_bytes + (extra_bytes + 15) / 16 * 16;
    const gt_op *blamed = call ? call : function->ops;
    if (depth > USUAL_MAX_DEPTH && depth > max_depth(warp)) {
        gt_warp_fail_for(warp, call, lanes, GT_CAUSE_STACK_OVERFLOW, "calls nest at most %u deep",
                         max_depth(warp));
        return NULL;
    }
    /* A specialized kernel poisons the variables that it keeps. If an address escapes, an overrun
     * may read the others' places, so new rows are poisoned here. */
    uint32_t stack = function->specialized_stack_bytes, top = MAX(end, stack);
    bool is_new = top > warp->local_capacity;
    uint32_t first = stack && !(is_new && function->has_escapes) ? stack : bottom;
    if ((is_new || top > first) && !grow_local(warp, blamed, lanes, first, top))
        return NULL;
    gt_frame *frame = take_frame(warp, function);
    if (!frame) {
        fail_for_memory(warp, blamed, lanes);
        return NULL;
    }
    /* Field by field, since clearing the whole struct takes longer than a small function. */
    frame->function = function;
    frame->caller = caller;
    frame->call = call;
    frame->lanes = lanes;
    frame->unset_result_lanes = 0;
    frame->depth = depth;
    frame->local_start = start;
    frame->local_end = end;
    memset(frame->call_paths, 0, sizeof frame->call_paths);
    frame->has_unset = false;
    frame->unset_registers = 0;
    if (gt_pending_is_tracked(warp))
        memset(gt_pending_marks(frame), 0, gt_pending_bytes(function));
    gt_warp_add_ready(warp, frame, function->ops, lanes);
    return frame;
}

static bool has_prologue(const gt_warp *warp, const gt_frame *frame) {
    return !(warp->live & ~frame->prologue_lanes) && !warp->code->parameters->unset;
}

/* It still counts, so that the count does not depend on who runs which block. */
static const gt_op *skip_prologue(gt_warp *warp, const gt_function *kernel) {
    gt_scheduler_add_cost(warp, kernel->prologue_count);
    return kernel->ops + kernel->prologue_count;
}

__attribute__((noinline)) static bool push_kernel(gt_warp *warp, const gt_function *kernel) {
    gt_frame *frame = push(warp, kernel, NULL, warp->live, 0);
    if (frame && has_prologue(warp, frame))
        warp->groups[warp->group_count - 1].op = skip_prologue(warp, kernel);
    else if (frame)
        frame->prologue_lanes = warp->live;
    return frame;
}

/* Usually an earlier warp has left a frame that needs almost nothing. */
bool gt_frame_start_kernel(gt_warp *warp) {
    warp->frame = NULL;
    const gt_function *kernel = warp->code->kernel;
    gt_frame **spare = &warp->cta->runner->spare_frames[kernel->number], *frame = *spare;
    uint32_t stack = kernel->specialized_stack_bytes;
    if (!frame || frame->has_unset || frame->unset_registers ||
        frame->local_end != kernel->local_bytes || kernel->local_bytes > stack ||
        stack > warp->local_capacity || warp->code->has_wgmma || !has_prologue(warp, frame))
        return push_kernel(warp, kernel);
    *spare = frame->caller;
    frame->caller = NULL;
    frame->lanes = warp->live;
    frame->unset_result_lanes = 0;
    gt_warp_add_ready(warp, frame, skip_prologue(warp, kernel), warp->live);
    return true;
}

void gt_frame_copy(gt_warp *warp, uint32_t to, uint32_t from, uint32_t size, gt_mask lanes) {
    gt_compute *blend = warp->isa->blend[GT_WORDS];
    for (uint32_t row = 0; row < (size + 3) / 4; row++) {
        blend(warp->local[to / 4 + row], warp->local[from / 4 + row], NULL, NULL, 0, lanes);
        if (warp->local_unset)
            blend(warp->local_unset[to / 4 + row], warp->local_unset[from / 4 + row], NULL, NULL, 0,
                  lanes);
        if (warp->local_marks)
            warp->local_marks[to / 4 + row] = gt_pending_move(&warp->local_marks[from / 4 + row]);
    }
}

static bool enter(gt_warp *warp, const gt_op *op, const gt_function *function, gt_mask lanes) {
    const gt_call_layout *given = &op->site->signature, *wanted = &function->signature;
    if (!gt_call_layout_fits(given, function))
        return gt_warp_fail_for(warp, op, lanes, GT_CAUSE_WILD_ADDRESS,
                                "a call of %s, which has other parameters or another result",
                                function->syntax->name);
    gt_frame *frame = push(warp, function, op, lanes,
                           function->is_variadic ? given->slots[given->count - 1].size : 0);
    if (!frame)
        return false;
    for (uint32_t i = given->result_count; i < given->count; i++)
        gt_frame_copy(warp, frame->local_start + wanted->slots[i].offset,
                      warp->frame->local_start + given->slots[i].offset, given->slots[i].size,
                      lanes);
    return true;
}

static bool call_address(gt_warp *warp, const gt_op *op, uint64_t address, gt_mask lanes) {
    const gt_code *code = gt_warp_grid(warp)->code;
    uint64_t offset = address - code->linked_ptx->code.address,
             number = offset / GT_FUNCTION_SPACING;
    if (offset % GT_FUNCTION_SPACING || number >= code->linked_ptx->callees.count)
        return gt_warp_fail_for(warp, op, lanes,
                                address ? GT_CAUSE_WILD_ADDRESS : GT_CAUSE_NULL_CALL,
                                "a call, where this module has no function");
    const gt_function *function = number < code->callee_count ? code->by_callee[number] : NULL;
    if (!function || function->syntax->is_kernel)
        return gt_warp_fail(warp, op, lanes, GT_FAULT_UNSUPPORTED,
                            "a call through a pointer to a kernel, to a built-in function, or to "
                            "one that only the build for another `checks` setting has");
    return enter(warp, op, function, lanes);
}

bool gt_frame_call(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    if (op->site->function)
        return enter(warp, op, op->site->function, lanes);
    const uint64_t *addresses = gt_warp_register(warp, op->a);
    for (gt_mask alike; lanes; lanes &= ~alike) {
        uint64_t address = addresses[gt_first_lane(lanes)];
        alike = 0;
        GT_EACH_ACTIVE (lane, lanes)
            alike |= (gt_mask)(addresses[lane] == address) << lane;
        if (!call_address(warp, op, address, alike))
            return false;
    }
    return true;
}

static void remove_lanes(gt_warp *warp, gt_frame *frame, gt_mask lanes) {
    if ((frame->lanes &= ~lanes))
        return;
    gt_frame **spare = &warp->cta->runner->spare_frames[frame->function->number];
    frame->caller = *spare;
    *spare = frame;
}

void gt_frame_return(gt_warp *warp, gt_mask lanes) {
    gt_frame *frame = warp->frame, *caller = frame->caller;
    const gt_call_layout *wanted = &frame->call->site->signature;
    for (uint32_t i = 0; i < wanted->result_count; i++)
        gt_frame_copy(warp, caller->local_start + wanted->slots[i].offset,
                      frame->local_start + frame->function->signature.slots[i].offset,
                      wanted->slots[i].size, lanes);
    const uint64_t unset = UINT64_MAX;
    for (uint32_t i = 0; frame->unset_result_lanes & lanes && i < wanted->result_count; i++)
        for (uint32_t byte = 0; byte < wanted->slots[i].size; byte += 4)
            warp->isa->fill[GT_WORDS](
                warp->local_unset[(caller->local_start + wanted->slots[i].offset + byte) / 4],
                &unset, NULL, NULL, 0, frame->unset_result_lanes & lanes);
    gt_warp_add_ready(warp, caller, frame->call + 1, lanes);
    remove_lanes(warp, frame, lanes);
}

void gt_frame_unwind(gt_warp *warp, gt_frame *frame, gt_mask lanes) {
    for (gt_frame *caller; frame; frame = caller) {
        caller = frame->caller;
        remove_lanes(warp, frame, lanes);
    }
}
