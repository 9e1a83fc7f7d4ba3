/* Artifacts on disk, one file for each key. The cache is disposable: an entry that is damaged, and
 * a folder that is full or read-only, cost a compilation and nothing else. */
#pragma once

#include "base/hash.h"
#include "base/text.h"

#include <limits.h>

typedef struct {
    const char *folder;
    uint64_t capacity; /* bytes; past it, the entries used longest ago are removed */
} gt_cache;

/* Fills `artifact`, which starts empty and stays so unless the entry is whole. */
bool gt_cache_load(const gt_cache *cache, gt_digest key, gt_text *artifact);

void gt_cache_store(const gt_cache *cache, gt_digest key, const gt_text *artifact);

typedef struct {
    uint64_t entries, bytes;
    bool is_insecure; /* another user could write to the folder, so it is not used */
} gt_cache_usage;

gt_cache_usage gt_cache_measure(const gt_cache *cache);

/* Removes the cache's own files, and no others. After a failure, errno has the reason. */
bool gt_cache_clear(const gt_cache *cache);

/* A lock on one entry, so that only one thread of one process builds it. */
typedef struct {
    int file; /* -1 if none is held */
    char path[PATH_MAX];
} gt_cache_lock;

/* False if another holds it. If the folder does not support locks, it always succeeds. Always
 * follow with gt_cache_unlock. */
bool gt_cache_try_lock(const gt_cache *cache, gt_digest key, gt_cache_lock *lock);
void gt_cache_unlock(gt_cache_lock *lock);
