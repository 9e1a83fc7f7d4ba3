/* Whole files and folders. A function that returns false leaves the reason in errno. */
#pragma once

#include "base/text.h"

#include <limits.h>
#include <stdint.h>

/* What the file system says of a file. Any edit changes `changed`, which cannot be set back. */
typedef struct {
    int64_t size, inode;
    int64_t modified, changed; /* nanoseconds since 1970 */
} gt_stamp;

/* False unless `path` is a regular file. For anything else that exists, only `inode` is set. */
bool gt_file_stamp(const char *path, gt_stamp *stamp);
/* False if the file changed so recently that another edit could leave the same stamp. */
bool gt_file_is_settled(const gt_stamp *stamp, int64_t now);
bool gt_file_exists(const char *path);
bool gt_file_is_same(const char *first, const char *second);

enum { GT_LARGEST_FILE = 1 << 30 };

/* These append to `text`. A named file must be a regular one. */
bool gt_file_read(const char *path, gt_text *text);
bool gt_file_read_to_end(int descriptor, gt_text *text);

/* If the user has closed a standard stream, a new descriptor may get its number. This moves it to a
 * number above 2 and closes the old one. Returns -1 if that fails, or if `descriptor` is -1. */
int gt_file_move_above_stdio(int descriptor);
void gt_file_close_if_open(int descriptor);

bool gt_file_write_all(int descriptor, const char *bytes, size_t size);
bool gt_file_write(const char *path, const void *bytes, size_t size);

/* Like gt_file_write, but readers see the old file or the whole new one. */
bool gt_file_write_atomically(const char *path, const void *bytes, size_t size);

/* Makes the folder and its missing parents, private to this user. */
bool gt_file_make_folder(const char *path);

/* Makes a new private folder in TMPDIR. After a failure, `path` is where it was to have been. */
bool gt_file_make_temporary_folder(char path[PATH_MAX]);

/* Removes the folder and all in it. Follows no links. */
void gt_file_remove_folder(const char *path);
