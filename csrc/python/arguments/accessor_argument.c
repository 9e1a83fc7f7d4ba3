#include "python/arguments/accessor_argument.h"

#include "python/arguments/dtypes.h"

#define MODULE "gputest._launch._accessors"

enum { DATA, SIZES, STRIDES };

gt_value_path gt_accessor_argument_pointer(const gt_value_path *path) {
    gt_value_path pointer = *path;
    pointer.type = path->type->fields[DATA].type;
    return pointer;
}

/* The numbers are known to fit. */
static void write_axes(PyObject *axes, const gt_field *field, char *target) {
    uint64_t size = field->type->target->size;
    for (uint64_t i = 0; i < field->type->count; i++) {
        uint64_t number = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(axes, (Py_ssize_t)i));
        memcpy(target + field->offset + i * size, &number, size);
    }
}

static bool check_axes(const gt_memory_argument *memory, const gt_value_path *path, PyObject *sizes,
                       uint64_t largest) {
    const gt_type *axes = path->type->fields[SIZES].type;
    unsigned bits = 8 * (unsigned)axes->target->size;
    if ((uint64_t)PyTuple_Size(sizes) != axes->count)
        return gt_value_path_reject(path, memory->given, "Pass an array with %lu dimension%s",
                                    axes->count, axes->count == 1 ? "" : "s");
    return !(largest >> (bits - 1)) ||
           gt_value_path_reject(path, memory->given,
                                "Indexing it needs the number %lu, which does not fit in %u bits. "
                                "Use PackedTensorAccessor64, or a smaller array",
                                largest, bits);
}

/* A pointer would also take an array whose last axis makes one struct. */
static bool check_elements(const gt_memory_argument *memory, const gt_value_path *path,
                           gt_arena *arena) {
    const gt_type *element = path->type->fields[DATA].type->target;
    return gt_memory_argument_check(memory, path, element, arena) &&
           (!element->size || gt_dtype_size(memory->dtype) == element->size ||
            gt_value_path_reject(path, memory->given, "Each of its items must be one %s",
                                 gt_type_plain_bare_name(element)));
}

static bool scatter(gt_memory_argument *memory, PyObject *strides) {
    PyObject *placed = gt_py_call(MODULE, "scatter", "(OO)", memory->original, strides);
    if (!placed)
        return false;
    Py_DECREF((PyObject *)memory->native);
    memory->native = (PyArrayObject *)placed;
    memory->size = (uint64_t)PyArray_NBYTES(memory->native);
    memory->strides = Py_NewRef(strides);
    return true;
}

bool gt_accessor_argument_pack(gt_memory_argument *memory, const gt_value_path *path,
                               bool is_placed, gt_arena *arena, char *target) {
    if (memory->kind == GT_ARGUMENT_NOT_MEMORY)
        return gt_value_path_reject(path, memory->given,
                                    "An accessor takes an array, an Out or a DeviceArray");
    if (path->outer && memory->kind != GT_ARGUMENT_DEVICE)
        return gt_value_path_reject(
            path, memory->given, "Inside a struct, it takes a DeviceArray (see gputest.to_device)");
    PyObject *array = memory->original ? (PyObject *)memory->original : memory->given;
    PyObject *axes = gt_py_call(MODULE, "axes_of", "(Oi)", array, !is_placed || memory->strides);
    PyObject *sizes, *strides;
    uint64_t largest;
    int is_strided;
    bool done = axes && PyArg_ParseTuple(axes, "OOkp", &sizes, &strides, &largest, &is_strided) &&
                check_axes(memory, path, sizes, largest) && check_elements(memory, path, arena) &&
                (is_placed || !is_strided || scatter(memory, strides));
    if (done) {
        write_axes(sizes, &path->type->fields[SIZES], target);
        write_axes(strides, &path->type->fields[STRIDES], target);
    }
    Py_XDECREF(axes);
    return done;
}

PyObject *gt_accessor_argument_gather(const gt_memory_argument *memory) {
    return gt_py_call(MODULE, "gather", "(OOO)", memory->result, memory->original, memory->strides);
}
