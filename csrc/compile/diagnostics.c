#include "compile/diagnostics.h"

#include "compile/artifact.h"
#include "compile/reflect/symbol_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Alternative wordings. In each, "*" stands for any text within a line. */
#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An error in generated code has the first outcome with a phrase that its message contains. Each
 * row has the wording of CUDA's front end, which NVRTC and nvcc share, and then that of g++. */
static const char *const *const outcomes[] = {
    [GT_COMPILE_SOURCE_ERROR] = PHRASES(NULL),
    [GT_COMPILE_WRONG_EXECUTION_SPACE] = PHRASES(
        "__host__ function*__device__", "__device__ function*__host__", "undefined in device code"),
    [GT_COMPILE_UNKNOWN_NAME] = PHRASES("undefined", "no member", "must be a class", "not declared",
                                        "not been declared", "not a member"),
    [GT_COMPILE_PRIVATE_MEMBER] = PHRASES("inaccessible", "private"),
    [GT_COMPILE_NO_SINGLE_OVERLOAD] =
        PHRASES("overloaded function", "function template", "gputest_", "unresolved", "deduce"),
    [GT_COMPILE_NOT_CALLABLE] = PHRASES("*"),
};

static const char *const *const contents[] = {
    [GT_LOG_ANY_ERROR] = PHRASES("error", "Error", "ERROR", "ptxas fatal"),
    [GT_LOG_FRONT_END_ERROR] = PHRASES("): error"),
    [GT_LOG_THUNK_ERROR] = PHRASES("<name *>*error"),
    [GT_LOG_PTX_LINE] = PHRASES("ptxas *, line *:"),
    [GT_LOG_PCH_TROUBLE] = PHRASES("precompiled", "catastrophic"),
    [GT_LOG_PREAMBLE_LINE] = PHRASES(GT_NVRTC_UNIT_NAME "(", "<defines>"),
    [GT_LOG_DEVICE_RUNTIME] =
        PHRASES("requires separate compilation mode", "Unresolved extern function '__cudaCDP",
                "Unresolved extern function 'cuda"),
    [GT_LOG_AMBIGUOUS_POW] = PHRASES("gputest_promoted::pow"),
    [GT_LOG_NEEDS_SM_90] =
        PHRASES("requires .target sm_", "not supported on .target", "not_supported_before_SM_",
                "error*luster", "error*cp_async_bulk", "error*_tx\"", "error*fence_proxy",
                "error*sm_9", "error*SM_9", "error*sm_89", "error*Hopper", "error*compute_9",
                "error*__CUDA_ARCH__", "error*function \"atomic", "error*::experimental",
                "error*GPU architecture", "error*GridDependency", "error*ProgrammaticLaunch"),
    [GT_LOG_NEEDS_SM_90A] = PHRASES("error*'wgmma.", "error*'setmaxnreg",
                                    "error*'tensormap.replace", "error*sm_90a", "_SM_90a"),
    [GT_LOG_NEEDS_SM_100A] = PHRASES("error*'tcgen05.", "tcgen05*not_supported_before_SM_"),
};

#define SPACES " \t\n\v\f\r"

/* Returns the end of the phrase's first occurrence in the text, or NULL. */
static const char *find_one(const char *text, const char *end, const char *phrase) {
    size_t size = strcspn(phrase, "*");
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), phrase, size)); at++) {
        const char *rest = at + size;
        if (!phrase[size] || (rest = find_one(rest, strchrnul(rest, '\n'), phrase + size + 1)))
            return rest;
    }
    return NULL;
}

static const char *find_phrase(const char *text, const char *const *phrases) {
    const char *found = NULL;
    while (*phrases && !found)
        found = find_one(text, strchr(text, '\0'), *phrases++);
    return found;
}

/* The skip functions return the end of what they skip. They return NULL if the text is NULL or does
 * not start so, which lets them be chained. */
