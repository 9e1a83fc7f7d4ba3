/* The files that a build read beyond its snapshot, mostly the toolkit's and the system's
 * headers, and the places where it found none. Each is a part of the artifact, with its path, stamp
 * and digest. */
#pragma once

#include "base/arena.h"
#include "compile/artifact.h"
#include "compile/cache.h"

/* The time to pass as `started`, taken before the compiler runs. */
int64_t gt_dependencies_now(void);

void gt_dependencies_add(gt_text *artifact, const char *path, int64_t started);

/* Returns whether the file exists. If not, the build becomes stale when it appears. */
bool gt_dependencies_look_for(gt_text *artifact, const char *path, int64_t started);

/* Adds the `headers` that are in `folders`, and all that those might include in turn. */
void gt_dependencies_follow(gt_text *artifact, const gt_strings *headers, const gt_strings *folders,
                            int64_t started);

bool gt_dependencies_unchanged(const gt_text *artifact);

/* Adds another artifact's dependencies, but for those in `skipped_folder`, which may be NULL. */
void gt_dependencies_copy(gt_text *artifact, const gt_text *other, const char *skipped_folder);

/* Loads a cached artifact, unless a dependency has changed. After a failure it is empty. */
bool gt_dependencies_load(const gt_cache *cache, gt_digest key, gt_text *artifact);
