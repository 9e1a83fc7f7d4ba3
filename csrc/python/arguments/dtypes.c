#include "python/arguments/dtypes.h"

static const struct {
    gt_type_kind kind;
    unsigned size;
    int number;
    const char *spelling;
} numbers[] = {
    {GT_TYPE_BOOL, 1, NPY_BOOL, "np.bool_"},
    {GT_TYPE_SIGNED, 1, NPY_INT8, "np.int8"},
    {GT_TYPE_SIGNED, 2, NPY_INT16, "np.int16"},
    {GT_TYPE_SIGNED, 4, NPY_INT32, "np.int32"},
    {GT_TYPE_SIGNED, 8, NPY_INT64, "np.int64"},
    {GT_TYPE_UNSIGNED, 1, NPY_UINT8, "np.uint8"},
    {GT_TYPE_UNSIGNED, 2, NPY_UINT16, "np.uint16"},
    {GT_TYPE_UNSIGNED, 4, NPY_UINT32, "np.uint32"},
    {GT_TYPE_UNSIGNED, 8, NPY_UINT64, "np.uint64"},
    {GT_TYPE_POINTER, 8, NPY_UINT64, "np.uint64"},
    {GT_TYPE_FLOAT, 2, NPY_FLOAT16, "np.float16"},
    {GT_TYPE_FLOAT, 4, NPY_FLOAT32, "np.float32"},
    {GT_TYPE_FLOAT, 8, NPY_FLOAT64, "np.float64"},
    {GT_TYPE_BFLOAT, 2, NPY_NOTYPE, "ml_dtypes.bfloat16"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E3M4, 1, NPY_NOTYPE, "ml_dtypes.float8_e3m4"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3, 1, NPY_NOTYPE, "ml_dtypes.float8_e4m3"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3B11FNUZ, 1, NPY_NOTYPE, "ml_dtypes.float8_e4m3b11fnuz"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3FN, 1, NPY_NOTYPE, "ml_dtypes.float8_e4m3fn"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3FNUZ, 1, NPY_NOTYPE, "ml_dtypes.float8_e4m3fnuz"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E5M2, 1, NPY_NOTYPE, "ml_dtypes.float8_e5m2"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E5M2FNUZ, 1, NPY_NOTYPE, "ml_dtypes.float8_e5m2fnuz"},
    {GT_TYPE_FLOAT8 + GT_FLOAT8_E8M0FNU, 1, NPY_NOTYPE, "ml_dtypes.float8_e8m0fnu"},
};

static int find_number(gt_type_kind kind, uint64_t size) {
    for (int i = 0; i < (int)(sizeof numbers / sizeof *numbers); i++)
        if (numbers[i].kind == kind && numbers[i].size == size)
            return i;
    return -1;
}

const char *gt_dtype_spelling(gt_type_kind kind, uint64_t size) {
    int row = find_number(kind, size);
    return row < 0 ? NULL : numbers[row].spelling;
}

/* Takes the reference to `description`, which is anything that np.dtype accepts, or NULL. */
static PyArray_Descr *dtype_from(PyObject *description) {
    PyArray_Descr *dtype = NULL;
    if (description)
        PyArray_DescrConverter(description, &dtype);
    Py_XDECREF(description);
    return dtype;
}

static const char *ml_dtypes_name(int row) {
    return numbers[row].spelling + strlen("ml_dtypes.");
}

static PyArray_Descr *ml_dtype(int row) {
    PyObject *type = gt_py_import("ml_dtypes", ml_dtypes_name(row));
    if (!type)
        return (PyArray_Descr *)gt_py_raise_format(
            GT_ERROR_UNSUPPORTED, "NumPy has no %s of its own: pip install ml_dtypes",
            ml_dtypes_name(row));
    return dtype_from(type);
}

/* NumPy knows the types of ml_dtypes only as user-defined ones, so their names tell them apart. */
static gt_type_kind ml_dtypes_kind(PyArray_Descr *dtype) {
    PyObject *name = PyType_GetName(dtype->typeobj);
    if (!name)
        PyErr_Clear();
    gt_type_kind kind = GT_TYPE_OPAQUE;
    for (int row = 0; name && row < (int)(sizeof numbers / sizeof *numbers); row++)
        if (numbers[row].number == NPY_NOTYPE && numbers[row].size == PyDataType_ELSIZE(dtype) &&
            gt_py_is_named(name, ml_dtypes_name(row)))
            kind = numbers[row].kind;
    Py_XDECREF(name);
    return kind;
}

