/* Sessions, device memory, and the shape and dtype of new memory, for Python. */
#include "python/arguments/memory_argument.h"
#include "python/functions.h"
#include "session/instance.h"

enum { MAX_AXES = 32 };

static PyObject *none_if(bool done) {
    return done ? Py_NewRef(Py_None) : NULL;
}

PyObject *gt_py_start_session(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *worker_path, *backend, *opening;
    int index;
    if (!PyArg_ParseTuple(arguments, "ysis", &worker_path, &backend, &index, &opening))
        return NULL;
    gt_session *session;
    gt_py_request request;
    if (gt_session_create(worker_path, backend, index, opening, &session, &request.error) != GT_OK)
        return gt_py_raise(&request.error);
    return GT_PY_INSIDE(request, session, gt_session_start(session, &request.error))
               ? gt_py_wrap_session(session)
               : NULL;
}

static gt_status describe(gt_session *session, bool fully, gt_device *device, pid_t *worker,
                          gt_error *error) {
    GT_TRY(gt_session_connect(session, error));
    *device = session->device;
    *worker = session->client.process;
    return fully ? gt_session_request(session, (gt_request){.kind = GT_REQUEST_PING}, error)
                 : GT_OK;
}

static PyObject *connect_session(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_session *session;
    int fully;
    gt_device device = {0};
    pid_t worker = 0;
    gt_py_request request;
    if (!PyArg_ParseTuple(arguments, "O&p", gt_py_as_session, &session, &fully) ||
        !GT_PY_INSIDE(request, session, describe(session, fully, &device, &worker, &request.error)))
        return NULL;
    return Py_BuildValue("(siiiIik)", device.name, device.capability, device.driver_version,
                         (int)worker, (unsigned)device.kilohertz, device.count, device.memory);
}

static gt_status retire(gt_session *session) {
    gt_session_stop_worker(session);
    return GT_OK;
}

static PyObject *stop_worker(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_session *session;
    gt_py_request request;
    return none_if(gt_py_as_session(handle, &session) &&
                   GT_PY_INSIDE(request, session, retire(session)));
}

static gt_status adopt_support(gt_session *session, gt_build *build) {
    if (!session->support)
        session->support = gt_build_hold(build);
    return GT_OK;
}

static PyObject *set_support(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_session *session;
    gt_build *build;
    gt_py_request request;
    return none_if(
        PyArg_ParseTuple(arguments, "O&O&", gt_py_as_session, &session, gt_py_as_build, &build) &&
        GT_PY_INSIDE(request, session, adopt_support(session, build)));
}

static PyObject *try_build(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_session *session;
    gt_build *build;
    gt_py_request request;
    return none_if(
        PyArg_ParseTuple(arguments, "O&O&", gt_py_as_session, &session, gt_py_as_build, &build) &&
        GT_PY_INSIDE(request, session, gt_instance_try_image(session, build, &request.error)));
}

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

/* A spec is a tuple of sizes, and a dtype that is not a subarray. */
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

static PyObject *allocate(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_session *session;
    uint64_t size;
    int contents;
    gt_array *array = NULL;
    gt_py_request request;
    if (!PyArg_ParseTuple(arguments, "O&ki", gt_py_as_session, &session, &size, &contents) ||
        !GT_PY_INSIDE(request, session,
                      gt_array_create(session, size, contents, &array, &request.error)))
        return NULL;
    return gt_py_wrap_array(array);
}

static gt_status release(gt_array *array) {
    gt_array_free(array);
    return GT_OK;
}

static PyObject *free_array(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_array *array;
    gt_py_request request;
    return none_if(gt_py_as_array(handle, &array) &&
                   GT_PY_INSIDE(request, array->session, release(array)));
}

static PyObject *expose(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_array *array;
    gt_py_request request;
    if (!gt_py_as_array(handle, &array) ||
        !GT_PY_INSIDE(request, array->session, gt_array_expose(array, &request.error)))
        return NULL;
    return PyLong_FromUnsignedLongLong(array->allocation.address);
}

static bool holds(const gt_array *array, uint64_t offset, uint64_t size) {
    return (offset <= array->size && size <= array->size - offset) ||
           gt_py_raise_format(GT_ERROR_ARGUMENT, "the copy does not fit in the DeviceArray");
}

static gt_status download(gt_array *array, uint64_t offset, PyArrayObject *host, gt_error *error) {
    uint64_t size = (uint64_t)PyArray_NBYTES(host);
    GT_TRY(gt_session_reserve_memory(array->session, size, error));
    return gt_array_read(array, offset, PyArray_BYTES(host), size, error);
}

static PyObject *transfer(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_array *array;
    uint64_t offset;
    PyArrayObject *host;
    int to_device;
    if (!PyArg_ParseTuple(arguments, "O&kO!p", gt_py_as_array, &array, &offset, &PyArray_Type,
                          &host, &to_device))
        return NULL;
    gt_arena arena = {0};
    gt_strided source;
    uint64_t size = (uint64_t)PyArray_NBYTES(host);
    gt_py_request request;
    bool done =
        holds(array, offset, size) && gt_memory_argument_strides(host, &arena, &source) &&
        GT_PY_INSIDE(request, array->session,
                     to_device ? gt_array_write(array, offset, &source, size, &request.error)
                               : download(array, offset, host, &request.error));
    gt_arena_free(&arena);
    return none_if(done);
}

static PyObject *copy(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_array *to, *from;
    uint64_t to_offset, from_offset, size;
    gt_py_request request;
    return none_if(
        PyArg_ParseTuple(arguments, "O&kO&kk", gt_py_as_array, &to, &to_offset, gt_py_as_array,
                         &from, &from_offset, &size) &&
        holds(to, to_offset, size) && holds(from, from_offset, size) &&
        GT_PY_INSIDE(request, to->session,
                     gt_array_copy(to, to_offset, from, from_offset, size, &request.error)));
}

PyMethodDef gt_py_device_functions[] = {
    {"connect", connect_session, METH_VARARGS, NULL},
    {"stop_worker", stop_worker, METH_O, NULL},
    {"set_support", set_support, METH_VARARGS, NULL},
    {"try_build", try_build, METH_VARARGS, NULL},
    {"read_array_spec", (PyCFunction)(void (*)(void))read_array_spec, METH_FASTCALL, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"free", free_array, METH_O, NULL},
    {"expose", expose, METH_O, NULL},
    {"transfer", transfer, METH_VARARGS, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {0},
};
