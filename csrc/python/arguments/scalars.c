#include "python/arguments/scalars.h"

#include "base/float16.h"

#include <math.h>
#include <string.h>

bool gt_scalars_is_complex(PyObject *given) {
    return PyComplex_Check(given) || PyArray_IsScalar(given, ComplexFloating);
}

bool gt_scalars_is_real(PyObject *given) {
    if (PyLong_Check(given) || PyFloat_Check(given))
        return true;
    if (gt_scalars_is_complex(given) || PyArray_IsScalar(given, Flexible) ||
        PyArray_IsScalar(given, Datetime) || PyArray_IsScalar(given, Timedelta))
        return false;
    bool converts = PyIndex_Check(given) || PyType_GetSlot(Py_TYPE(given), Py_nb_float);
    return converts && (PyArray_IsScalar(given, Generic) || !PySequence_Check(given));
}

/* A new reference to the Python int of equal value. */
static PyObject *whole_number(const gt_value_path *path, PyObject *given) {
    if (!gt_scalars_is_real(given)) {
        gt_value_path_reject(path, given, "Pass one whole number");
        return NULL;
    }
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
    return gt_value_path_reject(path, given, "It is out of range: pass a value from %lld to %llu",
                                may_be_negative ? (long long)(0 - half) : 0,
                                (unsigned long long)highest);
}

static bool pack_real(const gt_value_path *path, PyObject *given, char *target) {
    if (!gt_scalars_is_real(given))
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

bool gt_scalars_pack(const gt_value_path *path, PyObject *given, char *target) {
    if (path->type->kind == GT_TYPE_FLOAT || path->type->kind == GT_TYPE_BFLOAT ||
        gt_type_is_float8(path->type->kind))
        return pack_real(path, given, target);
    wide bits;
    if (!read_integer(path, given, 8 * (unsigned)path->type->size, &bits))
        return false;
    memcpy(target, &bits, path->type->size);
    return true;
}

bool gt_scalars_pack_bits(const gt_value_path *path, PyObject *given, const gt_field *field,
                          char *target) {
    wide bits;
    if (!read_integer(path, given, field->bit_size, &bits))
        return false;
    for (unsigned i = 0, at = field->bit_shift; i < field->bit_size; i++, at++)
        target[at / 8] = (char)(target[at / 8] | (unsigned)(bits >> i & 1) << at % 8);
    return true;
}
