#include "builder/predefined.h"

#include "builder/nvcc.h"
#include "compile/scanner.h"

#include <ctype.h>
#include <string.h>

/* No name of a macro, or one that the two compilers agree on. */
#define SAME_FOR_BOTH                                                                              \
    " defined true false and or not __cplusplus __CUDACC__ __CUDA_ARCH__ __CUDA_ARCH_LIST__ "      \
    "__CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ CUDA_VERSION NDEBUG __has_include "

/* It includes each header that NVRTC has a stand-in for. */
static const char LISTING_UNIT[] = "#include <cfloat>\n#include <climits>\n#include <cmath>\n"
                                   "#include <cstdint>\n#include <cstdio>\n#include <cstdlib>\n"
                                   "#include <cstring>\n#include <limits>\n#include <cuda.h>\n";

/* `test` is the word after a #. A library's own macros start with an underscore. */
static bool is_include_guard(gt_lexeme test) {
    gt_lexeme name = gt_scanner_token(test.end);
    gt_lexeme hash = gt_scanner_token(gt_scanner_skip_idle(name.end));
    gt_lexeme define = gt_scanner_token(hash.end), defined = gt_scanner_token(define.end);
    return gt_lexeme_is(test, " ifndef ") && *name.start != '_' &&
           gt_lexeme_is(define, " define ") && *gt_scanner_token(defined.end).start == '\n' &&
           defined.end - defined.start == name.end - name.start &&
           memcmp(defined.start, name.start, (size_t)(name.end - name.start)) == 0;
}

static void add_tested(const gt_options *options, const char *text, gt_strings *names,
                       gt_arena *arena) {
    bool is_condition = false;
    gt_lexeme previous = {text, text};
    for (gt_lexeme token; *(token = gt_scanner_token(previous.end)).start; previous = token) {
        size_t size = (size_t)(token.end - token.start);
        if (*token.start == '\n')
            is_condition = false;
        else if (*previous.start == '#' && !is_condition)
            is_condition = gt_lexeme_is(token, " if ifdef ifndef elif elifdef elifndef ") &&
                           !is_include_guard(token);
        else if (is_condition && (isalpha((unsigned char)*token.start) || *token.start == '_') &&
                 !gt_lexeme_is(token, SAME_FOR_BOTH) &&
                 !gt_options_find_define(options, token.start, size))
            (void)GT_LIST_ADD(arena, *names, gt_arena_copy(arena, token.start, size));
    }
}

static gt_digest key_of(const gt_recipe *recipe) {
    const gt_options *options = &recipe->program->options;
    gt_digest key = recipe->toolkit->digest;
    gt_hash_add_string(&key, GT_ARTIFACT_FORMAT);
    gt_hash_add_string(&key, LISTING_UNIT);
    gt_hash_add(&key, &recipe->environment, sizeof recipe->environment);
    gt_hash_add(&key, &options->debug, sizeof options->debug);
    gt_hash_add_string(&key, recipe->target.architecture);
    gt_hash_add_string(&key, options->host_optimisation ? options->host_optimisation : "");
    const gt_strings *lists[] = {&options->common, &options->nvcc_only, &options->system_folders};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            gt_hash_add_string(&key, lists[i]->items[j]);
    return key;
}

/* Leaves `listing` empty if nvcc fails. */
static void list_macros(const gt_compilation *compilation, gt_text *listing) {
    gt_compilation own = *compilation;
    own.units.items = &(gt_unit){own.units.items[0].source, GT_LANGUAGE_CUDA, LISTING_UNIT};
    own.units.count = 1;
    gt_workshop shop;
    gt_text log = {0};
    gt_error error;
    if (gt_workshop_open(&shop, &own, &error) == GT_OK) {
        gt_nvcc_start(&shop);
        gt_workshop_add(&shop, gt_nvcc_architecture(&shop), "-E", "-Xcompiler=-dM", "-o", "macros",
                        NULL);
        gt_nvcc_read_unit(&shop, 0);
        if (gt_workshop_run(&shop, &log, &error) == GT_OK)
            gt_workshop_read(&shop, "macros", listing, &error);
    }
    gt_workshop_close(&shop);
    gt_text_free(&log);
}

static bool is_listed(const char *listing, const char *name, gt_arena *arena) {
    return strstr(listing, gt_arena_format(arena, "#define %s ", name)) ||
           strstr(listing, gt_arena_format(arena, "#define %s(", name));
}

bool gt_predefined_are_tested(const gt_compilation *compilation, const gt_recipe *recipe) {
    const gt_program *program = recipe->program;
    gt_arena arena = {0};
    gt_strings names = {0};
    for (size_t i = 0; i < program->files.count; i++)
        add_tested(&program->options, program->files.items[i].written, &names, &arena);
    gt_text listing = {0};
    if (names.count && !gt_cache_load(&recipe->cache, key_of(recipe), &listing)) {
        gt_text_free(&listing);
        list_macros(compilation, &listing);
        if (listing.size && !listing.failed)
            gt_cache_store(&recipe->cache, key_of(recipe), &listing);
    }
    bool is_tested = false;
    for (size_t i = 0; !is_tested && i < names.count; i++)
        is_tested = gt_text_starts_with(names.items[i], "__CUDACC_RTC") ||
                    is_listed(gt_text_string(&listing), names.items[i], &arena);
    gt_text_free(&listing);
    gt_arena_free(&arena);
    return is_tested;
}
