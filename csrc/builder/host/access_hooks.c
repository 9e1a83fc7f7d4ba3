#include "builder/host/access_hooks.h"

#include "builder/host/libraries.h"
#include "compile/source/cpp_lexer.h"

#include <stdlib.h>
#include <string.h>

#define MACROS "gputest-macros.h"
#define SPECS "gputest-hooks.specs"
#define SCRIPT "gputest-hooks.sed"

/* The compiler would expand some calls of the builtins after it has added the hooks, and
 * _FORTIFY_SOURCE, which Ubuntu's g++ defines, turns memcpy into such a call. g++ would delete an
 * empty loop that waits on a plain read. */
#define COMMON_OPTIONS                                                                             \
    "-fsanitize=thread,-fno-builtin-memcpy,-fno-builtin-memmove,-fno-builtin-memset,"              \
    "-fno-builtin-memcmp,-U_FORTIFY_SOURCE,"
#define ANY_GCC_OPTIONS COMMON_OPTIONS "-U__SANITIZE_THREAD__,"
#define GCC_OPTIONS                                                                                \
    ANY_GCC_OPTIONS                                                                                \
    "--param=tsan-distinguish-volatile=1,--param=tsan-instrument-func-entry-exit=0,"               \
    "-Wno-tsan,-fno-finite-loops"
#define OLD_GCC_OPTIONS ANY_GCC_OPTIONS "-dP,-specs=" SPECS
#define CLANG_OPTIONS                                                                              \
    COMMON_OPTIONS "-mllvm,-tsan-distinguish-volatile,-fno-sanitize-thread-func-entry-exit,"       \
                   "-Qunused-arguments"

/* The starts of names. A graph's copy can use pageable memory after its launch has returned. */
static const char *const sharing_names[] = {
    "cudaMallocHost", "cudaHostAlloc", "cudaHostRegister", "cudaMallocManaged",
    "__cudaRegisterManagedVar", "cudaMemPoolCreate", "cudaMemGetDefaultMemPool",
    "cudaMemGetMemPool", "cudaLaunchHostFunc", "cudaStreamAddCallback", "cudaGraphLaunch",
    /* These only improve the guess. */
    "managed", "universal_", "pinned_allocator", NULL};

/* With both, we must see the atomics that order one thread's streams after another's. */
static const char *const thread_names[] = {"pthread_create", "_ZNSt6thread15_M_start_thread",
                                           "GOMP_parallel",
                                           /* These only improve the guess. */
                                           "join", "jthread", "omp", NULL};
static const char *const stream_names[] = {"cudaStream", "cudaLaunchKernel_ptsz",
                                           "__cudaLaunchKernel_ptsz", NULL};

static const char *const openmp_names[] = {"GOMP_", "omp_", "__kmpc_", NULL};
/* Those that cudart/openmp_watch.cpp wraps, and those that order nothing. */
static const char known_openmp[] =
    " GOMP_parallel GOMP_parallel_sections GOMP_parallel_loop_nonmonotonic_dynamic GOMP_barrier "
    "GOMP_loop_end GOMP_sections_end GOMP_critical_start GOMP_critical_end "
    "GOMP_critical_name_start GOMP_critical_name_end GOMP_atomic_start GOMP_atomic_end "
    "omp_set_lock omp_unset_lock omp_init_lock omp_destroy_lock GOMP_single_start "
    "GOMP_loop_nonmonotonic_dynamic_start GOMP_loop_nonmonotonic_dynamic_next GOMP_loop_end_nowait "
    "GOMP_parallel_loop_dynamic GOMP_loop_dynamic_start GOMP_loop_dynamic_next "
    "GOMP_sections_start GOMP_sections_next GOMP_sections_end_nowait omp_get_thread_num "
    "omp_get_num_threads omp_get_max_threads omp_get_num_procs omp_get_wtime omp_set_num_threads "
    "omp_set_dynamic omp_in_parallel ";

