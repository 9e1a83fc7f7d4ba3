/* Toolkits, snapshots, builds and their cache, for Python. */
#include "base/demangle.h"
#include "base/environment.h"
#include "compile/diagnostics.h"
#include "compile/reflect/symbol_names.h"
#include "python/arguments/dtypes.h"
#include "python/functions.h"
#include "python/handles.h"

/* Copies a str or a path to the arena, in the file system's encoding. NULL with an exception set.
 */
static const char *keep_string(PyObject *string, gt_arena *arena) {
    PyObject *bytes;
    if (!PyUnicode_FSConverter(string, &bytes)) {
        gt_py_raise_format(GT_ERROR_ARGUMENT,
                           "%R cannot be given to a compiler: pass a string with no NUL in it",
                           string);
        return NULL;
    }
    const char *kept = gt_arena_string(arena, PyBytes_AsString(bytes));
    Py_DECREF(bytes);
    return kept;
}

static bool keep_strings(PyObject *list, gt_arena *arena, gt_strings *strings) {
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        const char *string = keep_string(PyList_GetItem(list, i), arena);
        if (!string)
            return false;
        (void)GT_LIST_ADD(arena, *strings, string);
    }
    return !arena->failed || PyErr_NoMemory();
}

static PyObject *open_toolkit(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyObject *nvrtc, *nvcc, *support, *folders;
    if (!PyArg_ParseTuple(arguments, "OOOO!", &nvrtc, &nvcc, &support, &PyList_Type, &folders))
        return NULL;
    gt_arena arena = {0};
    gt_toolkit *toolkit = gt_arena_allocate(&arena, sizeof *toolkit);
    gt_error error;
    if (!toolkit)
        return PyErr_NoMemory();
    if ((toolkit->nvrtc_path = keep_string(nvrtc, &arena)) &&
        (nvcc == Py_None || (toolkit->nvcc_path = keep_string(nvcc, &arena))) &&
        (toolkit->support_folder = keep_string(support, &arena)) &&
        keep_strings(folders, &arena, &toolkit->header_folders) &&
        gt_toolkit_open(toolkit, &error) == GT_OK)
        return Py_BuildValue("(Ni)", gt_py_wrap_toolkit(toolkit), toolkit->version);
    gt_arena_free(&arena);
    return gt_py_raise(&error);
}

static bool add_defines(gt_options *options, gt_arena *arena, PyObject *defines, bool are_projects,
                        gt_error *error) {
    for (Py_ssize_t i = 0; i < PyList_Size(defines); i++) {
        PyObject *given_name, *given_value;
        const char *name, *value;
        int is_constant;
        if (!PyArg_ParseTuple(PyList_GetItem(defines, i), "OOp", &given_name, &given_value,
                              &is_constant) ||
            !(name = keep_string(given_name, arena)) ||
            !(value = keep_string(given_value, arena)) ||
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
    if (!keep_strings(user->words, arena, &words))
        return false;
    for (Py_ssize_t i = 0; i < PyList_Size(user->folders); i++) {
        gt_strings places = {0};
        if (!keep_strings(PyList_GetItem(user->folders, i), arena, &places))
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
                                    keep_strings(given_words, arena, &words)))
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
            !(source.name = keep_string(name, arena)))
            return false;
        if (source.command && source.command >= snapshot->commands.count)
            return PyErr_Format(PyExc_ValueError, "no such command");
        source.size = (size_t)size;
        source.is_library = is_library;
        (void)GT_LIST_ADD(arena, sources, source);
    }
    return keep_strings(text_folders, arena, &folders) &&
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

static PyObject *choose_target(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_toolkit *toolkit;
    gt_snapshot *snapshot;
    int capability, driver_version;
    if (!PyArg_ParseTuple(arguments, "O&O&ii", gt_py_as_toolkit, &toolkit, gt_py_as_snapshot,
                          &snapshot, &capability, &driver_version))
        return NULL;
    gt_target target;
    gt_text warning = {0};
    gt_error error;
    PyObject *result =
        gt_toolkit_choose_target(toolkit, capability, driver_version, &snapshot->options, &target,
                                 &warning, &error) == GT_OK
            ? Py_BuildValue("((sNN)N)", target.architecture, PyBool_FromLong(target.ptx_only),
                            PyBool_FromLong(target.is_interpreted),
                            gt_py_text(warning.data, warning.size))
            : gt_py_raise(&error);
    gt_text_free(&warning);
    return result;
}