/* If a member hides a base class's member of the same name, the hidden one gets the suffix "_". */
static bool rename_hidden_member(PyObject *names, PyObject *name) {
    int is_taken = PySequence_Contains(names, name);
    if (is_taken <= 0)
        return is_taken == 0;
    PyObject *other = PyUnicode_FromFormat("%U_", name);
    bool done = other && rename_hidden_member(names, other) &&
                PyList_SetItem(names, PySequence_Index(names, name), Py_NewRef(other)) == 0;
    Py_XDECREF(other);
    return done;
}

/* The members of an unnamed union or struct count as the outer one's, as they do in C++. */
static bool add_fields(const gt_type *type, uint64_t offset, PyObject **names, PyObject **formats,
                       PyObject **offsets) {
    for (const gt_field *field = type->fields; field < type->fields + type->count; field++) {
        if (field->bit_size)
            return gt_py_raise_format(GT_ERROR_UNSUPPORTED,
                                      "%s has no NumPy dtype, because '%s' is a bit-field. Pass "
                                      "its bytes, or by value a dict",
                                      type->plain_name, field->name);
        if (gt_text_starts_with(field->name, "__vptr") || gt_text_starts_with(field->name, "_vptr"))
            return gt_py_raise_format(
                GT_ERROR_UNSUPPORTED,
                "%s has no NumPy dtype, because it has virtual functions or bases, whose table "
                "only the code that makes one can point at. Make it inside a kernel or a function",
                type->plain_name);
        if (!*field->name && field->type->fields) {
            if (!add_fields(field->type, offset + field->offset, names, formats, offsets))
                return false;
            continue;
        }
        PyObject *name = PyUnicode_FromString(field->name);
        if (name && !rename_hidden_member(*names, name))
            Py_CLEAR(name);
        if (!gt_py_append(names, name) ||
            !gt_py_append(formats, (PyObject *)gt_dtype_of(field->type)) ||
            !gt_py_append(offsets, PyLong_FromUnsignedLongLong(offset + field->offset)))
            return false;
    }
    return true;
}

static PyArray_Descr *record_dtype(const gt_type *type) {
    PyObject *names = PyList_New(0), *formats = PyList_New(0), *offsets = PyList_New(0);
    if (names && formats && offsets && !add_fields(type, 0, &names, &formats, &offsets))
        Py_CLEAR(names);
    return dtype_from(Py_BuildValue("{sNsNsNsk}", "names", names, "formats", formats, "offsets",
                                    offsets, "itemsize", type->size));
}

static PyArray_Descr *array_dtype(const gt_type *type) {
    PyObject *shape = PyList_New(0);
    for (; shape && type->kind == GT_TYPE_ARRAY; type = type->target)
        gt_py_append(&shape, PyLong_FromUnsignedLongLong(type->count));
    PyArray_Descr *element = shape ? gt_dtype_of(type) : NULL;
    PyObject *description = element ? Py_BuildValue("(NN)", element, PyList_AsTuple(shape)) : NULL;
    Py_XDECREF(shape);
    return dtype_from(description);
}

PyArray_Descr *gt_dtype_of(const gt_type *type) {
    if (type->kind == GT_TYPE_ARRAY)
        return array_dtype(type);
    if (type->fields)
        return record_dtype(type);
    int row = find_number(type->kind, type->size);
    if (row < 0)
        return (PyArray_Descr *)gt_py_raise_format(
            GT_ERROR_UNSUPPORTED, "NumPy has no dtype for %s%s", type->plain_name,
            type->is_undescribed ? ", which is only declared: include its definition"
            : type->size         ? ", nor any number of its size and kind"
                                 : "");
    if (numbers[row].number != NPY_NOTYPE)
        return PyArray_DescrFromType(numbers[row].number);
    PyArray_Descr *dtype = ml_dtype(row);
    return dtype || !type->storage || !gt_py_clear_ordinary_error() ? dtype
                                                                    : record_dtype(type->storage);
}

