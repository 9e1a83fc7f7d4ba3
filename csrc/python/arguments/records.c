#include "python/arguments/records.h"

#include "python/arguments/dtypes.h"

#include <inttypes.h>

/* Each check appends the first fault that it finds to `fault`, and then returns false. */
typedef struct {
    PyArray_Descr *dtype;
    const gt_type *type;
    gt_arena *arena;
    gt_text fault;
} comparison;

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
    gt_leaf given =
        gt_dtype_leaf(PyDataType_HASSUBARRAY(dtype) ? PyDataType_SUBARRAY(dtype)->base : dtype);
    type = gt_type_element(type);
    gt_leaf wanted = gt_layout_leaf(type, 0);
    return gt_type_is_number(type) && given.kind != GT_TYPE_OPAQUE && !stands_for(&given, &wanted);
}

static bool check_names(comparison *c, PyArray_Descr *dtype, const gt_type *type,
                        const gt_value_path *outer) {
    if (PyDataType_HASSUBARRAY(dtype))
        dtype = PyDataType_SUBARRAY(dtype)->base;
    PyObject *name;
    PyArray_Descr *inner;
    uint64_t offset;
    for (Py_ssize_t i = 0; gt_dtype_field(dtype, i, &name, &inner, &offset); i++) {
        gt_field field = {0};
        find_field(gt_type_element(type), 0, name, offset, &field);
        if (!field.type || field.bit_size)
            continue;
        gt_value_path path = {.outer = outer, .name = field.name};
        if (field.offset != offset) {
            gt_text_format(&c->fault,
                           "Its field '%s' is at offset %" PRIu64
                           ", where the struct has it at %" PRIu64,
                           gt_value_path_name(&path, c->arena), offset, field.offset);
            return false;
        }
        if (shapes_clash(inner, field.type) || types_clash(inner, field.type)) {
            gt_text_format(&c->fault, "Its field '%s' is not the struct's %s",
                           gt_value_path_name(&path, c->arena), field.type->plain_name);
            return false;
        }
        if (!check_names(c, inner, field.type, &path))
            return false;
    }
    return true;
}

static bool report_leaf(comparison *c, const gt_leaf *given, const gt_leaf *wanted) {
    gt_text ours = {0}, theirs = {0};
    const gt_type *type = gt_layout_path(c->type, wanted->offset, &theirs);
    gt_text_format(&c->fault,
                   "The struct has the %s '%s' at offset %" PRIu64 ", where the dtype has ",
                   type->plain_name, gt_text_string(&theirs) + (theirs.size > 0), wanted->offset);
    if (given) {
        const char *spelling = gt_dtype_spelling(given->kind, given->size);
        gt_dtype_path(c->dtype, given->offset, &ours);
        gt_text_format(&c->fault, "%sthe %s '%s'",
                       given->offset == wanted->offset ? "" : "part of ",
                       spelling ? spelling : "field", gt_text_string(&ours) + (ours.size > 0));
    } else {
        gt_text_add(&c->fault, "no field");
    }
    gt_text_free(&ours);
    gt_text_free(&theirs);
    return false;
}

/* Every leaf of the struct must be covered by the dtype, and only by leaves of a compatible type.
 */
static bool check_leaves(comparison *c, const gt_layout *given, const gt_layout *wanted) {
    size_t first = 0;
    for (size_t w = 0; w < wanted->count; w++) {
        const gt_leaf *leaf = &wanted->items[w];
        while (first < given->count &&
               given->items[first].offset + given->items[first].size <= leaf->offset)
            first++;
        size_t g = first;
        for (; g < given->count && given->items[g].offset < leaf->offset + leaf->size; g++)
            if (given->items[g].offset + given->items[g].size > leaf->offset &&
                !stands_for(&given->items[g], leaf))
                return report_leaf(c, &given->items[g], leaf);
        if (g == first)
            return report_leaf(c, NULL, leaf);
    }
    return true;
}

static bool check_size(comparison *c) {
    uint64_t size = (uint64_t)PyDataType_ELSIZE(c->dtype);
    if (size != c->type->size)
        gt_text_format(&c->fault, "Its items take %" PRIu64 " bytes, and the struct %" PRIu64, size,
                       c->type->size);
    return size == c->type->size;
}

bool gt_records_check(const gt_value_path *path, PyObject *given, PyArray_Descr *dtype,
                      const gt_type *type, gt_arena *arena) {
    gt_layout theirs = gt_layout_of(type, arena), ours;
    if (!gt_dtype_layout(dtype, arena, &ours))
        return false;
    comparison c = {.dtype = dtype, .type = type, .arena = arena};
    bool fits =
        check_names(&c, dtype, type, NULL) && check_leaves(&c, &ours, &theirs) && check_size(&c);
    if (!fits)
        gt_value_path_reject(path, given, "%s. module.dtype(\"%s\") gives the real layout",
                             gt_text_string(&c.fault), gt_type_bare_name(type));
    gt_text_free(&c.fault);
    return fits;
}