typedef struct {
    PyThreadState *thread; /* first, for gt_py_is_interrupted */
    PyObject *callback;
} notifier;

/* The environment is captured under the GIL, so that no other Python thread changes it meanwhile.
 */
static void notify(void *context, gt_text *environment) {
    notifier *n = context;
    PyEval_RestoreThread(n->thread);
    Py_XDECREF(PyObject_CallFunction(n->callback, "II", 0u, 0u));
    gt_environment_capture(environment);
    n->thread = PyEval_SaveThread();
}

static void advance(void *context, gt_build_progress progress) {
    notifier *n = context;
    PyEval_RestoreThread(n->thread);
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(n->callback, "II", progress.done, progress.total));
    n->thread = PyEval_SaveThread();
}

/* Makes the CompileFailure of a failed build. */
static PyObject *describe_failure(const char *log, const gt_build_failure *cause,
                                  const gt_toolkit *toolkit) {
    gt_arena arena = {0};
    gt_compile_failure f = gt_diagnostics_read_failure(log, toolkit->support_folder, &arena);
    PyObject *overloads =
        arena.failed ? PyErr_NoMemory() : PyTuple_New((Py_ssize_t)f.overloads.count);
    for (size_t i = 0; overloads && i < f.overloads.count; i++)
        gt_py_fill(&overloads, i, gt_py_string(f.overloads.items[i]));
    // clang-format off
    PyObject *failure = !overloads ? NULL : gt_py_call(
        "gputest._compile._failure", "from_fields", "(i{sN sN sN sN sN sN sN sN sn})", (int)f.outcome,
        "starts_at_name", PyBool_FromLong(f.starts_at_name),
        "message", gt_py_string(f.message),
        "first_line", gt_py_string(f.first_line),
        "identifier", gt_py_string(f.identifier),
        "overloads", overloads,
        "log", gt_py_string(log),
        "user_log", gt_py_string(f.user_log),
        "undefined", gt_py_string(gt_text_string(&cause->undefined)),
        "source", (Py_ssize_t)cause->source);
    // clang-format on
    gt_arena_free(&arena);
    return failure;
}

static PyObject *build(PyObject *Py_UNUSED(self), PyObject *arguments) {
    notifier n;
    gt_build_caller caller = {notify, advance, {gt_py_is_interrupted, &n}};
    gt_build_request request = {.probe = {.expression = "", .name = ""},
                                .environment_digest = gt_build_request_hash_environment()};
    const char *architecture;
    gt_build *built = NULL;
    PyObject *base = Py_None;
    int ptx_only, is_interpreted, kind = GT_PROBE_NONE, pinned = GT_PINNED_PERHAPS,
                                  goal = GT_GOAL_CODE;
    if (!PyArg_ParseTuple(arguments, "O&O&(spp)(yk)O|O(issi)ki", gt_py_as_toolkit, &request.toolkit,
                          gt_py_as_snapshot, &request.snapshot, &architecture, &ptx_only,
                          &is_interpreted, &request.cache.folder, &request.cache.capacity,
                          &n.callback, &base, &kind, &request.probe.expression, &request.probe.name,
                          &pinned, &request.probe.unit, &goal) ||
        (base != Py_None && !gt_py_as_build(base, &built)))
        return NULL;
    snprintf(request.target.architecture, sizeof request.target.architecture, "%s",
             built && built->architecture ? built->architecture : architecture);
    request.target.ptx_only = ptx_only;
    request.target.is_interpreted = is_interpreted;
    request.goal = goal;
    request.probe.kind = kind;
    request.probe.pinned = pinned;
    request.probe.by_nvcc = built && built->by_nvcc;
    request.probe.checks_optimised = built && built->checks_optimised;
    request.probe.is_linked = built && built->is_linked;
    gt_build_failure failure = {.source = SIZE_MAX};
    gt_error error;
    n.thread = PyEval_SaveThread();
    gt_status status = gt_build_get(&request, &caller, &built, &failure, &error);
    PyEval_RestoreThread(n.thread);
    gt_text log = failure.log;
    while (log.size && log.data[log.size - 1] == '\n')
        log.data[--log.size] = '\0';
    PyObject *result = NULL;
    if (PyErr_Occurred())
        gt_build_release(status == GT_OK ? built : NULL);
    else if (status == GT_ERROR_COMPILE)
        result = describe_failure(log.size ? log.data : error.message, &failure, request.toolkit);
    else
        result = status == GT_OK ? gt_py_wrap_build(built) : gt_py_raise(&error);
    gt_text_free(&log);
    gt_text_free(&failure.undefined);
    return result;
}

