#include "python/findings.h"

#include "compile/reflect/symbol_names.h"

#include <string.h>

#define KIND_NAME(kind, name) name,
const char *const gt_py_finding_kinds[] = {GT_FINDING_KINDS(KIND_NAME)};

static PyObject *describe_origin(const gt_origin *o) {
    if (!o->line)
        return Py_NewRef(Py_None);
    return Py_BuildValue("(NI(III)(III)sN)", PyUnicode_DecodeFSDefault(o->file), o->line,
                         o->block[0], o->block[1], o->block[2], o->thread[0], o->thread[1],
                         o->thread[2], o->access, PyUnicode_DecodeFSDefault(o->callers));
}

static PyObject *describe_memory(const gt_arguments *a, const gt_finding *f) {
    const char *format = "(ssKKKLL)";
    if (f->buffer != GT_NO_BUFFER && (size_t)f->buffer < a->call.operands.count) {
        const gt_operand *operand = &a->call.operands.items[f->buffer];
        return Py_BuildValue(
            format, "argument", operand->name, (unsigned long long)operand->size,
            (unsigned long long)PyDataType_ELSIZE(a->memory.items[f->buffer].dtype),
            (unsigned long long)operand->element_size, (long long)f->first, (long long)f->last);
    }
    if (f->buffer == GT_NO_BUFFER && !*f->space)
        return Py_NewRef(Py_None);
    /* An array of numbers is aligned to the size of one. */
    unsigned long long item_size = f->element_size     ? f->element_size
                                   : f->alignment <= 8 ? f->alignment
                                                       : 0;
    gt_arena arena = {0};
    PyObject *memory =
        Py_BuildValue(format, *f->space ? f->space : "array", gt_symbol_label(f->symbol, &arena),
                      (unsigned long long)f->size, item_size, (unsigned long long)f->element_size,
                      (long long)f->first, (long long)f->last);
    gt_arena_free(&arena);
    return memory;
}

static PyObject *describe_trace(const gt_backtrace *trace) {
    PyObject *offsets = PyTuple_New(trace->count);
    for (uint32_t i = 0; offsets && i < trace->count; i++)
        gt_py_fill(&offsets, i, PyLong_FromUnsignedLong(trace->offsets[i]));
    return offsets;
}

PyObject *gt_py_describe_finding(const gt_arguments *a, const gt_finding *f) {
    return Py_BuildValue(
        "(ssNKNKNNNNNNN)", gt_py_finding_kinds[f->kind], f->cause,
        gt_py_text(f->detail, strlen(f->detail)), (unsigned long long)f->count,
        PyBool_FromLong(f->is_read), (unsigned long long)f->address, describe_memory(a, f),
        describe_origin(&f->origin), describe_origin(&f->other), PyBool_FromLong(f->is_by_host),
        PyBool_FromLong(f->is_notice), describe_trace(&f->trace), describe_trace(&f->other_trace));
}
