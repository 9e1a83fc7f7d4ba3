/* Specializes a kernel's -G code by partial evaluation, since most of that code only passes
 * constants and pointers through calls and local memory.
 *
 * The decoded functions are evaluated once from the kernel's start, on values that may or may not
 * be known. What is not known is emitted, in SSA form, into one new function:
 *
 *   values.c        folds constants, and reuses results
 *   local_memory.c  forwards stores to loads, and finds the variables whose addresses escape
 *   operations.c    evaluates any operation that does not jump
 *   calls.c         inlines calls
 *   control_flow.c  follows known branches, unrolls loops, and merges states where paths join
 *   dead_code.c     removes what nothing depends on, such as stores that no load reads
 *
 * The checks must see no difference. So every access that is not provably within a local variable
 * stays, and so does every branch that could be reported. Each operation keeps its `original` and
 * its `inlined_at`, and each variable its address. Code that passes a limit is not specialized.
 *
 * All the state is in the specializer's arena. */
#pragma once

#include "sim/decode/decoder.h"

#include <setjmp.h>

enum { GT_MAX_SPECIALIZED_STACK = 64 << 10 }; /* bytes of local memory, with all inlined calls */

typedef enum {
    GT_VALUE_UNKNOWN,
    GT_VALUE_SUM,     /* `base` plus `bits` */
    GT_VALUE_INVERSE, /* of `base` */
    GT_VALUE_INDEX,   /* the word `base`, extended and shifted left by `bits` */
    GT_VALUE_SIGNED_INDEX,
    GT_VALUE_CHOICE, /* of the constants `choices`, by the predicate `base` */
    GT_VALUE_TAGGED, /* `bits` plus the thread's tag; see decode/locals.c */
    /* No operation computes these two. */
    GT_VALUE_SHARED, /* `bits` is a shared address, for rank 0 */
    GT_VALUE_CONSTANT,
} gt_value_kind;

typedef struct gt_value_link {
    gt_value value;
    const struct gt_value_link *next;
} gt_value_link;

/* What is known of a value. */
typedef struct {
    uint8_t kind, width;
    uint8_t size; /* any bytes above these are zero */
    /* Its low `part_size` bytes are those of `whole`, from byte `part_start`. */
    uint8_t part_start, part_size;
    bool has_escaped;
    bool is_choice; /* it is wholly one of its `inputs`, which are all known by now */
    gt_value whole, base, choices[2];
    gt_value next_escaping; /* while gt_local_memory_escape has yet to follow its `inputs` */
    /* If it is a local address, the objects that it may reach. Only a frame's base has several. */
    uint32_t object, object_count;
    uint64_t bits;
    const gt_value_link *inputs; /* those that it may be a copy of, or of a part of */
} gt_value_facts;

/* A variable in local memory, in one call of its function. The compiler's temporaries have no
 * recorded sizes, so all those between two named variables are one object. */
typedef struct {
    uint32_t start, end, frame_start; /* in the thread's local memory */
    bool is_in_scope;
    bool has_escaped; /* an access through an unknown address may reach it */
    bool is_loaded;   /* by a call that is not inlined */
} gt_local_object;

/* What a byte of local memory holds: 8 times a gt_value, plus the number of a byte of that. It is 0
 * if that is not known. Memory has the byte too, unless dead_code.c finds that nothing loads it. */
typedef uint32_t gt_local_byte;

/* A stretch of the new code that has one entry. Its ancestors dominate it. */
typedef struct gt_dominator {
    const struct gt_dominator *parent;
    size_t depth;
    gt_value condition; /* of the branch that leads to it, or 0 */
    bool holds;
} gt_dominator;

/* Looking only so far back for a result also keeps values from living long. */
enum { GT_MAX_DOMINATOR_DISTANCE = 48 };

/* What holds for each call of a function. */
typedef struct {
    bool can_inline, has_loop;
    bool *is_temporary; /* by register: it holds nothing beyond a basic block */
    /* By operation. For a loop's first, the index of the jump back that ends it; for that jump,
     * the same for a smaller loop with the same start. 0 for none. */
    uint32_t *loop_ends, *inner_loop_ends;
    GT_LIST(uint32_t) object_starts; /* in its frame, ascending */
} gt_function_summary;

