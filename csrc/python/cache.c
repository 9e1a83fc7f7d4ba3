/* The compile cache, for Python: its size, and small entries of Python's own. */
#include "python/functions.h"

#include "compile/cache.h"

static PyObject *survey_cache(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache = {0};
    int empties;
    if (!PyArg_ParseTuple(arguments, "yp", &cache.folder, &empties))
        return NULL;
    if (empties && !gt_cache_clear(&cache))
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, cache.folder);
    gt_cache_usage usage = gt_cache_measure(&cache);
    return Py_BuildValue("(kkN)", usage.entries, usage.bytes, PyBool_FromLong(usage.is_insecure));
}

static PyObject *load_entry(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache;
    const char *key;
    Py_ssize_t key_size;
    if (!PyArg_ParseTuple(arguments, "(yk)y#", &cache.folder, &cache.capacity, &key, &key_size))
        return NULL;
    gt_text entry = {0};
    gt_cache_load(&cache, gt_hash_bytes(key, (size_t)key_size), &entry);
    PyObject *bytes = PyBytes_FromStringAndSize(gt_text_string(&entry), (Py_ssize_t)entry.size);
    gt_text_free(&entry);
    return bytes;
}

static PyObject *store_entry(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache;
    const char *key;
    char *bytes;
    Py_ssize_t key_size, size;
    if (!PyArg_ParseTuple(arguments, "(yk)y#y#", &cache.folder, &cache.capacity, &key, &key_size,
                          &bytes, &size))
        return NULL;
    gt_cache_store(&cache, gt_hash_bytes(key, (size_t)key_size),
                   &(gt_text){.data = bytes, .size = (size_t)size});
    Py_RETURN_NONE;
}

PyMethodDef gt_py_cache_functions[] = {
    {"survey_cache", survey_cache, METH_VARARGS, NULL},
    {"load_entry", load_entry, METH_VARARGS, NULL},
    {"store_entry", store_entry, METH_VARARGS, NULL},
    {0},
};