static const char *skip(const char *text, const char *prefix) {
    return text && gt_text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static const char *skip_run(const char *text, const char *characters) {
    size_t size = text ? strspn(text, characters) : 0;
    return size ? text + size : NULL;
}

static const char *skip_number(const char *text) {
    return skip_run(text, "0123456789");
}

static const char *skip_word(const char *text) {
    return skip_run(text, "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static const char *line_start(const char *log, const char *at) {
    const char *newline = memrchr(log, '\n', (size_t)(at - log));
    return newline ? newline + 1 : log;
}

static const char *next_line(const char *at) {
    at = strchrnul(at, '\n');
    return at + (*at == '\n');
}

static const char *copy_line(gt_arena *arena, const char *start) {
    return gt_arena_copy(arena, start, strcspn(start, "\n"));
}

/* error    = file position ": " [word " "] "error" [" #" number] ": " message
 * position = "(" line ")" | ":" line ":" column
 * Returns the message, if `at` is the position of an error. */
static const char *skip_to_message(const char *at) {
    const char *end = *at == '(' ? skip(skip_number(at + 1), ")")
                                 : skip_number(skip(skip_number(skip(at, ":")), ":"));
    const char *severity = skip(end, ": ");
    if (!severity || (!skip(severity, "error") && !skip(skip_word(severity), " error")))
        return NULL;
    return skip(strchr(severity, ':'), ": ");
}

static bool starts_with_generated_file(const char *text, const char *support_folder) {
    return skip(text, GT_PROBE_LABEL) || skip(skip_number(skip(text, "<name ")), ">") ||
           skip(text, support_folder);
}

/* Such as gputest_wrap::target or gputest_thunk_0, but not a path such as gputest_test.cu. */
static bool starts_with_generated_name(const char *text) {
    return (skip(text, "gputest_wrap") || skip(text, "gputest_t")) &&
           !skip_run(skip_word(text), "./-");
}

/* A line that mentions generated code is a note on how that code led to the user's, unless it is
 * itself an error. */
static bool is_note_on_generated_code(const char *line, const char *support_folder) {
    bool mentions_it = false;
    for (const char *at = line; *at && !mentions_it; at++)
        mentions_it =
            starts_with_generated_file(at, support_folder) || starts_with_generated_name(at);
    if (!mentions_it)
        return false;
    for (const char *at = line, *end; *at; at = end ? end : at + 1)
        if ((end = skip_word(at)) && end == skip(at, "error"))
            return false;
    return !strstr(line, "undefined reference");
}

static const char *without_generated_code(const char *log, const char *support_folder,
                                          gt_arena *arena) {
    gt_text kept = {0}, tidied = {0};
    for (const char *line = log; *line; line = next_line(line))
        if (!is_note_on_generated_code(copy_line(arena, line), support_folder))
            gt_text_append(&kept, line, (size_t)(next_line(line) - line));
    /* The heading of a list of instantiations goes too, if none of its entries is left. */
    for (const char *at = gt_arena_take(arena, &kept); *at;) {
        const char *end = *at == '\n' ? skip(skip_run(at, SPACES), "detected during:") : NULL;
        if (end && !skip_word(skip_run(skip(end, "\n"), SPACES)))
            at = end;
        else
            gt_text_append(&tidied, at++, 1);
    }
    return gt_arena_take(arena, &tidied);
}

static const char *undeclared_identifier(const char *message, gt_arena *arena) {
    const char *name = find_phrase(message, PHRASES("identifier \"", "has no member \""));
    size_t size = name ? strcspn(name, "\"") : 0;
    return size ? gt_arena_copy(arena, name, size) : "";
}

static void add_overload(gt_strings *overloads, const char *start, const char *end,
                         gt_arena *arena) {
    gt_text declaration = {0};
    gt_text_append(&declaration, start, (size_t)(end - start));
    gt_text_replace(&declaration, "__nv_bool", "bool");
    const char *kept = gt_arena_take(arena, &declaration);
    if (!strstr(kept, "gputest"))
        (void)GT_LIST_ADD(arena, *overloads, kept);
}

/* front end = "note #" ... "function " ["template "] '"' declaration '" '
 * g++       = "candidate: " quote declaration quote, where a quote is ' or a curly one in UTF-8 */
static gt_strings list_overloads(const char *log, gt_arena *arena) {
    gt_strings overloads = {0};
    for (const char *at = log; *at; at = next_line(at)) {
        const char *line = copy_line(arena, at), *end;
        const char *start =
            find_phrase(line, PHRASES("note #*function \"", "note #*function template \""));
        if (start && start == strchr(strstr(line, "note #"), '"') + 1 &&
            (end = strstr(start, "\" ")))
            add_overload(&overloads, start, end, arena);
        start = find_phrase(line, PHRASES("candidate: '", "candidate: \xe2\x80\x98"));
        if (start && (end = strrchr(start, ')')))
            add_overload(&overloads, start, end + strcspn(end, "'\xe2"), arena);
    }
    return overloads;
}

gt_compile_failure gt_diagnostics_read_failure(const char *log, const char *support_folder,
                                               gt_arena *arena) {
    const char *at = log, *message = NULL, *after_name = skip(log, GT_PROBE_LABEL "(1): ");
    while ((at = strpbrk(at, "(:")) && !(message = skip_to_message(at)))
        at++;
    gt_compile_failure failure = {.outcome = GT_COMPILE_SOURCE_ERROR,
                                  .starts_at_name = gt_diagnostics_starts_in(log, GT_PROBE_LABEL),
                                  .first_line = copy_line(arena, after_name ? after_name : log),
                                  .message = message ? copy_line(arena, message) : "",
                                  .user_log = without_generated_code(log, support_folder, arena),
                                  .overloads = list_overloads(log, arena)};
    failure.identifier = undeclared_identifier(failure.message, arena);
    if (at && starts_with_generated_file(line_start(log, at), support_folder))
        while (!find_phrase(failure.message, outcomes[failure.outcome]))
            failure.outcome++;
    return failure;
}

bool gt_diagnostics_has(const char *log, gt_log_content content) {
    return find_phrase(log, contents[content]);
}

bool gt_diagnostics_starts_in(const char *log, const char *path) {
    return skip(log, path);
}

bool gt_diagnostics_names_thunk(const char *log, size_t id) {
    char label[32];
    snprintf(label, sizeof label, GT_THUNK_LABEL, id);
    return strstr(log, label);
}

/* g++ starts with a line such as "In function 'int f(int)':", and ld with "in function `f':". */
bool gt_diagnostics_names_function(const char *log, const char *unqualified_name) {
    for (const char *at = log; (at = strstr(at, "n function "));) {
        for (const char *end; *at && *at != '\n'; at = end ? end : at + 1) {
            const char *after_name = skip(at, unqualified_name);
            if (after_name && strchr("('\xe2", *after_name))
                return true;
            end = skip_word(at);
        }
    }
    return false;
}

/* message = "ptxas " file ", line " number "; " severity { " " } ": " text */
const char *gt_diagnostics_read_ptxas_message(const char *line, unsigned long *ptx_line,
                                              gt_arena *arena) {
    const char *number = find_phrase(line, PHRASES("ptxas *, line "));
    const char *colon = number && skip(line, "ptxas ") ? strchr(number, ':') : NULL;
    if (!colon)
        return NULL;
    char *severity;
    *ptx_line = strtoul(number, &severity, 10);
    severity += strspn(severity, "; ");
    return gt_arena_format(arena, "%.*s%s", (int)strcspn(severity, " :"), severity, colon);
}

const char *gt_diagnostics_read_newest_ptx(const char *log, gt_arena *arena) {
    const char *version = find_phrase(log, PHRASES("Unsupported .version*current version is '"));
    return version ? gt_arena_copy(arena, version, strcspn(version, "'")) : NULL;
}

static bool is_resource_report(const char *line) {
    return skip(line, "ptxas info") || skip(line, "nvlink info") ||
           find_one(line, strchrnul(line, '\n'), " bytes stack frame, ");
}

void gt_diagnostics_drop_resources(gt_text *log) {
    gt_text kept = {.failed = log->failed};
    for (const char *line = gt_text_string(log); *line; line = next_line(line))
        if (!is_resource_report(line))
            gt_text_append(&kept, line, (size_t)(next_line(line) - line));
    gt_text_free(log);
    *log = kept;
}

/* The number before these words in a line, or 0. */
static unsigned long number_before(const char *line, const char *words) {
    const char *at = memmem(line, strcspn(line, "\n"), words, strlen(words));
    while (at && at > line && at[-1] != ' ')
        at--;
    return at ? strtoul(at, NULL, 10) : 0;
}

/* ptxas  = "Compiling entry function '" name "'" ... "Used " number " registers" ...
 * nvlink = "Function properties for '" name "'" ... "used " number " registers" ... */
bool gt_diagnostics_next_resources(const char *log, gt_resource_report *report) {
    const char *line = report->kernel ? next_line(report->kernel) : log;
    unsigned long frame_bytes = 0;
    for (report->kernel = NULL; *line; line = next_line(line)) {
        if (!is_resource_report(line))
            continue;
        const char *quote = memchr(line, '\'', strcspn(line, "\n"));
        if (quote) {
            report->kernel = quote + 1;
            report->kernel_size = (int)strcspn(report->kernel, "'\n");
        } else if (report->kernel && (report->registers = number_before(line, " registers"))) {
            report->shared_bytes = number_before(line, " bytes smem");
            report->local_bytes =
                number_before(line, " bytes cumulative stack") + number_before(line, " stack,");
            report->local_bytes = report->local_bytes ? report->local_bytes : frame_bytes;
            return true;
        } else {
            frame_bytes = number_before(line, " bytes stack frame");
        }
    }
    return false;
}

void gt_diagnostics_start_at_first_error(gt_text *log) {
    const char *error = find_phrase(gt_text_string(log), contents[GT_LOG_FRONT_END_ERROR]);
    if (error) {
        const char *start = line_start(log->data, error);
        log->size -= (size_t)(start - log->data);
        memmove(log->data, start, log->size + 1);
    }
}

/* line = { " " } ["In file included "] "from " file ":" number */
static bool is_generated_include(const char *line) {
    line += strspn(line, " ");
    const char *rest = skip(line, "In file included "), *file = skip(rest ? rest : line, "from ");
    return skip(file, "gputest-") || skip(file, "./gputest-") || skip(file, GT_PROBE_LABEL) ||
           skip(file, "<options>");
}

/* nvcc gives nvlink copies of the units, named "/folder/tmpxft_numbers_" and then as the unit. */
static void drop_temporary_prefixes(gt_text *log) {
    for (char *name = log->data; name && (name = strstr(name, "_gputest-unit-"));) {
        char *path = name++;
        while (path > log->data && !strchr("' \n", path[-1]))
            path--;
        if (find_one(path, name, "/tmpxft_")) {
            log->size -= (size_t)(name - path);
            name = memmove(path, name, strlen(name) + 1);
        }
    }
}

static void drop_lines(gt_text *log, bool (*is_dropped)(const char *line), const char *heading) {
    gt_text kept = {.failed = log->failed};
    gt_text_add(&kept, heading);
    for (const char *line = gt_text_string(log); *line; line = next_line(line))
        if (!is_dropped(line))
            gt_text_append(&kept, line, (size_t)(next_line(line) - line));
    gt_text_free(log);
    *log = kept;
}

void gt_diagnostics_drop_generated_paths(gt_text *log) {
    drop_lines(log, is_generated_include, "");
    drop_temporary_prefixes(log);
}

/* The linker's messages all have a colon, and the lines of its --trace have none. */
static bool is_linker_trace(const char *line) {
    return line[strcspn(line, ":\n")] != ':';
}

void gt_diagnostics_explain_link_failure(gt_text *log) {
    bool has_two = find_phrase(gt_text_string(log), PHRASES("multiple definition"));
    drop_lines(
        log, is_linker_trace,
        has_two ? "the host code cannot be linked, because two of its files define the same name\n"
                : "the host code cannot be linked. Name the libraries that it needs in "
                  "libraries=[...]\n");
}

void gt_diagnostics_add_unknown_name(gt_text *log, const char *name) {
    gt_text_format(log, GT_PROBE_LABEL "(1): error: identifier \"%s\" is undefined", name);
}

/* In ptxas's wording or nvlink's. The symbol ends at a quote. */
static const char *find_undefined_device_symbol(const char *log) {
    return find_phrase(log, PHRASES("Unresolved extern function '", "Undefined reference to '"));
}

void gt_diagnostics_list_undefined(const char *log, gt_text *symbols) {
    while ((log = find_undefined_device_symbol(log)))
        gt_text_format(symbols, "%.*s ", (int)strcspn(log, "'"), log);
}

void gt_diagnostics_explain_undefined(gt_text *log) {
    const char *symbol = find_undefined_device_symbol(gt_text_string(log));
    if (!symbol)
        return;
    gt_arena arena = {0};
    const char *name = gt_symbol_name(gt_arena_copy(&arena, symbol, strcspn(symbol, "'")), &arena);
    /* The advice does not apply to the CUDA runtime's own functions. */
    if (!skip(name, "cuda") && !skip(name, "__"))
        gt_text_format(log,
                       "\n%s is declared, but not defined. Pass the file that defines it too, as "
                       "in compile([first, second]). If that is a .c or .cpp file, add -x cu",
                       *name ? name : "That");
    gt_arena_free(&arena);
}

/* line = file "(" number "): warning #" number "-D: " message. Only a position's first is kept. */
static void add_host_calls(gt_text *warning, const char *log) {
    static const char phrase[] = "): warning #*) from a __host__ __device__ function(";
    for (const char *line = log; *line; line = next_line(line)) {
        const char *end = strchrnul(line, '\n');
        if (find_one(line, end, phrase) &&
            !memmem(gt_text_string(warning), warning->size, line,
                    (size_t)(strstr(line, "): warning #") + 1 - line)))
            gt_text_format(warning, "%.*s\n", (int)(end - line), line);
    }
}

/* nvcc gives the same warning for a __host__ __device__ function that only the host calls. If that
 * function is inline or a template it leaves no indirect call in the PTX, and so can be ignored. */
void gt_diagnostics_warn_of_host_calls(gt_text *warning, const gt_text *artifact) {
    const char *ptx = "";
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        if (part.kind == GT_PART_DEBUG_PTX)
            ptx = part.bytes;
        else if (part.kind == GT_PART_WARNINGS && part.size && strstr(ptx, ".callprototype"))
            add_host_calls(warning, part.bytes);
    }
    if (warning->size)
        gt_text_add(warning, "On a device that is a call through a null pointer, and the optimiser "
                             "drops the code that leads to it. Call a __device__ function, or put "
                             "the call under #ifndef __CUDA_ARCH__");
}

/* warning = file "(" line "): warning #549-D: variable " '"' name '"' ... ["detected during" ...]
 */
bool gt_diagnostics_next_unset_warning(const char *log, gt_unset_warning *warning) {
    static const char marker[] = "): warning #", unset[] = "549-D: variable \"";
    for (const char *at = warning->variable ? warning->variable : log; (at = strstr(at, marker));
         at++) {
        const char *file = line_start(log, at), *number = at + strlen(marker);
        const char *position = memrchr(file, '(', (size_t)(at - file));
        bool is_division =
            gt_text_starts_with(number, "39-D") || gt_text_starts_with(number, "179-D");
        if (!position || !(is_division || gt_text_starts_with(number, unset)))
            continue;
        const char *name = is_division ? number : number + strlen(unset);
        const char *next = strstr(name, "): warning"), *instance = strstr(name, "detected during");
        *warning = (gt_unset_warning){file,
                                      name,
                                      (int)(position - file),
                                      is_division ? 0 : (int)strcspn(name, "\":\n"),
                                      strtoul(position + 1, NULL, 10),
                                      is_division,
                                      instance && (!next || instance < next)};
        return true;
    }
    return false;
}
