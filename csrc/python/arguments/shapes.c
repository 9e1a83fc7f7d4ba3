#include "python/arguments/shapes.h"

#include "python/functions.h"

enum { MAX_AXES = 32 };

/* A new reference to the Python int, or NULL. */
static PyObject *read_size(PyObject *given) {
    PyObject *size = PyNumber_Index(given);
    int overflow = 0;
    if (size && PyLong_AsLongLongAndOverflow(size, &overflow) < 0 && overflow <= 0)
        Py_CLEAR(size);
    return size;
}

static PyObject *read_sizes(PyObject *shape) {
    PyObject *items = PyLong_Check(shape) ? NULL : PySequence_Tuple(shape);
    if (!items && (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_TypeError))) {
        PyErr_Clear();
        items = PyTuple_Pack(1, shape);
    }
    Py_ssize_t rank = items ? PyTuple_Size(items) : 0;
    PyObject *sizes = items && rank <= MAX_AXES ? PyTuple_New(rank) : NULL;
    for (Py_ssize_t axis = 0; sizes && axis < rank; axis++)
        gt_py_fill(&sizes, (size_t)axis, read_size(PyTuple_GetItem(items, axis)));
    Py_XDECREF(items);
    if (!sizes && (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_TypeError)))
        gt_py_raise_format(GT_ERROR_ARGUMENT,
                           "a shape is a whole number from 0, or a tuple of them, not %R", shape);
    return sizes;
}

static PyArray_Descr *read_dtype(PyObject *given) {
    PyArray_Descr *dtype = NULL;
    if (PyArray_DescrConverter2(given, &dtype) && dtype && !PyDataType_REFCHK(dtype) &&
        PyDataType_ELSIZE(dtype))
        return dtype;
    Py_XDECREF((PyObject *)dtype);
    gt_py_raise_format(GT_ERROR_ARGUMENT,
                       "%R is no dtype for device memory: use one such as np.float32", given);
    return NULL;
}

static PyObject *read_array_spec(PyObject *Py_UNUSED(self), PyObject *const *arguments,
                                 Py_ssize_t count) {
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "an array spec is a shape and a dtype");
    PyObject *sizes = read_sizes(arguments[0]), *spec = NULL;
    PyArray_Descr *dtype = sizes ? read_dtype(arguments[1]) : NULL;
    const PyArray_ArrayDescr *inner = dtype ? PyDataType_SUBARRAY(dtype) : NULL;
    if (inner)
        spec = Py_BuildValue("(NO)", PySequence_Concat(sizes, inner->shape), inner->base);
    else if (dtype)
        spec = PyTuple_Pack(2, sizes, dtype);
    Py_XDECREF(sizes);
    Py_XDECREF((PyObject *)dtype);
    return spec;
}

PyObject *gt_shapes_make_array(PyObject *spec) {
    PyObject *sizes = PyTuple_GetItem(spec, 0), *dtype = PyTuple_GetItem(spec, 1);
    npy_intp shape[NPY_MAXDIMS];
    int rank = sizes && dtype ? PyArray_IntpFromSequence(sizes, shape, NPY_MAXDIMS) : -1;
    if (rank < 0 || rank > NPY_MAXDIMS || !PyArray_DescrCheck(dtype))
        return NULL;
    return PyArray_Empty(rank, shape, (PyArray_Descr *)Py_NewRef(dtype), false);
}

PyMethodDef gt_py_shape_functions[] = {
    {"read_array_spec", (PyCFunction)(void (*)(void))read_array_spec, METH_FASTCALL, NULL},
    {0},
};
