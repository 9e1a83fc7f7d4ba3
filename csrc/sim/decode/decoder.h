/* The decoder's state, which lives in scratch arenas, and the interface for instructions that need
 * more than decode.h offers. Each function goes through four stages:
 *
 *   translate.c          instructions become operations on values
 *   basic_block_order.c  basic blocks are sorted so that lanes reconverge soonest
 *   prologue.c           what is the same for all of a kernel's warps moves to its start
 *   regalloc.c           values get registers in the frame */
#pragma once

#include "sim/decode/cfg.h"
#include "sim/decode/operand_list.h"

typedef struct {
    gt_width width;
    uint8_t bits;
    gt_register constant; /* 0 unless it is one */
    bool is_shared_address;
    bool is_pinned; /* no other value may share its register */
} gt_value_info;

typedef struct {
    gt_op *ops;
    gt_cfg cfg;
} gt_finished_ops;

/* What the functions of one code share while it is made. */
typedef struct {
    gt_code *code;
    /* The optimised code, from which shared regions take their places on a GPU; or NULL. */
    const gt_code *draft;
    gt_arena scratch;
    gt_table opcodes; /* name -> translate.c's candidates */
    gt_table constants, shared, marks;
    gt_text constant_bytes;
    size_t first_shared;    /* where its shared regions start in the order of granules */
    size_t undrafted_count; /* of its shared regions that the draft lacks */
    bool calls_indirectly;
    GT_LIST(gt_finished_ops) finished; /* for `use_fast_paths`, which comes after all else */
} gt_code_context;

enum { GT_MAX_WRITES = 20 };

typedef struct {
    gt_value to, from;
} gt_deferred_write;

struct gt_decoder {
    gt_code_context *context;
    gt_function *function;
    gt_arena scratch;
    GT_LIST(gt_op) ops;
    GT_LIST(gt_value_info) values; /* the carry flag is 1, and PTX register N is N + 2 */
    gt_ptx_variable *depot;        /* see locals.c */
    uint32_t depot_registers[2];   /* 1 + the registers with its local and its generic address */
    bool has_declarations;
    /* The rest is about the current instruction. */
    const gt_ptx_instruction *instruction;
    uint32_t modifiers_read, operands_read;
    bool is_refused;
    const char *missing_feature; /* the reason for refusing it, or NULL */
    gt_deferred_write writes[GT_MAX_WRITES];
    unsigned write_count;
    GT_LIST(gt_operand) sources, results; /* for the next operation with a list */
};

enum { GT_FIRST_REGISTER = GT_CARRY + 1 };

/* Never NULL: past the last operand, it is of kind GT_OPERAND_NONE. */
const gt_ptx_operand *gt_decode_operand(gt_decoder *d, unsigned operand);

/* The value of an operand that is not a list. A register's offset is left to the caller. */
gt_value gt_decode_plain(gt_decoder *d, const gt_ptx_operand *operand, gt_ptx_type type);
void gt_decode_write_plain(gt_decoder *d, const gt_ptx_operand *found, gt_ptx_type type,
                           gt_value value);

/* A constant for an address in the running block's shared memory, given that of rank 0. */
gt_value gt_decode_shared_address(gt_decoder *d, gt_width width, uint64_t address);

/* Marks every modifier with this prefix as read. It is for hints that change no result. */
bool gt_decode_ignore(gt_decoder *d, const char *prefix);

/* A gt_op that calls an effect. Any other fields follow, with their designators. */
#define GT_EFFECT(...) ((gt_op){.kind = GT_OP_EFFECT, .effect = __VA_ARGS__})

/* Adds an operation. gt_decode_produce gives it a result of `op.width`. A jump's `index` is that of
 * an instruction. */
void gt_decode_emit(gt_decoder *d, gt_op op);
gt_value gt_decode_produce(gt_decoder *d, gt_op op);
/* Removes operations, once the indices of jumps are those of operations. */
void gt_decode_drop(gt_decoder *d, const bool *is_dropped);

/* Makes the lanes wait until all 32 have reached this instruction, after which they run together.
 * If some cannot come, the kernel stops with a finding. It orders no accesses. */
static inline void gt_decode_converge(gt_decoder *d) {
    gt_decode_emit(d, (gt_op){.kind = GT_OP_CONVERGE});
}

/* A __syncwarp() of all the lanes. */
static inline void gt_decode_sync_warp(gt_decoder *d) {
    gt_decode_emit(d, (gt_op){.kind = GT_OP_WARP_SYNC,
                              .width = GT_WORDS,
                              .c = gt_decode_constant(d, GT_WORDS, GT_ALL_LANES)});
}

/* A value that nothing has assigned yet. */
gt_value gt_decode_new_value(gt_decoder *d, gt_width width);

/* operand_list.c. These append to the list that is being made. The plural ones take a whole
 * operand, which must have `count` items. Its registers are written by the operation itself, so no
 * later one may read the instruction's sources. */
