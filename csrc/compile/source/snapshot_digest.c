/* Hashes all of a snapshot that can change what it compiles to. */
#include "compile/source/snapshot.h"

static void hash_strings(gt_digest *digest, const gt_strings *strings) {
    gt_hash_add(digest, &strings->count, sizeof strings->count);
    for (size_t i = 0; i < strings->count; i++)
        gt_hash_add_string(digest, strings->items[i]);
}

/* The macros and the user's folders take effect through the files' texts. */
static void hash_options(gt_snapshot *snapshot, const gt_options *options) {
    gt_digest *digest = &snapshot->digest;
    bool flags[] = {options->relocatable,  options->debug,       options->needs_nvcc,
                    options->prefers_nvcc, options->is_all_cuda, options->is_command};
    gt_hash_add(digest, flags, sizeof flags);
    const gt_strings *lists[] = {&options->common, &options->nvcc_only, &options->system_folders,
                                 &options->linker, &options->libraries, &options->library_folders};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        hash_strings(digest, lists[i]);
    gt_hash_add_string(digest, options->host_optimisation ? options->host_optimisation : "");
    gt_hash_add_string(digest, options->c_standard ? options->c_standard : "");
    gt_hash_add_string(digest, options->cpp_standard ? options->cpp_standard : "");
    if (snapshot->searches_folders) {
        hash_strings(digest, &options->quote_folders);
        hash_strings(digest, &options->user_folders);
    }
}

void gt_snapshot_add_to_digest(gt_snapshot *snapshot) {
    gt_digest *digest = &snapshot->digest;
    hash_options(snapshot, &snapshot->options);
    GT_EACH_ITEM (const gt_options, command, snapshot->commands)
        hash_options(snapshot, command);
    GT_EACH_ITEM (const gt_snapshot_unit, unit, snapshot->units) {
        size_t choices[] = {unit->command, unit->is_library, unit->language.own};
        gt_hash_add(digest, choices, sizeof choices);
        gt_hash_add_string(digest, unit->text);
        if (snapshot->searches_folders)
            hash_strings(digest, &unit->folders);
    }
    GT_EACH_ITEM (const gt_snapshot_file, file, snapshot->files)
        gt_hash_add_string(digest, file->text);
}
