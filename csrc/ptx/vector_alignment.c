#include "ptx/vector_alignment.h"

#include <stdio.h>
#include <sys/param.h>

enum { WIDEST = 32, LONGEST_KEY = 1100 };

/* A load or a store by a register's address, of memory that is not the thread's own. */
typedef struct {
    unsigned size;
    uint32_t base;
    int64_t offset; /* PTX gives it 32 bits */
} access_shape;

/* The size is 0 for any other instruction. */
static access_shape shape_of(const gt_ptx_instruction *instruction) {
    bool is_load = gt_token_is(instruction->name, "ld");
    if ((!is_load && !gt_token_is(instruction->name, "st")) || instruction->operands.count < 2 ||
        !instruction->location || !instruction->location->file->name)
        return (access_shape){0};
    unsigned bits = 0, length = 1;
    GT_EACH_ITEM (const gt_token, modifier, instruction->modifiers) {
        if (gt_text_starts_with(modifier->start, ".param") || gt_token_is(*modifier, ".local"))
            return (access_shape){0};
        bits += gt_ptx_type_bits(gt_ptx_type_named(modifier->start + 1, modifier->size - 1));
        if (modifier->size == 3 && modifier->start[1] == 'v' && strchr("248", modifier->start[2]))
            length *= (unsigned)(modifier->start[2] - '0');
    }
    const gt_ptx_operand *address = &instruction->operands.items[is_load];
    const gt_ptx_operand *base =
        address->kind == GT_OPERAND_ADDRESS && address->list.count ? address->list.items : NULL;
    bool is_register = base && base->kind == GT_OPERAND_REGISTER;
    return (access_shape){bits / 8 * length, is_register ? base->number + 1 : 0,
                          base ? (int32_t)base->value : 0};
}

static void make_key(const gt_ptx_instruction *instruction, char key[LONGEST_KEY]) {
    const gt_ptx_location *location = instruction->location;
    snprintf(key, LONGEST_KEY, "%c%u:%u:%s", instruction->name.start[0], location->line,
             location->column, location->file->name);
}

/* The optimiser may widen some copies of an access, where it knows them to be aligned. So only the
 * narrowest access at a source location says what alignment the source demands. */
static void note_narrowest(const gt_ptx_function *function, gt_table *sizes, gt_arena *arena) {
    char key[LONGEST_KEY];
    GT_EACH_ITEM (const gt_ptx_instruction, instruction, function->body) {
        unsigned size = shape_of(instruction).size;
        if (__builtin_popcount(size) != 1)
            continue;
        make_key(instruction, key);
        const unsigned *known = gt_table_get(sizes, key);
        size = MIN(size, WIDEST);
        if (!known || size < *known)
            gt_table_put(sizes, arena, gt_arena_string(arena, key),
                         gt_arena_duplicate(arena, &size, sizeof size));
    }
}

/* Handles the run of loads or stores from `first` that share a location and a base register, and
 * returns its end. The moves that make the constants to store may lie between them. */
static gt_ptx_instruction *restore_run(gt_ptx_instruction *first, const gt_ptx_instruction *limit,
                                       const gt_table *sizes) {
    if (first + 1 == limit || first[1].location != first->location)
        return first + 1;
    access_shape head = shape_of(first);
    int64_t low = head.offset, high = head.offset;
    uint64_t total = 0;
    if (!head.size || !head.base)
        return first + 1;
    gt_ptx_instruction *end = first;
    for (; end < limit && end->location == first->location; end++) {
        access_shape next = shape_of(end);
        if (gt_token_is(end->name, "mov"))
            continue;
        if (end->name.start[0] != first->name.start[0] || !next.size || next.base != head.base)
            break;
        low = MIN(low, next.offset);
        high = MAX(high, next.offset + next.size);
        total += next.size;
    }
    if (total == head.size || total != (uint64_t)(high - low))
        return end;
    char key[LONGEST_KEY];
    make_key(first, key);
    const unsigned *size = gt_table_get(sizes, key);
    for (gt_ptx_instruction *part = first; size && total % *size == 0 && part < end; part++)
        if (shape_of(part).size && (shape_of(part).offset - low) % *size == 0)
            part->alignment = *size;
    return end;
}

gt_table gt_ptx_find_narrowest_accesses(const gt_ptx_unit *optimised, gt_arena *arena) {
    gt_table sizes = {0};
    for (size_t i = 0; i < optimised->functions.count; i++)
        note_narrowest(optimised->functions.items[i], &sizes, arena);
    return sizes;
}

void gt_ptx_restore_alignments(gt_ptx_function *function, const gt_table *narrowest) {
    gt_ptx_instruction *body = function->body.items;
    for (size_t next = 0; next < function->body.count;)
        next = (size_t)(restore_run(&body[next], body + function->body.count, narrowest) - body);
}
