/* Recognises a launch by host code that repeats an earlier one exactly, as those of a timing loop
 * do: the same kernel, shape and arguments, and the same bytes and unset bits in all of the
 * device's memory. The checks would find nothing again, so only the optimised build needs to run.
 *
 * Memory is compared by its digest, and only if that is cheap beside the checks. Start from `{0}`.
 */
#pragma once

#include "backend/launch.h"
#include "base/hash.h"
#include "sim/decode/code.h"

enum { GT_REMEMBERED_LAUNCHES = 256 };

typedef struct {
    gt_digest values;  /* the regions, and what the optimised build can change in them */
    gt_digest checked; /* the rest: unset bits, and the variables that only the -G build has */
} gt_memory_digest;

/* The launches that have one kernel, shape and list of arguments. */
typedef struct {
    gt_digest launch;
    uint64_t count; /* that have been checked */
    double seconds; /* that the latest of those took */
    /* Of the memory that the latest found, if `has_passed`: it had no finding, and left `checked`
     * as it was. */
    gt_memory_digest memory;
    bool has_passed;
    bool is_on_trial; /* the launch that is being checked has set `memory` */
} gt_repeated_launch;

typedef struct {
    gt_repeated_launch launches[GT_REMEMBERED_LAUNCHES];
} gt_repeats;

gt_repeated_launch *gt_repeats_find(gt_repeats *repeats, const gt_launch *launch,
                                    const gt_code *code);

/* Whether the launch has passed the checks with this memory. If not, check it, and call
 * gt_repeats_note_pass if it passes. `threads` may share the work. */
bool gt_repeats_has_passed(gt_repeated_launch *launch, const gt_address_space *memory,
                           unsigned threads);
void gt_repeats_note_pass(gt_repeated_launch *launch, const gt_address_space *memory,
                          double seconds);

/* Call this when a kernel or a texture object may cease to exist. */
static inline void gt_repeats_forget(gt_repeats *repeats) {
    for (unsigned i = 0; i < GT_REMEMBERED_LAUNCHES; i++)
        repeats->launches[i].count = repeats->launches[i].has_passed = false;
}