void gt_decode_add_source(gt_decoder *d, gt_value value);
void gt_decode_add_sources(gt_decoder *d, unsigned operand, unsigned count, gt_ptx_type type);
gt_value gt_decode_add_result(gt_decoder *d, gt_width width);
void gt_decode_add_results(gt_decoder *d, unsigned operand, unsigned count, gt_ptx_type type);
/* Gives that list to an effect, which must then be emitted once. `form` is copied, unless its size
 * is 0. A lane with an unset bit in `a` or in a checked source is reported, and is not active. */
gt_op gt_decode_with_list(gt_decoder *d, gt_op op, unsigned checked_count, const void *form,
                          size_t form_size);

/* Refuses the instruction. The text completes "the cpu backend cannot run ...". */
#define gt_decode_unsupported(d, ...)                                                              \
    gt_decode_refuse_for(d, gt_arena_format(&(d)->scratch, __VA_ARGS__))
void gt_decode_refuse_for(gt_decoder *d, const char *feature);

/* symbols.c. The address of a function, or of a variable in its own state space. */
gt_value gt_decode_symbol(gt_decoder *d, const gt_ptx_operand *symbol, gt_width width);
bool gt_decode_is_in_frame(const gt_decoder *d, const gt_ptx_variable *variable);
/* Sets `a`, `offset` and `memop.base` from "[...]", and narrows a generic space if it can. */
void gt_decode_address(gt_decoder *d, unsigned operand, gt_op *op);
/* The same from an item within the brackets. */
void gt_decode_base(gt_decoder *d, const gt_ptx_operand *base, gt_op *op);

/* locals.c. Returns the instruction to decode in this one's place. */
const gt_ptx_instruction *gt_locals_number(gt_decoder *d, const gt_ptx_instruction *instruction);

/* locals.c. For a cvta.local: what it must add to an address, which is the local window and
 * perhaps the thread's tag. */
gt_value gt_locals_window(gt_decoder *d);

/* folded_uses.c. To be called before each instruction. `previous` is NULL for the first. */
void gt_folded_note_use(gt_decoder *d, const gt_ptx_instruction *previous);

/* declarations.c. The decoder of `gputest_unset`, and the effect that it has on memory. */
void gt_declaration_decode(gt_decoder *d, gt_ptx_type type, int variant);
bool gt_declaration_unset_memory(gt_warp *warp, const gt_op *op, gt_mask active);
/* In a function with such marks, removes the computations that nothing depends on. So a variable
 * that is always assigned before it is read costs nothing. */
void gt_declarations_drop_unused(gt_decoder *d);

/* library_code.c. To be called once all functions are decoded. */
void gt_pure_functions_find(gt_code *code);

/* line_coverage.c. gt_line_coverage_mark is called in the same way as gt_folded_note_use. The
 * effect of the operations that it emits is one that the kernel cannot see. */
void gt_line_coverage_mark(gt_decoder *d, const gt_ptx_instruction *previous);
bool gt_line_coverage_hit(gt_warp *warp, const gt_op *op, gt_mask active);

/* exec/builtins.c. A builtin's effect finds its arguments in `a`, `b` and `c`, as GT_LONGS. */
typedef struct {
    const char *name;
    gt_effect *effect;
    unsigned argument_count;
    bool has_result, exits;
} gt_builtin;

/* NULL if the driver has no such function. */
const gt_builtin *gt_builtin_find(const char *name);

/* synchronisation.c. To be called once the code is complete. */
void gt_synchronisation_find(gt_code *code);

/* barrier_skips.c. To be called for a `bra`, before its jump is emitted. */
void gt_barrier_skips_mark(gt_decoder *d);

/* shared_packing.c. For optimised code that is fully decoded: corrects `static_shared_bytes`, and
 * sets the regions' `gpu_address` and `padding`. True if any has padding. */
bool gt_shared_packing_apply(gt_code *code);

/* special.c */
gt_value gt_decode_special(gt_decoder *d, const gt_ptx_operand *special, gt_width width);

/* code.c. These return NULL or 0 if they cannot. */
const gt_function *gt_code_add_function(gt_code *code, const gt_callee *callee);
gt_register gt_code_context_constant(gt_code_context *context, gt_width width, uint64_t bits);
gt_register gt_code_context_shared_address(gt_code_context *context, gt_width width, uint64_t bits);
/* The reserved shared memory, if `variable` is NULL. */
const gt_region *gt_code_context_shared(gt_code_context *context, const gt_ptx_variable *variable);

/* specialize/specializer.h. To be called last. It may replace the code's `kernel`. */
void gt_specialize(gt_code_context *context);

/* The stages. Running out of memory shows in an arena's `failed`. */
void gt_translate_index_opcodes(gt_code_context *context);
void gt_translate(gt_decoder *d);
void gt_order_blocks(gt_decoder *d);
void gt_prologue_hoist(gt_decoder *d);
void gt_allocate_registers(gt_decoder *d);
