/* Whether an array's rows are as long as a C++ type's, so that an index means the same element on
 * both sides. A function that returns false has set an exception. */
#ifndef GT_PYTHON_ROWS_H
#define GT_PYTHON_ROWS_H

#include "python/arguments/memory_argument.h"

/* `row` is what a pointer points at, or an element of an array variable. An array with one axis
 * has no rows of its own, and passes. */
bool gt_rows_check(const gt_memory_argument *memory, const gt_value_path *path, const gt_type *row,
                   gt_arena *arena);

#endif
