#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRIES_TO_REMOVE = 20, MICROSECONDS_BETWEEN_TRIES = 5000 };

static bool fail(int reason) {
    errno = reason;
    return false;
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

bool gt_file_stamp(const char *path, gt_stamp *stamp) {
    struct stat status;
    *stamp = (gt_stamp){0};
    if (stat(path, &status) != 0)
        return false;
    stamp->inode = (int64_t)status.st_ino;
    if (!S_ISREG(status.st_mode))
        return fail(S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
    *stamp = (gt_stamp){status.st_size, stamp->inode, nanoseconds(status.st_mtim),
                        nanoseconds(status.st_ctim)};
    return true;
}

/* Some file systems keep times to two seconds. */
bool gt_file_is_settled(const gt_stamp *stamp, int64_t now) {
    return stamp->changed < now - 2000000000;
}

bool gt_file_is_same(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool gt_file_exists(const char *path) {
    gt_stamp stamp;
    return gt_file_stamp(path, &stamp);
}

bool gt_file_read_to_end(int descriptor, gt_text *text) {
    char piece[1 << 15];
    for (ssize_t got; (got = read(descriptor, piece, sizeof piece)) != 0;) {
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0)
            gt_text_append(text, piece, (size_t)got);
        if (text->failed || text->size > GT_LARGEST_FILE)
            return fail(text->failed ? ENOMEM : EFBIG);
    }
    return true;
}

static bool close_after(int descriptor, bool done) {
    int reason = errno;
    bool closed = close(descriptor) == 0;
    return done ? closed : fail(reason);
}

bool gt_file_read(const char *path, gt_text *text) {
    gt_stamp stamp;
    if (!gt_file_stamp(path, &stamp))
        return false;
    if (stamp.size > GT_LARGEST_FILE)
        return fail(EFBIG);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && close_after(descriptor, gt_file_read_to_end(descriptor, text));
}

int gt_file_move_above_stdio(int descriptor) {
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close_after(descriptor, moved >= 0);
    return moved;
}

void gt_file_close_if_open(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}

bool gt_file_write_all(int descriptor, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

bool gt_file_write(const char *path, const void *bytes, size_t size) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return descriptor >= 0 && close_after(descriptor, gt_file_write_all(descriptor, bytes, size));
}

bool gt_file_write_atomically(const char *path, const void *bytes, size_t size) {
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return fail(ENAMETOOLONG);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (close_after(descriptor, gt_file_write_all(descriptor, bytes, size)) &&
        rename(temporary, path) == 0)
        return true;
    int reason = errno;
    unlink(temporary);
    return fail(reason);
}

bool gt_file_make_folder(const char *path) {
    char parent[PATH_MAX];
    if (strlen(path) >= sizeof parent)
        return fail(ENAMETOOLONG);
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

bool gt_file_make_temporary_folder(char path[PATH_MAX]) {
    const char *chosen = getenv("TMPDIR");
    char parent[PATH_MAX];
    if (!chosen || !realpath(chosen, parent))
        snprintf(parent, sizeof parent, "/tmp");
    if (snprintf(path, PATH_MAX, "%s/gputest-XXXXXX", parent) >= PATH_MAX)
        errno = ENAMETOOLONG;
    else if (mkdtemp(path))
        return true;
    int reason = errno;
    snprintf(path, PATH_MAX, "%s", parent);
    return fail(reason);
}

static int remove_entry(const char *path, const struct stat *status, int kind,
                        struct FTW *position) {
    (void)status, (void)kind, (void)position;
    remove(path);
    return 0;
}

void gt_file_remove_folder(const char *path) {
    /* A process that has just been killed may yet add a file. */
    for (int tries = 0; tries < TRIES_TO_REMOVE; tries++) {
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        if (access(path, F_OK) != 0)
            return;
        usleep(MICROSECONDS_BETWEEN_TRIES);
    }
}
