/* Branches on an unset value that only choose a value, as `?:`, `&&` and a `max` function do.
 *
 * Correct code makes such a choice and then discards the result. So both arms run, one after the
 * other and from the same state, and whatever they leave different becomes unset. An arm may change
 * only registers and its thread's local memory. If it would do more, or does not end, the state is
 * restored and the branch is reported. An arm's loads from other memory are not made, and give
 * unset results. */
#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"
#include "sim/memory/resolve.h"
#include "sim/shadow/register_shadow.h"

#include <stdlib.h>

enum { MAX_STEPS = 1 << 15, MAX_NESTING = 64 };

typedef struct {
    uint64_t values[GT_LANES], shadows[GT_LANES];
} contents;

/* A register of the branch's frame, or a word of local memory, that an arm has written. */
typedef struct {
    bool is_local;
    gt_width width;
    uint32_t place; /* a gt_register, or a row of local memory */
    contents before, after_first_arm;
} cell;

/* A branch whose arms are running. */
typedef struct open_branch {
    struct open_branch *outer;
    const gt_op *op;
    gt_frame *frame;
    gt_mask lanes;
    cell *cells;
    size_t count;
    bool has_load; /* in one of its arms, from memory that is not local */
} open_branch;

typedef struct {
    gt_warp *warp;
    uint8_t tag;
    open_branch *innermost;
    unsigned steps, nesting;
} trial;

/* These two need the cell's frame to be selected. */
static void read_cell(const gt_warp *warp, const cell *c, gt_mask lanes, contents *to) {
    GT_EACH_ACTIVE (lane, lanes) {
        to->values[lane] = c->is_local
                               ? warp->local[c->place][lane]
                               : gt_lane_get(gt_warp_register(warp, c->place), c->width, lane);
        to->shadows[lane] = c->is_local ? warp->local_unset[c->place][lane]
                                        : gt_unset_get(warp, c->place, c->width, lane);
    }
}

static void write_cell(gt_warp *warp, const cell *c, gt_mask lanes, const contents *from) {
    GT_EACH_ACTIVE (lane, lanes) {
        if (c->is_local) {
            warp->local[c->place][lane] = (uint32_t)from->values[lane];
            warp->local_unset[c->place][lane] = (uint32_t)from->shadows[lane];
        } else {
            gt_lane_set(gt_warp_register(warp, c->place), c->width, lane, from->values[lane]);
            gt_unset_set(warp, c->place, c->width, lane, from->shadows[lane]);
        }
    }
}

static bool has_cell(const open_branch *b, bool is_local, uint32_t place) {
    for (size_t i = b->count; i-- > 0;)
        if (b->cells[i].place == place && b->cells[i].is_local == is_local)
            return true;
    return false;
}

static bool save(gt_warp *warp, open_branch *b, bool is_local, gt_width width, uint32_t place) {
    if (has_cell(b, is_local, place))
        return true;
    if ((b->count & (b->count - 1)) == 0) {
        cell *grown = realloc(b->cells, (2 * b->count + 1) * sizeof *grown);
        if (!grown)
            return gt_warp_fail(warp, b->op, b->lanes, GT_FAULT_MEMORY, "the arms of a branch");
        b->cells = grown;
    }
    cell *c = &b->cells[b->count++];
    *c = (cell){is_local, width, .place = place};
    read_cell(warp, c, b->lanes, &c->before);
    c->after_first_arm = c->before;
    return true;
}

/* A register that may be clobbered holds nothing beyond its basic block, except a condition. */
static bool save_result(const trial *t, const gt_op *op) {
    for (open_branch *b = t->innermost; b; b = b->outer)
        if (b->frame == t->warp->frame && (!op->may_clobber || op->d == b->op->a) &&
            !save(t->warp, b, false, op->width, op->d))
            return false;
    return true;
}

