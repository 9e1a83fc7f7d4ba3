/* The folders that the options name, and whose headers each one holds. */
#include "compile/source/options.h"

#include <stdlib.h>
#include <string.h>

/* The folder's real path, or NULL if it does not exist. */
static const char *resolve_folder(gt_options *options, gt_arena *arena, const char *folder) {
    char path[PATH_MAX];
    gt_file_stamps_add(&options->folders_seen, arena, folder);
    return realpath(folder, path) ? gt_arena_string(arena, path) : NULL;
}

/* `headers` ends in NULL. */
static bool holds_any(gt_arena *arena, const char *folder, const char *const *headers) {
    while (*headers && !gt_file_exists(gt_arena_format(arena, "%s/%s", folder, *headers)))
        headers++;
    return *headers;
}

/* A folder that holds one of these headers is not the user's. */
void gt_options_add_header_folder(gt_options *options, gt_arena *arena, const char *folder) {
    static const char *const system_headers[] = {"crt/host_defines.h", "cuda_runtime_api.h",
                                                 "cuda/std/version",   "stdc-predef.h",
                                                 "cupy/carray.cuh",    NULL};
    static const char *const package_headers[] = {"ATen/ops/add.h", "torch/nn/pimpl.h", "pyport.h",
                                                  NULL};
    const char *path = resolve_folder(options, arena, folder);
    if (!path)
        return;
    bool is_system = holds_any(arena, path, system_headers);
    bool is_package = !is_system && holds_any(arena, path, package_headers);
    options->has_packages |= is_package;
    gt_strings *folders =
        is_system || is_package ? &options->system_folders : &options->user_folders;
    (void)GT_LIST_ADD(arena, *folders, path);
    static const char *const cutlass[][2] = {
        {"cute", "config.hpp"}, {"cutlass", "cutlass.h"}, {"cutlass", "util/host_tensor.h"}};
    for (size_t i = 0; i < sizeof cutlass / sizeof *cutlass; i++) {
        const char *inner = gt_arena_format(arena, "%s/%s", path, cutlass[i][0]);
        if (gt_file_exists(gt_arena_format(arena, "%s/%s", inner, cutlass[i][1])))
            (void)GT_LIST_ADD(arena, options->cutlass_folders, inner);
    }
}

bool gt_options_is_cutlass(const gt_options *options, const char *path) {
    GT_EACH_ITEM (const char *const, folder, options->cutlass_folders)
        if (gt_text_starts_with(path, *folder) && path[strlen(*folder)] == '/')
            return true;
    return false;
}

void gt_options_add_folder(gt_options *options, gt_arena *arena, const gt_strings *places) {
    size_t first = options->user_folders.count;
    for (size_t i = 0; i < places->count; i++)
        gt_options_add_header_folder(options, arena, places->items[i]);
    if (options->user_folders.count == first + 2)
        gt_arena_add_strings(arena, &options->folder_pairs,
                             &(gt_strings){options->user_folders.items + first, 2});
}

void gt_options_add_existing_folder(gt_options *options, gt_arena *arena, gt_strings *folders,
                                    const char *folder) {
    const char *path = resolve_folder(options, arena, folder);
    if (path)
        (void)GT_LIST_ADD(arena, *folders, path);
}
