#include "python/arguments/rows.h"

#include "python/arguments/dtypes.h"

enum { WIDEST_VECTOR = 4 }; /* of CUDA's vector types */

/* The axes that are yet to be matched, and the bytes of one step along the last of them. */
typedef struct {
    npy_intp lengths[NPY_MAXDIMS];
    int rank;
    uint64_t step;
} axes;

static bool read_axes(const gt_memory_argument *memory, axes *given) {
    given->step = (uint64_t)PyDataType_ELSIZE(memory->dtype);
    PyObject *shape = PyObject_GetAttrString(
        memory->native ? (PyObject *)memory->native : memory->given, "shape");
    given->rank = shape ? PyArray_IntpFromSequence(shape, given->lengths, NPY_MAXDIMS) : -1;
    Py_XDECREF(shape);
    return given->rank >= 0;
}

/* Takes the last axes if they make exactly one struct, as (3, 3) does a struct of nine floats. */
static bool take_struct(axes *given, uint64_t size) {
    uint64_t step = given->step;
    int rank = given->rank;
    while (rank > 0 && step < size)
        step *= (uint64_t)given->lengths[--rank];
    if (step == size) {
        given->rank = rank;
        given->step = step;
    }
    return step == size;
}

/* From the innermost dimension out. The array's first axis only counts, so it may have any length.
 */
static bool take_dimensions(axes *given, const gt_type *type) {
    if (type->kind != GT_TYPE_ARRAY)
        return true;
    if (!take_dimensions(given, type->target))
        return false;
    if (given->step > type->target->size) /* an item is a whole row or more, as a string is */
        return given->step >= type->size && given->step % type->size == 0;
    if (given->rank < 2)
        return true;
    given->step *= (uint64_t)given->lengths[--given->rank];
    return given->step == type->size;
}

/* A short last axis holds the components of one vector, so (n, 3) is wrong for float4. A long one
 * is a matrix's row, which a kernel may well read a vector at a time. */
static bool check_components(axes *given, const gt_memory_argument *memory,
                             const gt_value_path *path, const gt_type *vector, gt_arena *arena) {
    uint64_t step = given->step, count = vector->size / step;
    uint64_t length = (uint64_t)given->lengths[given->rank - 1];
    if (count < 2 || length < 2 || length % count == 0 ||
        (length > WIDEST_VECTOR && length > count) || take_struct(given, vector->size))
        return true;
    gt_layout layout = gt_layout_of(vector, arena);
    if (layout.count != count || layout.items->size != step) /* the array is raw bytes */
        return true;
    return gt_value_path_reject(
        path, memory->given,
        "Its rows have %llu values, and %s has %llu. Give the last axis that "
        "length, or pass a flat array if the kernel is meant to read across rows",
        (unsigned long long)length, gt_type_bare_name(vector), (unsigned long long)count);
}

bool gt_rows_check(const gt_memory_argument *memory, const gt_value_path *path, const gt_type *row,
                   gt_arena *arena) {
    const gt_type *element = gt_type_element(row);
    bool is_array = row->kind == GT_TYPE_ARRAY;
    if ((!is_array && row->kind != GT_TYPE_STRUCT) || !row->size || !memory->size ||
        (!is_array && (uint64_t)PyDataType_ELSIZE(memory->dtype) >= row->size))
        return true;
    axes given;
    if (!read_axes(memory, &given))
        return false;
    if (!is_array)
        return given.rank < 2 || check_components(&given, memory, path, row, arena);
    axes flat = given;
    take_struct(&given, element->size);
    if (take_dimensions(&given, row) || take_dimensions(&flat, row))
        return true;
    return gt_value_path_reject(
        path, memory->given,
        "Its rows are not those of %s, so an index would reach another element. "
        "Give its last axes those lengths, or pass a flat array",
        gt_type_plain_bare_name(row));
}
