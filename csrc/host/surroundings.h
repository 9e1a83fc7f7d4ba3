/* Gives host code the process that it expects: the client's folder and environment, an empty input,
 * and an output that holds nothing back from a crash. */
#ifndef GT_HOST_SURROUNDINGS_H
#define GT_HOST_SURROUNDINGS_H

#include "base/error.h"

/* strings = folder NUL { name "=" value NUL } NUL, where the folder may be "" */
gt_status gt_surroundings_set(const char *strings, gt_error *error);

#endif
