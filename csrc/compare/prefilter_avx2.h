/* The prefilter in AVX2, for prefilter.c alone. The caller owns all memory. */
#ifndef GT_COMPARE_PREFILTER_AVX2_H
#define GT_COMPARE_PREFILTER_AVX2_H

#include "compare/prefilter.h"

/* As gt_prefilter_run, but `count` and `candidates` are in real numbers. Defined only on x86-64. */
size_t gt_prefilter_run_avx2(const gt_prefilter *prefilter, const char *actual,
                             const char *expected, size_t count, uint16_t *candidates);

#endif
