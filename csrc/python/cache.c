/* The disk cache, for the command line. */
#include "compile/cache.h"
#include "python/functions.h"

static PyObject *survey_cache(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache = {0};
    int empties;
    if (!PyArg_ParseTuple(arguments, "yp", &cache.folder, &empties))
        return NULL;
    if (empties && !gt_cache_clear(&cache))
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, cache.folder);
    gt_cache_usage usage = gt_cache_measure(&cache);
    return Py_BuildValue("(KKN)", (unsigned long long)usage.entries,
                         (unsigned long long)usage.bytes, PyBool_FromLong(usage.is_insecure));
}

PyMethodDef gt_py_cache_functions[] = {
    {"survey_cache", survey_cache, METH_VARARGS, NULL},
    {0},
};
