#include "compile/cache.h"

#include "base/arena.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { NAME_SIZE = 32, TEMPORARY_FILE_SECONDS = 600 };

/* entry = artifact checksum. The checksum covers the key too, so a misplaced entry fails it. */
static gt_digest checksum(gt_digest key, const char *bytes, size_t size) {
    gt_hash_add(&key, bytes, size);
    return key;
}

/* Code is loaded from the cache, so what another user could have written is not used. */
static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool find_path(const gt_cache *cache, gt_digest key, const char *suffix, char *path) {
    struct stat folder;
    return stat(cache->folder, &folder) == 0 && is_private(&folder) &&
           snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 "%s", cache->folder, key.high,
                    key.low, suffix) < PATH_MAX;
}

/* Checks the file's owner too, as the folder may have been replaced since it was checked. */
static bool read_entry(const char *path, gt_text *contents) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool is_read = file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                   is_private(&status) && status.st_size <= GT_LARGEST_FILE &&
                   gt_file_read_to_end(file, contents);
    gt_file_close_if_open(file);
    return is_read;
}

bool gt_cache_load(const gt_cache *cache, gt_digest key, gt_text *artifact) {
    char path[PATH_MAX];
    gt_digest stored;
    if (find_path(cache, key, "", path) && read_entry(path, artifact) &&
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
    const char *suffix; /* "" for an entry; otherwise it is a lock file or a half-written entry */
    gt_stamp stamp;
} entry;

typedef GT_LIST(entry) file_list;

/* Lists only the files whose names start with a key. */
static file_list list_files(const gt_cache *cache, gt_arena *arena) {
    file_list files = {0};
    DIR *folder = opendir(cache->folder);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        const char *name = file->d_name;
        if (strspn(name, "0123456789abcdef") != NAME_SIZE || !strchr(".", name[NAME_SIZE]))
            continue;
        entry found = {gt_arena_format(arena, "%s/%s", cache->folder, name),
                       .suffix = gt_arena_string(arena, name + NAME_SIZE)};
        if (gt_file_stamp(found.path, &found.stamp))
            (void)GT_LIST_ADD(arena, files, found);
    }
    if (folder)
        closedir(folder);
    return files;
}

gt_cache_usage gt_cache_measure(const gt_cache *cache) {
    struct stat folder;
    gt_cache_usage usage = {.is_insecure =
                                stat(cache->folder, &folder) == 0 && !is_private(&folder)};
    gt_arena arena = {0};
    file_list files = list_files(cache, &arena);
    GT_EACH_ITEM (const entry, file, files) {
        usage.entries += !*file->suffix;
        usage.bytes += (uint64_t)file->stamp.size;
    }
    gt_arena_free(&arena);
    return usage;
}

bool gt_cache_clear(const gt_cache *cache) {
    gt_arena arena = {0};
    file_list files = list_files(cache, &arena);
    int reason = arena.failed ? ENOMEM : 0;
    GT_EACH_ITEM (const entry, file, files)
        if (unlink(file->path) != 0 && errno != ENOENT)
            reason = errno;
    gt_arena_free(&arena);
    errno = reason;
    return !reason;
}

static int newest_first(const void *a, const void *b) {
    int64_t first = ((const entry *)a)->stamp.modified, second = ((const entry *)b)->stamp.modified;
    return (first < second) - (first > second);
}

/* Takes a lock on the file at `lock->path`; see gt_cache_try_lock. */
static bool try_lock(gt_cache_lock *lock) {
    int file = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    lock->file = -1;
    if (file < 0)
        return true;
    bool is_locked = flock(file, LOCK_EX | LOCK_NB) == 0;
    bool is_taken = !is_locked && errno == EWOULDBLOCK;
    struct stat status;
    /* Its last holder may have removed it since it was opened. */
    is_taken |= is_locked && fstat(file, &status) == 0 && status.st_nlink == 0;
    if (is_taken)
        close(file);
    else
        lock->file = file;
    return !is_taken;
}

/* A process that was killed may have left a lock file or a half-written entry. */
static void remove_if_abandoned(const entry *found) {
    gt_cache_lock lock;
    snprintf(lock.path, sizeof lock.path, "%s", found->path);
    if (strcmp(found->suffix, ".claim") != 0) {
        if (found->stamp.modified / 1000000000 < time(NULL) - TEMPORARY_FILE_SECONDS)
            unlink(found->path);
    } else if (try_lock(&lock)) {
        gt_cache_unlock(&lock);
    }
}

/* A full cache is cut to seven eighths, so that the next entries fit. Returns the bytes left. */
static uint64_t trim(const gt_cache *cache) {
    gt_arena arena = {0};
    file_list files = list_files(cache, &arena), entries = {files.items, 0};
    uint64_t total = 0;
    GT_EACH_ITEM (const entry, file, files) {
        if (*file->suffix) {
            remove_if_abandoned(file);
        } else {
            total += (uint64_t)file->stamp.size;
            entries.items[entries.count++] = *file;
        }
    }
    if (total > cache->capacity && entries.count) {
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
        while (total > cache->capacity / 8 * 7) {
            const entry *oldest = &entries.items[--entries.count];
            unlink(oldest->path);
            total -= (uint64_t)oldest->stamp.size;
        }
    }
    gt_arena_free(&arena);
    return total;
}

/* Listing a full cache takes longer than compiling a kernel. So after the first time, a process
 * does so when its own entries may have filled the cache, or have come to a 64th of it. */
static void trim_if_due(const gt_cache *cache, size_t added) {
    static _Atomic uint64_t listed, allowance;
    gt_digest which = gt_hash_bytes(&cache->capacity, sizeof cache->capacity);
    gt_hash_add_string(&which, cache->folder);
    if (atomic_exchange(&listed, which.low) == which.low &&
        (int64_t)(atomic_fetch_sub(&allowance, added) - added) >= 0)
        return;
    uint64_t room = cache->capacity - trim(cache);
    allowance = room < cache->capacity / 64 ? room : cache->capacity / 64;
}

void gt_cache_store(const gt_cache *cache, gt_digest key, const gt_text *artifact) {
    char path[PATH_MAX];
    if (!gt_file_make_folder(cache->folder) || !find_path(cache, key, "", path))
        return;
    gt_digest sum = checksum(key, artifact->data, artifact->size);
    gt_text contents = {0};
    gt_text_append(&contents, artifact->data, artifact->size);
    gt_text_append(&contents, &sum, sizeof sum);
    if (!contents.failed)
        gt_file_write_atomically(path, contents.data, contents.size);
    gt_text_free(&contents);
    trim_if_due(cache, artifact->size + sizeof sum);
}

/* The lock is a flock on a file, so it is released if its process dies. */
bool gt_cache_try_lock(const gt_cache *cache, gt_digest key, gt_cache_lock *lock) {
    lock->file = -1;
    if (!gt_file_make_folder(cache->folder) || !find_path(cache, key, ".claim", lock->path))
        return true;
    return try_lock(lock);
}

/* Closing would not be enough if another thread had forked. */
void gt_cache_unlock(gt_cache_lock *lock) {
    if (lock->file < 0)
        return;
    unlink(lock->path);
    flock(lock->file, LOCK_UN);
    close(lock->file);
    lock->file = -1;
}