bool gt_dtype_is_complex(const gt_type *type) {
    const char *name = gt_type_bare_name(type), *plain = gt_type_plain_bare_name(type);
    bool is_named = gt_text_starts_with(plain, "complex<") ||
                    gt_text_starts_with(plain, "complex ") ||
                    (gt_text_starts_with(name, "cu") && strstr(name, "Complex"));
    gt_arena arena = {0};
    gt_layout layout = is_named && type->size <= 16 ? gt_layout_of(type, &arena) : (gt_layout){0};
    bool is_complex = layout.count == 2 && layout.items->kind == GT_TYPE_FLOAT &&
                      layout.items->size >= 4 && 2 * layout.items->size == type->size;
    gt_arena_free(&arena);
    return is_complex;
}

PyArray_Descr *gt_dtype_of_value(const gt_type *type) {
    return gt_dtype_is_complex(type)
               ? PyArray_DescrFromType(type->size == 8 ? NPY_COMPLEX64 : NPY_COMPLEX128)
               : gt_dtype_of(type);
}

PyArray_Descr *gt_dtype_or_bytes(const gt_type *type) {
    PyArray_Descr *dtype = gt_dtype_of_value(type);
    if (dtype || !gt_py_clear_ordinary_error())
        return dtype;
    return dtype_from(PyUnicode_FromFormat("V%lu", type->size));
}

gt_leaf gt_dtype_leaf(PyArray_Descr *dtype) {
    gt_leaf leaf = {.size = gt_dtype_size(dtype)};
    int number = dtype->type_num;
    if (PyTypeNum_ISBOOL(number)) {
        leaf.kind = GT_TYPE_BOOL;
    } else if (PyTypeNum_ISINTEGER(number)) {
        leaf.kind = PyTypeNum_ISSIGNED(number) ? GT_TYPE_SIGNED : GT_TYPE_UNSIGNED;
    } else if (PyTypeNum_ISFLOAT(number) || PyTypeNum_ISCOMPLEX(number)) {
        leaf.kind = GT_TYPE_FLOAT;
        leaf.size /= PyTypeNum_ISCOMPLEX(number) ? 2 : 1;
    } else if (number >= NPY_USERDEF) {
        leaf.kind = ml_dtypes_kind(dtype);
    }
    return leaf;
}

bool gt_dtype_next_field(PyArray_Descr *dtype, gt_dtype_field *field) {
    if (!PyDataType_HASFIELDS(dtype) || field->next >= PyTuple_Size(PyDataType_NAMES(dtype)))
        return false;
    field->name = PyTuple_GetItem(PyDataType_NAMES(dtype), field->next++);
    PyObject *entry = PyDict_GetItem(PyDataType_FIELDS(dtype), field->name);
    field->dtype = (PyArray_Descr *)PyTuple_GetItem(entry, 0);
    field->offset = PyLong_AsUnsignedLongLong(PyTuple_GetItem(entry, 1));
    return true;
}

static void flatten(PyArray_Descr *dtype, uint64_t start, gt_arena *arena, gt_layout *layout) {
    uint64_t end = start + gt_dtype_size(dtype);
    if (PyDataType_HASSUBARRAY(dtype)) {
        for (; start < end && !arena->failed; start += gt_dtype_size(gt_dtype_element(dtype)))
            flatten(gt_dtype_element(dtype), start, arena, layout);
    } else if (PyDataType_HASFIELDS(dtype)) {
        for (gt_dtype_field field = {0}; gt_dtype_next_field(dtype, &field);)
            flatten(field.dtype, start + field.offset, arena, layout);
    } else {
        gt_leaf leaf = gt_dtype_leaf(dtype);
        for (leaf.offset = start; leaf.offset < end; leaf.offset += leaf.size)
            (void)GT_LIST_ADD(arena, *layout, leaf);
    }
}

static int by_offset(const void *a, const void *b) {
    uint64_t first = ((const gt_leaf *)a)->offset, second = ((const gt_leaf *)b)->offset;
    return (first > second) - (first < second);
}

gt_layout gt_dtype_layout(PyArray_Descr *dtype, gt_arena *arena) {
    gt_layout layout = {0};
    flatten(dtype, 0, arena, &layout);
    if (layout.count > 1)
        qsort(layout.items, layout.count, sizeof *layout.items, by_offset);
    return layout;
}
