/* The stamps (size, inode and times) of the paths that a snapshot was loaded from. While they stay
 * the same, the snapshot is up to date. Start from `{0}`; it lives in the caller's arena. */
#pragma once

#include "base/arena.h"
#include "base/file.h"

typedef struct {
    const char *path;
    gt_stamp stamp; /* only the inode if it is not a file, and zeros if nothing is there */
} gt_stamped_path;

typedef struct {
    GT_LIST(gt_stamped_path) paths;
    bool has_recent_file; /* so recent that another edit might not change its stamp */
} gt_file_stamps;

/* To be called before the path is read. Returns whether it is a file. */
bool gt_file_stamps_add(gt_file_stamps *file_stamps, gt_arena *arena, const char *path);

bool gt_file_stamps_are_current(const gt_file_stamps *file_stamps);
