/* The shape and dtype that a user gives for new memory. Python holds them as a layout: a tuple of
 * sizes, and a dtype that is no subarray. */
#ifndef GT_PYTHON_SHAPES_H
#define GT_PYTHON_SHAPES_H

#include "python/core.h"

/* A new array that holds anything. NULL if there is no room, perhaps with an exception set. */
PyObject *gt_shapes_make_array(PyObject *spec);

#endif