static bool save_local(const trial *t, uint32_t offset, uint32_t size) {
    for (open_branch *b = t->innermost; b; b = b->outer)
        for (uint32_t row = offset / 4; row <= (offset + size - 1) / 4; row++)
            if (4 * row < gt_frame_local_end(b->frame, b->op->inlined_at) &&
                !save(t->warp, b, true, GT_WORDS, row))
                return false;
    return true;
}

static uint8_t *local_byte(uint32_t (*rows)[GT_LANES], uint32_t offset, unsigned lane) {
    return (uint8_t *)&rows[offset / 4][lane] + offset % 4;
}

/* False unless the lane's address is set, and within its thread's local memory. */
static bool find_local(const gt_warp *warp, const gt_op *op, unsigned lane, uint32_t *offset) {
    uint64_t address = gt_resolve_own_address(warp, op, lane);
    gt_resolved_range range = gt_resolve_find(warp, op->memop.space, address);
    *offset = range.first + (uint32_t)(address - range.start);
    return !(gt_unset_lanes(gt_unset_masks(warp->frame), op->a) >> lane & 1) && !range.region &&
           gt_resolve_holds(range, address, op->memop.size);
}

static void load(const trial *t, const gt_op *op, unsigned lane) {
    gt_warp *warp = t->warp;
    uint32_t offset;
    if (!find_local(warp, op, lane, &offset)) {
        t->innermost->has_load = true;
        gt_unset_skip(warp, op, t->tag, 1u << lane);
        return;
    }
    uint64_t value = 0, shadow = 0;
    for (unsigned i = op->memop.size; i-- > 0;) {
        value = value << 8 | *local_byte(warp->local, offset + i, lane);
        shadow = shadow << 8 | *local_byte(warp->local_unset, offset + i, lane);
    }
    gt_lane_set(gt_warp_register(warp, op->d), op->width, lane, value);
    gt_unset_set(warp, op->d, op->width, lane, shadow);
}

static bool store(const trial *t, const gt_op *op, gt_mask lanes) {
    gt_warp *warp = t->warp;
    unsigned size = op->memop.size;
    uint32_t offset, saved = UINT32_MAX;
    GT_EACH_ACTIVE (lane, lanes) {
        if (!find_local(warp, op, lane, &offset) ||
            (offset != saved && !save_local(t, offset, size)))
            return false;
        saved = offset;
        uint64_t value = gt_warp_lane(warp, op->b, size, lane);
        uint64_t shadow = gt_unset_get(warp, op->b, size == 8 ? GT_LONGS : GT_WORDS, lane);
        for (unsigned i = 0; i < size; i++) {
            *local_byte(warp->local, offset + i, lane) = (uint8_t)(value >> 8 * i);
            *local_byte(warp->local_unset, offset + i, lane) = (uint8_t)(shadow >> 8 * i);
        }
    }
    return true;
}

static void compute(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    alignas(64) uint64_t result[GT_LANES];
    gt_unset_track(warp, gt_unset_masks(warp->frame), op, lanes);
    op->compute(result, gt_warp_register(warp, op->a), gt_warp_register(warp, op->b),
                gt_warp_register(warp, op->c), op->detail, lanes);
    gt_warp_set(warp, op, result, lanes);
}

/* An effect with a result and no operand reads a special register or the frame's address. One that
 * makes a pointer from its operand allocates memory. */
static bool run_effect(const trial *t, const gt_op *op, gt_mask lanes) {
    t->warp->op = op;
    if (op->flow == GT_FLOW_LIST)
        return false;
    if (op->meaning == GT_MEANS_FRAME_FILL)
        return op->effect(t->warp, op, lanes);
    if (op->memop.mode == GT_WRITE)
        return store(t, op, lanes);
    if (op->d == GT_NO_REGISTER)
        return op->effect == gt_line_coverage_hit || op->effect == gt_declaration_unset_memory;
    if (op->memop.mode == GT_READ) {
        GT_EACH_ACTIVE (lane, lanes)
            load(t, op, lane);
        return true;
    }
    bool has_operand = op->original->a != GT_NO_REGISTER;
    if (op->memop.mode || (has_operand && op->width == GT_LONGS))
        return false;
    gt_unset_clear(gt_unset_masks(t->warp->frame), op->d, lanes);
    if (!has_operand)
        return op->effect(t->warp, op, lanes);
    gt_unset_skip(t->warp, op, t->tag, lanes);
    return true;
}

