#include "python/arguments/values.h"

#include "base/float16.h"
#include "python/arguments/dtypes.h"
#include "python/arguments/texture_argument.h"

#include <math.h>

static bool is_complex(PyObject *given) {
    return PyComplex_Check(given) || PyArray_IsScalar(given, ComplexFloating);
}

static bool is_real(PyObject *given) {
    if (PyLong_Check(given) || PyFloat_Check(given))
        return true;
    if (is_complex(given) || PyArray_IsScalar(given, Flexible) ||
        PyArray_IsScalar(given, Datetime) || PyArray_IsScalar(given, Timedelta))
        return false;
    bool converts = PyIndex_Check(given) || PyType_GetSlot(Py_TYPE(given), Py_nb_float);
    return converts && (PyArray_IsScalar(given, Generic) || !PySequence_Check(given));
}

/* A new reference to the Python int of equal value. */
static PyObject *whole_number(const gt_value_path *path, PyObject *given) {
    if (PyIndex_Check(given) && !PyArray_IsScalar(given, Bool)) /* which warns before NumPy 2.3 */
        return PyNumber_Index(given);
    PyObject *number = PyNumber_Long(given);
    if (!number || PyObject_RichCompareBool(number, given, Py_EQ) != 1) {
        Py_CLEAR(number);
        gt_value_path_reject(path, given, "It is not a whole number: round it, or divide with //");
    }
    return number;
}

typedef unsigned __int128 wide;

/* Gives the low 128 bits, and the rest as 0, -1 or some other number. */
static bool split(PyObject *number, wide *bits, long *rest) {
    int overflow;
    long long small = PyLong_AsLongLongAndOverflow(number, &overflow);
    *bits = (wide)small;
    *rest = small < 0 ? -1 : 0;
    if (!overflow)
        return true;
    PyObject *high = PyObject_CallMethod(number, "__rshift__", "i", 64);
    PyObject *beyond = high ? PyObject_CallMethod(high, "__rshift__", "i", 64) : NULL;
    if (beyond) {
        *bits =
            (wide)PyLong_AsUnsignedLongLongMask(high) << 64 | PyLong_AsUnsignedLongLongMask(number);
        *rest = PyLong_AsLongAndOverflow(beyond, &overflow);
        *rest = overflow ? 1 : *rest;
    }
    Py_XDECREF(high);
    Py_XDECREF(beyond);
    return beyond;
}

static bool read_integer(const gt_value_path *path, PyObject *given, unsigned width, wide *bits) {
    if (!is_real(given))
        return gt_value_path_reject(path, given, "Pass one whole number");
    PyObject *number = whole_number(path, given);
    long rest;
    bool read = number && split(number, bits, &rest);
    Py_XDECREF(number);
    if (!read)
        return false;
    const gt_type *type = path->type;
    width = type->kind == GT_TYPE_BOOL ? 1 : width;
    bool may_be_negative = type->kind == GT_TYPE_SIGNED || type->any_sign;
    bool may_use_top_bit = type->kind != GT_TYPE_SIGNED || type->any_sign;
    wide half = (wide)1 << (width - 1), highest = half - 1 + (may_use_top_bit ? half : 0);
    if (rest == 0 ? *bits <= highest : rest == -1 && may_be_negative && ~*bits < half)
        return true;
    if (width > 64)
        return gt_value_path_reject(path, given, "It does not fit in %u bits", width);
    return gt_value_path_reject(path, given, "It is out of range: pass a value from %lld to %lu",
                                may_be_negative ? (long long)(0 - half) : 0, (uint64_t)highest);
}

static bool pack_real(const gt_value_path *path, PyObject *given, char *target) {
    if (!is_real(given))
        return gt_value_path_reject(path, given, "Pass one real number");
    double value = PyFloat_AsDouble(given), kept = value;
    bool overflowed = value == -1 && PyErr_Occurred();
    if (gt_type_is_float8(path->type->kind)) {
        gt_float8_format format = (gt_float8_format)(path->type->kind - GT_TYPE_FLOAT8);
        if (overflowed || !gt_float8_from_double(format, value, (uint8_t *)target))
            return gt_value_path_reject(path, given, "It is out of this type's range");
    } else if (path->type->size == sizeof(double)) {
        memcpy(target, &value, sizeof value);
    } else if (path->type->size == sizeof(float)) {
        float narrow = (float)value;
        memcpy(target, &narrow, sizeof narrow);
        kept = narrow;
    } else {
        bool is_half = path->type->kind == GT_TYPE_FLOAT;
        uint16_t bits = is_half ? gt_float16_from_double(value) : gt_bfloat16_from_double(value);
        memcpy(target, &bits, sizeof bits);
        kept = is_half ? gt_float16_to_double(bits) : gt_bfloat16_to_double(bits);
    }
    if (overflowed || (isinf(kept) && !isinf(value)))
        return gt_value_path_reject(path, given,
                                    "It is out of range: pass a smaller value, or math.inf");
    return true;
}

static bool pack_number(const gt_value_path *path, PyObject *given, char *target) {
    if (path->type->kind == GT_TYPE_FLOAT || path->type->kind == GT_TYPE_BFLOAT ||
        gt_type_is_float8(path->type->kind))
        return pack_real(path, given, target);
    wide bits = 0;
    if (!read_integer(path, given, 8 * (unsigned)path->type->size, &bits))
        return false;
    memcpy(target, &bits, path->type->size);
    return true;
}

