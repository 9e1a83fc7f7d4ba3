/* The parameter, field or element that a value is being packed into, such as "bodies.position[2]",
 * for the message of an ArgumentError. Paths live on the stack. */
#pragma once

#include "python/core.h"

#include "compile/reflect/types.h"

typedef struct gt_value_path {
    const struct gt_value_path *outer; /* NULL for a parameter or a variable */
    const char *name;                  /* NULL for an array's element, and "" if it has none */
    size_t index;                      /* of the element or the parameter */
    const gt_type *type;
    const char *kernel; /* of a parameter */
} gt_value_path;

/* "bodies.position[2]". A parameter with no name is "#1", "#2"... */
const char *gt_value_path_name(const gt_value_path *path, gt_arena *arena);

/* Raises "KERNEL: 'NAME' is TYPE, but got GIVEN. ADVICE", with a PyUnicode_FromFormat string for
 * the advice. Returns false. */
bool gt_value_path_reject(const gt_value_path *path, PyObject *given, const char *advice, ...);