/* Besides variables, these leave something that belongs to one build. */
static const char *const stateful_names[] = {"virtual",
                                             "cudaFuncSetAttribute",
                                             "cudaKernelSetAttribute",
                                             "cudaDeviceSetMemPool",
                                             "cudaGetSymbolAddress",
                                             NULL};

static bool starts_with_any(const char *word, const char *const *starts) {
    while (*starts && !gt_text_starts_with(word, *starts))
        starts++;
    return *starts;
}

static bool has_any(const gt_strings *words, const char *const *starts) {
    GT_EACH_ITEM (const char *const, word, *words)
        if (starts_with_any(*word, starts))
            return true;
    return false;
}

static bool needs_hooks(const gt_strings *words) {
    return has_any(words, sharing_names) ||
           (has_any(words, thread_names) && has_any(words, stream_names));
}

/* Any other type may be a name for a pointer. The last token may be the parameter's own name. */
static bool is_number(const char *parameter) {
    static const char words[] =
        " const unsigned signed bool char short int long float double size_t & ";
    gt_cpp_token token = gt_cpp_token_at(parameter);
    bool has_type = false;
    for (; gt_cpp_is(token, words); token = gt_cpp_token_at(token.end))
        has_type |= !gt_cpp_is(token, " const & ");
    return has_type && !*token.end && token.kind != GT_CPP_PUNCTUATOR;
}

static bool may_take_pinned(const gt_wrapper_list *wrappers) {
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        GT_EACH_ITEM (const char *const, parameter, entry->function.parameters)
            if (!is_number(*parameter) && !entry->is_early &&
                strcmp(entry->function.name, "main") != 0)
                return true;
    return false;
}

static bool has_option(const gt_build_dir *dir, const char *part) {
    GT_EACH_ITEM (const char *const, option, dir->compilation->snapshot->options.host)
        if (strstr(*option, part))
            return true;
    return false;
}

/* 0 if the macro is not defined. */
static long value_of(const char *macros, const char *definition) {
    const char *found = strstr(macros, definition);
    return found ? strtol(found + strlen(definition), NULL, 10) : 0;
}

/* Before version 11, g++ calls the same hook for a volatile access as for a plain one. But with -dP
 * its assembly has each instruction's RTL as a comment, where `mem/v` is volatile memory. So sed
 * runs before the assembler, and renames a hook if that comes before the next call or jump. */
static gt_status prepare_old_gcc(gt_build_dir *dir) {
    GT_TRY(gt_build_dir_write_string(dir, SPECS,
                                     "*invoke_as:\n"
                                     "%{!S:-o %g.s\n"
                                     " sed -E -i -f " SCRIPT " %g.s\n"
                                     " as %(asm_options) %g.s %A }\n"));
    return gt_build_dir_write_string(dir, SCRIPT,
                                     "/^\\t(call|bl)\\t.*__tsan_(unaligned_)?(read|write)[0-9]/ {\n"
                                     "  :next\n"
                                     "  N\n"
                                     "  /\\((call|jump)_insn[^\\n]*$/ b\n"
                                     "  /\\(mem\\/v(\\/.)*:[^B][^\\n]*$/! b next\n"
                                     "  s/__tsan_(unaligned_)?/&volatile_/\n"
                                     "}\n");
}

/* An older clang++ cannot tell volatile accesses from others, and gets no hooks. */
static gt_status find_options(gt_build_dir *dir, const char *compiler, const char **options) {
    enum { FIRST_VERSION = 11 }; /* of both compilers */
    if ((*options = gt_table_get(&dir->unit_hook_options, compiler)))
        return GT_OK;
    gt_build_dir_start(dir, compiler);
    gt_build_dir_add(dir, "-x", "c", "-dM", "-E", "/dev/null", "-o", MACROS, NULL);
    GT_TRY(gt_build_dir_run(dir));
    GT_TRY(gt_build_dir_read(dir, MACROS));
    const char *macros = gt_text_string(&dir->contents);
    long clang = value_of(macros, "#define __clang_major__ ");
    if (clang) {
        *options = clang >= FIRST_VERSION ? CLANG_OPTIONS : NULL;
    } else if (value_of(macros, "#define __GNUC__ ") >= FIRST_VERSION) {
        *options = GCC_OPTIONS;
    } else {
        GT_TRY(prepare_old_gcc(dir));
        *options = OLD_GCC_OPTIONS;
    }
    gt_table_put(&dir->unit_hook_options, dir->arena, compiler, (void *)*options);
    return GT_OK;
}

