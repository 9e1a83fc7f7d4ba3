/* Finds whether a source's #if conditions test a macro that differs between NVRTC and nvcc.
 * nvcc defines thousands before the source begins: the host compiler's, and those of the standard
 * headers that CUDA's own include. NVRTC defines few. */
#include "base/table.h"
#include "builder/nvcc.h"
#include "compile/source/directives.h"

#include <string.h>

/* Words in a condition that are not macros, and macros on which the two compilers agree. */
#define SAME_FOR_BOTH                                                                              \
    " defined true false and or not __CUDACC__ __CUDA_ARCH__ __CUDA_ARCH_LIST__ "                  \
    "__CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ CUDA_VERSION NDEBUG __has_include "

/* The source whose macros nvcc lists. It includes each header that NVRTC has a stand-in for. */
static const char LISTING_UNIT[] = "#include <cfloat>\n#include <climits>\n#include <cmath>\n"
                                   "#include <cstdint>\n#include <cstdio>\n#include <cstdlib>\n"
                                   "#include <cstring>\n#include <limits>\n#include <cuda.h>\n";

typedef struct {
    const gt_options *options;
    gt_arena *arena;
    gt_strings tested;
    gt_table seen;   /* the names in `tested` */
    gt_table bodies; /* a macro's name -> a gt_strings of where its definitions start */
} reader;

static void add_names(reader *r, const char *line) {
    for (gt_cpp_token token = gt_cpp_token_at(line); !gt_cpp_ends_line(token);
         token = gt_cpp_token_at(token.end)) {
        size_t size = gt_cpp_size(token);
        if (token.kind != GT_CPP_IDENTIFIER || gt_cpp_is(token, SAME_FOR_BOTH) ||
            gt_table_find(&r->seen, token.start, size) ||
            gt_options_find_define(r->options, token.start, size))
            continue;
        const char *name = gt_cpp_copy(token, r->arena);
        gt_table_put(&r->seen, r->arena, name, r);
        (void)GT_LIST_ADD(r->arena, r->tested, name);
    }
}

static void add_definition(reader *r, gt_cpp_token name) {
    gt_strings *bodies = gt_table_find(&r->bodies, name.start, gt_cpp_size(name));
    if (!bodies && (bodies = gt_arena_allocate(r->arena, sizeof *bodies)))
        gt_table_put(&r->bodies, r->arena, gt_cpp_copy(name, r->arena), bodies);
    if (bodies)
        (void)GT_LIST_ADD(r->arena, *bodies, name.end);
}

/* An include guard's #ifndef is left out, unless its name starts with an underscore, as the macros
 * of libraries do. */
static void read_directives(reader *r, const char *text) {
    for (gt_cpp_token token = gt_cpp_start(text); gt_cpp_advance(&token);) {
        if (token.kind != GT_CPP_DIRECTIVE)
            continue;
        gt_cpp_token keyword = gt_cpp_token_at(token.end), name = gt_cpp_token_at(keyword.end);
        if (gt_cpp_is(keyword, " define "))
            add_definition(r, name);
        else if (gt_cpp_is(keyword, " if ifdef ifndef elif elifdef elifndef ") &&
                 (*name.start == '_' || !gt_directives_match_guard(token.start)))
            add_names(r, keyword.end);
        token.end = gt_cpp_line_end(token.end);
    }
}

/* If a condition uses one of the source's own macros, it also tests the names in its body. */
static void list_tested(reader *r, const gt_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->files.count; i++)
        read_directives(r, snapshot->files.items[i].original);
    for (size_t i = 0; i < r->tested.count; i++) {
        const char *name = r->tested.items[i];
        const gt_strings *bodies = gt_table_get(&r->bodies, name);
        for (size_t j = 0; bodies && j < bodies->count; j++)
            add_names(r, bodies->items[j]);
    }
}

static gt_digest key_of(const gt_compilation *c) {
    const gt_build_request *request = c->request;
    const gt_options *options = gt_compilation_options(c, 0);
    gt_digest key = request->toolkit->digest;
    gt_hash_add_string(&key, GT_ARTIFACT_FORMAT);
    gt_hash_add_string(&key, LISTING_UNIT);
    gt_hash_add(&key, &request->environment_digest, sizeof request->environment_digest);
    gt_hash_add(&key, &options->debug, sizeof options->debug);
    gt_hash_add_string(&key, c->target.architecture);
    gt_hash_add_string(&key, options->host_optimisation ? options->host_optimisation : "");
    const gt_strings *lists[] = {&options->common, &options->nvcc_only, &options->system_folders};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            gt_hash_add_string(&key, lists[i]->items[j]);
    return key;
}

/* Puts nvcc's macros in the result's artifact, as plain text, and in the cache. */
static gt_status list_macros(gt_build_dir *dir) {
    gt_nvcc_start(dir, 0);
    gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-E", "-Xcompiler=-dM", "-o", "macros", NULL);
    GT_TRY(gt_build_dir_run(dir));
    GT_TRY(gt_build_dir_read(dir, "macros"));
    const gt_build_request *request = dir->compilation->request;
    gt_text_add(&dir->result->artifact, gt_text_string(&dir->contents));
    if (dir->contents.size)
        gt_cache_store(&request->cache, key_of(dir->compilation), &dir->contents);
    return GT_OK;
}

/* With no -std, NVRTC has C++17, and nvcc has the host compiler's default if that is later. */
static bool differs(const char *name, const char *listing, reader *r) {
    if (strcmp(name, "__cplusplus") == 0) {
        for (size_t i = 0; i < r->options->common.count; i++)
            if (gt_text_starts_with(r->options->common.items[i], "--std="))
                return false;
        return *listing && !strstr(listing, "#define __cplusplus 201703");
    }
    return gt_text_starts_with(name, "__CUDACC_RTC") ||
           strstr(listing, gt_arena_format(r->arena, "#define %s ", name)) ||
           strstr(listing, gt_arena_format(r->arena, "#define %s(", name));
}

/* nvcc is asked for its macros once for each set of options. If it fails, the list is empty. */
bool gt_predefined_are_tested(const gt_compilation *c) {
    reader r = {gt_compilation_options(c, 0), .arena = c->arena};
    list_tested(&r, c->snapshot);
    gt_build_result listing = {0};
    if (r.tested.count && !gt_cache_load(&c->request->cache, key_of(c), &listing.artifact)) {
        gt_compilation own = *c;
        own.units.items = &(gt_unit){c->units.items[0].source, GT_LANGUAGE_CUDA, LISTING_UNIT};
        own.units.count = 1;
        gt_build_dir_use(&own, list_macros, &listing);
    }
    bool is_tested = false;
    for (size_t i = 0; !is_tested && i < r.tested.count; i++)
        is_tested = differs(r.tested.items[i], gt_text_string(&listing.artifact), &r);
    gt_build_result_clear(&listing);
    return is_tested;
}
