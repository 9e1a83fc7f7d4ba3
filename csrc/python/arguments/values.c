#include "python/arguments/values.h"

#include "python/arguments/dtypes.h"
#include "python/arguments/records.h"
#include "python/arguments/scalars.h"

#include <string.h>

static bool pack_pointer(gt_packer *packer, const gt_value_path *path, PyObject *given,
                         char *target) {
    if (given == Py_None)
        return true;
    if (PyLong_Check(given) || PyArray_IsScalar(given, Integer)) {
        gt_type address = *path->type;
        address.kind = GT_TYPE_UNSIGNED;
        gt_value_path as_number = *path;
        as_number.type = &address;
        return gt_scalars_pack(&as_number, given, target);
    }
    gt_memory_argument memory;
    uint64_t address = 0;
    bool done = gt_memory_argument_read(&memory, path, given);
    if (done && memory.kind != GT_ARGUMENT_DEVICE)
        done = gt_value_path_reject(
            path, given,
            "This pointer takes a DeviceArray (see gputest.to_device), its ptr, or None");
    done = done && gt_memory_argument_check_pointee(&memory, path, packer->arena) &&
           packer->point_at(packer, path, &memory, &address);
    gt_memory_argument_release(&memory);
    memcpy(target, &address, sizeof address);
    return done;
}

static bool pack_field(gt_packer *packer, const gt_value_path *outer, const gt_field *field,
                       PyObject *given, char *target) {
    gt_value_path path = {.outer = outer, .name = field->name, .type = field->type};
    return field->bit_size ? gt_scalars_pack_bits(&path, given, field, target + field->offset)
                           : gt_values_pack(packer, &path, given, target + field->offset);
}

/* "x, y, z", in the arena. */
static const char *field_names(const gt_type *type, gt_arena *arena) {
    const char *names = "";
    for (const gt_field *field = type->fields; field < type->fields + type->count; field++) {
        bool is_unnamed = !*field->name && field->type->fields;
        names = gt_arena_format(arena, "%s%s%s", names,
                                !*names                       ? ""
                                : type->kind == GT_TYPE_UNION ? " or "
                                                              : ", ",
                                is_unnamed ? field_names(field->type, arena) : field->name);
    }
    return names;
}

static bool mentions(PyObject *dict, const gt_field *field) {
    if (*field->name || !field->type->fields)
        return PyDict_GetItemString(dict, field->name);
    for (uint64_t i = 0; i < field->type->count; i++)
        if (mentions(dict, &field->type->fields[i]))
            return true;
    return false;
}

/* Counts the keys it uses. A union takes one member, and an unnamed member shares the dict. */
static bool pack_entries(gt_packer *packer, const gt_value_path *path, const gt_type *type,
                         PyObject *dict, char *target, Py_ssize_t *used) {
    for (const gt_field *field = type->fields; field < type->fields + type->count; field++) {
        bool is_union = type->kind == GT_TYPE_UNION, done;
        if (is_union && field + 1 < type->fields + type->count && !mentions(dict, field))
            continue;
        bool is_entry = *field->name || !field->type->fields;
        PyObject *value = is_entry ? Py_XNewRef(PyDict_GetItemString(dict, field->name)) : NULL;
        if (is_entry ? !value : !mentions(dict, field))
            return gt_value_path_reject(path, dict, "It lacks '%s'. The fields are %s", field->name,
                                        field_names(path->type, packer->arena));
        if (is_entry) {
            done = pack_field(packer, path, field, value, target);
            Py_DECREF(value);
            ++*used;
        } else {
            done = pack_entries(packer, path, field->type, dict, target + field->offset, used);
        }
        if (!done || is_union)
            return done;
    }
    return true;
}

static bool pack_dict(gt_packer *packer, const gt_value_path *path, PyObject *dict, char *target) {
    Py_ssize_t used = 0;
    if (!pack_entries(packer, path, path->type, dict, target, &used))
        return false;
    return used >= PyDict_Size(dict) ||
           gt_value_path_reject(path, dict, "It has keys too many. The fields are %s",
                                field_names(path->type, packer->arena));
}

