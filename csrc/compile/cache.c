#include "compile/cache.h"

#include "base/arena.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_SIZE = 32 };

/* entry = artifact checksum. The checksum covers the key too, so a misplaced entry fails it. */
static gt_digest checksum(gt_digest key, const char *bytes, size_t size) {
    gt_hash_add(&key, bytes, size);
    return key;
}

/* Code is loaded from the folder, so one that another user could write to is not used. */
static bool find_entry(const gt_cache *cache, gt_digest key, char path[PATH_MAX]) {
    struct stat folder;
    return stat(cache->folder, &folder) == 0 && folder.st_uid == geteuid() &&
           !(folder.st_mode & (S_IWGRP | S_IWOTH)) &&
           snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64, cache->folder, key.high,
                    key.low) < PATH_MAX;
}

bool gt_cache_load(const gt_cache *cache, gt_digest key, gt_text *artifact) {
    char path[PATH_MAX];
    gt_digest stored;
    if (find_entry(cache, key, path) && gt_file_read(path, artifact) &&
        artifact->size > sizeof stored) {
        artifact->size -= sizeof stored;
        memcpy(&stored, artifact->data + artifact->size, sizeof stored);
        artifact->data[artifact->size] = '\0';
        if (gt_hash_equal(stored, checksum(key, artifact->data, artifact->size))) {
            utimensat(AT_FDCWD, path, NULL, 0);
            return true;
        }
    }
    gt_text_free(artifact);
    return false;
}

typedef struct {
    const char *path;
    gt_stamp stamp;
} entry;

static int newest_first(const void *a, const void *b) {
    int64_t first = ((const entry *)a)->stamp.modified, second = ((const entry *)b)->stamp.modified;
    return (first < second) - (first > second);
}

/* Touches only files named as entries, their drafts or their claims are. */
static void trim(const gt_cache *cache) {
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    gt_arena arena = {0};
    GT_LIST(entry) entries = {0};
    for (const struct dirent *file; (file = readdir(folder));) {
        entry found = {.path = gt_arena_format(&arena, "%s/%s", cache->folder, file->d_name)};
        if (strspn(file->d_name, "0123456789abcdef") == NAME_SIZE &&
            gt_file_stamp(found.path, &found.stamp))
            (void)GT_LIST_ADD(&arena, entries, found);
    }
    closedir(folder);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < entries.count; i++)
        if ((total += (uint64_t)entries.items[i].stamp.size) > cache->capacity)
            unlink(entries.items[i].path);
    gt_arena_free(&arena);
}

void gt_cache_store(const gt_cache *cache, gt_digest key, const gt_text *artifact) {
    char path[PATH_MAX];
    if (!gt_file_make_folder(cache->folder) || !find_entry(cache, key, path))
        return;
    gt_digest sum = checksum(key, artifact->data, artifact->size);
    gt_text contents = {0};
    gt_text_append(&contents, artifact->data, artifact->size);
    gt_text_append(&contents, &sum, sizeof sum);
    if (!contents.failed)
        gt_file_publish(path, contents.data, contents.size);
    gt_text_free(&contents);
    trim(cache);
}

/* A claim is a lock on a file, so it ends with its process. */
bool gt_cache_try_claim(const gt_cache *cache, gt_digest key, gt_cache_claim *claim) {
    char entry[PATH_MAX];
    claim->file = -1;
    if (!gt_file_make_folder(cache->folder) || !find_entry(cache, key, entry) ||
        snprintf(claim->path, PATH_MAX, "%s.claim", entry) >= PATH_MAX)
        return true;
    int file = open(claim->path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return true;
    bool is_locked = flock(file, LOCK_EX | LOCK_NB) == 0,
         is_taken = !is_locked && errno == EWOULDBLOCK;
    struct stat status;
    /* Its last holder may have removed it since it was opened. */
    is_taken |= is_locked && fstat(file, &status) == 0 && status.st_nlink == 0;
    if (is_taken)
        close(file);
    else
        claim->file = file;
    return !is_taken;
}

/* Closing would not be enough if another thread had forked. */
void gt_cache_release(gt_cache_claim *claim) {
    if (claim->file < 0)
        return;
    unlink(claim->path);
    flock(claim->file, LOCK_UN);
    close(claim->file);
    claim->file = -1;
}
