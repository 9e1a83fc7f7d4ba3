/* The simulated GPU's limits and occupancy. */
#pragma once

#include "cudart/device_model.h"

#include <stdint.h>

/* The device that runs code built for this architecture. For 0, it is one whose limits are at least
 * those of all the others. */
gputest_device_model gt_device_model_for(unsigned architecture);

/* How many blocks of this size fit on a multiprocessor at once. `threads` must not be 0, and
 * `shared_bytes` is the static and the dynamic part together. Registers set no limit, since only
 * ptxas knows how many a kernel needs. */
unsigned gt_device_model_occupancy(const gputest_device_model *model, uint64_t threads,
                                   uint64_t shared_bytes);
