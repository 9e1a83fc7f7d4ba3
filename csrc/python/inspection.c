/* What the worker knows of a kernel, for Python. */
#include "python/arguments/arguments.h"
#include "python/functions.h"

static PyObject *kernel_resources(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_module *module;
    gt_build *build;
    Py_ssize_t index;
    gt_resources used = {0};
    gt_py_request request;
    if (!PyArg_ParseTuple(arguments, "O&O&n", gt_py_as_module, &module, gt_py_as_build, &build,
                          &index) ||
        !gt_arguments_find_kernel(build, index) ||
        !GT_PY_INSIDE(request, module->session,
                      gt_instance_describe_kernel(module->session, build, module, (size_t)index,
                                                  &used, &request.error)))
        return NULL;
    return Py_BuildValue("(iiii)", used.registers, used.shared_bytes, used.local_bytes,
                         used.max_threads);
}

static PyObject *take_lines(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_session *session;
    gt_text lines = {0};
    gt_py_request request;
    bool done =
        gt_py_as_session(handle, &session) &&
        GT_PY_INSIDE(request, session, gt_session_take_lines(session, &lines, &request.error));
    PyObject *text =
        done ? PyUnicode_DecodeFSDefaultAndSize(gt_text_string(&lines), (Py_ssize_t)lines.size)
             : NULL;
    gt_text_free(&lines);
    return text;
}

PyMethodDef gt_py_inspection_functions[] = {
    {"kernel_resources", kernel_resources, METH_VARARGS, NULL},
    {"take_lines", take_lines, METH_O, NULL},
    {0},
};
