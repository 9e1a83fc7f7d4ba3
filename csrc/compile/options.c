#include "compile/options.h"

#include "base/file.h"
#include "base/process.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum {
    DEFINE,
    UNDEFINE,
    FOLDER,
    INCLUDE,
    ARCHITECTURE,
    COMMON,
    NVCC_ONLY,
    HOST_OPTIONS,
    HOST_COMPILER,
    HOST_OPTIMISATION,
    LIBRARY,
    LIBRARY_FOLDER,
    USE_NVCC,
    RELOCATABLE,
    DEBUG,
    OPTIONS_FILE,
    IGNORED, /* changes nothing in device code */
    REFUSED, /* would change what the compiler produces */
} meaning;

typedef struct {
    const char *short_name, *long_name;
    bool has_value;
    meaning meaning;
} known_option;

static const known_option known[] = {
    {"-D", "--define-macro", true, DEFINE},
    {"-U", "--undefine-macro", true, UNDEFINE},
    {"-I", "--include-path", true, FOLDER},
    {"-isystem", "--system-include", true, FOLDER},
    {"-include", "--pre-include", true, INCLUDE},
    {"-arch", "--gpu-architecture", true, ARCHITECTURE},
    {"-gencode", "--generate-code", true, ARCHITECTURE},
    {"-code", "--gpu-code", true, IGNORED},
    {"-std", "--std", true, COMMON},
    {"-maxrregcount", "--maxrregcount", true, COMMON},
    {"-Xptxas", "--ptxas-options", true, COMMON},
    {"-Xcompiler", "--compiler-options", true, HOST_OPTIONS},
    {"-nvcc", "--nvcc", false, USE_NVCC},
    {"-x", "--x", true, IGNORED},
    {"-ccbin", "--compiler-bindir", true, HOST_COMPILER},
    {"-L", "--library-path", true, LIBRARY_FOLDER},
    {"-l", "--library", true, LIBRARY},
    {"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", false, NVCC_ONLY},
    {"-extended-lambda", "--extended-lambda", false, NVCC_ONLY},
    {"-expt-extended-lambda", "--expt-extended-lambda", false, NVCC_ONLY},
    {"-lineinfo", "--generate-line-info", false, IGNORED},
    {"-O", "--optimize", true, HOST_OPTIMISATION},
    {"-g", "--debug", false, IGNORED},
    {"-rdc", "--relocatable-device-code", true, RELOCATABLE},
    {"-dc", "--device-c", false, RELOCATABLE},
    {"-G", "--device-debug", false, DEBUG},
    {"-o", "--output-file", true, REFUSED},
    {"-c", "--compile", false, REFUSED},
    {"-E", "--preprocess", false, REFUSED},
    {"-ptx", "--ptx", false, REFUSED},
    {"-cubin", "--cubin", false, REFUSED},
    {"-fatbin", "--fatbin", false, REFUSED},
    {"-dlto", "--dlink-time-opt", false, REFUSED},
    {"-optf", "--options-file", true, OPTIONS_FILE},
};

enum { KNOWN_COUNT = sizeof known / sizeof *known };

gt_define *gt_options_find_define(const gt_options *options, const char *name, size_t size) {
    for (size_t i = 0; i < options->defines.count; i++) {
        gt_define *define = &options->defines.items[i];
        if (strncmp(define->name, name, size) == 0 && define->name[size] == '\0')
            return define;
    }
    return NULL;
}

/* The length of the identifier that `text` starts with, or 0 if there is none. */
static size_t identifier_size(const char *text) {
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return isdigit((unsigned char)*text) ? 0 : size;
}

gt_status gt_options_define(gt_options *options, gt_arena *arena, const char *name,
                            const char *value, bool is_constant, gt_error *error) {
    size_t size = identifier_size(name);
    if (size == 0 || (name[size] && name[size] != '(') || strchr(name, '\n'))
        return GT_FAIL(error, GT_ERROR_ARGUMENT,
                       "'%s' cannot be a macro's name: use letters, digits and underscores", name);
    gt_define *earlier = gt_options_find_define(options, name, size);
    gt_define define = {gt_arena_copy(arena, name, size), gt_arena_string(arena, name + size),
                        gt_arena_string(arena, value), is_constant,
                        !is_constant || (earlier && earlier->is_macro)};
    if (earlier)
        *earlier = define;
    else
        (void)GT_LIST_ADD(arena, options->defines, define);
    return GT_OK;
}