static PyObject *with_signature(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_build *ptx, *declaration, *built;
    size_t position;
    gt_error error;
    if (!PyArg_ParseTuple(arguments, "O&kO&", gt_py_as_build, &ptx, &position, gt_py_as_build,
                          &declaration))
        return NULL;
    if (position >= ptx->signatures.kernels.count || !declaration->signatures.probed_kernel)
        return PyErr_Format(PyExc_ValueError, "no such kernel");
    return gt_build_with_signature(ptx, position, declaration, &built, &error) == GT_OK
               ? gt_py_wrap_build(built)
               : gt_py_raise(&error);
}

static PyObject *is_ptx(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_snapshot *snapshot;
    return gt_py_as_snapshot(handle, &snapshot) ? PyBool_FromLong(snapshot->is_ptx) : NULL;
}

static PyObject *build_warning(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    return gt_py_as_build(handle, &built) ? gt_py_string(built->warning) : NULL;
}

static PyObject *is_same_build(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_build *first, *second;
    return PyArg_ParseTuple(arguments, "O&O&", gt_py_as_build, &first, gt_py_as_build, &second)
               ? PyBool_FromLong(first == second)
               : NULL;
}

static PyObject *label_of(const gt_signatures *signatures, size_t unit) {
    return PyUnicode_DecodeFSDefault(
        unit < signatures->labels.count ? signatures->labels.items[unit] : "");
}

static PyObject *describe_kernel(const gt_signatures *signatures, const gt_kernel *kernel,
                                 gt_arena *arena) {
    PyObject *variables = PyTuple_New((Py_ssize_t)kernel->variables.count);
    for (size_t i = 0; variables && i < kernel->variables.count; i++)
        gt_py_fill(&variables, i,
                   gt_py_string(signatures->variables.items[kernel->variables.items[i]].identity));
    size_t count = kernel->parameters.count - kernel->hidden;
    PyObject *names = variables ? PyTuple_New((Py_ssize_t)count) : NULL;
    for (size_t i = 0; names && i < count; i++)
        gt_py_fill(&names, i, gt_py_string(kernel->parameters.items[i].name));
    bool shares_pointers =
        kernel->uses_function_pointers && kernel->follows_pointers && !kernel->unusable;
    return Py_BuildValue(
        "(sssNNNiNsNIN)", kernel->name, kernel->symbol, gt_signatures_describe(kernel, arena),
        names, PyBool_FromLong(kernel->needs_probe), PyBool_FromLong(shares_pointers),
        (int)kernel->role, label_of(signatures, kernel->unit),
        gt_symbol_identity(kernel->symbol, arena),
        PyUnicode_DecodeFSDefault(kernel->file ? kernel->file : ""), kernel->line, variables);
}

static PyObject *list_kernels(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    if (!gt_py_as_build(handle, &built))
        return NULL;
    const gt_signatures *signatures = &built->signatures;
    gt_arena arena = {0};
    PyObject *list = PyList_New((Py_ssize_t)signatures->kernels.count);
    for (size_t i = 0; list && i < signatures->kernels.count; i++)
        gt_py_fill(&list, i, describe_kernel(signatures, &signatures->kernels.items[i], &arena));
    gt_arena_free(&arena);
    return list;
}

static PyObject *list_variables(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    if (!gt_py_as_build(handle, &built))
        return NULL;
    const gt_signatures *signatures = &built->signatures;
    PyObject *list = PyList_New(0);
    GT_EACH_ITEM (const gt_variable, variable, signatures->variables)
        gt_py_append(&list,
                     Py_BuildValue("(sN)", variable->name, label_of(signatures, variable->unit)));
    return list;
}

static PyObject *list_symbols(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    if (!gt_py_as_build(handle, &built))
        return NULL;
    PyObject *list = PyList_New(0);
    GT_EACH_ITEM (const gt_unit_symbols, symbols, built->symbols)
        gt_py_append(&list, Py_BuildValue("(IIN)", symbols->header.source, symbols->header.kind,
                                          gt_py_string(symbols->names)));
    return list;
}

