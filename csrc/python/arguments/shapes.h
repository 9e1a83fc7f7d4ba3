/* The shape and dtype that a user gives for new memory. Python holds them as a spec: a tuple of
 * sizes, and a dtype that is not a subarray. */
#ifndef GT_PYTHON_SHAPES_H
#define GT_PYTHON_SHAPES_H

#include "python/core.h"

/* A new, uninitialised array. NULL if memory ran out, perhaps with an exception set. */
PyObject *gt_shapes_make_array(PyObject *spec);

#endif