/* Sets only the field's own bits, which start as zeros. */
static bool pack_bit_field(const gt_value_path *path, PyObject *given, const gt_field *field,
                           char *target) {
    wide bits = 0;
    if (!read_integer(path, given, field->bit_size, &bits))
        return false;
    for (unsigned i = 0, at = field->bit_shift; i < field->bit_size; i++, at++)
        target[at / 8] = (char)(target[at / 8] | (unsigned)(bits >> i & 1) << at % 8);
    return true;
}

static bool pack_pointer(gt_packer *packer, const gt_value_path *path, PyObject *given,
                         char *target) {
    if (given == Py_None)
        return true;
    if (PyLong_Check(given) || PyArray_IsScalar(given, Integer)) {
        gt_type address = *path->type;
        address.kind = GT_TYPE_UNSIGNED;
        gt_value_path as_number = *path;
        as_number.type = &address;
        return pack_number(&as_number, given, target);
    }
    gt_memory_argument memory;
    bool done = gt_memory_argument_read(&memory, path, given);
    if (done && memory.kind != GT_ARGUMENT_DEVICE)
        done = gt_value_path_reject(
            path, given,
            "This pointer takes a DeviceArray (see gputest.to_device), its ptr, or None");
    done = done && gt_memory_argument_check_pointee(&memory, path, packer->arena);
    uint64_t address = done ? memory.array->allocation.address + memory.offset : 0;
    done = done && packer->point_at(packer, path, &memory);
    gt_memory_argument_release(&memory);
    memcpy(target, &address, sizeof address);
    return done;
}

static bool pack_field(gt_packer *packer, const gt_value_path *outer, const gt_field *field,
                       PyObject *given, char *target) {
    gt_value_path path = {.outer = outer, .name = field->name, .type = field->type};
    return field->bit_size ? pack_bit_field(&path, given, field, target + field->offset)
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
        return gt_value_path_reject(path, given, "It takes %lu values%s%s", type->count,
                                    type->fields ? ": " : "",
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
        done = gt_value_path_reject(path, given, "It has %lu bytes, and one value takes %lu",
                                    memory.size, path->type->size);
    if (done)
        gt_memory_argument_gather(&memory, target);
    gt_memory_argument_release(&memory);
    Py_XDECREF(array);
    return done;
}

static bool reject_aggregate(gt_packer *packer, const gt_value_path *path, PyObject *given) {
    const gt_type *type = path->type;
    if (type->kind == GT_TYPE_ARRAY)
        return gt_value_path_reject(path, given, "Pass %lu values", type->count);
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
        !(is_complex(given) || strcasestr(type->name, "complex") ||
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
        done = number && pack_number(&part, number, target + layout.items[i].offset);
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
    if (is_complex(given) || is_real(given))
        return pack_complex(packer, path, given, target);
    /* A wrapper, such as thrust::device_ptr, takes what its one member does. */
    if (type->kind == GT_TYPE_STRUCT && type->count == 1 && gt_type_holds_pointer(type) &&
        type->size == sizeof(void *))
        return pack_field(packer, path, type->fields, given, target);
    return reject_aggregate(packer, path, given);
}

static bool pack_number_or_handle(gt_packer *packer, const gt_value_path *path, PyObject *given,
                                  char *target) {
    gt_object_kind kind, wanted = path->type->object;
    if (!gt_texture_argument_classify(given, &kind))
        return false;
    if (!kind && wanted && !is_real(given))
        return gt_value_path_reject(path, given, "%s", gt_texture_argument_advice(wanted));
    if (!kind)
        return pack_number(path, given, target);
    if (!packer->use_texture)
        return gt_value_path_reject(path, given,
                                    "It exists only during a call, so pass it as an argument");
    return gt_texture_argument_check(path, given, kind) &&
           packer->use_texture(packer, path, given, target);
}

static bool pack_tensor_map(gt_packer *packer, const gt_value_path *path, PyObject *given,
                            char *target) {
    gt_memory_argument memory;
    gputest_tensor_map description;
    bool done = gt_tensor_map_argument_read(&memory, path, given, &description) &&
                packer->use_tensor_map(packer, path, given, &memory, &description, target);
    gt_memory_argument_release(&memory);
    return done;
}

static bool pack(gt_packer *packer, const gt_value_path *path, PyObject *given, char *target) {
    bool is_map = false;
    if (!PyLong_Check(given) && !PyFloat_Check(given) &&
        !gt_tensor_map_argument_classify(given, &is_map))
        return false;
    if (is_map)
        return pack_tensor_map(packer, path, given, target);
    bool is_raw = PyBytes_Check(given) || PyArray_IsScalar(given, Void);
    if (path->type->object == GT_OBJECT_TENSOR_MAP && !is_raw)
        return gt_value_path_reject(path, given, GT_TENSOR_MAP_ADVICE);
    if (packer->use_accessor && gt_type_is_accessor(path->type) && !is_raw &&
        !PyTuple_Check(given) && !PyDict_Check(given))
        return packer->use_accessor(packer, path, given, target);
    if (path->type->storage && (PyTuple_Check(given) || PyDict_Check(given) ||
                                is_raw)) { /* its bits, as a struct is given */
        gt_value_path as_struct = *path;
        as_struct.type = path->type->storage;
        return pack_aggregate(packer, &as_struct, given, target);
    }
    if (gt_type_is_number(path->type))
        return pack_number_or_handle(packer, path, given, target);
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
        PyArray_IsScalar(given, Generic) || path->type->kind == GT_TYPE_POINTER ||
        gt_type_is_accessor(path->type))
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
