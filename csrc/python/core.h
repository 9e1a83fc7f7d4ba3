/* What every file of the extension includes first: Python's stable ABI, NumPy's C API, and the one
 * way from a gt_error to an exception. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* The stable ABI leaves this incomplete, and then gcc 8 refuses NumPy's `&PyArray_Type`. */
struct _typeobject { // NOLINT(bugprone-reserved-identifier)
    PyVarObject ob_base;
};

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gt_numpy_api
#ifndef GT_PYTHON_OWNS_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Python's formats "k" and "%lu" are used for uint64_t, and "l" for int64_t. */
_Static_assert(sizeof(long) == sizeof(int64_t), "long must have 64 bits");

/* A new reference to a module's attribute, or NULL with an exception set. */
PyObject *gt_py_import(const char *module, const char *name);

/* Sets the exception that stands for `error`, unless one is already set. Returns NULL. */
PyObject *gt_py_raise(const gt_error *error);

/* Clears the exception that is set, unless it is a MemoryError or an interrupt such as
 * KeyboardInterrupt, which a bad argument cannot cause. Returns whether none is left. */
bool gt_py_clear_ordinary_error(void);

/* Sets the exception that stands for `status`, with a PyUnicode_FromFormat message, in place of any
 * that the function above clears. Returns NULL. */
PyObject *gt_py_raise_format(gt_status status, const char *format, ...);

/* Puts `item` in a new list or tuple, and takes the reference to it. If `item` is NULL, because
 * making it failed, `*sequence` is released and becomes NULL too. */
void gt_py_fill(PyObject **sequence, size_t index, PyObject *item);

/* The same for the end of a list, which may be NULL already. Returns whether the list is left. */
bool gt_py_append(PyObject **list, PyObject *item);

/* Text from the compiler or the device, which need not be UTF-8. A NULL string gives None. */
PyObject *gt_py_text(const char *bytes, size_t size);
PyObject *gt_py_string(const char *string);

/* These copy a str or a path, or each in a list, to the arena, in the file system's encoding. They
 * give NULL or false with an exception set. */
const char *gt_py_keep_string(PyObject *string, gt_arena *arena);
bool gt_py_keep_strings(PyObject *list, gt_arena *arena, gt_strings *strings);

/* For a thread that has released the GIL, and passes the address of its PyThreadState pointer. Runs
 * the signal handlers, and returns whether an exception is set. That is what the call must raise.
 */
bool gt_py_is_interrupted(void *thread);

/* Whether a str is this UTF-8 name. It sets no exception. */
bool gt_py_is_named(PyObject *string, const char *name);

/* 1 or 0; or -1 with a MemoryError or an interrupt set. */
int gt_py_has_attribute(PyObject *object, const char *name);

/* Calls a function in one of gputest's modules, with a Py_BuildValue format for a tuple of
 * arguments. A new reference, or NULL with an exception set. */
PyObject *gt_py_call(const char *module, const char *function, const char *format, ...);
