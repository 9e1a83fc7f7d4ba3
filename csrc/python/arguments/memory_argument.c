#include "python/arguments/memory_argument.h"

#include "python/arguments/dtypes.h"
#include "python/arguments/records.h"
#include "python/arguments/rows.h"
#include "python/arguments/shapes.h"

#include <string.h>

/* From gputest._arrays, on first use. */
static PyObject *out_class, *device_array_class, *as_numpy, *spec_name;

static bool import_classes(void) {
    if (as_numpy)
        return true;
    PyObject *arrays = PyImport_ImportModule("gputest._arrays");
    bool found = arrays && (spec_name = PyUnicode_InternFromString("_spec")) &&
                 (out_class = PyObject_GetAttrString(arrays, "Out")) &&
                 (device_array_class = PyObject_GetAttrString(arrays, "DeviceArray")) &&
                 (as_numpy = PyObject_GetAttrString(arrays, "as_numpy"));
    Py_XDECREF(arrays);
    return found;
}

static bool is_native(PyArray_Descr *dtype) {
    if (PyDataType_HASSUBARRAY(dtype))
        return is_native(PyDataType_SUBARRAY(dtype)->base);
    PyObject *name;
    PyArray_Descr *field;
    uint64_t offset;
    for (Py_ssize_t i = 0; gt_dtype_field(dtype, i, &name, &field, &offset); i++)
        if (!is_native(field))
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

static PyObject *allocate_output(PyObject *out) {
    PyObject *spec = PyObject_GetAttr(out, spec_name);
    PyObject *array = spec ? gt_shapes_make_array(spec) : NULL;
    Py_XDECREF(spec);
    if (spec && !array) {
        PyErr_Clear();
        gt_py_raise_format(GT_ERROR_LAUNCH, "out of memory: the host has no room for %R", out);
    }
    return array;
}

static bool read_device_array(gt_memory_argument *memory) {
    PyObject *parts = PyObject_GetAttrString(memory->given, "_parts");
    unsigned long long offset = 0, size = 0;
    PyArray_Descr *dtype;
    bool parsed = parts && PyArg_ParseTuple(parts, "O&KKO!", gt_py_as_array, &memory->array,
                                            &offset, &size, &PyArrayDescr_Type, &dtype);
    if (parsed) {
        memory->kind = GT_ARGUMENT_DEVICE;
        memory->dtype = (PyArray_Descr *)Py_NewRef((PyObject *)dtype);
        memory->offset = offset;
        memory->size = size;
    }
    Py_XDECREF(parts);
    return parsed;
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
    if (PyObject_TypeCheck(given, (PyTypeObject *)device_array_class))
        return read_device_array(memory);
    int is_foreign = gt_py_has_attribute(given, "__dlpack__");
    return is_foreign > 0 ? adopt(memory, path, GT_ARGUMENT_HOST,
                                  PyObject_CallFunctionObjArgs(as_numpy, given, NULL))
                          : is_foreign == 0;
}

static void for_each_reference(gt_memory_argument *memory, void (*action)(PyObject *)) {
    action(memory->given);
    action((PyObject *)memory->dtype);
    action((PyObject *)memory->original);
    action((PyObject *)memory->native);
    action((PyObject *)memory->result);
}

void gt_memory_argument_release(gt_memory_argument *memory) {
    for_each_reference(memory, Py_DecRef);
}

void gt_memory_argument_hold(gt_memory_argument *memory) {
    for_each_reference(memory, Py_IncRef);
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

/* Integers of the other signedness mean the same exactly when none has its top bit set. */
static bool check_signs(const gt_memory_argument *memory, const gt_value_path *path,
                        gt_leaf wanted) {
    if (memory->kind == GT_ARGUMENT_OUTPUT || memory->size == 0)
        return true;
    PyObject *values = memory->native ? PyArray_View(memory->native, NULL, &PyArray_Type)
                                      : PyObject_CallMethod(memory->given, "to_host", NULL);
    PyObject *extreme =
        values ? PyObject_CallMethod(values, wanted.kind == GT_TYPE_SIGNED ? "max" : "min", NULL)
               : NULL;
    PyObject *number = extreme ? PyNumber_Long(extreme) : NULL;
    bool fits = number && !(PyLong_AsUnsignedLongLongMask(number) >> (8 * wanted.size - 1) & 1);
    if (number && !fits)
        gt_value_path_reject(
            path, memory->given,
            "It holds %S, which does not fit. If the bits are what you mean, pass .view(%s)",
            number, gt_dtype_spelling(wanted.kind, wanted.size));
    Py_XDECREF(number);
    Py_XDECREF(extreme);
    Py_XDECREF(values);
    return fits;
}

static bool is_raw(PyArray_Descr *dtype) {
    return dtype->type_num == NPY_STRING ||
           (dtype->type_num == NPY_VOID && !PyDataType_HASFIELDS(dtype));
}

static bool check_numbers(const gt_memory_argument *memory, const gt_value_path *path,
                          gt_leaf wanted, bool is_struct) {
    gt_leaf given = gt_dtype_leaf(memory->dtype);
    if (given.size == wanted.size && given.kind == wanted.kind)
        return true;
    if (given.size == wanted.size && gt_type_is_integer(given.kind)) {
        if (wanted.any_sign || wanted.takes_bits || wanted.kind == GT_TYPE_POINTER)
            return true;
        if (gt_type_is_integer(wanted.kind))
            return check_signs(memory, path, wanted);
    }
    if (wanted.kind == GT_TYPE_POINTER)
        return gt_value_path_reject(path, memory->given,
                                    "It takes addresses: pass np.array([row.ptr for row in rows], "
                                    "np.uint64), where each row is a DeviceArray");
    const char *spelling = gt_dtype_spelling(wanted.kind, wanted.size);
    if (!spelling)
        return gt_value_path_reject(path, memory->given,
                                    "NumPy has no such dtype: pass the bytes, as \"V%d\"",
                                    (int)wanted.size);
    if (memory->kind != GT_ARGUMENT_HOST)
        return gt_value_path_reject(path, memory->given, "Make it with the dtype %s", spelling);
    PyObject *advice = gt_py_call("gputest._cast_advice", "for_array", "(OOsO)", memory->given,
                                  memory->native, spelling, is_struct ? Py_True : Py_False);
    if (advice)
        gt_value_path_reject(path, memory->given, "%U", advice);
    Py_XDECREF(advice);
    return false;
}

/* Whether a struct is nothing but numbers of one type, as float4 is. */
static bool is_uniform(const gt_layout *layout, uint64_t size) {
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].kind != layout->items[0].kind ||
            layout->items[i].size != layout->items[0].size)
            return false;
    return layout->count && layout->items[0].kind != GT_TYPE_OPAQUE &&
           layout->count * layout->items[0].size == size;
}

