/* Starts other programs, never through a shell. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

enum { GT_PROCESS_MAX_DESCRIPTORS = 4, GT_SECONDS_TO_DIE = 20 };

/* For programs that use a shell themselves: the characters that make it run or expand something,
 * and those that only quote. */
#define GT_SHELL_CHARACTERS "$`;&|<>()*?[]{}#\n\r"
#define GT_SHELL_QUOTES "\\\"'"

typedef struct {
    const char *const *arguments; /* ends in NULL; the first is a path, or a name for PATH */
    const char *folder;           /* where it runs, or NULL for here */
    const int *descriptors;       /* become its 0, 1, 2...; -1 stands for /dev/null */
    int descriptor_count;
    bool detached; /* it leads a group, out of reach of the terminal's Ctrl-C */
} gt_command;

/* The caller must reap `*child`. */
gt_status gt_process_start(const gt_command *command, pid_t *child, gt_error *error);

typedef struct {
    bool has_crashed;   /* it faulted or aborted, and was not killed */
    char cause[128];    /* a signal's name, or an exit status */
    char printed[1024]; /* the end of its output */
} gt_exit_info;

/* Does not reap the child, so that its id cannot be reused. If `exit_info` is not NULL, it is
 * filled from the child's status and from `output`, the file that the child prints to. */
bool gt_process_has_ended(pid_t child, int output, gt_exit_info *exit_info);

/* Kills a detached child and all that it has started, and waits for the child to go. */
void gt_process_stop(pid_t child);

/* The builder and the worker call this as they start. It closes the descriptors above `last`, turns
 * off core files, and makes the process the OOM killer's first choice. */
void gt_process_init_child(int last);

/* Runs a program to its end, and appends all that it prints to `output`. */
gt_status gt_process_run(const char *const *arguments, const char *folder, gt_text *output,
                         bool *succeeded, gt_error *error);
