/* Describes a wrapped function as a kernel, from the debug information of its wrapper and of
 * itself; see wrapper.h. */
#pragma once

#include "compile/reflect/signatures.h"

#define GT_WRAPPER_NAME "gputest_call"
#define GT_THUNK_NAME "gputest_thunk_%zu"
#define GT_MAIN_IN_C "gputest_main_in_c"

/* The caller sets the kernel's role and name first. Returns the function's own entry, if that was
 * found. The kernel is left with no result type if no wrapper has this id, or if the host has no
 * such function. */
const gt_dwarf_entry *gt_callables_describe(gt_kernel *kernel, size_t id, const gt_dwarf *entries,
                                            gt_arena *arena);

/* The id in the symbol of a kernel from builder/host/early_wrappers.h, or else 0. */
size_t gt_callables_early_id(const char *symbol);

/* Picks the marker functions, which are enough for all but the parameters' names. */
gt_dwarf gt_callables_markers(const gt_dwarf *entries, gt_arena *arena);

/* Picks the functions, which are all that gt_callables_describe needs. */
gt_dwarf gt_callables_functions(const gt_dwarf *entries, gt_arena *arena);

/* Picks from a library's entries those of the unit that defines the thunk with this id. */
gt_dwarf gt_callables_unit_of(size_t id, const gt_dwarf *entries);

/* The same for a C source, where no templates mark the parameters. */
void gt_callables_describe_c(gt_kernel *kernel, const gt_dwarf *entries, gt_arena *arena);