/* The kernel, or a call that is being inlined. */
typedef struct gt_activation {
    struct gt_activation *caller;
    const gt_function *function;
    const gt_function_summary *summary;
    const gt_op *call; /* the `inlined_at` of its operations */
    const void *path;  /* the same for all activations with one chain of calls */
    unsigned depth;
    uint32_t local_start, local_end;
    gt_value *registers;     /* 0 for one that holds nothing */
    struct gt_edge *pending; /* the jumps whose targets have not been reached, by target */
    size_t furthest_exit;    /* the furthest that a known branch could have led */
    gt_value unset_result;   /* in a pure function; see gt_unset_spoil_result */
    bool may_spoil_result;
} gt_activation;

typedef enum {
    GT_KEEP_ALWAYS,
    GT_KEEP_IF_USED,   /* its result, or else the object that it writes */
    GT_KEEP_FOR_FRAME, /* it poisons those objects of a frame, from `written` on, that are used */
    GT_KEEP_FOR_LINE,  /* it starts a loop, and a timeout is blamed on it; see dead_code.c */
    GT_KEEP_IF_BETWEEN /* a jump that others may be redirected past, if only it ends an edge */
} gt_keep_rule;

typedef struct {
    gt_op op;
    gt_keep_rule rule;
    bool leads_to_copies;   /* it jumps to its edge's assignments, which GT_KEEP_IF_BETWEEN ends */
    uint32_t read, written; /* local objects, or 0 */
} gt_residual;

/* An entry of the specializer's hash table. All before `value` is the key. */
typedef struct gt_memo {
    const void *what;
    uint64_t number;
    gt_value a, b, c;
    uint32_t detail;
    gt_value value;
    void *data;
    struct gt_memo *next;
} gt_memo;

typedef struct {
    gt_code_context *context;
    const gt_isa *isa;
    gt_arena arena;
    jmp_buf abandon;
    uint64_t work;

    GT_LIST(gt_residual) ops;
    size_t most_ops; /* that it has held, since it shrinks when a loop is evaluated again */
    GT_LIST(gt_value_facts) values;
    GT_LIST(gt_local_object) objects;
    gt_memo **memos;
    size_t memo_count, memo_mask;
    gt_function_summary **summaries; /* by function */
    gt_value (*constants)[3];        /* by the number of the code's constant, and by width */

    gt_activation *activation;
    const gt_op *op; /* that is being evaluated */
    bool is_reached; /* if not, the next three are void */
    gt_local_byte *bytes;
    const gt_dominator *dominator;

    uint32_t *object_at;       /* by byte of local memory */
    uint32_t stack_size;       /* the most that any activation has needed */
    gt_value unset;            /* what bytes hold until they are stored; it is never an operand */
    GT_LIST(uint32_t) escapes; /* the objects that have escaped, in order */
    GT_LIST(uint32_t) exposed; /* those of them that may still be in scope */
    uint64_t address_hash;     /* of the accesses to local memory so far */
    struct gt_edge *spare_edges[32];
} gt_specializer;

/* specialize.c. These abandon the work, by a long jump, if memory or the limit on work runs out. */
_Noreturn void gt_specializer_abandon(gt_specializer *s);
void *gt_specializer_allocate(gt_specializer *s, size_t size);
void gt_specializer_charge(gt_specializer *s, uint64_t work);
#define GT_SPECIALIZER_ADD(s, list, ...)                                                           \
    (GT_LIST_ADD(&(s)->arena, list, __VA_ARGS__) ? (void)0 : gt_specializer_abandon(s))
/* Whether the new code may still grow by inlining and unrolling. */
bool gt_specializer_has_room(const gt_specializer *s);
/* Appends an operation, in the place of the one that is being evaluated. The result is valid until
 * the next is appended. */
gt_residual *gt_specializer_emit(gt_specializer *s, gt_op op, gt_keep_rule rule);
/* The latest entry with this key that is older than `after`, or NULL. `after` may be NULL. */
gt_memo *gt_memo_find(const gt_specializer *s, const gt_memo *key, const gt_memo *after);
gt_memo *gt_memo_add(gt_specializer *s, const gt_memo *key);

