/* What Python needs to know of a wrapped function, to lay out its calls. */
#include "python/arguments/arguments.h"
#include "python/arguments/dtypes.h"
#include "python/functions.h"

static const gt_type *element_of(const gt_kernel *kernel, const gt_parameter *parameter) {
    bool is_value = kernel->role == GT_ROLE_HOST && parameter->passing == GPUTEST_PASS_VALUE;
    if (is_value || parameter == &kernel->result)
        return parameter->type;
    return gt_type_element(parameter->type)->target;
}

static PyObject *describe_parameter(const gt_kernel *kernel, const gt_parameter *parameter) {
    const gt_type *element = element_of(kernel, parameter);
    bool is_number = gt_type_is_number(element) || element->kind == GT_TYPE_POINTER;
    return Py_BuildValue(
        "(siskNNNNNNN)", parameter->name, (int)parameter->passing, gt_type_plain_bare_name(element),
        element->size, PyBool_FromLong(is_number), PyBool_FromLong(gt_dtype_is_complex(element)),
        PyBool_FromLong(gt_type_holds_pointer(element)), PyBool_FromLong(element->is_const),
        PyBool_FromLong(gt_type_is_integer(element->kind)),
        gt_py_string(parameter->identity ? parameter->identity : ""),
        gt_py_string(parameter->type->name));
}

static PyObject *describe_callable(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_build *build;
    Py_ssize_t index;
    const gt_kernel *kernel;
    if (!PyArg_ParseTuple(arguments, "O&n", gt_py_as_build, &build, &index) ||
        !(kernel = gt_arguments_find_kernel(build, index)))
        return NULL;
    size_t count = kernel->parameters.count - kernel->hidden;
    PyObject *parameters = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; parameters && i < count; i++)
        gt_py_fill(&parameters, i, describe_parameter(kernel, &kernel->parameters.items[i]));
    return Py_BuildValue("(NN)", parameters, describe_parameter(kernel, &kernel->result));
}

static PyObject *list_members(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *build;
    if (!gt_py_as_build(handle, &build))
        return NULL;
    const gt_signatures *signatures = &build->signatures;
    PyObject *kinds = PyTuple_New((Py_ssize_t)signatures->kernels.count);
    for (size_t i = 0; kinds && i < signatures->kernels.count; i++)
        gt_py_fill(&kinds, i, gt_py_string((char[]){signatures->kernels.items[i].member_kind, 0}));
    return Py_BuildValue("(NN)", kinds, PyBool_FromLong(signatures->host_variables.count > 0));
}

static PyObject *callable_dtype(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_build *build;
    Py_ssize_t index, position;
    const gt_kernel *kernel;
    if (!PyArg_ParseTuple(arguments, "O&nn", gt_py_as_build, &build, &index, &position) ||
        !(kernel = gt_arguments_find_kernel(build, index)))
        return NULL;
    if ((size_t)position > kernel->parameters.count)
        return PyErr_Format(PyExc_IndexError, "no parameter %zd", position);
    return (PyObject *)gt_dtype_of_value(
        element_of(kernel, position ? &kernel->parameters.items[position - 1] : &kernel->result));
}

static PyObject *bind(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_arguments a = {0};
    Py_ssize_t index;
    PyObject *positional, *keywords;
    if (!PyArg_ParseTuple(arguments, "O&nO!O!", gt_py_as_build, &a.call.build, &index,
                          &PyTuple_Type, &positional, &PyDict_Type, &keywords) ||
        !(a.call.kernel = gt_arguments_find_kernel(a.call.build, index)))
        return NULL;
    size_t count = a.call.kernel->parameters.count - a.call.kernel->hidden;
    PyObject *values =
        gt_arguments_bind(&a, count, positional, keywords) ? Py_NewRef(a.values) : NULL;
    gt_arguments_release(&a);
    return values;
}

static PyObject *has_library(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *build;
    return gt_py_as_build(handle, &build) ? PyBool_FromLong(build->library != NULL) : NULL;
}

static PyObject *missing_hooks(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *build;
    if (!gt_py_as_build(handle, &build))
        return NULL;
    gt_missing_hooks hooks = build->missing_hooks;
    return Py_BuildValue("(NNN)", PyBool_FromLong(hooks.are_missing),
                         PyBool_FromLong(hooks.has_state), PyBool_FromLong(hooks.is_only_for_main));
}

PyMethodDef gt_py_callable_functions[] = {
    {"describe_callable", describe_callable, METH_VARARGS, NULL},
    {"callable_dtype", callable_dtype, METH_VARARGS, NULL},
    {"list_members", list_members, METH_O, NULL},
    {"bind", bind, METH_VARARGS, NULL},
    {"has_library", has_library, METH_O, NULL},
    {"missing_hooks", missing_hooks, METH_O, NULL},
    {0},
};
