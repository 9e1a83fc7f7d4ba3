/* Artifacts on disk, one file for each key. The cache is disposable: an entry that is damaged, and
 * a folder that is full or read-only, cost a compilation and nothing else. */
#ifndef GT_COMPILE_CACHE_H
#define GT_COMPILE_CACHE_H

#include "base/hash.h"
#include "base/text.h"

typedef struct {
    const char *folder;
    uint64_t capacity; /* bytes; past it, the entries used longest ago are removed */
} gt_cache;

/* Fills `artifact`, which starts empty and stays so unless the entry is whole. */
bool gt_cache_load(const gt_cache *cache, gt_digest key, gt_text *artifact);

void gt_cache_store(const gt_cache *cache, gt_digest key, const gt_text *artifact);

#endif
