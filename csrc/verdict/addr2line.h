/* Turns backtraces in a library of host code into source lines, with one run of binutils'
 * addr2line. Everything lives in the caller's arena. */
#pragma once

#include "compile/build.h"
#include "report/report.h"

typedef struct {
    const char *function, *file; /* `function` is a mangled symbol */
    uint32_t line;
    uint32_t offset; /* of the instruction, which has a frame for each function inlined there */
} gt_source_frame;

typedef GT_LIST(gt_source_frame) gt_source_frames;

/* Start from `{0}`, request each backtrace, and then run. */
typedef struct {
    GT_LIST(uint32_t) offsets;
    gt_source_frames frames;
} gt_frame_table;

void gt_addr2line_request(gt_frame_table *table, const gt_backtrace *backtrace, gt_arena *arena);

/* If addr2line is missing or fails, there are just no frames. Only an interrupt is an error. */
gt_status gt_addr2line_run(gt_frame_table *table, const gt_build *build,
                           const gt_interrupt *interrupt, gt_arena *arena, gt_error *error);

/* A new list, from the innermost frame. For a launch, that is the line with the <<<>>>. */
gt_source_frames gt_addr2line_frames(const gt_frame_table *table, const gt_backtrace *backtrace,
                                     gt_arena *arena);
