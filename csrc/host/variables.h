/* Passes the values of host variables from one open library to another. */
#pragma once

#include "channel/channel.h"

/* Exchanges the two copies of each variable, so that each library still has a value to destroy.
 * If it fails, nothing has changed. */
gt_status gt_host_variables_exchange(const gt_variable_pair *pairs, size_t count, gt_error *error);
