/* Shadow memory, in which a 1 marks an unset bit of a region. A region without a shadow has no
 * unset bits. A shadow outlives the launch, and is freed with its region. */
#pragma once

#include "sim/memory/address_space.h"

#define GT_SHADOW_PURPOSE "the record of unset values" /* for gt_address_space_out_of_memory */

/* Gives a region a new shadow, with all bits unset or all set. False if memory ran out. */
bool gt_shadow_make(gt_address_space *memory, gt_region *region, bool is_unset);

void gt_shadow_drop(gt_region *region);

/* For a kernel that runs without tracking, and so may set any bit. `keeps_arrays` leaves the
 * shadows of arrays, for a kernel that can reach only those that it is given. */
void gt_shadow_drop_all(gt_address_space *memory, bool keeps_arrays);

/* Updates the shadows for a copy between valid addresses. `from` is 0 for host memory, in which all
 * bits are set. False if memory ran out. */
bool gt_shadow_copy(gt_address_space *memory, uint64_t to, uint64_t from, uint64_t size);
