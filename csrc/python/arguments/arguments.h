/* Turns a call's Python arguments into a gt_call, and the call's results back into Python objects.
 * A function that returns false or NULL has set an exception. */
#pragma once

#include "python/arguments/values.h"
#include "session/call.h"

typedef struct {
    PyObject *given; /* a TensorMap, with a reference */
    size_t operand;
} gt_tensor_map_use;

typedef struct {
    size_t parameter, operand;
} gt_accessor_use;

/* Start from `{0}` and set the call's build and kernel; end with gt_arguments_release. */
typedef struct {
    gt_packer packer; /* first, so that one converts to the other */
    gt_arena arena;
    gt_call call;
    PyObject *values;                   /* a list, with an item for each parameter */
    GT_LIST(gt_memory_argument) memory; /* for each operand */
    GT_LIST(gt_tensor_map_use) tensor_maps;
    GT_LIST(gt_accessor_use) accessors; /* those that are not inside a struct */
    bool shares_buffers;   /* an array passed twice is one buffer; a const one is its result */
    bool describes_fields; /* of every array, and not just of outputs */
} gt_arguments;

/* NULL if there is none, or if it cannot be called. */
const gt_kernel *gt_arguments_find_kernel(const gt_build *build, Py_ssize_t index);

/* Only fills `values`, for the first `count` parameters. `keywords` is a dict. */
bool gt_arguments_bind(gt_arguments *arguments, size_t count, PyObject *positional,
                       PyObject *keywords);

/* A parameter that points at a function's values may also be given (values, shape): a list, which
 * is repeated to fill a new array of that shape. */
bool gt_arguments_pack(gt_arguments *arguments, PyObject *positional, PyObject *keywords);

/* A new reference to the list of results, once the call has filled its sinks. */
PyObject *gt_arguments_results(gt_arguments *arguments);

/* A new reference, after gt_arguments_results: a dict of the array that each Surface and TensorMap
 * comes back as, or None. */
PyObject *gt_arguments_contents(const gt_arguments *arguments);

void gt_arguments_release(gt_arguments *arguments);
