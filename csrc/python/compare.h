/* Gives Python the comparison of csrc/compare. The arrays are borrowed for the call. */
#ifndef GT_PYTHON_COMPARE_H
#define GT_PYTHON_COMPARE_H

#include "python/core.h"

/* Adds `compare` and `NUMBER_TYPES` to the module. Returns 0, or -1 with an exception set. */
int gt_py_compare_init(PyObject *module);

#endif
