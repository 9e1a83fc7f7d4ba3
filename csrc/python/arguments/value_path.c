#include "python/arguments/value_path.h"

const char *gt_value_path_name(const gt_value_path *path, gt_arena *arena) {
    if (!path->outer)
        return *path->name ? path->name : gt_arena_format(arena, "#%zu", path->index + 1);
    const char *outer = gt_value_path_name(path->outer, arena);
    if (!path->name)
        return gt_arena_format(arena, "%s[%zu]", outer, path->index);
    return *path->name ? gt_arena_format(arena, "%s.%s", outer, path->name) : outer;
}

bool gt_value_path_reject(const gt_value_path *path, PyObject *given, const char *advice, ...) {
    if (!gt_py_clear_ordinary_error())
        return false;
    va_list arguments;
    va_start(arguments, advice);
    PyObject *fix = PyUnicode_FromFormatV(advice, arguments);
    va_end(arguments);
    PyObject *what = fix ? gt_py_call("gputest._arrays", "describe", "(O)", given) : NULL;
    const gt_value_path *root = path;
    while (root->outer)
        root = root->outer;
    gt_arena arena = {0};
    const char *type = path->type->name;
    if (strcmp(type, path->type->plain_name) != 0)
        type = gt_arena_format(&arena, "%s (%s)", type, path->type->plain_name);
    if (what)
        gt_py_raise_format(GT_ERROR_ARGUMENT, "%s%s'%s' is %s, but got %U. %U",
                           root->kernel ? root->kernel : "", root->kernel ? ": " : "",
                           gt_value_path_name(path, &arena), type, what, fix);
    gt_arena_free(&arena);
    Py_XDECREF(what);
    Py_XDECREF(fix);
    return false;
}
