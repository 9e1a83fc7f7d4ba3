/* Converts between C++ types and NumPy dtypes. A function that returns NULL has set
 * an exception. */
#pragma once

#include "python/core.h"

#include "compile/reflect/layout.h"

/* A new reference. A pointer becomes uint64, and a union's members overlap. */
PyArray_Descr *gt_dtype_of(const gt_type *type);

/* The same, but a library's complex number gets a complex dtype. */
PyArray_Descr *gt_dtype_of_value(const gt_type *type);

/* The same as gt_dtype_of_value, but a type that NumPy cannot hold becomes raw bytes. */
PyArray_Descr *gt_dtype_or_bytes(const gt_type *type);

/* Whether it is a library's complex number. A struct of the user's may have its parts in any order.
 */
bool gt_dtype_is_complex(const gt_type *type);

/* How to spell the dtype of a number or a pointer, such as "np.float32"; else NULL, with no
 * exception. */
const char *gt_dtype_spelling(gt_type_kind kind, uint64_t size);

/* What one number of the dtype is, or one part of a complex one. All else is GT_TYPE_OPAQUE. */
gt_leaf gt_dtype_leaf(PyArray_Descr *dtype);

/* The leaves in order of offset, in the caller's arena. If memory runs out, the arena says so. */
gt_layout gt_dtype_layout(PyArray_Descr *dtype, gt_arena *arena);

/* A field of a structured dtype. The references are borrowed. */
typedef struct {
    PyObject *name;
    PyArray_Descr *dtype;
    uint64_t offset;
    Py_ssize_t next;
} gt_dtype_field;

/* Steps `field`, which starts as `{0}`, to the next one. False after the last. */
bool gt_dtype_next_field(PyArray_Descr *dtype, gt_dtype_field *field);

static inline uint64_t gt_dtype_size(PyArray_Descr *dtype) {
    return (uint64_t)PyDataType_ELSIZE(dtype);
}

/* The element of a subarray; any other dtype itself. */
static inline PyArray_Descr *gt_dtype_element(PyArray_Descr *dtype) {
    return PyDataType_HASSUBARRAY(dtype) ? PyDataType_SUBARRAY(dtype)->base : dtype;
}
