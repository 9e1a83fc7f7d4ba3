/* Keeps one value of each host variable among a module's libraries, which each have a copy of it.
 * Before a library runs, it takes the values from those that ran last. */
#pragma once

#include "session/module.h"

/* The library must be open. Overwrites the window. */
gt_status gt_host_variables_bring(gt_module *module, gt_instance *library, gt_error *error);
