#include "python/compare.h"

#include "compare/compare.h"

_Static_assert(NPY_MAXDIMS <= GT_WALK_MAX_AXES, "every NumPy shape must fit a gt_array_shape");

/* Fewer values than this take less time than handing over the GIL can. */
enum { VALUES_WORTH_RELEASING = 1 << 13 };

/* Each of these readers returns false with an exception set. */

static bool refuse(const char *problem) {
    gt_py_raise_format(GT_ERROR_ARGUMENT, "compare: %s", problem);
    return false;
}

static bool read_below(PyObject *number, size_t limit, size_t *value) {
    *value = PyLong_AsSize_t(number);
    return *value < limit || refuse("a type, size or offset is out of range");
}

static bool is_tuple_of(PyObject *object, Py_ssize_t length) {
    return (PyTuple_Check(object) && PyTuple_Size(object) == length) || refuse("malformed field");
}

/* (type, swapped, offset, step) */
static bool read_storage(PyObject *tuple, PyArrayObject *array, size_t items,
                         gt_compare_storage *storage) {
    size_t type, room = PyArray_ITEMSIZE(array);
    if (!is_tuple_of(tuple, 4) || !read_below(PyTuple_GetItem(tuple, 0), GT_NUMBER_TYPES, &type) ||
        !read_below(PyTuple_GetItem(tuple, 2), room, &storage->offset) ||
        !read_below(PyTuple_GetItem(tuple, 3), room + 1, &storage->step))
        return false;
    storage->type = (gt_number_type)type;
    storage->swapped = PyTuple_GetItem(tuple, 1) == Py_True;
    size_t end = storage->offset + (items - 1) * storage->step + gt_number_types[type].size;
    return (items > 0 && end <= room) || refuse("a field lies outside its element");
}

/* (rtol, atol, ulps, format, equal_nan) */
static bool read_rule(PyObject *tuple, gt_rule *rule) {
    size_t format;
    if (!is_tuple_of(tuple, 5) || !read_below(PyTuple_GetItem(tuple, 3), GT_NUMBER_TYPES, &format))
        return false;
    rule->format = (gt_number_type)format;
    rule->rtol = PyFloat_AsDouble(PyTuple_GetItem(tuple, 0));
    rule->atol = PyFloat_AsDouble(PyTuple_GetItem(tuple, 1));
    rule->ulps = PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, 2));
    rule->equal_nan = PyTuple_GetItem(tuple, 4) == Py_True;
    return (!PyErr_Occurred() && rule->rtol >= 0 && rule->atol >= 0) || refuse("malformed rule");
}

/* (actual's storage, expected's storage, items, rule, name, scales_atol, continues_vector) */
static bool read_field(PyObject *tuple, PyArrayObject *actual, PyArrayObject *expected,
                       gt_compare_field *field) {
    bool done = is_tuple_of(tuple, 7) &&
                read_below(PyTuple_GetItem(tuple, 2), INT_MAX, &field->items) &&
                read_storage(PyTuple_GetItem(tuple, 0), actual, field->items, &field->actual) &&
                read_storage(PyTuple_GetItem(tuple, 1), expected, field->items, &field->expected) &&
                read_rule(PyTuple_GetItem(tuple, 3), &field->rule);
    if (!done)
        return false;
    field->atol_ceiling = PyTuple_GetItem(tuple, 5) == Py_True ? field->rule.atol : 0;
    field->continues_vector = PyTuple_GetItem(tuple, 6) == Py_True;
    return true;
}

/* Returns false, with no exception, if the shapes differ. */
static bool describe_arrays(PyArrayObject *actual, PyArrayObject *expected,
                            gt_compare_request *request) {
    bool scalar = PyArray_NDIM(expected) == 0;
    if (!scalar && !PyArray_SAMESHAPE(actual, expected))
        return false;
    request->actual.data = PyArray_BYTES(actual);
    request->expected.data = PyArray_BYTES(expected);
    request->shape.axes = PyArray_NDIM(actual);
    for (int axis = 0; axis < request->shape.axes; axis++) {
        request->shape.length[axis] = PyArray_DIM(actual, axis);
        request->actual.strides[axis] = PyArray_STRIDE(actual, axis);
        request->expected.strides[axis] = scalar ? 0 : PyArray_STRIDE(expected, axis);
    }
    return true;
}

/* Builds a tuple from `count` C structs or numbers that lie `size` bytes apart. */
static PyObject *build_tuple(const void *items, size_t count, size_t size,
                             PyObject *(*build)(const void *item)) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++)
        gt_py_fill(&tuple, i, build((const char *)items + i * size));
    return tuple;
}

static PyObject *build_size(const void *item) {
    return PyLong_FromSize_t(*(const size_t *)item);
}

static PyObject *build_type_name(const void *item) {
    return PyUnicode_FromString(((const gt_number_info *)item)->name);
}

