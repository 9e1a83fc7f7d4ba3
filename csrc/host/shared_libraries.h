/* The shared libraries that host code has brought into the worker. They stay loaded, since one such
 * as OpenMP's must not go while its threads live. */
#ifndef GT_HOST_SHARED_LIBRARIES_H
#define GT_HOST_SHARED_LIBRARIES_H

#include <stdbool.h>

/* Call it with the handle of each library of host code, once that is open. */
void gt_shared_libraries_keep(void *handle);

/* Whether one has been rebuilt in such a way that only a new process would run the new code. */
bool gt_shared_libraries_have_changed(void);

#endif
