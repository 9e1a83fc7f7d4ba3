#include "compile/dependencies.h"

#include "base/file.h"
#include "base/table.h"
#include "compile/source/directives.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ABSENT = -1 /* as a size */, LARGEST_HASHED = 64 << 20 };

/* A GT_PART_DEPENDENCY is this and then the path. A member left at zero matches no file. */
typedef struct {
    gt_stamp stamp;
    gt_digest digest;
} record;

int64_t gt_dependencies_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void add_record(gt_text *artifact, record seen, const char *path) {
    gt_artifact_add_named(artifact, GT_PART_DEPENDENCY, &seen, sizeof seen, path);
}

/* Leaves the file's bytes in `contents`. A very large file gets a stamp but no digest. */
static void add(gt_text *artifact, const char *path, int64_t started, gt_text *contents) {
    record seen = {0};
    gt_stamp stamp;
    bool is_large = gt_file_stamp(path, &stamp) && stamp.size > LARGEST_HASHED;
    /* A file edited while the compiler ran may not be what the compiler saw. */
    if ((is_large || gt_file_read(path, contents)) && gt_file_stamp(path, &stamp) &&
        stamp.changed <= started) {
        if (!is_large)
            seen.digest = gt_hash_bytes(contents->data, contents->size);
        if (gt_file_is_settled(&stamp, started))
            seen.stamp = stamp;
    }
    add_record(artifact, seen, path);
}

bool gt_dependencies_look_for(gt_text *artifact, const char *path, int64_t started) {
    gt_stamp stamp;
    bool exists = gt_file_stamp(path, &stamp);
    if (!exists || stamp.changed > started)
        add_record(artifact, (record){.stamp.size = exists ? 0 : ABSENT}, path);
    return exists;
}

void gt_dependencies_add(gt_text *artifact, const char *path, int64_t started) {
    gt_text contents = {0};
    add(artifact, path, started, &contents);
    gt_text_free(&contents);
}

typedef struct {
    gt_arena arena;
    gt_table tried; /* path -> whether it exists */
    gt_table known; /* real paths */
    gt_strings found;
    const gt_strings *folders;
} search;

static bool try_folder(search *s, const char *folder, size_t folder_size, const char *header) {
    static bool answers[] = {false, true};
    char path[PATH_MAX], real[PATH_MAX];
    if (snprintf(path, sizeof path, "%.*s/%s", (int)folder_size, folder, header) >= PATH_MAX)
        return false;
    const bool *answer = gt_table_get(&s->tried, path);
    if (answer)
        return *answer;
    bool exists = gt_file_exists(path) && realpath(path, real);
    gt_table_put(&s->tried, &s->arena, gt_arena_string(&s->arena, path), &answers[exists]);
    if (exists && !gt_table_get(&s->known, real)) {
        const char *kept = gt_arena_string(&s->arena, real);
        if (gt_table_put(&s->known, &s->arena, kept, s))
            (void)GT_LIST_ADD(&s->arena, s->found, kept);
    }
    return exists;
}

static void find(search *s, const char *header) {
    for (size_t i = 0; i < s->folders->count; i++)
        if (try_folder(s, s->folders->items[i], strlen(s->folders->items[i]), header))
            return;
}

static void follow_includes(search *s, const char *path, const char *text) {
    gt_cpp_token cursor = gt_cpp_start(text);
    for (gt_directive include; gt_directives_next(&cursor, &include);) {
        if (include.kind != GT_DIRECTIVE_INCLUDE)
            continue;
        const char *header = gt_cpp_file_name(include.operand, &s->arena);
        if (*include.operand.start != '"' ||
            !try_folder(s, path, (size_t)(strrchr(path, '/') - path), header))
            find(s, header);
    }
}

void gt_dependencies_follow(gt_text *artifact, const gt_strings *headers, const gt_strings *folders,
                            int64_t started) {
    search s = {.folders = folders};
    for (size_t i = 0; i < headers->count; i++)
        find(&s, headers->items[i]);
    for (size_t i = 0; i < s.found.count && !s.arena.failed; i++) {
        gt_text contents = {0};
        add(artifact, s.found.items[i], started, &contents);
        follow_includes(&s, s.found.items[i], gt_text_string(&contents));
        gt_text_free(&contents);
    }
    artifact->failed |= s.arena.failed;
    gt_arena_free(&s.arena);
}

static bool is_unchanged(const gt_part *part) {
    record seen;
    gt_stamp stamp;
    if (part->size <= sizeof seen)
        return false;
    memcpy(&seen, part->bytes, sizeof seen);
    if (!gt_file_stamp(part->bytes + sizeof seen, &stamp))
        return seen.stamp.size == ABSENT;
    if (memcmp(&stamp, &seen.stamp, sizeof stamp) == 0)
        return true;
    if (stamp.size > LARGEST_HASHED)
        return false;
    gt_text contents = {0};
    bool same = gt_file_read(part->bytes + sizeof seen, &contents) &&
                gt_hash_equal(gt_hash_bytes(contents.data, contents.size), seen.digest);
    gt_text_free(&contents);
    return same;
}

bool gt_dependencies_unchanged(const gt_text *artifact) {
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);)
        if (part.kind == GT_PART_DEPENDENCY && !is_unchanged(&part))
            return false;
    return true;
}

bool gt_dependencies_load(const gt_cache *cache, gt_digest key, gt_text *artifact) {
    bool is_good = gt_cache_load(cache, key, artifact) && gt_dependencies_unchanged(artifact);
    if (!is_good)
        gt_text_free(artifact);
    return is_good;
}

/* NULL for any other kind of part. */
static const char *path_of(const gt_part *part) {
    return part->kind == GT_PART_DEPENDENCY && part->size > sizeof(record)
               ? part->bytes + sizeof(record)
               : NULL;
}

/* A module's units share most of their headers, and each is listed once. */
void gt_dependencies_copy(gt_text *artifact, const gt_text *other, const char *skipped_folder) {
    gt_arena arena = {0};
    gt_table records = {0};
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        char *copy = path_of(&part) ? gt_arena_duplicate(&arena, part.bytes, part.size + 1) : NULL;
        if (copy)
            gt_table_put(&records, &arena, copy + sizeof(record), copy);
    }
    for (gt_part part = {0}; gt_artifact_next(other, &part);) {
        const char *path = path_of(&part);
        if (!path || (skipped_folder && gt_text_starts_with(path, skipped_folder) &&
                      path[strlen(skipped_folder)] == '/'))
            continue;
        const char *known = gt_table_get(&records, path);
        if (!known || memcmp(known, part.bytes, sizeof(record)) != 0)
            gt_artifact_add(artifact, part.kind, part.bytes, part.size);
    }
    artifact->failed |= other->failed;
    gt_arena_free(&arena);
}
