#include "python/core.h"

PyObject *gt_py_import(const char *module, const char *name) {
    PyObject *library = PyImport_ImportModule(module);
    PyObject *attribute = library ? PyObject_GetAttrString(library, name) : NULL;
    Py_XDECREF(library);
    return attribute;
}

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
    return gt_py_import("gputest._errors", names[status]);
}

bool gt_py_clear_ordinary_error(void) {
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception) &&
        !PyErr_ExceptionMatches(PyExc_MemoryError))
        PyErr_Clear();
    return !PyErr_Occurred();
}

PyObject *gt_py_raise_format(gt_status status, const char *format, ...) {
    PyObject *class = gt_py_clear_ordinary_error() ? exception_class(status) : NULL;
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

bool gt_py_is_interrupted(void *thread) {
    PyThreadState **state = thread;
    PyEval_RestoreThread(*state);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    *state = PyEval_SaveThread();
    return raised;
}

bool gt_py_is_named(PyObject *string, const char *name) {
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(string, &size);
    if (!bytes)
        PyErr_Clear();
    return bytes && strcmp(bytes, name) == 0 && (size_t)size == strlen(name);
}

int gt_py_has_attribute(PyObject *object, const char *name) {
    PyObject *value = PyObject_GetAttrString(object, name);
    if (!value)
        return gt_py_clear_ordinary_error() ? 0 : -1;
    Py_DECREF(value);
    return 1;
}

PyObject *gt_py_call(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *callable = arguments ? gt_py_import(module, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(arguments);
    return result;
}

void gt_py_fill(PyObject **sequence, size_t index, PyObject *item) {
    if (!item || (PyList_Check(*sequence) ? PyList_SetItem : PyTuple_SetItem)(
                     *sequence, (Py_ssize_t)index, item) < 0)
        Py_CLEAR(*sequence);
}

bool gt_py_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
    return *list;
}

PyObject *gt_py_text(const char *bytes, size_t size) {
    return PyUnicode_DecodeUTF8(size ? bytes : "", (Py_ssize_t)size, "replace");
}

PyObject *gt_py_string(const char *string) {
    return string ? gt_py_text(string, strlen(string)) : Py_NewRef(Py_None);
}

const char *gt_py_keep_string(PyObject *string, gt_arena *arena) {
    PyObject *bytes;
    if (!PyUnicode_FSConverter(string, &bytes)) {
        gt_py_raise_format(GT_ERROR_ARGUMENT,
                           "%R cannot be given to a compiler: pass a string with no NUL in it",
                           string);
        return NULL;
    }
    const char *kept = gt_arena_string(arena, PyBytes_AsString(bytes));
    Py_DECREF(bytes);
    return kept;
}

bool gt_py_keep_strings(PyObject *list, gt_arena *arena, gt_strings *strings) {
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        const char *string = gt_py_keep_string(PyList_GetItem(list, i), arena);
        if (!string)
            return false;
        (void)GT_LIST_ADD(arena, *strings, string);
    }
    return !arena->failed || PyErr_NoMemory();
}
