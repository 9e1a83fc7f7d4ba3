#include "python/arguments/memory_argument.h"

#include "python/arguments/dtypes.h"

/* From gputest._arrays, on first use. */
static PyObject *out_class, *pinned_class, *device_array_class, *as_numpy, *spec_name;

static bool import_classes(void) {
    if (as_numpy)
        return true;
    spec_name = PyUnicode_InternFromString("_spec");
    out_class = spec_name ? gt_py_import("gputest._arrays", "Out") : NULL;
    pinned_class = out_class ? gt_py_import("gputest._arrays", "Pinned") : NULL;
    device_array_class = pinned_class ? gt_py_import("gputest._arrays", "DeviceArray") : NULL;
    as_numpy = device_array_class ? gt_py_import("gputest._arrays", "as_numpy") : NULL;
    return as_numpy;
}

static bool is_native(PyArray_Descr *dtype) {
    if (PyDataType_HASSUBARRAY(dtype))
        return is_native(PyDataType_SUBARRAY(dtype)->base);
    for (gt_dtype_field field = {0}; gt_dtype_next_field(dtype, &field);)
        if (!is_native(field.dtype))
            return false;
    return PyArray_ISNBO(dtype->byteorder);
}

/* Takes the reference to `array`, which may be NULL. */
static bool adopt(gt_memory_argument *memory, const gt_value_path *path,
                  gt_memory_argument_kind kind, PyObject *array) {
    if (!(memory->original = (PyArrayObject *)array))
        return false;
    PyArray_Descr *dtype = PyArray_DESCR(memory->original);
    if (PyDataType_REFCHK(dtype))
        return gt_value_path_reject(path, memory->given,
                                    "Python objects cannot go to the device: use a numeric dtype");
    if (is_native(dtype))
        memory->native = (PyArrayObject *)Py_NewRef(array);
    else if ((dtype = PyArray_DescrNewByteorder(dtype, NPY_NATIVE)))
        memory->native = (PyArrayObject *)PyArray_FromArray(
            memory->original, dtype, NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ENSUREARRAY);
    if (!memory->native)
        return false;
    memory->kind = kind;
    memory->dtype = (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(memory->native));
    memory->size = (uint64_t)PyArray_NBYTES(memory->native);
    return true;
}

/* An uninitialised array for a spec from _core.read_array_spec. NULL if memory ran out. */
static PyObject *make_array(PyObject *spec) {
    PyObject *sizes = PyTuple_GetItem(spec, 0), *dtype = PyTuple_GetItem(spec, 1);
    npy_intp shape[NPY_MAXDIMS];
    int rank = sizes && dtype ? PyArray_IntpFromSequence(sizes, shape, NPY_MAXDIMS) : -1;
    if (rank < 0 || rank > NPY_MAXDIMS || !PyArray_DescrCheck(dtype))
        return NULL;
    return PyArray_Empty(rank, shape, (PyArray_Descr *)Py_NewRef(dtype), false);
}

static PyObject *allocate_output(PyObject *out) {
    PyObject *spec = PyObject_GetAttr(out, spec_name);
    PyObject *array = spec ? make_array(spec) : NULL;
    Py_XDECREF(spec);
    if (spec && !array) {
        PyErr_Clear();
        gt_py_raise_format(GT_ERROR_LAUNCH, "out of memory: the host has no room for %R", out);
    }
    return array;
}

static bool read_device_array(gt_memory_argument *memory) {
    PyObject *parts = PyObject_GetAttrString(memory->given, "_parts");
    PyArray_Descr *dtype;
    bool parsed =
        parts && PyArg_ParseTuple(parts, "O&kkO!", gt_py_as_array, &memory->array, &memory->offset,
                                  &memory->size, &PyArrayDescr_Type, &dtype);
    if (parsed) {
        memory->kind = GT_ARGUMENT_DEVICE;
        memory->dtype = (PyArray_Descr *)Py_NewRef((PyObject *)dtype);
    }
    Py_XDECREF(parts);
    return parsed;
}