static bool run(trial *t, const gt_op *op, const gt_op *end, gt_mask lanes);

/* Calls and returns add a lane group, which is taken back since these lanes go on here. The math
 * library's functions are not entered, as they loop and read tables. */
static bool call(trial *t, const gt_op *op, gt_mask lanes) {
    gt_warp *warp = t->warp;
    const gt_function *function = op->site->function;
    if (function && function->is_pure && function->signature.result_count &&
        !gt_op_location(function->ops)) {
        gt_unset_fill_results(warp, warp->frame, &op->site->signature, t->tag, lanes);
        return true;
    }
    if (!function || !gt_frame_call(warp, op, lanes))
        return false;
    gt_warp_select(warp, warp->groups[--warp->group_count].frame);
    bool has_ended = run(t, function->ops, function->ops + function->op_count, lanes);
    gt_frame_return(warp, lanes);
    gt_warp_select(warp, warp->groups[--warp->group_count].frame);
    return has_ended;
}

/* Where the arms of a branch join. Basic blocks are laid out so that both come before that. */
static const gt_op *find_join(const gt_op *branch) {
    const gt_op *end = branch->target;
    for (const gt_op *op = branch; op < end; op++)
        end = gt_op_jumps(op) && op->target > end ? op->target : end;
    return end;
}

/* They do not if one leaves the function, or goes round an enclosing loop. */
bool gt_unset_branch_has_join(const gt_op *branch) {
    const gt_op *end = find_join(branch);
    for (const gt_op *op = branch; op < end; op++)
        if (op->kind >= GT_OP_RETURN || (gt_op_jumps(op) && op->target <= branch))
            return false;
    return end > branch && end - branch <= MAX_STEPS;
}

/* A library that merges two ranges lets its cursors run past their ends, as in
 * `if (!less) key = keys[++i]`, and relies on `i < end` being false whichever arm is taken. */
static bool moves_a_cursor(const open_branch *b) {
    const gt_ptx_location *location = gt_op_location(b->op);
    return b->has_load && location && gt_ptx_is_third_party(location);
}

/* Keeps the second arm's value, and tags each byte in which the arms differ. A cursor instead stays
 * set, with the value that the condition's bits choose. */
static void merge(const trial *t, const open_branch *b, const cell *c, gt_mask taken) {
    gt_mask lanes = b->lanes;
    contents merged;
    read_cell(t->warp, c, lanes, &merged);
    uint64_t tag = 0;
    GT_EACH_ACTIVE (lane, lanes) {
        if (moves_a_cursor(b) && !(merged.shadows[lane] | c->after_first_arm.shadows[lane])) {
            merged.values[lane] = (taken >> lane & 1 ? &merged : &c->after_first_arm)->values[lane];
            continue;
        }
        uint64_t differences = (merged.values[lane] ^ c->after_first_arm.values[lane]) |
                               (merged.shadows[lane] ^ c->after_first_arm.shadows[lane]);
        if (differences && !tag)
            tag = c->width == GT_LONGS ? gt_origins_as_choice(gt_origins_of(t->warp), t->tag)
                                       : t->tag;
        for (unsigned shift = 0; shift < 64 && differences >> shift; shift += 8)
            if (differences >> shift & 0xff)
                merged.shadows[lane] =
                    (merged.shadows[lane] & ~((uint64_t)0xff << shift)) | tag << shift;
    }
    write_cell(t->warp, c, lanes, &merged);
}

