#include "compile/source/options.h"

#include "base/process.h"
#include "compile/source/cpp_lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef enum {
    DEFINE,
    UNDEFINE,
    FOLDER,
    QUOTE_FOLDER,
    INCLUDE,
    ARCHITECTURE,
    CODE,
    ARCHITECTURE_AND_CODE,
    STANDARD,
    LANGUAGE,
    COMMON, /* passed on to both compilers */
    NVCC_ONLY,
    HOST_OPTIONS,
    LINKER_OPTIONS,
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
} option_kind;

typedef struct {
    const char *short_name, *long_name;
    bool has_value;
    option_kind kind;
} known_option;

static const known_option known_options[] = {
    {"-D", "--define-macro", true, DEFINE},
    {"-U", "--undefine-macro", true, UNDEFINE},
    {"-I", "--include-path", true, FOLDER},
    {"-isystem", "--system-include", true, FOLDER},
    {"-iquote", "-iquote", true, QUOTE_FOLDER},
    {"-include", "--pre-include", true, INCLUDE},
    {"-arch", "--gpu-architecture", true, ARCHITECTURE},
    {"-gencode", "--generate-code", true, ARCHITECTURE_AND_CODE},
    {"-code", "--gpu-code", true, CODE},
    {"-std", "--std", true, STANDARD},
    {"-maxrregcount", "--maxrregcount", true, COMMON},
    {"-Xptxas", "--ptxas-options", true, COMMON},
    {"-Xcicc", "-Xcicc", true, COMMON},
    {"-Xcudafe", "-Xcudafe", true, COMMON},
    {"-Xfatbin", "-Xfatbin", true, NVCC_ONLY},
    {"-Xnvlink", "--nvlink-options", true, NVCC_ONLY},
    {"-Xcompiler", "--compiler-options", true, HOST_OPTIONS},
    {"-Xlinker", "--linker-options", true, LINKER_OPTIONS},
    {"-forward-unknown-to-host-compiler", "--forward-unknown-to-host-compiler", false, NVCC_ONLY},
    {"-keep", "--keep", false, IGNORED},
    {"-keep-dir", "--keep-dir", true, IGNORED},
    {"-save-temps", "--save-temps", false, IGNORED},
    {"-cudart", "--cudart", true, IGNORED},
    {"-nvcc", "--nvcc", false, USE_NVCC},
    {"-x", "--x", true, LANGUAGE},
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

gt_define *gt_options_find_define(const gt_options *options, const char *name, size_t size) {
    GT_EACH_ITEM (gt_define, define, options->defines)
        if (strncmp(define->name, name, size) == 0 && define->name[size] == '\0')
            return define;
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
                        .is_macro = !is_constant || (earlier && earlier->is_macro)};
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

/* Adds the architectures in a value such as "sm_90" to `names`. For -gencode, `names` is NULL, and
 * the keys in "arch=compute_80,code=[sm_80,sm_86]" choose the list. */
static gt_status add_architectures(gt_options *options, gt_arena *arena, gt_strings *names,
                                   const char *value, gt_error *error) {
    static const char separators[] = "=,[]\"\\ ";
    bool has_keys = !names;
    const char *next = value;
    for (size_t size; *(next += strspn(next, separators)); next += size) {
        size = strcspn(next, separators);
        const char *word = gt_arena_copy(arena, next, size);
        bool is_key = has_keys && next[size] == '=';
        if (is_key)
            names = strcmp(word, "arch") == 0   ? &options->architectures
                    : strcmp(word, "code") == 0 ? &options->codes
                                                : NULL;
        if (!names)
            return GT_FAIL(error, GT_ERROR_ARGUMENT,
                           "-gencode takes a value such as arch=compute_80,code=sm_80, not %s",
                           value);
        if (!is_key && !gt_cpp_word_is(word, " native all all-major "))
            (void)GT_LIST_ADD(arena, *names, word);
    }
    return GT_OK;
}

gt_strings gt_options_split(gt_arena *arena, const char *text) {
    gt_strings words = {0};
    while (*(text += strspn(text, ", "))) {
        const char *ends = gt_text_starts_with(text, "-Wl,") ? " " : ", ";
        gt_text word = {0};
        for (; *text && !strchr(ends, *text); text++) {
            text += gt_text_starts_with(text, "\\,");
            gt_text_append(&word, text, 1);
        }
        (void)GT_LIST_ADD(arena, words, gt_arena_take(arena, &word));
    }
    return words;
}

/* The compilers run in another folder, so they need absolute paths. A symbolic link is not
 * resolved, since a compiler may act on the name that it is called by. */
static const char *absolute(gt_arena *arena, const char *path) {
    char folder[PATH_MAX];
    return *path != '/' && getcwd(folder, sizeof folder)
               ? gt_arena_format(arena, "%s/%s", folder, path)
               : path;
}

/* Options that strip the library are dropped, since signatures are read from its symbols. */
static void add_linker_options(gt_options *options, gt_arena *arena, const char *value) {
    gt_strings words = gt_options_split(arena, value);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strcasecmp(word, "-s") == 0 || gt_text_starts_with(word, "--strip-"))
            continue;
        if (gt_text_starts_with(word, "-L") && word[2]) {
            gt_options_add_existing_folder(options, arena, &options->library_folders, word + 2);
            word = gt_arena_format(arena, "-L%s", absolute(arena, word + 2));
        }
        (void)GT_LIST_ADD(arena, options->linker, "-Xlinker");
        (void)GT_LIST_ADD(arena, options->linker,
                          *word != '-' && access(word, F_OK) == 0 ? absolute(arena, word) : word);
    }
}