static bool read_pinned(gt_memory_argument *memory, const gt_value_path *path) {
    PyObject *given = memory->given, *array = PyObject_GetAttrString(given, "_array");
    bool done = array && gt_memory_argument_read(memory, path, array);
    if (array) {
        Py_DECREF(memory->given);
        Py_DECREF(array);
    }
    memory->given = given;
    memory->is_pinned = true;
    return done;
}

static bool check_mask(const gt_value_path *path, PyObject *given) {
    PyObject *found = gt_py_call("gputest._arrays", "has_masked_elements", "(O)", given);
    bool is_whole = found == Py_False;
    if (found && !is_whole)
        gt_value_path_reject(path, given,
                             "It has masked elements, which have no value: pass .filled(value)");
    Py_XDECREF(found);
    return is_whole;
}

bool gt_memory_argument_read(gt_memory_argument *memory, const gt_value_path *path,
                             PyObject *given) {
    *memory = (gt_memory_argument){.given = Py_NewRef(given)};
    if (PyArray_Check(given))
        return (PyArray_CheckExact(given) || check_mask(path, given)) &&
               adopt(memory, path, GT_ARGUMENT_HOST, Py_NewRef(given));
    if (PyBytes_Check(given) || PyByteArray_Check(given)) /* np.bytes_ is a scalar too */
        return adopt(memory, path, GT_ARGUMENT_HOST,
                     PyArray_FromBuffer(given, PyArray_DescrFromType(NPY_UINT8), -1, 0));
    if (PyArray_IsScalar(given, Generic))
        return true;
    if (!import_classes())
        return false;
    if (PyObject_TypeCheck(given, (PyTypeObject *)out_class))
        return adopt(memory, path, GT_ARGUMENT_OUTPUT, allocate_output(given));
    if (PyObject_TypeCheck(given, (PyTypeObject *)pinned_class))
        return read_pinned(memory, path);
    if (PyObject_TypeCheck(given, (PyTypeObject *)device_array_class))
        return read_device_array(memory);
    int is_foreign = gt_py_has_attribute(given, "__dlpack__");
    return is_foreign > 0 ? adopt(memory, path, GT_ARGUMENT_HOST,
                                  PyObject_CallFunctionObjArgs(as_numpy, given, NULL))
                          : is_foreign == 0;
}

void gt_memory_argument_release(gt_memory_argument *memory) {
    Py_XDECREF(memory->given);
    Py_XDECREF(memory->strides);
    Py_XDECREF((PyObject *)memory->dtype);
    Py_XDECREF((PyObject *)memory->original);
    Py_XDECREF((PyObject *)memory->native);
    Py_XDECREF((PyObject *)memory->result);
}

static gt_strided borrow_strides(PyArrayObject *array) {
    return (gt_strided){.data = PyArray_BYTES(array),
                        .rank = PyArray_IS_C_CONTIGUOUS(array) ? 0 : PyArray_NDIM(array),
                        .item_size = (size_t)PyArray_ITEMSIZE(array),
                        .shape = PyArray_DIMS(array),
                        .strides = PyArray_STRIDES(array)};
}

static const intptr_t *keep_axes(gt_arena *arena, const intptr_t *axes, int rank) {
    size_t size = (size_t)rank * sizeof *axes;
    return rank ? (const intptr_t *)gt_arena_copy(arena, (const char *)axes, size) : NULL;
}

bool gt_memory_argument_strides(PyArrayObject *array, gt_arena *arena, gt_strided *strided) {
    *strided = borrow_strides(array);
    strided->shape = keep_axes(arena, strided->shape, strided->rank);
    strided->strides = keep_axes(arena, strided->strides, strided->rank);
    return !arena->failed || PyErr_NoMemory();
}

void gt_memory_argument_gather(const gt_memory_argument *memory, char *target) {
    gt_strided source = borrow_strides(memory->native);
    gt_strided_gather(&source, 0, memory->size, target);
}
