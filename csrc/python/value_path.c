#include "python/value_path.h"

#include <string.h>

const char *gt_value_path_name(const gt_value_path *place, gt_arena *arena) {
    if (!place->outer)
        return *place->name ? place->name : gt_arena_format(arena, "#%zu", place->index + 1);
    const char *outer = gt_value_path_name(place->outer, arena);
    if (!place->name)
        return gt_arena_format(arena, "%s[%zu]", outer, place->index);
    return *place->name ? gt_arena_format(arena, "%s.%s", outer, place->name) : outer;
}

bool gt_value_path_reject(const gt_value_path *place, PyObject *given, const char *advice, ...) {
    if (!gt_py_forgive())
        return false;
    va_list arguments;
    va_start(arguments, advice);
    PyObject *fix = PyUnicode_FromFormatV(advice, arguments);
    va_end(arguments);
    PyObject *what = fix ? gt_py_call("gputest._arrays", "describe", "(O)", given) : NULL;
    const gt_value_path *root = place;
    while (root->outer)
        root = root->outer;
    gt_arena arena = {0};
    const char *type = place->type->name;
    if (strcmp(type, place->type->plain_name) != 0)
        type = gt_arena_format(&arena, "%s (%s)", type, place->type->plain_name);
    if (what)
        gt_py_raise_format(GT_ERROR_ARGUMENT, "%s%s'%s' is %s, but got %U. %U",
                           root->kernel ? root->kernel : "", root->kernel ? ": " : "",
                           gt_value_path_name(place, &arena), type, what, fix);
    gt_arena_free(&arena);
    Py_XDECREF(what);
    Py_XDECREF(fix);
    return false;
}
