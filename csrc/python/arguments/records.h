/* Checks a structured dtype against a struct's real layout, field by field. */
#ifndef GT_PYTHON_RECORDS_H
#define GT_PYTHON_RECORDS_H

#include "python/arguments/value_path.h"

/* Names may differ, and the dtype may spell out the padding. But a name that both have must be at
 * one offset, or two fields of one type could be swapped. False with an exception set. */
bool gt_records_check(const gt_value_path *path, PyObject *given, PyArray_Descr *dtype,
                      const gt_type *type, gt_arena *arena);

#endif
