/* Sessions and device memory, for Python. */
#include "python/arguments/memory_argument.h"
#include "python/functions.h"
#include "session/instance.h"

static PyObject *none_if(bool done) {
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *start_session(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *worker_path, *backend;
    int index, is_lazy;
    if (!PyArg_ParseTuple(arguments, "ysip", &worker_path, &backend, &index, &is_lazy))
        return NULL;
    gt_session *session;
    gt_py_request request;
    if (gt_session_create(worker_path, backend, index, is_lazy, &session, &request.error) != GT_OK)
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
    return Py_BuildValue("(siiiIiK)", device.name, device.capability, device.driver_version,
                         (int)worker, (unsigned)device.kilohertz, device.count,
                         (unsigned long long)device.memory);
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

static PyObject *allocate(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_session *session;
    unsigned long long size;
    int contents;
    gt_array *array = NULL;
    gt_py_request request;
    if (!PyArg_ParseTuple(arguments, "O&Ki", gt_py_as_session, &session, &size, &contents) ||
        !GT_PY_INSIDE(
            request, session,
            gt_array_create(session, size, (gt_contents)contents, &array, &request.error)))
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
    unsigned long long offset;
    PyArrayObject *host;
    int to_device;
    if (!PyArg_ParseTuple(arguments, "O&KO!p", gt_py_as_array, &array, &offset, &PyArray_Type,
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
    unsigned long long to_offset, from_offset, size;
    gt_py_request request;
    return none_if(
        PyArg_ParseTuple(arguments, "O&KO&KK", gt_py_as_array, &to, &to_offset, gt_py_as_array,
                         &from, &from_offset, &size) &&
        holds(to, to_offset, size) && holds(from, from_offset, size) &&
        GT_PY_INSIDE(request, to->session,
                     gt_array_copy(to, to_offset, from, from_offset, size, &request.error)));
}

PyMethodDef gt_py_device_functions[] = {
    {"start_session", start_session, METH_VARARGS, NULL},
    {"connect", connect_session, METH_VARARGS, NULL},
    {"stop_worker", stop_worker, METH_O, NULL},
    {"set_support", set_support, METH_VARARGS, NULL},
    {"try_build", try_build, METH_VARARGS, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"free", free_array, METH_O, NULL},
    {"expose", expose, METH_O, NULL},
    {"transfer", transfer, METH_VARARGS, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {0},
};
