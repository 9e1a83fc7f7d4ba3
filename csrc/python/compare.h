/* Gives Python the comparison of csrc/compare. The arrays are borrowed for the call. */
#pragma once

#include "python/core.h"

/* Adds `compare` and `NUMBER_TYPES` to the module. Returns 0, or -1 with an exception set. */
int gt_py_compare_init(PyObject *module);
