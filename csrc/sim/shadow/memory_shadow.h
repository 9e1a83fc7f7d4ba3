/* Which bits of a region are unset. A region with no shadow has none. Shadows outlast launches, and
 * go with their regions. */
#ifndef GT_SIM_SHADOW_MEMORY_SHADOW_H
#define GT_SIM_SHADOW_MEMORY_SHADOW_H

#include "sim/memory/address_space.h"

#define GT_SHADOW_PURPOSE "the record of unset values" /* for gt_address_space_out_of_memory */

/* Gives a region a shadow in which all is unset, or all set. False if memory ran out. */
bool gt_shadow_make(gt_address_space *memory, gt_region *region, bool is_unset);

void gt_shadow_drop(gt_region *region);

/* For after a kernel ran untracked, and may have set anything but the arrays that it was not given.
 */
void gt_shadow_drop_all(gt_address_space *memory, bool keeps_arrays);

/* Follows a copy of bytes that are within their regions. A `from` of 0 is the host, where all is
 * set. False if memory ran out. */
bool gt_shadow_copy(gt_address_space *memory, uint64_t to, uint64_t from, uint64_t size);

#endif
