/* The default atol, which follows the magnitudes of the expected values. Nothing here holds memory.
 *
 * An element near zero may have the same error as a typical element: rtol times the median
 * magnitude. Zeros, infinities and NaNs do not count towards the median, and nor does rounding
 * noise: what is left where values as large as the largest one cancel. The atol is never below that
 * noise, or below the format's smallest step. It is never above the rule's own atol, the ceiling.
 */
#ifndef GT_COMPARE_DEFAULT_ATOL_H
#define GT_COMPARE_DEFAULT_ATOL_H

#include "compare/rule.h"

/* A bin for each quarter of a binade, from zero up to 2^32. Larger values share the last one. */
enum { GT_DEFAULT_ATOL_BINS = 4 * (1023 + 32) + 1 };

/* Counts the magnitudes that are finite and not zero. A complex number counts as its larger part.
 */
typedef struct {
    size_t count;
    int low, high; /* the bins outside these are unset */
    size_t bins[GT_DEFAULT_ATOL_BINS];
} gt_histogram;

typedef struct {
    double floor;    /* magnitudes up to this are rounding noise */
    double tail;     /* the higher limit that applies if most values are noise */
    double rounding; /* the error of rounding the largest value to the rule's format */
} gt_noise;

void gt_default_atol_init(gt_histogram *histogram);

/* Adds adjacent elements. */
void gt_default_atol_add(gt_histogram *histogram, gt_number_type type, const char *elements,
                         size_t count);

void gt_default_atol_merge(gt_histogram *histogram, const gt_histogram *other);

/* The largest magnitude that sets the noise level of the rule's format, or 0. */
double gt_default_atol_peak(const gt_histogram *histogram, const gt_rule *rule);

/* Raises `noise` to that which these values can leave. */
void gt_default_atol_find_noise(const gt_histogram *histogram, const gt_rule *rule,
                                gt_noise *noise);

/* The atol for all of these values. It has two decimal digits, so that a message shows it exactly.
 */
double gt_default_atol(const gt_histogram *histogram, const gt_rule *rule, const gt_noise *noise);

/* A lower bound for the atol of an array, from the noise that any of its values can leave. */
double gt_default_atol_noise_bound(const gt_rule *rule, const gt_noise *noise);

/* A lower bound for the atol of an array, from a random sample of it. It uses the lower quartile of
 * the sample, which for GT_DEFAULT_ATOL_SAMPLE values exceeds the array's median once in 10^8. */
enum { GT_DEFAULT_ATOL_SAMPLE = 128 };
double gt_default_atol_bound(const gt_histogram *sample, const gt_rule *rule);

#endif
