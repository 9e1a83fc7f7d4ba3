/* The text of the user's source files, for Python. */
#include "python/functions.h"
#include "python/handles.h"

#include <string.h>

static PyObject *decode(const char *string) {
    return gt_py_text(string, strlen(string));
}

/* Takes the reference to `item`. After any failure, `*list` is released and becomes NULL. */
static void append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *file_table(PyObject *self, PyObject *handle) {
    (void)self;
    gt_snapshot *snapshot;
    if (!gt_py_as_snapshot(handle, &snapshot))
        return NULL;
    PyObject *files = PyList_New(0), *names = PyList_New(0);
    for (size_t i = 0; files && i < snapshot->files.count; i++) {
        const gt_snapshot_file *file = &snapshot->files.items[i];
        if (*file->label || *file->original)
            append(&files, Py_BuildValue("(NN)", decode(file->label), decode(file->original)));
    }
    for (size_t i = 0; files && names && i < snapshot->line_ranges.count; i++)
        append(&names, decode(snapshot->line_ranges.items[i].label));
    return Py_BuildValue("(NNN)", files, names, PyBool_FromLong(!snapshot->searches_folders));
}

static PyObject *source_line(PyObject *self, PyObject *arguments) {
    (void)self;
    gt_snapshot *snapshot;
    Py_ssize_t range;
    unsigned long number;
    if (!PyArg_ParseTuple(arguments, "O&nk", gt_py_as_snapshot, &snapshot, &range, &number))
        return NULL;
    const char *line =
        (size_t)range < snapshot->line_ranges.count
            ? gt_snapshot_line(snapshot, snapshot->line_ranges.items[range].label, number)
            : NULL;
    return line ? gt_py_text(line, strcspn(line, "\n")) : Py_NewRef(Py_None);
}

PyMethodDef gt_py_source_functions[] = {
    {"file_table", file_table, METH_O, NULL},
    {"source_line", source_line, METH_VARARGS, NULL},
    {0},
};
