/* How the interpreter runs a launch, apart from the checks that observe it. This is plain data,
 * which travels in the launch request. Any of these choices goes with any set of checks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each source is compiled to PTX twice: as the user asks, and with -G. */
typedef enum { GT_PTX_OPTIMISED, GT_PTX_DEBUG, GT_PTX_BUILDS } gt_ptx_build;

/* A kernel is decoded once for each value of these. */
typedef struct {
    gt_ptx_build build;
    bool marks_lines; /* for coverage; see decode/line_coverage.c */
} gt_code_options;

/* The order in which blocks start, and in which a block's warps take turns. */
typedef enum { GT_POLICY_ASCENDING, GT_POLICY_DESCENDING, GT_POLICIES } gt_policy;

/* See exec/scheduler.h. `{0}` is the default. */
typedef struct {
    gt_policy policy;
    uint64_t instruction_budget; /* for the whole grid; 0 for no limit */
} gt_schedule;

typedef struct {
    gt_code_options code;
    gt_schedule schedule;
} gt_sim_options;

static inline bool gt_code_options_equal(gt_code_options a, gt_code_options b) {
    return a.build == b.build && a.marks_lines == b.marks_lines;
}

/* The build for a launch that names none. Checks and coverage use -G, because the optimiser deletes
 * some real bugs, moves loads out of the branches that protect them, and merges lines. */
static inline gt_ptx_build gt_default_build(uint32_t checks, bool marks_lines) {
    return checks || marks_lines ? GT_PTX_DEBUG : GT_PTX_OPTIMISED;
}
