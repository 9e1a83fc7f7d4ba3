#include "builder/host/libraries.h"

#include "base/file.h"
#include "base/table.h"
#include "compile/dependencies.h"
#include "compile/reflect/elf.h"
#include "wrappers/host_services.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    gt_build_dir *dir;
    bool has_cuda;
    gt_strings folders;
    gt_strings arguments;
    gt_strings shared; /* the paths of the user's own shared libraries */
} search;

/* `patterns` ends in NULL. */
static bool matches_any(const char *name, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

/* The patterns match the library's name without its folder and its "lib" prefix. */
static bool has_name(const char *library, const char *const *patterns) {
    const char *slash = strrchr(library, '/'), *name = slash ? slash + 1 : library;
    name += gt_text_starts_with(name, "lib") ? strlen("lib") : 0;
    return matches_any(name, patterns);
}

/* A name such as curand_utils is the user's. */
static bool is_cuda_library(const char *library) {
    if (has_name(library, (const char *[]){"*_*", NULL}) &&
        !has_name(library, (const char *[]){"*_static*", "cudnn_*", NULL}))
        return false;
    return has_name(library, (const char *[]){"cuda",      "cuda.*", "cudart*",   "cudadevrt*",
                                              "cublas*",   "cufft*", "curand*",   "cusparse*",
                                              "cusolver*", "cudnn*", "cutensor*", "npp*",
                                              "nccl*",     "nvrtc*", "nvjpeg*",   "nvidia-ml*",
                                              "cufile*",   "cudss*", "cupti*",    "nvJitLink*",
                                              "culibos*",  NULL});
}

/* A process must load only one copy of each of these. */
static bool is_system_library(const char *path) {
    return is_cuda_library(path) ||
           has_name(path, (const char *[]){"[cm].so*", "dl.so*", "rt.so*", "pthread.so*",
                                           "stdc++.so*", "gcc_s.so*", "gomp.so*", NULL});
}

bool gt_libraries_include_others(const gt_options *options) {
    GT_EACH_ITEM (const char *const, name, options->libraries) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s.so", *name);
        if (!is_system_library(file))
            return true;
    }
    return options->linker.count;
}

const char *gt_libraries_in_toolkit(gt_build_dir *dir, const char *path) {
    const char *nvcc = dir->compilation->toolkit->nvcc_path;
    return gt_arena_format(dir->arena, "%.*s/../%s", (int)(strrchr(nvcc, '/') - nvcc), nvcc, path);
}

static const char *without_wildcards(gt_arena *arena, const char *path) {
    gt_text pattern = {0};
    for (; *path; path++)
        gt_text_format(&pattern, strchr("*?[\\", *path) ? "\\%c" : "%c", *path);
    return gt_arena_take(arena, &pattern);
}

/* Also accepts a name such as libcublas.so.13, which is all that NVIDIA's wheels have. If an
 * artifact is given, it becomes stale when a library appears at a path where none was found. */
static const char *find_in(gt_build_dir *dir, const char *folder, const char *name,
                           gt_text *artifact) {
    gt_arena *arena = dir->arena;
    const char *stem = gt_arena_format(arena, "%s/lib%s", folder, name), *found = NULL;
    const char *shared = gt_arena_format(arena, "%s.so", stem);
    const char *archive = gt_arena_format(arena, "%s.a", stem);
    glob_t numbered = {0};
    if (*name == ':') {
        shared = gt_arena_format(arena, "%s/%s", folder, name + 1);
        return gt_file_exists(shared) ? shared : NULL;
    }
    if (gt_file_exists(shared))
        return shared;
    if (glob(gt_arena_format(arena, "%s.*", without_wildcards(arena, shared)), 0, NULL,
             &numbered) == 0)
        found = gt_arena_string(arena, numbered.gl_pathv[0]);
    else if (gt_file_exists(archive))
        found = archive;
    globfree(&numbered);
    if (artifact) {
        gt_dependencies_look_for(artifact, shared, dir->started);
        gt_dependencies_look_for(artifact, archive, dir->started);
    }
    return found;
}

const char *gt_libraries_find_in_toolkit(gt_build_dir *dir, const char *name) {
    static const char *const layouts[] = {"lib64",
                                          "lib",
                                          "lib/x86_64-linux-gnu",
                                          "lib/aarch64-linux-gnu",
                                          "targets/x86_64-linux/lib",
                                          "targets/sbsa-linux/lib"};
    const char *found = NULL;
    for (size_t i = 0; !found && i < sizeof layouts / sizeof *layouts; i++)
        found = find_in(dir, gt_libraries_in_toolkit(dir, layouts[i]), name, NULL);
    return found;
}

/* The folders of -L, then those of LIBRARY_PATH, then /usr/local/lib. */
static gt_strings list_folders(gt_build_dir *dir) {
    gt_strings folders = {0};
    gt_arena_add_strings(dir->arena, &folders,
                         &dir->compilation->snapshot->options.library_folders);
    const char *listed = getenv("LIBRARY_PATH");
    for (size_t size; listed && *(listed += strspn(listed, ":")); listed += size) {
        size = strcspn(listed, ":");
        if (*listed == '/')
            (void)GT_LIST_ADD(dir->arena, folders, gt_arena_copy(dir->arena, listed, size));
    }
    (void)GT_LIST_ADD(dir->arena, folders, "/usr/local/lib");
    return folders;
}

/* NVIDIA's libraries come from nvcc's toolkit, to match the headers, unless a -L folder has them.
 */
