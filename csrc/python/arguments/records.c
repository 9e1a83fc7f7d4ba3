/* Checks a structured dtype against a struct's real layout, field by field. A function that looks
 * for a fault returns a sentence about the first one, in the arena, or NULL. */
#include "python/arguments/dtypes.h"
#include "python/arguments/memory_argument.h"

static bool stands_for(const gt_leaf *given, const gt_leaf *wanted) {
    if (wanted->kind == GT_TYPE_OPAQUE)
        return true;
    if (given->kind == GT_TYPE_OPAQUE) /* bytes, as for a string or an __int128 */
        return (gt_type_is_integer(wanted->kind) || wanted->takes_bits) &&
               (wanted->size == 1 || wanted->size > 8);
    if (gt_type_is_float8(given->kind) && gt_type_is_integer(wanted->kind)) /* as storage */
        return wanted->size == 1;
    bool takes_any_sign = wanted->any_sign || wanted->takes_bits || wanted->kind == GT_TYPE_POINTER;
    return given->offset == wanted->offset && given->size == wanted->size &&
           (given->kind == wanted->kind || (takes_any_sign && gt_type_is_integer(given->kind)));
}

/* The field of that name, if possible at that offset. The members of an unnamed one count too. */
static void find_field(const gt_type *type, uint64_t start, PyObject *name, uint64_t offset,
                       gt_field *found) {
    for (uint64_t i = 0; type->fields && i < type->count; i++) {
        gt_field field = type->fields[i];
        field.offset += start;
        if (!*field.name)
            find_field(field.type, field.offset, name, offset, found);
        else if (gt_py_is_named(name, field.name) && (!found->type || field.offset == offset))
            *found = field;
    }
}

/* Whether two arrays have one rank but not one shape, as when one is the other transposed. */
static bool shapes_clash(PyArray_Descr *dtype, const gt_type *type) {
    PyObject *shape = PyDataType_HASSUBARRAY(dtype) ? PyDataType_SUBARRAY(dtype)->shape : NULL;
    Py_ssize_t rank = shape ? PyTuple_Size(shape) : 0, axis = 0;
    bool differ = false;
    for (; axis < rank && type->kind == GT_TYPE_ARRAY; axis++, type = type->target)
        differ |= (uint64_t)PyLong_AsSsize_t(PyTuple_GetItem(shape, axis)) != type->count;
    return differ && rank > 1 && axis == rank && type->kind != GT_TYPE_ARRAY;
}

/* The leaves say nothing of what is inside a union, so a number there is checked by its name. */
static bool types_clash(PyArray_Descr *dtype, const gt_type *type) {
    gt_leaf given = gt_dtype_leaf(gt_dtype_element(dtype));
    type = gt_type_element(type);
    gt_leaf wanted = gt_layout_leaf(type, 0);
    return gt_type_is_number(type) && given.kind != GT_TYPE_OPAQUE && !stands_for(&given, &wanted);
}

static const char *find_name_fault(PyArray_Descr *dtype, const gt_type *type,
                                   const gt_value_path *outer, gt_arena *arena) {
    for (gt_dtype_field given = {0}; gt_dtype_next_field(gt_dtype_element(dtype), &given);) {
        gt_field field = {0};
        find_field(gt_type_element(type), 0, given.name, given.offset, &field);
        if (!field.type || field.bit_size)
            continue;
        gt_value_path path = {.outer = outer, .name = field.name};
        if (field.offset != given.offset)
            return gt_arena_format(
                arena, "Its field '%s' is at offset %lu, where the struct has it at %lu",
                gt_value_path_name(&path, arena), given.offset, field.offset);
        if (shapes_clash(given.dtype, field.type) || types_clash(given.dtype, field.type))
            return gt_arena_format(arena, "Its field '%s' is not the struct's %s",
                                   gt_value_path_name(&path, arena), field.type->plain_name);
        const char *fault = find_name_fault(given.dtype, field.type, &path, arena);
        if (fault)
            return fault;
    }
    return NULL;
}

/* The path to the dtype's leaf at `offset`, such as ".position.x". */
static const char *path_in(PyArray_Descr *dtype, uint64_t offset, gt_arena *arena) {
    dtype = gt_dtype_element(dtype);
    offset %= gt_dtype_size(dtype);
    for (gt_dtype_field field = {0}; gt_dtype_next_field(dtype, &field);) {
        if (offset - field.offset < gt_dtype_size(field.dtype)) {
            const char *name = PyUnicode_AsUTF8AndSize(field.name, NULL);
            return gt_arena_format(arena, ".%s%s", name ? name : "?",
                                   path_in(field.dtype, offset - field.offset, arena));
        }
    }
    return "";
}

/* `given` is NULL if the dtype has nothing there. */
static const char *describe_leaves(PyArray_Descr *dtype, const gt_leaf *given, const gt_type *type,
                                   const gt_leaf *wanted, gt_arena *arena) {
    const char *found = "no field";
    if (given) {
        const char *spelling = gt_dtype_spelling(given->kind, given->size);
        const char *path = path_in(dtype, given->offset, arena);
        found = gt_arena_format(arena, "%sthe %s '%s'",
                                given->offset == wanted->offset ? "" : "part of ",
                                spelling ? spelling : "field", path + (*path == '.'));
    }
    gt_text text = {0};
    type = gt_layout_path(type, wanted->offset, &text);
    const char *path = gt_arena_take(arena, &text);
    return gt_arena_format(arena,
                           "The struct has the %s '%s' at offset %lu, where the dtype has %s",
                           type->plain_name, path + (*path != '\0'), wanted->offset, found);
}

/* Each leaf of the struct must be covered by the dtype, and only by leaves of a compatible type. */
static const char *find_leaf_fault(PyArray_Descr *dtype, gt_layout given, const gt_type *type,
                                   gt_layout wanted, gt_arena *arena) {
    size_t first = 0;
    GT_EACH_ITEM (const gt_leaf, leaf, wanted) {
        while (first < given.count &&
               given.items[first].offset + given.items[first].size <= leaf->offset)
            first++;
        size_t g = first;
        for (; g < given.count && given.items[g].offset < leaf->offset + leaf->size; g++)
            if (given.items[g].offset + given.items[g].size > leaf->offset &&
                !stands_for(&given.items[g], leaf))
                return describe_leaves(dtype, &given.items[g], type, leaf, arena);
        if (g == first)
            return describe_leaves(dtype, NULL, type, leaf, arena);
    }
    return NULL;
}

bool gt_memory_argument_check_records(const gt_memory_argument *memory, const gt_value_path *path,
                                      const gt_type *type, gt_arena *arena) {
    PyArray_Descr *dtype = memory->dtype;
    gt_layout wanted = gt_layout_of(type, arena), given = gt_dtype_layout(dtype, arena);
    if (arena->failed)
        return PyErr_NoMemory();
    const char *fault = find_name_fault(dtype, type, NULL, arena);
    if (!fault)
        fault = find_leaf_fault(dtype, given, type, wanted, arena);
    if (!fault && gt_dtype_size(dtype) != type->size)
        fault = gt_arena_format(arena, "Its items take %lu bytes, and the struct %lu",
                                gt_dtype_size(dtype), type->size);
    return !fault || gt_value_path_reject(path, memory->given,
                                          "%s. module.dtype(\"%s\") gives the real layout", fault,
                                          gt_type_bare_name(type));
}