/* values.c. The pointer is valid until the next value is added. */
static inline gt_value_facts *gt_facts(const gt_specializer *s, gt_value value) {
    return &s->values.items[value];
}
static inline bool gt_values_is_number(const gt_specializer *s, gt_value value) {
    return gt_facts(s, value)->kind == GT_VALUE_CONSTANT && !gt_facts(s, value)->object;
}
gt_value gt_values_add(gt_specializer *s, gt_width width);
gt_value gt_values_known(gt_specializer *s, gt_value_facts facts);
static inline gt_value gt_values_constant(gt_specializer *s, gt_width width, uint64_t bits) {
    return gt_values_known(s, (gt_value_facts){GT_VALUE_CONSTANT, width, .bits = bits});
}
/* These take an operation on values, and return its result. The first simplifies it if it can. The
 * second only looks for an earlier result, and lets no address escape. */
gt_value gt_values_compute(gt_specializer *s, gt_op op);
gt_value gt_values_reuse(gt_specializer *s, gt_op op);
/* Emits a step that only sets a new predicate to false, and returns that. */
gt_value gt_values_reset(gt_specializer *s, gt_keep_rule rule);
/* Assigns a phi. */
void gt_values_copy(gt_specializer *s, gt_value to, gt_value from);
/* Notes that `to` may hold bytes of `from`. */
void gt_values_link(gt_specializer *s, gt_value to, gt_value from);
/* Whether what a line computes may be simplified. If not, it may be the origin of an unset value.
 */
static inline bool gt_values_may_simplify(const gt_op *op) {
    return !gt_op_location(op) || !gt_op_location(op)->file->unset_uses.count;
}

/* local_memory.c. Offsets are in the thread's local memory, and sizes are 1, 2, 4 or 8. */
void gt_local_memory_enter(gt_specializer *s);
void gt_local_memory_leave(gt_specializer *s);
/* The address of the variable at this offset of the current frame. */
gt_value gt_local_memory_address(gt_specializer *s, uint32_t offset);
/* False unless the access is sure to be valid, and in local memory. */
bool gt_local_memory_locate(gt_specializer *s, const gt_op *op, uint32_t size, uint32_t *offset);
/* These two emit no access. A read gives 0 if a byte is not known, and leaves the bytes above
 * `size` undefined. */
gt_value gt_local_memory_read(gt_specializer *s, uint32_t offset, unsigned size);
void gt_local_memory_write(gt_specializer *s, uint32_t offset, unsigned size, gt_value value);
gt_value gt_local_memory_load(gt_specializer *s, uint32_t offset, unsigned size);
/* The low word of a value. */
gt_value gt_local_memory_low_word(gt_specializer *s, gt_value value);
void gt_local_memory_store(gt_specializer *s, uint32_t offset, unsigned size, gt_value value);
void gt_local_memory_copy(gt_specializer *s, uint32_t to, uint32_t from, uint32_t size);
void gt_local_memory_poison(gt_specializer *s, uint32_t offset, uint32_t size);
/* The size of the largest piece at `offset` that is part of one value. 0 if that is not known. */
unsigned gt_local_memory_piece(const gt_specializer *s, const gt_local_byte *bytes,
                               uint32_t offset);
/* The value is put to a use that is not followed, so any address in it escapes. */
void gt_local_memory_escape(gt_specializer *s, gt_value value);
/* Something that is not followed reads these bytes, and perhaps writes them. */
void gt_local_memory_release(gt_specializer *s, uint32_t offset, uint32_t size, bool writes);
/* Likewise for all the objects that have escaped. */
void gt_local_memory_expose(gt_specializer *s, bool writes);

/* operations.c. gt_operations_read gives the operation with values in place of its sources. */
gt_op gt_operations_read(gt_specializer *s, const gt_op *op);
void gt_operations_evaluate(gt_specializer *s, const gt_op *op);
/* For an operation that may use an unset value: gives it the activation's `unset_result`. */
void gt_operations_watch_result(gt_specializer *s, gt_op *op);

/* calls.c */
void gt_calls_evaluate_kernel(gt_specializer *s);
void gt_calls_evaluate(gt_specializer *s, const gt_op *op);

/* summary.c */
const gt_function_summary *gt_summary_of(gt_specializer *s, const gt_function *function);

/* control_flow.c. Evaluates the current activation, and leaves the state in which it returns. */
void gt_control_flow_evaluate(gt_specializer *s);

/* dead_code.c. Gives the decoder the operations and values that are needed. */
void gt_dead_code_remove(gt_specializer *s, gt_decoder *d);
