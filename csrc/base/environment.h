/* Passes a process's working folder and environment to the builder or the worker, as one buffer:
 *
 *   strings = folder NUL { name "=" value NUL } NUL, where the folder may be "" */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends this process's folder and variables. No other thread may change the environment
 * meanwhile. */
void gt_environment_capture(gt_text *strings);

/* The variable's value, or "". */
const char *gt_environment_find(const char *strings, const char *name);

/* Reads `text`, the value of the variable `name`. Leaves `*number` alone if it is NULL or empty. */
gt_status gt_environment_read_number(const char *name, const char *text, long least, long most,
                                     long *number, gt_error *error);

gt_status gt_environment_enter_folder(const char *strings, gt_error *error);
gt_status gt_environment_adopt_variables(const char *strings, gt_error *error);