static void undefine(gt_options *options, const char *name) {
    gt_define *define = gt_options_find_define(options, name, strlen(name));
    if (define) {
        gt_define *end = options->defines.items + --options->defines.count;
        memmove(define, define + 1, (size_t)(end - define) * sizeof *define);
    }
}

void gt_options_add_folder(gt_options *options, gt_arena *arena, const char *folder) {
    static const char *const system_headers[] = {"crt/host_defines.h", "cuda_runtime_api.h",
                                                 "cuda/std/version", "stdc-predef.h"};
    char path[PATH_MAX];
    gt_sightings_add(&options->folders_seen, arena, folder);
    if (!realpath(folder, path))
        return;
    bool is_system = false;
    for (size_t i = 0; i < sizeof system_headers / sizeof *system_headers; i++)
        is_system |= gt_file_exists(gt_arena_format(arena, "%s/%s", path, system_headers[i]));
    gt_strings *folders = is_system ? &options->system_folders : &options->user_folders;
    (void)GT_LIST_ADD(arena, *folders, gt_arena_string(arena, path));
}

/* Takes every sm_NN and compute_NN in "sm_90", or in "arch=compute_80,code=[sm_80,sm_86]". */
static void add_architectures(gt_options *options, gt_arena *arena, const char *value) {
    static const char separators[] = "=,[]\"\\ ";
    for (size_t size; *(value += strspn(value, separators)); value += size) {
        size = strcspn(value, separators);
        const char *word = gt_arena_copy(arena, value, size);
        if (value[size] != '=' && strcmp(word, "native") != 0 && !gt_text_starts_with(word, "all"))
            (void)GT_LIST_ADD(arena, options->architectures, word);
    }
}

void gt_options_split(gt_strings *words, gt_arena *arena, const char *text) {
    for (size_t size; *(text += strspn(text, ", ")); text += size) {
        size = strcspn(text, gt_text_starts_with(text, "-Wl,") ? " " : ", ");
        (void)GT_LIST_ADD(arena, *words, gt_arena_copy(arena, text, size));
    }
}

static void add_library_folder(gt_options *options, gt_arena *arena, const char *folder) {
    char path[PATH_MAX];
    gt_sightings_add(&options->folders_seen, arena, folder);
    if (realpath(folder, path))
        (void)GT_LIST_ADD(arena, options->library_folders, gt_arena_string(arena, path));
}

/* nvcc has the host's compiler preprocess device code too. */
static bool reaches_device_code(const char *host_options) {
    return strstr(host_options, "-D") || strstr(host_options, "-U") || strstr(host_options, "-I") ||
           strstr(host_options, "-i") || strstr(host_options, "signed-char");
}

static gt_status apply(gt_options *options, gt_arena *arena, const known_option *option,
                       const char *value, gt_error *error) {
    const char *spelt =
        gt_arena_format(arena, "%s%s%s", option->long_name, option->has_value ? "=" : "", value);
    const char *equals = strchrnul(value, '=');
    switch (option->meaning) {
    case DEFINE:
        return gt_options_define(options, arena,
                                 gt_arena_copy(arena, value, (size_t)(equals - value)),
                                 *equals ? equals + 1 : "1", false, error);
    case UNDEFINE:
        undefine(options, value);
        (void)GT_LIST_ADD(arena, options->common, spelt);
        break;
    case FOLDER:
        gt_options_add_folder(options, arena, value);
        break;
    case INCLUDE:
        (void)GT_LIST_ADD(arena, options->first_includes, gt_arena_string(arena, value));
        break;
    case ARCHITECTURE:
        add_architectures(options, arena, value);
        break;
    case COMMON:
        (void)GT_LIST_ADD(arena, options->common, spelt);
        break;
    case HOST_OPTIONS:
        options->prefers_nvcc |= reaches_device_code(value);
        gt_options_split(&options->host, arena, value);
        (void)GT_LIST_ADD(arena, options->nvcc_only, spelt);
        break;
    case HOST_COMPILER:
        options->host_compiler = gt_arena_string(arena, value);
        (void)GT_LIST_ADD(arena, options->nvcc_only, spelt);
        break;
    case HOST_OPTIMISATION:
        options->host_optimisation =
            gt_arena_format(arena, "-O%c", isdigit((unsigned char)*value) ? *value : '3');
        break;
    case LIBRARY:
        (void)GT_LIST_ADD(arena, options->libraries, gt_arena_string(arena, value));
        break;
    case LIBRARY_FOLDER:
        add_library_folder(options, arena, value);
        break;
    case NVCC_ONLY:
        (void)GT_LIST_ADD(arena, options->nvcc_only, spelt);
        break;
    case USE_NVCC:
        options->needs_nvcc = true;
        break;
    case RELOCATABLE:
        options->relocatable = strcmp(value, "false") != 0;
        break;
    case DEBUG:
        options->debug = true;
        break;
    case IGNORED:
        break;
    case OPTIONS_FILE:
        return GT_FAIL(error, GT_ERROR_ARGUMENT,
                       "pass the options in %s themselves: gputest must know them all", value);
    case REFUSED:
        return GT_FAIL(error, GT_ERROR_ARGUMENT,
                       "leave out the option %s: gputest chooses what the compiler produces",
                       option->short_name);
    }
    return GT_OK;
}

