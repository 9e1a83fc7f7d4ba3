/* Adds to a parsed unit what its -G debug information says: the size of its variables' elements,
 * the source's own variables that share a function's one .local array, and inlined code's callers.
 * All lives in the arena that it is read into. */
#pragma once

#include "ptx/syntax.h"

typedef struct {
    gt_arena *arena;
    const char *text;
    gt_table variables; /* a symbol -> a gt_dwarf of the entries that lie in it */
    gt_table calls;     /* a label -> a gt_dwarf of the inlined calls that start there */
} gt_ptx_debug;

gt_status gt_ptx_debug_read(gt_ptx_debug *debug, gt_arena *arena, const char *text,
                            gt_error *error);

/* A failed allocation shows in the arena. */
void gt_ptx_debug_describe_variable(const gt_ptx_debug *debug, gt_ptx_variable *variable);

gt_status gt_ptx_debug_describe_function(const gt_ptx_debug *debug, const gt_ptx_unit *unit,
                                         gt_ptx_function *function, gt_error *error);
