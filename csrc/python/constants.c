/* The numbers and names that Python shares with the core. */
#include "backend/backend.h"
#include "compile/build_request.h"
#include "compile/reflect/signatures.h"
#include "python/functions.h"

/* Python's name lacks the prefix. */
#define NUMBER(name)                                                                               \
    { #name, GT_##name }

static const struct {
    const char *name;
    long value;
} numbers[] = {
    NUMBER(PTX_OPTIMISED),     NUMBER(PTX_DEBUG),      NUMBER(POLICY_ASCENDING),
    NUMBER(POLICY_DESCENDING), NUMBER(CONTENTS_ANY),   NUMBER(CONTENTS_UNSET),
    NUMBER(CONTENTS_ZERO),     NUMBER(ROLE_KERNEL),    NUMBER(ROLE_FUNCTION),
    NUMBER(ROLE_HOST),         NUMBER(PROBE_NONE),     NUMBER(PROBE_KERNEL),
    NUMBER(PROBE_TYPE),        NUMBER(PROBE_FUNCTION), NUMBER(PROBE_HOST),
};

int gt_py_add_constants(PyObject *module) {
    PyObject *kinds = PyTuple_New(GT_FINDING_KIND_COUNT);
    for (gt_finding_kind kind = 0; kinds && kind < GT_FINDING_KIND_COUNT; kind++)
        gt_py_fill(&kinds, kind, PyUnicode_FromString(gt_finding_kind_name(kind)));
    int result = PyModule_AddObjectRef(module, "FINDING_KINDS", kinds);
    Py_XDECREF(kinds);
    for (size_t i = 0; result == 0 && i < sizeof numbers / sizeof *numbers; i++)
        result = PyModule_AddIntConstant(module, numbers[i].name, numbers[i].value);
    return result;
}
