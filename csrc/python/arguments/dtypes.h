/* Converts between C++ types and NumPy dtypes. A function that returns NULL or false has set
 * an exception. */
#ifndef GT_PYTHON_DTYPES_H
#define GT_PYTHON_DTYPES_H

#include "python/core.h"

#include "compile/reflect/layout.h"

/* A new reference. A pointer becomes uint64, and a union's members overlap. */
PyArray_Descr *gt_dtype_of(const gt_type *type);

/* The same, but a library's complex number gets a complex dtype. */
PyArray_Descr *gt_dtype_of_value(const gt_type *type);

/* The same as gt_dtype_of, but a type that NumPy cannot hold becomes raw bytes. */
PyArray_Descr *gt_dtype_or_bytes(const gt_type *type);

/* Whether it is a library's complex number. A struct of the user's may have its parts in any order.
 */
bool gt_dtype_is_complex(const gt_type *type);

/* How to spell the dtype of a number or a pointer, such as "np.float32"; else NULL, with no
 * exception. */
const char *gt_dtype_spelling(gt_type_kind kind, uint64_t size);

/* What one number of the dtype is, or one part of a complex one. All else is GT_TYPE_OPAQUE. */
gt_leaf gt_dtype_leaf(PyArray_Descr *dtype);

/* The leaves in order of offset, in the caller's arena. */
bool gt_dtype_layout(PyArray_Descr *dtype, gt_arena *arena, gt_layout *layout);

/* A record's field `index`, as borrowed references. False, with no exception, past the last. */
bool gt_dtype_field(PyArray_Descr *dtype, Py_ssize_t index, PyObject **name, PyArray_Descr **field,
                    uint64_t *offset);

/* Appends the path to the leaf at `offset`, such as ".position.x". */
void gt_dtype_path(PyArray_Descr *dtype, uint64_t offset, gt_text *path);

#endif
