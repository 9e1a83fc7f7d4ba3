/* Turns a call's Python arguments into a gt_call, and the call's results back into Python objects.
 * A function that returns false or NULL has set an exception. */
#ifndef GT_PYTHON_ARGUMENTS_H
#define GT_PYTHON_ARGUMENTS_H

#include "python/values.h"
#include "session/call.h"

/* Start from `{0}` and set the call's build and kernel; end with gt_arguments_release. */
typedef struct {
    gt_packer packer; /* first, so that one converts to the other */
    gt_arena arena;
    gt_call call;
    PyObject *values;          /* a list, with an item for each parameter */
    GT_LIST(gt_memory) memory; /* for each operand */
    bool shares_buffers;       /* an array passed twice is one buffer; a const one is its result */
    bool describes_fields;     /* of every array, and not just of outputs */
} gt_arguments;

/* `keywords` is a dict or NULL. */
bool gt_arguments_pack(gt_arguments *arguments, PyObject *positional, PyObject *keywords);

/* A new reference to the list of results, once the call has filled its sinks. */
PyObject *gt_arguments_results(gt_arguments *arguments);

void gt_arguments_release(gt_arguments *arguments);

#endif