/* CUDA's vectors of 8-bit floats hold one wider integer, so only the name gives their format. */
static gt_type_kind packed_float8(const gt_type *type) {
    const char *name = strstr(type->plain_name, "__nv_fp8x");
    if (name && strstr(name, "_e4m3"))
        return GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3FN;
    if (name && strstr(name, "_e5m2"))
        return GT_TYPE_FLOAT8 + GT_FLOAT8_E5M2;
    return name && strstr(name, "_e8m0") ? GT_TYPE_FLOAT8 + GT_FLOAT8_E8M0FNU : GT_TYPE_OPAQUE;
}

static bool is_bytes(PyArray_Descr *dtype) {
    return is_raw(dtype) || dtype->type_num == NPY_BYTE || dtype->type_num == NPY_UBYTE;
}

static bool check_structs(const gt_memory_argument *memory, const gt_value_path *path,
                          const gt_type *type, gt_arena *arena) {
    PyArray_Descr *dtype = memory->dtype;
    if (PyDataType_HASFIELDS(dtype))
        return gt_records_check(path, memory->given, dtype, type, arena);
    gt_leaf packed = {.size = 1, .kind = packed_float8(type)};
    if (packed.kind != GT_TYPE_OPAQUE && !is_raw(dtype) && !PyTypeNum_ISINTEGER(dtype->type_num)) {
        if (!check_numbers(memory, path, packed, true))
            return false;
    } else if (!is_bytes(dtype)) {
        gt_layout layout = gt_layout_of(type, arena);
        uint64_t item_size = (uint64_t)PyDataType_ELSIZE(dtype);
        if (PyTypeNum_ISCOMPLEX(dtype->type_num) && layout.count &&
            layout.items->kind == GT_TYPE_FLOAT)
            item_size = 2 * layout.items->size; /* as it would be in the struct's precision */
        if (!is_uniform(&layout, type->size) || !item_size || type->size % item_size)
            return gt_value_path_reject(
                path, memory->given, "Use a structured array: module.dtype(\"%s\") gives its dtype",
                gt_type_bare_name(type));
        if (!check_numbers(memory, path, layout.items[0], true))
            return false;
    }
    if (type->size && memory->size % type->size)
        return gt_value_path_reject(
            path, memory->given, "Its %llu bytes are no whole number of %llu-byte elements: pad it",
            (unsigned long long)memory->size, (unsigned long long)type->size);
    return true;
}

bool gt_memory_argument_check(const gt_memory_argument *memory, const gt_value_path *path,
                              const gt_type *type, gt_arena *arena) {
    PyArray_Descr *dtype = memory->dtype;
    type = gt_type_element(type);
    if (type->kind == GT_TYPE_OPAQUE)
        return true;
    if (type->storage && (is_bytes(dtype) || PyDataType_HASFIELDS(dtype)))
        type = type->storage;
    if (type->fields)
        return check_structs(memory, path, type, arena);
    if (gt_type_is_integer(type->kind) && type->size == 1 &&
        (is_raw(dtype) || PyDataType_HASFIELDS(dtype) || dtype->type_num == NPY_BOOL))
        return true;
    if (gt_type_is_integer(type->kind) && type->size > 8 && is_raw(dtype) &&
        (uint64_t)PyDataType_ELSIZE(dtype) == type->size)
        return true;
    if (PyTypeNum_ISCOMPLEX(dtype->type_num) && type->kind == GT_TYPE_FLOAT)
        return gt_value_path_reject(
            path, memory->given,
            "For real and imaginary parts in turn, pass a .view of it as real numbers");
    return check_numbers(memory, path, gt_layout_leaf(type, 0), false);
}

bool gt_memory_argument_check_pointee(const gt_memory_argument *memory, const gt_value_path *path,
                                      gt_arena *arena) {
    const gt_type *target = path->type->target;
    if (!gt_memory_argument_check(memory, path, target, arena) ||
        !gt_rows_check(memory, path, target, arena))
        return false;
    if (target->kind == GT_TYPE_ARRAY && target->size && memory->size % target->size)
        return gt_value_path_reject(
            path, memory->given, "Its %llu bytes are no whole number of %llu-byte rows: pad it",
            (unsigned long long)memory->size, (unsigned long long)target->size);
    return true;
}