/* A header folder given through -Xcompiler is searched like one given with -I. */
static void add_host_options(gt_options *options, gt_arena *arena, const char *value) {
    gt_strings words = gt_options_split(arena, value);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if ((strcmp(word, "-I") == 0 || strcmp(word, "-isystem") == 0) && i + 1 < words.count)
            gt_options_add_header_folder(options, arena, words.items[i + 1]);
        else if (gt_text_starts_with(word, "-I") && word[2])
            gt_options_add_header_folder(options, arena, word + 2);
        if (gt_text_starts_with(word, "-Wl,"))
            add_linker_options(options, arena, word + strlen("-Wl,"));
        else if (strcmp(word, "-s") != 0)
            (void)GT_LIST_ADD(arena, options->host, word);
    }
}

/* nvcc preprocesses device code with the host compiler, so these host options affect it too. */
static bool reaches_device_code(const char *host_options) {
    return strstr(host_options, "-D") || strstr(host_options, "-U") || strstr(host_options, "-I") ||
           strstr(host_options, "-i") || strstr(host_options, "signed-char");
}

/* nvcc knows neither the GNU dialects nor the names that the standards had as drafts. */
static void set_standard(gt_options *options, gt_arena *arena, const char *value) {
    static const char *const drafts[][2] = {{"0x", "11"}, {"1y", "14"}, {"1z", "17"}, {"2a", "20"}};
    const char *year = strstr(value, "++");
    *(year ? &options->cpp_standard : &options->c_standard) =
        gt_arena_format(arena, "-std=%s", value);
    if (!year)
        return;
    year += strlen("++");
    for (size_t i = 0; i < sizeof drafts / sizeof *drafts; i++)
        year = strcmp(year, drafts[i][0]) ? year : drafts[i][1];
    size_t kept = 0;
    GT_EACH_ITEM (const char *const, option, options->common)
        if (!gt_text_starts_with(*option, "--std="))
            options->common.items[kept++] = *option;
    options->common.count = kept;
    (void)GT_LIST_ADD(arena, options->common, gt_arena_format(arena, "--std=c++%s", year));
}

