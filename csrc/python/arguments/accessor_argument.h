/* An array as one of PyTorch's packed tensor accessors; see gt_type_is_accessor. A function that
 * returns false or NULL has set an exception. */
#pragma once

#include "python/arguments/memory_argument.h"

/* The path of the accessor's pointer. It has the accessor's own name, since the array does. */
gt_value_path gt_accessor_argument_pointer(const gt_value_path *path);

/* Checks the memory against the accessor at `path`, and writes its sizes and strides. A host array
 * keeps its strides, so that a kernel which ignores them goes wrong. But if `is_placed`, another
 * argument has decided its layout already. */
bool gt_accessor_argument_pack(gt_memory_argument *memory, const gt_value_path *path,
                               bool is_placed, gt_arena *arena, char *target);

/* A new reference to the result of memory that has `strides`, in the shape that was given. */
PyObject *gt_accessor_argument_gather(const gt_memory_argument *memory);