static bool pack_items(gt_packer *packer, const gt_value_path *path, PyObject *given,
                       char *target) {
    const gt_type *type = path->type;
    Py_ssize_t length = PySequence_Size(given);
    if (length < 0)
        return false;
    if ((uint64_t)length != type->count) {
        /* A wrapper, such as std::array or thrust::complex, takes what its one member does. */
        if (type->kind == GT_TYPE_STRUCT && type->count == 1 && type->fields->type->count)
            return pack_field(packer, path, type->fields, given, target);
        return gt_value_path_reject(path, given, "It takes %llu values%s%s",
                                    (unsigned long long)type->count, type->fields ? ": " : "",
                                    type->fields ? field_names(type, packer->arena) : "");
    }
    bool done = true;
    for (size_t i = 0; done && i < type->count; i++) {
        PyObject *item = PySequence_GetItem(given, (Py_ssize_t)i);
        gt_value_path element = {.outer = path, .index = i, .type = type->target};
        done = item && (type->fields ? pack_field(packer, path, &type->fields[i], item, target)
                                     : gt_values_pack(packer, &element, item,
                                                      target + i * type->target->size));
        Py_XDECREF(item);
    }
    return done;
}

/* For a structured scalar, or bytes. */
static bool pack_memory(gt_packer *packer, const gt_value_path *path, PyObject *given,
                        char *target) {
    PyObject *array =
        PyArray_IsScalar(given, Void) ? PyArray_FromScalar(given, NULL) : Py_NewRef(given);
    gt_memory_argument memory = {0};
    bool done = array && gt_memory_argument_read(&memory, path, array) &&
                gt_memory_argument_check(&memory, path, path->type, packer->arena);
    bool is_text =
        PyBytes_Check(given) && path->type->kind == GT_TYPE_ARRAY && memory.size < path->type->size;
    if (done && memory.size != path->type->size && !is_text)
        done = gt_value_path_reject(path, given, "It has %llu bytes, and one value takes %llu",
                                    (unsigned long long)memory.size,
                                    (unsigned long long)path->type->size);
    if (done)
        gt_memory_argument_gather(&memory, target);
    gt_memory_argument_release(&memory);
    Py_XDECREF(array);
    return done;
}

static bool reject_aggregate(gt_packer *packer, const gt_value_path *path, PyObject *given) {
    const gt_type *type = path->type;
    if (type->kind == GT_TYPE_ARRAY)
        return gt_value_path_reject(path, given, "Pass %llu values",
                                    (unsigned long long)type->count);
    return gt_value_path_reject(path, given, "Pass %s of %s, or a structured scalar",
                                type->kind == GT_TYPE_UNION ? "a dict" : "a tuple or a dict",
                                field_names(type, packer->arena));
}

/* Any pair of floats takes a complex number, but only a type that says it is complex takes a real
 * one. */
static bool pack_complex(gt_packer *packer, const gt_value_path *path, PyObject *given,
                         char *target) {
    static const char *const parts[] = {"real", "imag"};
    const gt_type *type = path->type;
    gt_layout layout = gt_layout_of(type, packer->arena);
    if (layout.count != 2 || layout.items[0].kind != GT_TYPE_FLOAT ||
        layout.items[1].kind != GT_TYPE_FLOAT ||
        !(gt_scalars_is_complex(given) || strcasestr(type->name, "complex") ||
          strcasestr(type->plain_name, "complex")))
        return reject_aggregate(packer, path, given);
    bool done = true;
    for (size_t i = 0; done && i < 2; i++) {
        gt_text leaf_path = {0};
        gt_value_path part = {.outer = path,
                              .name = parts[i],
                              .type = gt_layout_path(type, layout.items[i].offset, &leaf_path)};
        gt_text_free(&leaf_path);
        PyObject *number = PyObject_GetAttrString(given, parts[i]);
        done = number && gt_scalars_pack(&part, number, target + layout.items[i].offset);
        Py_XDECREF(number);
    }
    return done;
}

/* Whether a namedtuple has one of the struct's names in another position. Also true with an
 * exception set, if that is a MemoryError or an interrupt. */
