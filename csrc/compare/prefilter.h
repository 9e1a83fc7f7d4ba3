/* The fast paths. A prefilter skips the elements that surely pass a rule, and lists the others as
 * candidates for the rule itself to judge. It may list an element that passes, but never skips one
 * that fails. So every path gives the same verdicts. The caller owns all memory. */
#pragma once

#include "compare/rule.h"

/* The most real numbers in one call. A complex element counts as two. */
enum { GT_PREFILTER_MAX = 1024 };

typedef enum {
    GT_PREFILTER_NONE,     /* lists every element, so the rule does all the work */
    GT_PREFILTER_PORTABLE, /* plain C */
    GT_PREFILTER_SIMD,     /* AVX2 where the processor has it; otherwise the same as portable */
} gt_prefilter_path;

/* Two real numbers a and e are skipped if |a - e| is finite and at most
 *     atol + rtol * |e|,   or   ulps * (min(|a|, |e|) rounded down to a power of two),
 * or if a flag here says so. The bounds are a little inside the rule's, to absorb rounding. */
typedef struct {
    double rtol, atol, ulps;
    bool equal_nan, equal_infinity;
} gt_prefilter_bounds;

typedef struct {
    gt_number_type actual, expected; /* the real types that are read */
    unsigned parts;                  /* real numbers in an element */
    bool off, avx2;
    bool floats;     /* works on floats, where otherwise it works on doubles */
    bool same_bytes; /* equal bytes are sure to pass */
    gt_prefilter_bounds bounds;
} gt_prefilter;

void gt_prefilter_init(gt_prefilter *prefilter, gt_prefilter_path path, const gt_rule *rule,
                       gt_number_type actual, gt_number_type expected);

/* Prefilters `count` adjacent elements of each side. Fills `candidates`, which has room for
 * GT_PREFILTER_MAX, with the positions of those that may fail, in order, and returns how many. */
size_t gt_prefilter_run(const gt_prefilter *prefilter, const char *actual, const char *expected,
                        size_t count, uint16_t *candidates);

/* For gt_prefilter_run alone. `count` and `candidates` are in real numbers. Only on x86-64. */
size_t gt_prefilter_run_avx2(const gt_prefilter *prefilter, const char *actual,
                             const char *expected, size_t count, uint16_t *candidates);

/* A fast path for arrays that are mostly wrong: it applies the rule to two `plain` real numbers in
 * double arithmetic. Returns true, and fills `mismatch`, only if they surely fail. */
bool gt_prefilter_surely_fails(const gt_rule *rule, double actual, double expected,
                               gt_mismatch *mismatch);