static PyObject *build_index(const void *item) {
    const gt_value_index *index = item;
    return Py_BuildValue("nnn", (Py_ssize_t)index->element, (Py_ssize_t)index->field,
                         (Py_ssize_t)index->item);
}

static PyObject *build_extreme(const void *item) {
    const gt_extreme *extreme = item;
    return Py_BuildValue("dN", extreme->size, build_index(&extreme->index));
}

static PyObject *build_atol(const void *item) {
    return PyFloat_FromDouble(((const gt_compare_field *)item)->rule.atol);
}

/* The keys are the fields of gputest._compare._mismatch.MismatchStats. */
static PyObject *build_stats(const gt_mismatch_stats *stats, const gt_compare_request *request) {
    const gt_array_shape *shape = &request->shape;
    size_t measures = stats->non_finite < stats->values ? GT_MISMATCH_MEASURES : 0;
    // clang-format off
    return Py_BuildValue("{sN sn sn sn sn sN sN sN sn sn sn sn sn sN sN}",
        "atols", build_tuple(request->fields, request->field_count, sizeof(gt_compare_field),
                             build_atol),
        "values", (Py_ssize_t)stats->values,
        "zeros", (Py_ssize_t)stats->zeros,
        "nans", (Py_ssize_t)stats->nans,
        "non_finite", (Py_ssize_t)stats->non_finite,
        "first_non_finite", build_index(&stats->first_non_finite),
        "worst", build_tuple(stats->worst, measures, sizeof(gt_extreme), build_extreme),
        "samples", build_tuple(stats->samples, stats->sample_count, sizeof(gt_value_index), build_index),
        "elements", (Py_ssize_t)stats->elements,
        "last", (Py_ssize_t)stats->last,
        "period", (Py_ssize_t)stats->period,
        "depth", (Py_ssize_t)stats->depth,
        "interior", (Py_ssize_t)gt_mismatch_stats_interior(stats, shape),
        "low", build_tuple(stats->low, shape->axes, sizeof(size_t), build_size),
        "high", build_tuple(stats->high, shape->axes, sizeof(size_t), build_size));
    // clang-format on
}

static PyObject *run(gt_compare_request *request) {
    bool release = gt_compare_values(request) >= VALUES_WORTH_RELEASING;
    PyThreadState *thread = release ? PyEval_SaveThread() : NULL;
    request->interrupted = release ? gt_py_is_interrupted : NULL;
    request->context = &thread;
    gt_compare_result result;
    gt_error error;
    gt_status status = gt_compare_run(request, &result, &error);
    request->context = NULL;
    if (release)
        PyEval_RestoreThread(thread);
    if (status != GT_OK)
        return gt_py_raise(&error);
    if (result.stats.values > 0)
        return build_stats(&result.stats, request);
    return PyLong_FromLong(result.zero_passes);
}

static PyObject *compare(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                         Py_ssize_t count) {
    if (count < 3 || count > 5 || !PyArray_Check(arguments[0]) || !PyArray_Check(arguments[1]) ||
        !PyTuple_Check(arguments[2]))
        return gt_py_raise_format(GT_ERROR_ARGUMENT, "compare takes two arrays and their fields");
    PyArrayObject *actual = (PyArrayObject *)arguments[0];
    PyArrayObject *expected = (PyArrayObject *)arguments[1];
    size_t path = GT_PREFILTER_SIMD;
    if (count > 4 && !read_below(arguments[4], GT_PREFILTER_SIMD + 1, &path))
        return NULL;

    gt_compare_request request;
    if (!describe_arrays(actual, expected, &request))
        return Py_NewRef(Py_None); /* Python 3.12's Py_RETURN_NONE would take no reference */
    request.path = (gt_prefilter_path)path;
    request.verdict_only = count > 3 && arguments[3] == Py_True;
    request.field_count = PyTuple_Size(arguments[2]);
    gt_compare_field *fields = PyMem_Calloc(request.field_count, sizeof *fields);
    if (!fields)
        return PyErr_NoMemory();
    request.fields = fields;
    bool ready = true;
    for (size_t i = 0; ready && i < request.field_count; i++)
        ready =
            read_field(PyTuple_GetItem(arguments[2], (Py_ssize_t)i), actual, expected, &fields[i]);
    PyObject *outcome = ready ? run(&request) : NULL;
    PyMem_Free(fields);
    return outcome;
}

int gt_py_compare_init(PyObject *module) {
    static PyMethodDef functions[] = {
        {"compare", (PyCFunction)(void (*)(void))compare, METH_FASTCALL,
         "Compares two arrays. See _core.pyi."},
        {0},
    };
    PyObject *names =
        build_tuple(gt_number_types, GT_NUMBER_TYPES, sizeof(gt_number_info), build_type_name);
    int status = PyModule_AddObjectRef(module, "NUMBER_TYPES", names);
    Py_XDECREF(names);
    return status < 0 ? -1 : PyModule_AddFunctions(module, functions);
}
