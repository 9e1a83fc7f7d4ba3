/* Converts one Python or NumPy number to a C++ number. False with an exception set. */
#ifndef GT_PYTHON_SCALARS_H
#define GT_PYTHON_SCALARS_H

#include "python/arguments/value_path.h"

/* Writes a value of `path->type`. */
bool gt_scalars_pack(const gt_value_path *path, PyObject *given, char *target);

/* Sets only the field's own bits, which start as zeros. */
bool gt_scalars_pack_bits(const gt_value_path *path, PyObject *given, const gt_field *field,
                          char *target);

bool gt_scalars_is_real(PyObject *given);
bool gt_scalars_is_complex(PyObject *given);

#endif
