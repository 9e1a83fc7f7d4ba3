/* Gives Python the user's source: a snapshot's files, decoded text, and its tokens. */
#include "python/functions.h"
#include "python/handles.h"

#include "base/file.h"
#include "compile/source/cpp_lexer.h"
#include "compile/source/encoding.h"

static PyObject *file_table(PyObject *Py_UNUSED(self), PyObject *handle) {
    gt_snapshot *snapshot;
    if (!gt_py_as_snapshot(handle, &snapshot))
        return NULL;
    PyObject *files = PyList_New(0), *names = PyList_New(0);
    GT_EACH_ITEM (const gt_snapshot_file, file, snapshot->files)
        if (files && (*file->label || *file->original))
            gt_py_append(&files, Py_BuildValue("(NN)", gt_py_string(file->label),
                                               gt_py_string(file->original)));
    for (size_t i = 0; files && names && i < snapshot->line_ranges.count; i++)
        gt_py_append(&names, gt_py_string(snapshot->line_ranges.items[i].label));
    return Py_BuildValue("(NNN)", files, names, PyBool_FromLong(!snapshot->searches_folders));
}

static PyObject *source_line(PyObject *Py_UNUSED(self), PyObject *arguments) {
    gt_snapshot *snapshot;
    Py_ssize_t range;
    unsigned long number;
    if (!PyArg_ParseTuple(arguments, "O&nk", gt_py_as_snapshot, &snapshot, &range, &number))
        return NULL;
    const char *line =
        (size_t)range < snapshot->line_ranges.count
            ? gt_snapshot_line(snapshot, snapshot->line_ranges.items[range].label, number)
            : NULL;
    return line ? gt_py_text(line, strcspn(line, "\n")) : Py_NewRef(Py_None);
}

static PyObject *read_source(PyObject *Py_UNUSED(self), PyObject *path) {
    PyObject *name;
    if (!PyUnicode_FSConverter(path, &name))
        return NULL;
    gt_text text = {0};
    bool is_read = gt_file_read(PyBytes_AsString(name), &text);
    if (is_read)
        gt_encoding_normalise(&text);
    PyObject *result = text.failed ? PyErr_NoMemory()
                       : is_read   ? gt_py_text(text.data, text.size)
                                   : PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, path);
    gt_text_free(&text);
    Py_DECREF(name);
    return result;
}

static PyObject *tokenize(PyObject *Py_UNUSED(self), PyObject *string) {
    static const char *const kinds[] = {[GT_CPP_IDENTIFIER] = "identifier",
                                        [GT_CPP_NUMBER] = "number",
                                        [GT_CPP_LITERAL] = "literal",
                                        [GT_CPP_PUNCTUATOR] = "punctuator",
                                        [GT_CPP_DIRECTIVE] = "directive"};
    const char *text = PyUnicode_AsUTF8AndSize(string, NULL);
    PyObject *tokens = text ? PyList_New(0) : NULL;
    Py_ssize_t line = 1;
    for (gt_cpp_token token = gt_cpp_start(text); tokens && gt_cpp_advance(&token);) {
        if (token.kind == GT_CPP_NEWLINE)
            continue;
        if (token.kind == GT_CPP_DIRECTIVE)
            token.end = gt_cpp_line_end(token.end);
        for (; text < token.start; text++)
            line += *text == '\n';
        gt_py_append(&tokens, Py_BuildValue("(ss#n)", kinds[token.kind], token.start,
                                            (Py_ssize_t)gt_cpp_size(token), line));
    }
    return tokens;
}

/* Moves `hash->end` to the end of the directive's last token. */
static PyObject *directive_tokens(gt_cpp_token *hash) {
    PyObject *tokens = PyList_New(0);
    gt_cpp_token token = gt_cpp_token_at(hash->end);
    for (bool is_include = gt_cpp_is(token, " include "); tokens && !gt_cpp_ends_line(token);) {
        gt_py_append(&tokens, gt_py_text(token.start, gt_cpp_size(token)));
        hash->end = token.end;
        token = is_include ? gt_cpp_header_name_at(token.end) : gt_cpp_token_at(token.end);
    }
    return tokens;
}

static PyObject *list_directives(PyObject *Py_UNUSED(self), PyObject *string) {
    const char *text = PyUnicode_AsUTF8AndSize(string, NULL);
    PyObject *directives = text ? PyList_New(0) : NULL;
    for (gt_cpp_token token = gt_cpp_start(text); directives && gt_cpp_advance(&token);)
        if (token.kind == GT_CPP_DIRECTIVE)
            gt_py_append(&directives, directive_tokens(&token));
    return directives;
}

PyMethodDef gt_py_source_functions[] = {
    {"read_source", read_source, METH_O, NULL},         {"tokenize", tokenize, METH_O, NULL},
    {"list_directives", list_directives, METH_O, NULL}, {"file_table", file_table, METH_O, NULL},
    {"source_line", source_line, METH_VARARGS, NULL},   {0},
};
