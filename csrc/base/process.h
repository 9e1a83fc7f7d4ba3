/* Starts other programs, never through a shell. */
#ifndef GT_BASE_PROCESS_H
#define GT_BASE_PROCESS_H

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

enum { GT_PROCESS_MAX_DESCRIPTORS = 4 };

typedef struct {
    const char *const
        *arguments;         /* ends in NULL; the first is the program's path, or a name for PATH */
    const char *folder;     /* where it runs, or NULL for here */
    const int *descriptors; /* become its 0, 1, 2...; -1 stands for /dev/null */
    int descriptor_count;
    bool detached; /* out of reach of the terminal's Ctrl-C */
} gt_command;

/* The caller must reap `*child`. */
gt_status gt_process_start(const gt_command *command, pid_t *child, gt_error *error);

/* Runs a program to its end, and appends all that it prints to `output`. */
gt_status gt_process_run(const char *const *arguments, const char *folder, gt_text *output,
                         bool *succeeded, gt_error *error);

#endif
