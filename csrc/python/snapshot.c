/* Makes a snapshot from the sources and the options that Python gives. */
#include "python/functions.h"
#include "python/handles.h"

static bool add_defines(gt_options *options, gt_arena *arena, PyObject *defines, bool are_projects,
                        gt_error *error) {
    for (Py_ssize_t i = 0; i < PyList_Size(defines); i++) {
        PyObject *given_name, *given_value;
        const char *name, *value;
        int is_constant;
        if (!PyArg_ParseTuple(PyList_GetItem(defines, i), "OOp", &given_name, &given_value,
                              &is_constant) ||
            !(name = gt_py_keep_string(given_name, arena)) ||
            !(value = gt_py_keep_string(given_value, arena)) ||
            gt_options_define(options, arena, name, value, is_constant, error) != GT_OK)
            return false;
        gt_define *define = gt_options_find_define(options, name, strcspn(name, "("));
        if (define)
            define->is_projects = are_projects;
    }
    return true;
}

typedef struct {
    PyObject *defines, *words, *folders;
} users_options;

/* `words` holds those that go before the user's. */
static bool add_options(gt_options *options, gt_arena *arena, gt_strings words,
                        const users_options *user, gt_error *error) {
    if (!gt_py_keep_strings(user->words, arena, &words))
        return false;
    for (Py_ssize_t i = 0; i < PyList_Size(user->folders); i++) {
        gt_strings places = {0};
        if (!gt_py_keep_strings(PyList_GetItem(user->folders, i), arena, &places))
            return false;
        gt_options_add_folder(options, arena, &places);
    }
    return gt_options_parse(options, arena, &words, error) == GT_OK &&
           add_defines(options, arena, user->defines, false, error);
}

static bool add_commands(gt_snapshot *snapshot, PyObject *commands, const users_options *user,
                         gt_error *error) {
    gt_arena *arena = &snapshot->arena;
    for (Py_ssize_t i = 0; commands && i < PyList_Size(commands); i++) {
        PyObject *command = PyList_GetItem(commands, i), *defines, *given_words;
        gt_options options = {.is_command = command != Py_None};
        gt_strings words = {0};
        int language = GT_LANGUAGE_CUDA;
        if (options.is_command && !(PyArg_ParseTuple(command, "iO!O!", &language, &PyList_Type,
                                                     &defines, &PyList_Type, &given_words) &&
                                    add_defines(&options, arena, defines, true, error) &&
                                    gt_py_keep_strings(given_words, arena, &words)))
            return false;
        options.language = language;
        if (!add_options(&options, arena, words, user, error))
            return false;
        (void)GT_LIST_ADD(arena, snapshot->commands, options);
    }
    return !arena->failed || PyErr_NoMemory();
}

static bool add_sources(gt_snapshot *snapshot, PyObject *list, PyObject *text_folders,
                        const gt_snapshot *earlier, gt_error *error) {
    gt_arena *arena = &snapshot->arena;
    gt_strings folders = {0};
    GT_LIST(gt_source) sources = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        PyObject *name;
        gt_source source = {0};
        Py_ssize_t size;
        int is_library = false;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "Oz#|kp", &name, &source.text, &size,
                              &source.command, &is_library) ||
            !(source.name = gt_py_keep_string(name, arena)))
            return false;
        if (source.command && source.command >= snapshot->commands.count)
            return PyErr_Format(PyExc_ValueError, "no such command");
        source.size = (size_t)size;
        source.is_library = is_library;
        (void)GT_LIST_ADD(arena, sources, source);
    }
    return gt_py_keep_strings(text_folders, arena, &folders) &&
           gt_snapshot_load(snapshot, sources.items, sources.count, &folders, earlier, error) ==
               GT_OK;
}

static PyObject *load_snapshot(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *sources, *text_folders, *commands = NULL, *earlier_handle = Py_None;
    users_options user;
    gt_snapshot *earlier = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O!O!|O!O", &PyList_Type, &sources, &PyList_Type,
                          &user.defines, &PyList_Type, &user.words, &PyList_Type, &user.folders,
                          &PyList_Type, &text_folders, &PyList_Type, &commands, &earlier_handle) ||
        (earlier_handle != Py_None && !gt_py_as_snapshot(earlier_handle, &earlier)))
        return NULL;
    gt_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return PyErr_NoMemory();
    PyObject *handle = gt_py_wrap_snapshot(snapshot);
    gt_error error;
    if (handle &&
        add_options(&snapshot->options, &snapshot->arena, (gt_strings){0}, &user, &error) &&
        add_commands(snapshot, commands, &user, &error) &&
        add_sources(snapshot, sources, text_folders, earlier, &error))
        return handle;
    Py_XDECREF(handle);
    return gt_py_raise(&error);
}

static PyObject *is_current(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_snapshot *snapshot;
    return gt_py_as_snapshot(handle, &snapshot) ? PyBool_FromLong(gt_snapshot_is_current(snapshot))
                                                : NULL;
}

PyMethodDef gt_py_snapshot_functions[] = {
    {"load_snapshot", load_snapshot, METH_VARARGS, NULL},
    {"is_current", is_current, METH_O, NULL},
    {0},
};
