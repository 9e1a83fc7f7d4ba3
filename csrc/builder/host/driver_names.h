/* Reads the names of the driver's errors and functions from the toolkit's cuda.h, for the runtime
 * double. */
#pragma once

#include "builder/build_dir.h"

/* Adds options to the current step, which define GPUTEST_DRIVER_ERRORS and GPUTEST_DRIVER_FUNCTIONS
 * as lists of `X(name)`. */
void gt_driver_names_define(gt_build_dir *dir);
