#include "builder/unit_cache.h"

#include "base/file.h"
#include "base/table.h"
#include "compile/dependencies.h"

#include <string.h>

bool gt_unit_cache_is_used(const gt_compilation *c) {
    const gt_snapshot *snapshot = c->snapshot;
    return snapshot->units.count > 1 || snapshot->commands.count ||
           snapshot->options.libraries.count;
}

typedef struct {
    gt_build_dir *dir;
    gt_digest key;
    gt_arena arena;
    gt_table positions; /* a file's name -> how many were met before it */
} hasher;

static void hash_file(hasher *h, const char *name) {
    static const char include[] = "\"" GT_SNAPSHOT_PREFIX;
    size_t *position = gt_table_get(&h->positions, name);
    if (position) {
        gt_hash_add(&h->key, position, sizeof *position);
        return;
    }
    position = gt_arena_duplicate(&h->arena, &h->positions.count, sizeof *position);
    if (!position || !gt_table_put(&h->positions, &h->arena, name, position))
        return;
    gt_text text = {0};
    if (!gt_file_read(gt_build_dir_path(h->dir, name), &text))
        gt_hash_add_string(&h->key, name); /* a string that only looks like an include */
    const char *rest = gt_text_string(&text);
    for (const char *quote; (quote = strstr(rest, include));) {
        gt_hash_add(&h->key, rest, (size_t)(quote - rest));
        rest = quote + 1 + strcspn(quote + 1, "\"/\n");
        hash_file(h, gt_arena_copy(&h->arena, quote + 1, (size_t)(rest - quote - 1)));
    }
    gt_hash_add_string(&h->key, rest);
    h->arena.failed |= text.failed;
    gt_text_free(&text);
}

static gt_digest key_of(gt_build_dir *dir, const gt_unit_steps *unit) {
    const gt_build_request *request = dir->compilation->request;
    hasher h = {dir, .key = request->toolkit->digest};
    gt_hash_add_string(&h.key, GT_ARTIFACT_FORMAT);
    gt_hash_add(&h.key, &request->environment_digest, sizeof request->environment_digest);
    for (const gt_build_step *step = unit->steps; step < unit->steps + unit->count; step++) {
        GT_EACH_ITEM (const char *const, argument, step->arguments)
            gt_hash_add_string(&h.key, *argument ? *argument : "");
        hash_file(&h, step->input);
    }
    dir->arena->failed |= h.arena.failed;
    gt_arena_free(&h.arena);
    return h.key;
}

/* entry = ( { log { file } } | failure ) { dependency }
 * Each step's log and files are GT_PART_FILEs, and the log of a failure is a GT_PART_WARNINGS. */
static bool next_file(const gt_text *entry, gt_part *part) {
    return gt_artifact_next(entry, part) && part->kind == GT_PART_FILE;
}

bool gt_unit_cache_load(gt_build_dir *dir, gt_unit_steps *unit) {
    unit->key = key_of(dir, unit);
    gt_text entry = {0};
    gt_part part = {0};
    bool is_loaded = gt_dependencies_load(&dir->compilation->request->cache, unit->key, &entry);
    gt_part first = {0};
    if (gt_artifact_next(&entry, &first) && first.kind == GT_PART_WARNINGS) {
        gt_text_append(&unit->steps->log, first.bytes, first.size);
        gt_text_free(&entry);
        return unit->steps->failed = true;
    }
    for (gt_build_step *step = unit->steps; is_loaded && step < unit->steps + unit->count; step++) {
        if ((is_loaded = next_file(&entry, &part)))
            gt_text_append(&step->log, part.bytes, part.size);
        GT_EACH_ITEM (const char *const, name, step->files)
            is_loaded =
                is_loaded && next_file(&entry, &part) &&
                (!part.size || gt_file_write(gt_build_dir_path(dir, *name), part.bytes, part.size));
    }
    if ((unit->steps->is_cached = is_loaded))
        gt_dependencies_copy(&unit->steps->dependencies, &entry, NULL);
    gt_text_free(&entry);
    return is_loaded;
}

/* A file that the step did not make is stored as an empty one. PTX loses the folder's path on the
 * disk too, since a later step's key may depend on it. */
static void add_file(gt_build_dir *dir, const char *name, gt_text *entry) {
    const char *path = gt_build_dir_path(dir, name);
    gt_text contents = {0};
    entry->failed |= !gt_file_read(path, &contents) && gt_file_exists(path);
    if (contents.size && strcmp(strrchr(name, '.'), ".ptx") == 0) {
        gt_build_dir_make_paths_relative(dir, &contents);
        if (!contents.failed)
            dir->arena->failed |= !gt_file_write(path, contents.data, contents.size);
    }
    gt_artifact_take(entry, GT_PART_FILE, &contents);
}

static void store(gt_build_dir *dir, const gt_unit_steps *unit, gt_text *entry) {
    if (!entry->failed && !dir->arena->failed)
        gt_cache_store(&dir->compilation->request->cache, unit->key, entry);
    gt_text_free(entry);
}

void gt_unit_cache_store(gt_build_dir *dir, const gt_unit_steps *unit) {
    gt_text entry = {0};
    for (const gt_build_step *step = unit->steps; step < unit->steps + unit->count; step++) {
        gt_artifact_add(&entry, GT_PART_FILE, step->log.data, step->log.size);
        GT_EACH_ITEM (const char *const, name, step->files)
            add_file(dir, *name, &entry);
    }
    if (unit->steps->lists_headers)
        gt_build_dir_collect_headers(dir, unit->steps->output, &entry);
    store(dir, unit, &entry);
}

/* The unit was preprocessed before its thunks were added, which read the same headers. */
void gt_unit_cache_store_failure(gt_build_dir *dir, const gt_unit_steps *unit) {
    const gt_build_step *step = unit->steps;
    if (!gt_diagnostics_has(gt_text_string(&step->log), GT_LOG_THUNK_ERROR))
        return;
    gt_text entry = {0};
    gt_artifact_add(&entry, GT_PART_WARNINGS, step->log.data, step->log.size);
    gt_build_dir_collect_headers(dir, gt_build_dir_unit(dir, step->unit, "listed"), &entry);
    store(dir, unit, &entry);
}
