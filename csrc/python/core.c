#include "python/core.h"

static PyObject *exception_class(gt_status status) {
    static const char *const names[] = {
        [GT_ERROR_COMPILE] = "CompileError",         [GT_ERROR_ARGUMENT] = "ArgumentError",
        [GT_ERROR_LAUNCH] = "LaunchError",           [GT_ERROR_BACKEND] = "BackendError",
        [GT_ERROR_UNSUPPORTED] = "UnsupportedError",
    };
    if (status == GT_ERROR_MEMORY)
        return Py_NewRef(PyExc_MemoryError);
    if (status == GT_ERROR_INTERRUPTED)
        return Py_NewRef(PyExc_KeyboardInterrupt);
    PyObject *errors = PyImport_ImportModule("gputest._errors");
    PyObject *class = errors ? PyObject_GetAttrString(errors, names[status]) : NULL;
    Py_XDECREF(errors);
    return class;
}

PyObject *gt_py_raise_format(gt_status status, const char *format, ...) {
    PyErr_Clear();
    PyObject *class = exception_class(status);
    if (class) {
        va_list arguments;
        va_start(arguments, format);
        PyErr_FormatV(class, format, arguments);
        va_end(arguments);
        Py_DECREF(class);
    }
    return NULL;
}

PyObject *gt_py_raise(const gt_error *error) {
    return PyErr_Occurred() ? NULL : gt_py_raise_format(error->status, "%s", error->message);
}

bool gt_py_is_bfloat16(PyArray_Descr *dtype) {
    if (dtype->type_num < NPY_USERDEF || PyDataType_ELSIZE(dtype) != 2)
        return false;
    PyObject *name = PyType_GetName(dtype->typeobj);
    if (!name) {
        PyErr_Clear();
        return false;
    }
    bool found = PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0;
    Py_DECREF(name);
    return found;
}

void gt_py_fill(PyObject **sequence, size_t index, PyObject *item) {
    if (!item || (PyList_Check(*sequence) ? PyList_SetItem : PyTuple_SetItem)(
                     *sequence, (Py_ssize_t)index, item) < 0)
        Py_CLEAR(*sequence);
}
