/* The shared libraries that host code has loaded into the worker. They are never unloaded, because
 * some, such as OpenMP's, leave threads running. */
#pragma once

#include <stdbool.h>

/* Call it with the handle of each library of host code, once that is open. */
void gt_shared_libraries_keep(void *handle);

/* Whether one has been rebuilt in such a way that only a new process would run the new code. */
bool gt_shared_libraries_have_changed(void);
