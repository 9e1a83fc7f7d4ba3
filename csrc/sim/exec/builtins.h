/* The functions that the driver gives to device code. printf is not among them: every source is
 * compiled with a vprintf of our own. */
#ifndef GT_SIM_EXEC_BUILTINS_H
#define GT_SIM_EXEC_BUILTINS_H

#include "sim/decode/code.h"

/* Its action finds its first arguments in `a`, `b` and `c`, as GT_LONGS. */
typedef struct {
    const char *name;
    gt_effect *effect;
    unsigned argument_count;
    bool has_result, exits;
} gt_builtin;

/* NULL if there is none. */
const gt_builtin *gt_builtin_find(const char *name);

/* The feature that a call of any other undefined function needs, in the arena. */
const char *gt_builtin_describe_missing(const char *name, gt_arena *arena);

#endif
