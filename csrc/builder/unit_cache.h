/* Caches what the compilers make of each unit, so that a build repeats only the units that changed.
 *
 * A unit's steps in one run share an entry, because nvcc puts the build folder's path in the names
 * of private symbols: the optimised and the -G code agree only if they were made together. The key
 * covers the steps' arguments, their input and each file of the folder that it includes. It leaves
 * out the generated names of those files, which depend on the other units. */
#pragma once

#include "builder/build_dir.h"

/* Consecutive steps that read the same unit. */
typedef struct {
    gt_build_step *steps;
    size_t count;
    gt_digest key;
} gt_unit_steps;

/* With one source and nothing to link it with, the whole build's entry is enough. */
bool gt_unit_cache_is_used(const gt_compilation *c);

/* Sets the key. If the cache has it, puts the steps' files in the folder and gives them their logs.
 */
bool gt_unit_cache_load(gt_build_dir *dir, gt_unit_steps *unit);

/* Call it once all the steps have succeeded. */
void gt_unit_cache_store(gt_build_dir *dir, const gt_unit_steps *unit);

/* Call it if the first step has failed. A thunk that does not compile is dropped in a second
 * attempt, and every later build would repeat the first. So that failure is cached, and loading it
 * fails the step. */
void gt_unit_cache_store_failure(gt_build_dir *dir, const gt_unit_steps *unit);