/* `value` lives in the arena. */
static gt_status apply(gt_options *options, gt_arena *arena, const known_option *option,
                       const char *value, gt_error *error) {
    const char *spelling =
        gt_arena_format(arena, "%s%s%s", option->long_name, option->has_value ? "=" : "", value);
    const char *equals = strchrnul(value, '=');
    switch (option->kind) {
    case DEFINE:
        return gt_options_define(options, arena,
                                 gt_arena_copy(arena, value, (size_t)(equals - value)),
                                 *equals ? equals + 1 : "1", false, error);
    case UNDEFINE:
        undefine(options, value);
        /* fall through */
    case COMMON:
        (void)GT_LIST_ADD(arena, options->common, spelling);
        break;
    case FOLDER:
        gt_options_add_header_folder(options, arena, value);
        break;
    case QUOTE_FOLDER:
        gt_options_add_existing_folder(options, arena, &options->quote_folders, value);
        break;
    case INCLUDE:
        (void)GT_LIST_ADD(arena, options->first_includes, value);
        break;
    case ARCHITECTURE:
        return add_architectures(options, arena, &options->architectures, value, error);
    case CODE:
        return add_architectures(options, arena, &options->codes, value, error);
    case ARCHITECTURE_AND_CODE:
        return add_architectures(options, arena, NULL, value, error);
    case STANDARD:
        set_standard(options, arena, value);
        break;
    case LANGUAGE:
        options->is_all_cuda = strcmp(value, "cu") == 0;
        break;
    case HOST_OPTIONS:
        options->prefers_nvcc |= reaches_device_code(value);
        add_host_options(options, arena, value);
        /* fall through */
    case NVCC_ONLY:
        (void)GT_LIST_ADD(arena, options->nvcc_only, spelling);
        break;
    case LINKER_OPTIONS:
        add_linker_options(options, arena, value);
        break;
    case HOST_COMPILER:
        options->host_compiler = strchr(value, '/') ? absolute(arena, value) : value;
        break;
    case HOST_OPTIMISATION:
        options->host_optimisation =
            gt_arena_format(arena, "-O%c", isdigit((unsigned char)*value) ? *value : '3');
        break;
    case LIBRARY:
        (void)GT_LIST_ADD(arena, options->libraries, value);
        break;
    case LIBRARY_FOLDER:
        gt_options_add_existing_folder(options, arena, &options->library_folders, value);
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

/* The end of the first item in a list of values. nvcc splits at commas and NVRTC does not, so this
 * splits "A=1,B=2", but neither "T=pair<int,int>" nor a path that exists. */
static const char *item_end(option_kind kind, const char *value) {
    if (kind == FOLDER || kind == QUOTE_FOLDER || kind == UNDEFINE || kind == INCLUDE ||
        kind == LIBRARY || kind == LIBRARY_FOLDER)
        return access(value, F_OK) == 0 ? strchr(value, '\0') : strchrnul(value, ',');
    int depth = 0;
    bool quoted = false;
    for (; *value; value++) {
        quoted ^= *value == '"';
        depth += (strchr("(<[{", *value) != NULL) - (strchr(")>]}", *value) != NULL);
        size_t name_size = *value == ',' ? identifier_size(value + 1) : 0;
        if (kind == DEFINE && name_size && strchr("=,", value[1 + name_size]) && !quoted &&
            depth <= 0)
            break;
    }
    return value;
}

/* What follows `name` and its "=" or " " in `word`. NULL if the word is another option. */
static const char *after_name(const char *word, const char *name, bool has_value) {
    if (!gt_text_starts_with(word, name))
        return NULL;
    const char *rest = word + strlen(name);
    if (has_value && (*rest == '=' || *rest == ' '))
        return rest + 1;
    return *rest ? NULL : rest;
}

static const known_option *recognise(const char *word, const char **value) {
    const known_option *end = known_options + sizeof known_options / sizeof *known_options;
    for (const known_option *option = known_options; option < end; option++)
        if ((*value = after_name(word, option->short_name, option->has_value)) ||
            (*value = after_name(word, option->long_name, option->has_value)))
            return option;
    /* A one-letter option's value may follow directly, as in -DN=4. -Ofc is another option. */
    for (const known_option *option = known_options; option < end; option++) {
        if (strchr("DUILlO", option->short_name[1]) && !option->short_name[2] &&
            gt_text_starts_with(word, option->short_name) && !gt_text_starts_with(word, "-Ofc")) {
            *value = word + 2;
            return option;
        }
    }
    return NULL;
}

/* nvcc puts the options that it is given into shell commands without quoting them. */
static gt_status check_for_shell(const gt_strings *forwarded, gt_error *error) {
    for (size_t i = 0; i < forwarded->count; i++) {
        const char *option = forwarded->items[i], *found = strpbrk(option, GT_SHELL_CHARACTERS);
        while (found && gt_text_starts_with(found, "\\,")) /* nvcc's own escape */
            found = strpbrk(found + 1, GT_SHELL_CHARACTERS);
        if (found)
            return GT_FAIL(error, GT_ERROR_ARGUMENT,
                           "the option %s has the character %c, and nvcc would hand it to a shell. "
                           "Give a macro as -D or in defines, and a folder as -I or -L",
                           option, *found);
    }
    return GT_OK;
}

/* nvcc can be told to forward unknown options to the host compiler. Linking needs some too. */
static void add_unknown(gt_options *options, gt_arena *arena, const char *word) {
    if (gt_text_starts_with(word, "-fopenmp"))
        (void)GT_LIST_ADD(arena, options->linker, word);
    if (gt_text_starts_with(word, "-Wl,"))
        add_linker_options(options, arena, word + strlen("-Wl,"));
    else if (*word)
        (void)GT_LIST_ADD(arena, options->common, word);
}

gt_status gt_options_parse(gt_options *options, gt_arena *arena, const gt_strings *words,
                           gt_error *error) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value;
        const known_option *option = recognise(word, &value);
        if (!option) {
            add_unknown(options, arena, gt_arena_string(arena, word));
            continue;
        }
        if (option->has_value && !*value) {
            if (++i == words->count)
                return GT_FAIL(error, GT_ERROR_ARGUMENT, "the option %s needs a value", word);
            value = words->items[i];
        }
        do {
            const char *end = item_end(option->kind, value);
            GT_TRY(apply(options, arena, option, gt_arena_copy(arena, value, (size_t)(end - value)),
                         error));
            value = end + (*end == ',');
        } while (*value);
    }
    if (options->host_compiler)
        (void)GT_LIST_ADD(arena, options->nvcc_only,
                          gt_arena_format(arena, "--compiler-bindir=%s", options->host_compiler));
    GT_TRY(check_for_shell(&options->common, error));
    return check_for_shell(&options->nvcc_only, error);
}

static void add_once(gt_arena *arena, gt_strings *list, const char *word) {
    GT_EACH_ITEM (const char *const, each, *list)
        if (strcmp(*each, word) == 0)
            return;
    (void)GT_LIST_ADD(arena, *list, word);
}

/* A project links with its C++ compiler. */
void gt_options_merge(gt_options *module, gt_arena *arena, const gt_options *command) {
    module->relocatable |= command->relocatable;
    if (command->host_compiler && (!module->host_compiler || command->language == GT_LANGUAGE_CPP))
        module->host_compiler = command->host_compiler;
    GT_EACH_ITEM (const char *const, folder, command->system_folders)
        add_once(arena, &module->system_folders, *folder);
    GT_EACH_ITEM (const char *const, folder, command->cutlass_folders)
        add_once(arena, &module->cutlass_folders, *folder);
    GT_EACH_ITEM (const char *const, option, command->host)
        if (gt_text_starts_with(*option, "-fopenmp") || gt_text_starts_with(*option, "-stdlib=") ||
            gt_text_starts_with(*option, "--sysroot="))
            add_once(arena, &module->host, *option);
}
