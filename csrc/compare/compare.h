/* Compares two arrays in one pass, on several threads if they are large.
 *
 * The arrays are walked a block at a time (walk.h). A screen clears most of a block (screen.h),
 * the rule judges what is left (rule.h, shortcut.h), and failures go in a tally (tally.h). Nothing
 * is allocated, the arrays are only read, and the caller owns all memory. */
#ifndef GT_COMPARE_COMPARE_H
#define GT_COMPARE_COMPARE_H

#include "base/error.h"
#include "compare/screen.h"
#include "compare/tally.h"

typedef struct {
    const char *data;
    ptrdiff_t strides[GT_WALK_MAX_AXES]; /* in bytes */
} gt_compare_array;

/* How one side stores a field: item i is `offset + i * step` bytes into each element. */
typedef struct {
    gt_number_type type;
    bool swapped; /* not in native byte order */
    size_t offset, step;
} gt_compare_storage;

/* An array of numbers has one field of one item. An array of records has a field for each number,
 * or array of numbers, in a record. */
typedef struct {
    gt_compare_storage actual, expected;
    size_t items;
    gt_rule rule;
} gt_compare_field;

typedef struct {
    gt_shape shape;
    gt_compare_array actual, expected;
    const gt_compare_field *fields;
    size_t field_count;
    gt_screen_path path;
    bool verdict_only; /* stop soon after a mismatch, leaving the tally incomplete */
    /* If not NULL, asked on the calling thread now and then in a long comparison. */
    bool (*interrupted)(void *context);
    void *context;
} gt_compare_request;

typedef struct {
    gt_tally tally;
    bool zero_passes; /* all zeros would match too, though `expected` is not all zeros */
} gt_compare_result;

/* How many values the request compares, or SIZE_MAX if that is more. */
size_t gt_compare_values(const gt_compare_request *request);

/* A mismatch is a result, not a failure. The only failure is GT_ERROR_INTERRUPTED. */
gt_status gt_compare_run(const gt_compare_request *request, gt_compare_result *result,
                         gt_error *error);

#endif