static PyObject *demangle(PyObject *Py_UNUSED(self), PyObject *string) {
    const char *symbols = PyUnicode_AsUTF8AndSize(string, NULL);
    if (!symbols)
        return NULL;
    gt_text text = {0};
    gt_text_add(&text, symbols);
    gt_demangle_all(&text);
    PyObject *result = text.failed ? PyErr_NoMemory() : gt_py_text(text.data, text.size);
    gt_text_free(&text);
    return result;
}

static PyObject *list_cuda_units(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_snapshot *snapshot;
    if (!gt_py_as_snapshot(handle, &snapshot))
        return NULL;
    PyObject *list = PyList_New(0);
    GT_EACH_ITEM (const gt_snapshot_unit, unit, snapshot->units)
        gt_py_append(&list, PyBool_FromLong(unit->language.own == GT_LANGUAGE_CUDA));
    return list;
}

static PyObject *probed_kernel(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    if (!gt_py_as_build(handle, &built))
        return NULL;
    const gt_kernel *kernel = built->signatures.probed_kernel;
    return kernel ? PyLong_FromSsize_t(kernel - built->signatures.kernels.items)
                  : Py_NewRef(Py_None);
}

static PyObject *probed_dtype(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_build *built;
    if (!gt_py_as_build(handle, &built))
        return NULL;
    const gt_type *type = built->signatures.probed_type;
    return type
               ? (PyObject *)gt_dtype_of(type)
               : gt_py_raise_format(GT_ERROR_UNSUPPORTED, "the compiler did not describe the type");
}

static PyObject *survey_cache(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache = {0};
    int empties;
    if (!PyArg_ParseTuple(arguments, "yp", &cache.folder, &empties))
        return NULL;
    if (empties && !gt_cache_clear(&cache))
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, cache.folder);
    gt_cache_usage usage = gt_cache_measure(&cache);
    return Py_BuildValue("(kkN)", usage.entries, usage.bytes, PyBool_FromLong(usage.is_insecure));
}

static PyObject *load_entry(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache;
    const char *key;
    Py_ssize_t key_size;
    if (!PyArg_ParseTuple(arguments, "(yk)y#", &cache.folder, &cache.capacity, &key, &key_size))
        return NULL;
    gt_text entry = {0};
    gt_cache_load(&cache, gt_hash_bytes(key, (size_t)key_size), &entry);
    PyObject *bytes = PyBytes_FromStringAndSize(gt_text_string(&entry), (Py_ssize_t)entry.size);
    gt_text_free(&entry);
    return bytes;
}

static PyObject *store_entry(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_cache cache;
    const char *key;
    char *bytes;
    Py_ssize_t key_size, size;
    if (!PyArg_ParseTuple(arguments, "(yk)y#y#", &cache.folder, &cache.capacity, &key, &key_size,
                          &bytes, &size))
        return NULL;
    gt_cache_store(&cache, gt_hash_bytes(key, (size_t)key_size),
                   &(gt_text){.data = bytes, .size = (size_t)size});
    Py_RETURN_NONE;
}

PyMethodDef gt_py_compile_functions[] = {
    {"survey_cache", survey_cache, METH_VARARGS, NULL},
    {"load_entry", load_entry, METH_VARARGS, NULL},
    {"store_entry", store_entry, METH_VARARGS, NULL},
    {"list_symbols", list_symbols, METH_O, NULL},
    {"demangle", demangle, METH_O, NULL},
    {"open_toolkit", open_toolkit, METH_VARARGS, NULL},
    {"load_snapshot", load_snapshot, METH_VARARGS, NULL},
    {"is_current", is_current, METH_O, NULL},
    {"is_same_build", is_same_build, METH_VARARGS, NULL},
    {"choose_target", choose_target, METH_VARARGS, NULL},
    {"build", build, METH_VARARGS, NULL},
    {"with_signature", with_signature, METH_VARARGS, NULL},
    {"is_ptx", is_ptx, METH_O, NULL},
    {"build_warning", build_warning, METH_O, NULL},
    {"list_kernels", list_kernels, METH_O, NULL},
    {"list_variables", list_variables, METH_O, NULL},
    {"list_cuda_units", list_cuda_units, METH_O, NULL},
    {"probed_kernel", probed_kernel, METH_O, NULL},
    {"probed_dtype", probed_dtype, METH_O, NULL},
    {0},
};