static bool is_reordered(PyObject *given, const gt_type *type) {
    if (!type->fields || PyTuple_CheckExact(given))
        return false;
    PyObject *names =
        gt_py_has_attribute(given, "_asdict") > 0 ? PyObject_GetAttrString(given, "_fields") : NULL;
    bool reordered = false;
    for (Py_ssize_t i = 0; names && PyTuple_Check(names) && i < PyTuple_Size(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        for (Py_ssize_t j = 0; PyUnicode_Check(name) && j < (Py_ssize_t)type->count; j++)
            reordered |= i != j && gt_py_is_named(name, type->fields[j].name);
    }
    Py_XDECREF(names);
    return !gt_py_clear_ordinary_error() || reordered;
}

static bool pack_aggregate(gt_packer *packer, const gt_value_path *path, PyObject *given,
                           char *target) {
    const gt_type *type = path->type;
    bool is_array = PyArray_Check(given);
    if (PyArray_IsScalar(given, Void) || PyBytes_Check(given) ||
        (is_array && PyDataType_HASFIELDS(PyArray_DESCR((PyArrayObject *)given))))
        return pack_memory(packer, path, given, target);
    if (PyDict_Check(given) && type->fields)
        return pack_dict(packer, path, given, target);
    if (PyTuple_Check(given) && is_reordered(given, type))
        return gt_value_path_reject(
            path, given, "Its names are in another order than the fields, %s: pass ._asdict()",
            field_names(type, packer->arena));
    if ((is_array || PyTuple_Check(given) || PyList_Check(given)) && type->kind != GT_TYPE_UNION)
        return pack_items(packer, path, given, target);
    if (gt_scalars_is_complex(given) || gt_scalars_is_real(given))
        return pack_complex(packer, path, given, target);
    /* A wrapper, such as thrust::device_ptr, takes what its one member does. */
    if (type->kind == GT_TYPE_STRUCT && type->count == 1 && gt_type_holds_pointer(type) &&
        type->size == sizeof(void *))
        return pack_field(packer, path, type->fields, given, target);
    return reject_aggregate(packer, path, given);
}

static bool pack(gt_packer *packer, const gt_value_path *path, PyObject *given, char *target) {
    if (path->type->storage &&
        (PyTuple_Check(given) || PyDict_Check(given) || PyBytes_Check(given) ||
         PyArray_IsScalar(given, Void))) { /* its bits, as a struct is given */
        gt_value_path as_struct = *path;
        as_struct.type = path->type->storage;
        return pack_aggregate(packer, &as_struct, given, target);
    }
    if (gt_type_is_number(path->type))
        return gt_scalars_pack(path, given, target);
    if (path->type->kind == GT_TYPE_POINTER)
        return pack_pointer(packer, path, given, target);
    if (path->type->kind != GT_TYPE_OPAQUE)
        return pack_aggregate(packer, path, given, target);
    return PyBytes_Check(given)
               ? pack_memory(packer, path, given, target)
               : gt_value_path_reject(path, given, "Its layout is unknown: pass its bytes");
}

/* A new reference: the scalar in a 0-d array of any library, and anything else as it is. */
static PyObject *unwrap(const gt_value_path *path, PyObject *given) {
    if (PyLong_Check(given) || PyFloat_Check(given) || PyTuple_Check(given) ||
        PyArray_IsScalar(given, Generic) || path->type->kind == GT_TYPE_POINTER)
        return Py_NewRef(given);
    int is_array = gt_py_has_attribute(given, "__dlpack__");
    if (is_array <= 0)
        return is_array == 0 ? Py_NewRef(given) : NULL;
    gt_memory_argument memory;
    PyObject *value = !gt_memory_argument_read(&memory, path, given) ? NULL
                      : memory.original
                          ? PyArray_Return((PyArrayObject *)Py_NewRef((PyObject *)memory.original))
                          : Py_NewRef(given);
    gt_memory_argument_release(&memory);
    return value;
}

bool gt_values_pack(gt_packer *packer, const gt_value_path *path, PyObject *given, char *target) {
    PyObject *value = unwrap(path, given);
    bool done = value && pack(packer, path, value, target);
    Py_XDECREF(value);
    return done;
}
