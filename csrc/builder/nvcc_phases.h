/* Splits nvcc's compilation of a CUDA object into the commands that --dryrun lists. nvcc runs them
 * one after another, but the host's and the device's front ends need nothing from each other. All
 * lives in the compilation's arena. */
#pragma once

#include "builder/build_dir.h"

enum { GT_HOST_SIDE, GT_DEVICE_SIDE, GT_SIDE_COUNT };

/* The sides may run at the same time. `last` follows both, if it has any arguments. */
typedef struct gt_nvcc_phases {
    gt_build_step sides[GT_SIDE_COUNT], last;
    unsigned unfinished; /* of the sides */
} gt_nvcc_phases;

/* For a step that has an `nvcc_goal`. NULL if nvcc would do anything else than usual. */
gt_nvcc_phases *gt_nvcc_phases_plan(gt_build_dir *dir, const gt_build_step *step);
