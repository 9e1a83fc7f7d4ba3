/* A module's __device__ and __constant__ variables, for Python. */
#include "python/arguments/dtypes.h"
#include "python/arguments/values.h"
#include "python/functions.h"

static PyObject *create_module(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_session *session;
    if (!gt_py_as_session(handle, &session))
        return NULL;
    gt_module *module = gt_module_create(session);
    return module ? gt_py_wrap_module(module) : PyErr_NoMemory();
}

static const gt_variable *find_variable(const gt_build *build, Py_ssize_t index) {
    if ((size_t)index >= build->signatures.variables.count)
        return (void *)PyErr_Format(PyExc_IndexError, "no variable %zd", index);
    const gt_variable *variable = &build->signatures.variables.items[index];
    if (variable->type->size != variable->size)
        return (void *)gt_py_raise_format(GT_ERROR_UNSUPPORTED,
                                          "the compiler did not describe the variable '%s'",
                                          variable->name);
    return variable;
}

/* The axes are the array's and not its dtype's, which NumPy limits to 2 GiB. */
static PyArrayObject *allocate_value(const gt_type *type) {
    npy_intp shape[NPY_MAXDIMS];
    int rank = 0;
    for (; type->kind == GT_TYPE_ARRAY && rank < NPY_MAXDIMS; type = type->target)
        shape[rank++] = (npy_intp)type->count;
    PyArray_Descr *dtype = gt_dtype_of(type);
    return dtype ? (PyArrayObject *)PyArray_Empty(rank, shape, dtype, false) : NULL;
}

/* The value is a copy, so a write to it would be lost. Takes the reference. */
static PyObject *as_read_only(PyArrayObject *value) {
    /* A structured scalar takes its array's flags. */
    PyArray_CLEARFLAGS(value, NPY_ARRAY_WRITEABLE);
    return PyArray_Return(value);
}

static PyObject *read_variable(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_module *module;
    gt_build *build;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "O&O&n", gt_py_as_module, &module, gt_py_as_build, &build,
                          &index))
        return NULL;
    const gt_variable *variable = find_variable(build, index);
    PyArrayObject *value = variable ? allocate_value(variable->type) : NULL;
    gt_py_request request;
    if (value && GT_PY_INSIDE(request, module->session,
                              gt_module_read(module, build, (size_t)index, PyArray_BYTES(value),
                                             &request.error)))
        return as_read_only(value);
    Py_XDECREF((PyObject *)value);
    return NULL;
}

static gt_status find_addresses(gt_module *module, gt_build *build, uint64_t *addresses,
                                gt_error *error) {
    gt_instance *instance;
    GT_TRY(gt_instance_get(module->session, build, module, false, &instance, error));
    for (size_t i = 0; i < build->signatures.variables.count; i++) {
        GT_TRY(gt_instance_find_variable(module->session, instance, i, error));
        addresses[i] = instance->variables[i].address;
    }
    return GT_OK;
}

static PyObject *locate_variables(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_module *module;
    gt_build *build;
    if (!PyArg_ParseTuple(arguments, "O&O&", gt_py_as_module, &module, gt_py_as_build, &build))
        return NULL;
    size_t count = build->signatures.has_state ? build->signatures.variables.count : 0;
    uint64_t *addresses = calloc(count + 1, sizeof *addresses);
    if (!addresses)
        return PyErr_NoMemory();
    gt_py_request request;
    bool done = !count || GT_PY_INSIDE(request, module->session,
                                       find_addresses(module, build, addresses, &request.error));
    PyObject *list = done ? PyList_New((Py_ssize_t)count) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        const gt_variable *variable = &build->signatures.variables.items[i];
        gt_py_fill(&list, i,
                   Py_BuildValue("(skk)", variable->name, addresses[i],
                                 variable->type->is_const ? 0 : variable->size));
    }
    free(addresses);
    return list;
}

typedef struct {
    gt_packer packer; /* first, so that one converts to the other */
    const gt_module *module;
    char *bytes;
    uint64_t size;
} assignment;

