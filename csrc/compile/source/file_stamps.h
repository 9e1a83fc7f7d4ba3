/* What the file system said of the paths that a program was put together from. While it says the
 * same, loading the program again would give the same. Start from `{0}`; it lives in an arena. */
#ifndef GT_COMPILE_SOURCE_FILE_STAMPS_H
#define GT_COMPILE_SOURCE_FILE_STAMPS_H

#include "base/arena.h"
#include "base/file.h"

typedef struct {
    const char *path;
    gt_stamp stamp; /* of a file; only the inode of anything else; zeros if nothing is there */
} gt_stamped_path;

typedef struct {
    GT_LIST(gt_stamped_path) paths;
    bool has_recent_file; /* a file was so new that its stamp may survive an edit */
} gt_file_stamps;

/* To be called before the path is read. Returns whether it is a file. */
bool gt_file_stamps_add(gt_file_stamps *file_stamps, gt_arena *arena, const char *path);

bool gt_file_stamps_are_current(const gt_file_stamps *file_stamps);

#endif
