/* A callback that can end a long wait, for example on Ctrl-C. The waiting thread polls it. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool (*should_stop)(void *context);
    void *context;
} gt_interrupt;