/* Returns the join, or NULL with the state as it was. */
static const gt_op *run_both_arms(trial *t, const gt_op *op, gt_mask lanes) {
    if (!gt_unset_branch_has_join(op->original) || op->target <= op)
        return NULL;
    const gt_op *join = find_join(op);
    open_branch b = {t->innermost, op, t->warp->frame, .lanes = lanes};
    gt_mask taken = gt_warp_taken(t->warp, op);
    t->innermost = &b;
    bool has_joined = run(t, op + 1, join, lanes);
    for (size_t i = 0; has_joined && i < b.count; i++) {
        read_cell(t->warp, &b.cells[i], lanes, &b.cells[i].after_first_arm);
        write_cell(t->warp, &b.cells[i], lanes, &b.cells[i].before);
    }
    has_joined = has_joined && run(t, op->target, join, lanes);
    for (size_t i = 0; i < b.count; i++) {
        if (has_joined)
            merge(t, &b, &b.cells[i], taken);
        else
            write_cell(t->warp, &b.cells[i], lanes, &b.cells[i].before);
    }
    free(b.cells);
    t->innermost = b.outer;
    return has_joined ? join : NULL;
}

/* Moves some of the lanes past a branch, and returns where to. The others run to `end` here. */
static const gt_op *branch(trial *t, const gt_op *op, const gt_op *end, gt_mask *lanes) {
    if (op->meaning == GT_MEANS_BYPASS) { /* the call's result takes on the condition's shadow */
        GT_EACH_ACTIVE (lane, *lanes)
            gt_unset_set(t->warp, op->a, GT_FLAGS, lane, t->tag);
        return op->detail ? op + 1 : op->target;
    }
    uint8_t tags[GT_LANES];
    gt_mask unset = gt_unset_find_uses(t->warp, op->a, op->bits[0], *lanes, tags);
    bool is_math = op->inlined_at && gt_unset_is_in_pure(t->warp, op) && !gt_op_location(op);
    if (is_math) { /* as a call of it would have, it gives an unset result */
        gt_unset_spoil_result(t->warp, op, unset, t->tag);
        unset = 0;
    }
    gt_mask taken = gt_warp_taken(t->warp, op) & *lanes;
    gt_mask alike = unset ? unset : taken ? taken : *lanes;
    if (alike != *lanes && !run(t, op, end, *lanes & ~alike))
        return NULL;
    *lanes = alike;
    return unset ? run_both_arms(t, op, alike) : taken ? op->target : op + 1;
}

/* Runs the lanes until they reach `end` or return. */
static bool run(trial *t, const gt_op *op, const gt_op *end, gt_mask lanes) {
    if (t->nesting == MAX_NESTING)
        return false;
    t->nesting++;
    while (op && op < end && op->kind != GT_OP_RETURN) {
        if (++t->steps > MAX_STEPS || (op->d != GT_NO_REGISTER && !save_result(t, op)))
            op = NULL;
        else if (op->kind == GT_OP_COMPUTE)
            compute(t->warp, op++, lanes);
        else if (op->kind == GT_OP_EFFECT)
            op = run_effect(t, op, lanes) ? op + 1 : NULL;
        else if (op->kind == GT_OP_CALL)
            op = call(t, op, lanes) ? op + 1 : NULL;
        else if (op->kind == GT_OP_BRANCH)
            op = branch(t, op, end, &lanes);
        else
            op = op->kind == GT_OP_JUMP ? op->target : NULL;
    }
    t->nesting--;
    return op;
}

bool gt_unset_branch_join(gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag) {
    if (!gt_origins_blame(gt_origins_of(warp), tag) && !warp->code->is_third_party) {
        bool is_librarys = gt_library_is_running(warp, op) || gt_unset_is_in_pure(warp, op);
        tag = gt_origins_add(warp, op, lanes, is_librarys ? GT_ORIGIN_LIBRARY : GT_ORIGIN_BRANCH,
                             NULL);
    }
    const gt_op *join = run_both_arms(&(trial){warp, .tag = tag}, op, lanes);
    if (join)
        gt_warp_add_ready(warp, warp->frame, join, lanes);
    return join;
}