static bool point_at(gt_packer *packer, const gt_value_path *path, gt_memory_argument *memory) {
    const gt_module *module = ((assignment *)packer)->module;
    if (module && module->session != memory->array->session)
        return gt_value_path_reject(
            path, memory->given,
            "It is on another backend or device. Pass to_device(array.to_host())");
    gt_py_request request;
    return GT_PY_INSIDE(request, memory->array->session,
                        gt_array_expose(memory->array, &request.error));
}

static bool use_tensor_map(gt_packer *packer, const gt_value_path *path, PyObject *given,
                           gt_memory_argument *memory, const gputest_tensor_map *description,
                           char *target) {
    if (memory->kind != GT_ARGUMENT_DEVICE)
        return gt_value_path_reject(
            path, given, "A variable outlives the call, so make the map of a DeviceArray");
    gt_py_request request;
    return point_at(packer, path, memory) &&
           GT_PY_INSIDE(request, memory->array->session,
                        gt_array_encode_tensor_map(memory->array, memory->offset, description,
                                                   target, &request.error));
}

static bool take_array(assignment *a, const gt_value_path *path, const gt_memory_argument *memory) {
    const gt_type *type = path->type, *row = type->kind == GT_TYPE_ARRAY ? type->target : type;
    if (!gt_memory_argument_check(memory, path, type, a->packer.arena) ||
        !gt_memory_argument_check_rows(memory, path, row, a->packer.arena))
        return false;
    if (memory->size > a->size)
        return gt_value_path_reject(path, memory->given,
                                    "It has %lu bytes, and the variable only %lu", memory->size,
                                    a->size);
    a->size = memory->size;
    gt_memory_argument_gather(memory, a->bytes);
    return true;
}

/* A list that is shorter than the variable fills its start, as an array does. */
static bool take_value(assignment *a, gt_value_path path, PyObject *given) {
    gt_type start = *path.type;
    if (start.kind == GT_TYPE_ARRAY && (PyList_Check(given) || PyTuple_Check(given)) &&
        (uint64_t)PySequence_Size(given) < start.count) {
        start.count = (uint64_t)PySequence_Size(given);
        a->size = start.size = start.count * start.target->size;
        path.type = &start;
    }
    return gt_values_pack(&a->packer, &path, given, a->bytes);
}

static bool take(assignment *a, const gt_variable *variable, PyObject *given) {
    gt_value_path path = {.name = variable->name, .type = variable->type};
    if (variable->type->is_const)
        return gt_value_path_reject(
            &path, given, "The compiler may have built its value into the code: drop the const");
    a->size = variable->size;
    if (!(a->bytes = gt_arena_allocate(a->packer.arena, a->size)))
        return PyErr_NoMemory();
    gt_memory_argument memory;
    bool done = gt_memory_argument_read(&memory, &path, given);
    bool is_array = memory.kind == GT_ARGUMENT_HOST && PyArray_NDIM(memory.native) > 0 &&
                    variable->type->kind != GT_TYPE_POINTER;
    done = done && (is_array ? take_array(a, &path, &memory) : take_value(a, path, given));
    gt_memory_argument_release(&memory);
    return done;
}

static PyObject *write_variable(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *handle, *given;
    gt_module *module = NULL;
    gt_build *build;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "OO&nO", &handle, gt_py_as_build, &build, &index, &given) ||
        (handle != Py_None && !gt_py_as_module(handle, &module)))
        return NULL;
    gt_arena arena = {0};
    assignment a = {.packer = {&arena, point_at, NULL, use_tensor_map, NULL}, .module = module};
    const gt_variable *variable = find_variable(build, index);
    gt_py_request request;
    bool done = variable && take(&a, variable, given) &&
                (!module || GT_PY_INSIDE(request, module->session,
                                         gt_module_write(module, build, (size_t)index, a.bytes,
                                                         a.size, &request.error)));
    gt_arena_free(&arena);
    return done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef gt_py_variable_functions[] = {
    {"create_module", create_module, METH_O, NULL},
    {"locate_variables", locate_variables, METH_VARARGS, NULL},
    {"read_variable", read_variable, METH_VARARGS, NULL},
    {"write_variable", write_variable, METH_VARARGS, NULL},
    {0},
};