static const char *find(search *s, const char *name) {
    size_t given = s->dir->compilation->snapshot->options.library_folders.count;
    const char *path = *name == '/' ? name : NULL;
    for (size_t i = 0; !path && i < s->folders.count; i++) {
        if (i == given && s->has_cuda && is_cuda_library(name))
            path = gt_libraries_find_in_toolkit(s->dir, name);
        path = path ? path : find_in(s->dir, s->folders.items[i], name, &s->dir->result->artifact);
    }
    return path || !s->has_cuda ? path : gt_libraries_find_in_toolkit(s->dir, name);
}

static void add_library(search *s, const char *name) {
    gt_arena *arena = s->dir->arena;
    const char *path = find(s, name);
    if (!path) {
        GT_ADD_STRINGS(arena, s->arguments, "-l", strcmp(name, "cuda") ? name : ":libcuda.so.1");
        return;
    }
    GT_ADD_STRINGS(arena, s->arguments, path);
    if (fnmatch("*.[ao]", path, 0) == 0)
        return;
    const char *rpath =
        gt_arena_format(arena, "-rpath=%.*s", (int)(strrchr(path, '/') - path), path);
    GT_ADD_STRINGS(arena, s->arguments, "-Xlinker", rpath);
    if (!is_system_library(path)) {
        gt_dependencies_add(&s->dir->result->artifact, path, s->dir->started);
        (void)GT_LIST_ADD(arena, s->shared, path);
    }
}

/* A spelling of the path that is unique to this version of the file: see host_services.h. NULL for
 * a linker script. It is not reloadable if another library may be bound to the old version. */
static const char *versioned_path(search *s, const char *path) {
    gt_text bytes = {0}, versioned = {0};
    gt_stamp stamp;
    gt_file_stamp(path, &stamp);
    bool is_read = gt_file_read(path, &bytes);
    bool is_script = is_read && !gt_text_starts_with(gt_text_string(&bytes), "\177ELF");
    bool is_reloadable = is_read && s->shared.count == 1 &&
                         !gt_elf_has_unique_symbols(gt_text_string(&bytes), bytes.size);
    gt_text_free(&bytes);
    if (is_script)
        return NULL;
    gt_digest digest = gt_hash_bytes(&stamp, sizeof stamp);
    uint32_t version;
    memcpy(&version, &digest, sizeof version);
    gt_text_add(&versioned, is_reloadable ? GPUTEST_RELOADABLE_PREFIX : "//");
    for (; is_reloadable && version; version >>= 1)
        gt_text_add(&versioned, version & 1 ? "./" : "/");
    gt_text_add(&versioned, path + 1);
    return gt_arena_take(s->dir->arena, &versioned);
}

/* The linker records a library by its soname, not its path. So it is first given an empty library
 * whose soname is the versioned path, which makes the loader search that very file first. */
static gt_strings add_aliases(search *s) {
    gt_build_dir *dir = s->dir;
    gt_strings arguments = {0};
    for (size_t i = 0; i < s->shared.count; i++) {
        const char *versioned = versioned_path(s, s->shared.items[i]);
        const char *alias = gt_arena_format(dir->arena, "gputest-alias-%zu.so", i);
        if (!versioned)
            continue;
        gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
        gt_build_dir_add(dir, "-shared", "-nostdlib", "-Xlinker", "-soname", "-Xlinker", versioned,
                         "-o", alias, "-x", "assembler", "/dev/null", "-Wa,--noexecstack", NULL);
        GT_ADD_STRINGS(dir->arena, arguments, "-Wl,--push-state,--no-as-needed", alias,
                       "-Wl,--pop-state");
    }
    return arguments;
}

/* line = path | "(" path ")" member | path "(" member ")" | option " (" path ")" */
void gt_libraries_note_archives(gt_build_dir *dir, const char *trace) {
    gt_table seen = {0};
    for (const char *end; *trace; trace = end + (*end == '\n')) {
        end = strchrnul(trace, '\n');
        const char *start = memchr(trace, '/', (size_t)(end - trace));
        if (!start || (start > trace && start[-1] != '('))
            continue;
        const char *path = gt_arena_copy(dir->arena, start, (size_t)(end - start));
        if (!gt_file_exists(path))
            path = gt_arena_copy(dir->arena, start, strcspn(start, "()\n"));
        if (fnmatch("*.[ao]", path, 0) == 0 && gt_file_exists(path) && !gt_table_get(&seen, path) &&
            gt_table_put(&seen, dir->arena, path, dir))
            gt_dependencies_add(&dir->result->artifact, path, dir->started);
    }
}

void gt_libraries_add_driver(gt_build_dir *dir, gt_strings *arguments) {
    search s = {dir, true, .folders = list_folders(dir)};
    add_library(&s, "cuda");
    gt_arena_add_strings(dir->arena, arguments, &s.arguments);
}

gt_strings gt_libraries_prepare(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    const gt_strings *names = &c->snapshot->options.libraries;
    bool is_simulated = gt_libraries_simulate_runtime(c);
    search s = {dir, c->compilers == GT_BY_NVCC_AND_HOST, .folders = list_folders(dir)};
    for (size_t i = 0; i < names->count; i++)
        if (!(is_simulated && is_cuda_library(names->items[i])) &&
            !gt_text_starts_with(names->items[i], "cudart"))
            add_library(&s, names->items[i]);
    if (s.has_cuda && c->links)
        add_library(&s, "cudadevrt");
    if (s.has_cuda && !is_simulated)
        add_library(&s, "cudart_static");
    gt_strings arguments = add_aliases(&s);
    gt_arena_add_strings(dir->arena, &arguments, &s.arguments);
    return arguments;
}