static bool starts_definition(const char *text) {
    size_t size = identifier_size(text);
    return size && strchr("=,", text[size]);
}

/* nvcc splits these options' values at commas, and NVRTC does not. So split where it makes sense:
 * in "A=1,B=2", but not in "T=pair<int,int>" or in the name of a folder that exists. */
static const char *item_end(meaning kind, const char *value) {
    if (kind == FOLDER || kind == UNDEFINE || kind == INCLUDE || kind == LIBRARY ||
        kind == LIBRARY_FOLDER)
        return access(value, F_OK) == 0 ? strchr(value, '\0') : strchrnul(value, ',');
    int depth = 0;
    bool quoted = false;
    for (; *value; value++) {
        quoted ^= *value == '"';
        depth += (strchr("(<[{", *value) != NULL) - (strchr(")>]}", *value) != NULL);
        if (kind == DEFINE && *value == ',' && !quoted && depth <= 0 &&
            starts_definition(value + 1))
            break;
    }
    return value;
}

/* What follows `name` in `word`, less a separator; NULL if the word is another option. */
static const char *after_name(const char *word, const char *name, bool has_value) {
    if (!gt_text_starts_with(word, name))
        return NULL;
    const char *rest = word + strlen(name);
    if (has_value && (*rest == '=' || *rest == ' '))
        return rest + 1;
    return *rest ? NULL : rest;
}

static const known_option *recognise(const char *word, const char **value) {
    for (const known_option *option = known; option < known + KNOWN_COUNT; option++)
        if ((*value = after_name(word, option->short_name, option->has_value)) ||
            (*value = after_name(word, option->long_name, option->has_value)))
            return option;
    /* A one-letter option may touch its value, as in -DN=4. No other option starts with these. */
    for (const known_option *option = known; option < known + KNOWN_COUNT; option++) {
        if (strchr("DUILlO", option->short_name[1]) && !option->short_name[2] &&
            gt_text_starts_with(word, option->short_name) && !gt_text_starts_with(word, "-Ofc")) {
            *value = word + 2;
            return option;
        }
    }
    return NULL;
}

/* nvcc joins these into commands for a shell, with no quoting. */
static gt_status check_for_shell(const gt_strings *passed_on, gt_error *error) {
    for (size_t i = 0; i < passed_on->count; i++) {
        const char *option = passed_on->items[i], *found = strpbrk(option, GT_SHELL_CHARACTERS);
        if (found)
            return GT_FAIL(error, GT_ERROR_ARGUMENT,
                           "the option %s has the character %c, and nvcc would hand it to a shell. "
                           "Give a macro as -D or in defines, and a folder as -I or -L",
                           option, *found);
    }
    return GT_OK;
}

gt_status gt_options_parse(gt_options *options, gt_arena *arena, const gt_strings *words,
                           gt_error *error) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value;
        const known_option *option = recognise(word, &value);
        if (!option) {
            if (*word)
                (void)GT_LIST_ADD(arena, options->common, gt_arena_string(arena, word));
            continue;
        }
        if (option->has_value && !*value) {
            if (++i == words->count)
                return GT_FAIL(error, GT_ERROR_ARGUMENT, "the option %s needs a value", word);
            value = words->items[i];
        }
        do {
            const char *end = item_end(option->meaning, value);
            GT_TRY(apply(options, arena, option, gt_arena_copy(arena, value, (size_t)(end - value)),
                         error));
            value = end + (*end == ',');
        } while (*value);
    }
    GT_TRY(check_for_shell(&options->common, error));
    return check_for_shell(&options->nvcc_only, error);
}