/* Either all the units get hooks or none does. */
static gt_status turn_on(gt_build_dir *dir) {
    dir->missing_hooks = (gt_missing_hooks){0};
    GT_TRY(find_options(dir, gt_build_dir_host_compiler(dir), &dir->hook_options));
    for (size_t unit = 0; dir->hook_options && unit < dir->compilation->units.count; unit++) {
        const char *options;
        GT_TRY(find_options(dir, gt_build_dir_unit_compiler(dir, unit), &options));
        dir->hook_options = options ? dir->hook_options : NULL;
    }
    return GT_OK;
}

const char *gt_access_hooks_options(gt_build_dir *dir, size_t unit) {
    const char *compiler = gt_build_dir_unit_compiler(dir, unit);
    return dir->hook_options ? gt_table_get(&dir->unit_hook_options, compiler) : NULL;
}

/* clang++ has __has_feature(thread_sanitizer), and _FORTIFY_SOURCE acts only when optimising. */
bool gt_access_hooks_change_macros(gt_build_dir *dir) {
    const char *options = gt_access_hooks_options(dir, 0);
    return options && (!gt_text_starts_with(options, ANY_GCC_OPTIONS) || has_option(dir, "-O") ||
                       gt_compilation_options(dir->compilation, 0)->host_optimisation);
}

gt_status gt_access_hooks_choose(gt_build_dir *dir, const gt_wrapper_list *wrappers,
                                 const gt_source_survey *survey) {
    const gt_snapshot *snapshot = dir->compilation->snapshot;
    gt_pinned_use pinned = dir->compilation->request->probe.pinned;
    if (!gt_libraries_simulate_runtime(dir->compilation) || has_option(dir, "sanitize="))
        return GT_OK;
    bool has_state = survey->has_variables || has_any(&survey->tokens, stateful_names);
    bool is_only_for_main = has_state && may_take_pinned(wrappers);
    dir->missing_hooks = (gt_missing_hooks){true, has_state, is_only_for_main};
    bool are_needed =
        pinned == GT_PINNED_CERTAINLY || (pinned == GT_PINNED_PERHAPS && is_only_for_main) ||
        gt_libraries_include_others(&snapshot->options) || needs_hooks(&survey->tokens);
    return are_needed ? turn_on(dir) : GT_OK;
}

gt_status gt_access_hooks_verify(gt_build_dir *dir, const gt_strings *used_symbols) {
    bool are_needed = dir->missing_hooks.are_missing && needs_hooks(used_symbols);
    return are_needed ? turn_on(dir) : GT_OK;
}

bool gt_access_hooks_watch_openmp(const gt_build_dir *dir) {
    GT_EACH_ITEM (const char *const, option, dir->compilation->snapshot->options.host)
        if (strcmp(*option, "-fopenmp") == 0)
            return dir->hook_options && gt_text_starts_with(dir->hook_options, ANY_GCC_OPTIONS);
    return false;
}

bool gt_access_hooks_see_all(const gt_build_dir *dir, const gt_strings *libraries,
                             const gt_strings *used_symbols) {
    GT_EACH_ITEM (const char *const, name, *used_symbols)
        if (starts_with_any(*name, openmp_names) &&
            !(gt_access_hooks_watch_openmp(dir) && gt_cpp_is(gt_cpp_token_at(*name), known_openmp)))
            return false;
    GT_EACH_ITEM (const char *const, argument, *libraries)
        if (!strstr(*argument, "cudadevrt"))
            return false;
    return dir->hook_options && !has_option(dir, "libc++");
}
