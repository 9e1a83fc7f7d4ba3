#include "compare/default_atol.h"

#include <float.h>
#include <math.h>

enum { BIN_SHIFT = DBL_MANT_DIG - 1 - 2, BATCH = 256 };

static inline int bin_of(double magnitude) {
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return bits >> BIN_SHIFT < GT_DEFAULT_ATOL_BINS ? (int)(bits >> BIN_SHIFT)
                                                    : GT_DEFAULT_ATOL_BINS - 1;
}

static double lower_edge(int bin) {
    uint64_t bits = (uint64_t)bin << BIN_SHIFT;
    double magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude;
}

void gt_default_atol_init(gt_histogram *histogram) {
    histogram->count = 0;
    histogram->low = 0;
    histogram->high = -1;
}

/* Bins are cleared on demand, since clearing them all takes as long as a small comparison. */
static void extend_range(gt_histogram *histogram, int bin) {
    if (histogram->high < histogram->low) {
        histogram->low = bin;
        histogram->high = bin - 1;
    }
    while (histogram->low > bin)
        histogram->bins[--histogram->low] = 0;
    while (histogram->high < bin)
        histogram->bins[++histogram->high] = 0;
}

/* A long double that is out of a double's range still counts, as the nearest double. */
static double magnitude_of(gt_number_type type, const char *element) {
    gt_number number;
    gt_number_read(type, element, &number);
    if (!isfinite(number.real) || !isfinite(number.imag))
        return NAN;
    long double larger = fmaxl(fabsl(number.real), fabsl(number.imag));
    return larger == 0 ? 0 : (double)fminl(fmaxl(larger, DBL_TRUE_MIN), DBL_MAX);
}

/* Fills `values` with the magnitudes, which may still have a sign. `values` has room for twice
 * `count`. */
static void read_batch(gt_number_type type, const char *elements, size_t count, double *values) {
    gt_number_type part = gt_number_types[type].part;
    if (!gt_number_always_plain(type)) {
        for (size_t i = 0; i < count; i++)
            values[i] = magnitude_of(type, elements + i * gt_number_types[type].size);
    } else if (part == type) {
        gt_number_widen(type, elements, count, values);
    } else {
        gt_number_widen(part, elements, 2 * count, values);
        for (size_t i = 0; i < count; i++) {
            double real = fabs(values[2 * i]), imag = fabs(values[2 * i + 1]);
            values[i] = real > imag || isnan(real) ? real : imag;
        }
    }
}

void gt_default_atol_add(gt_histogram *histogram, gt_number_type type, const char *elements,
                         size_t count) {
    size_t added = 0;
    int low = histogram->low, high = histogram->high;
    for (size_t start = 0; start < count; start += BATCH) {
        double values[2 * BATCH];
        size_t length = count - start < BATCH ? count - start : BATCH;
        read_batch(type, elements + start * gt_number_types[type].size, length, values);
        for (size_t i = 0; i < length; i++) {
            uint64_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            int bin = (int)(bits << 1 >> (BIN_SHIFT + 1));
            if (__builtin_expect(bin < low || bin > high || bin == 0, 0)) {
                if (values[i] == 0 || !isfinite(values[i]))
                    continue;
                extend_range(histogram, bin = bin_of(fabs(values[i])));
                low = histogram->low;
                high = histogram->high;
            }
            histogram->bins[bin]++;
            added++;
        }
    }
    histogram->count += added;
}

void gt_default_atol_merge(gt_histogram *histogram, const gt_histogram *other) {
    for (int bin = other->low; bin <= other->high; bin++) {
        extend_range(histogram, bin);
        histogram->bins[bin] += other->bins[bin];
    }
    histogram->count += other->count;
}

/* The largest magnitude up to `limit`, or 0. */
static double peak_below(const gt_histogram *histogram, double limit) {
    int bin = bin_of(limit) < histogram->high ? bin_of(limit) : histogram->high;
    while (bin >= histogram->low && histogram->bins[bin] == 0)
        bin--;
    return bin < histogram->low ? 0 : lower_edge(bin);
}

static void raise_noise(gt_noise *noise, double peak, double floor, double tail) {
    noise->floor = fmax(noise->floor, peak * floor);
    noise->tail = fmax(noise->tail, peak * tail);
}

/* Very large values are passed over. Their noise would exceed the ceiling and fail anyway, and most
 * are sentinels such as -1e9 or FLT_MAX, which must not make every other value look like noise. */
static const double LARGEST_DOUBLE_PEAK = 0x1p24;

double gt_default_atol_peak(const gt_histogram *histogram, const gt_rule *rule) {
    bool is_double = gt_number_types[rule->format].digits > FLT_MANT_DIG;
    return peak_below(histogram, is_double ? LARGEST_DOUBLE_PEAK : 8 * rule->atol / FLT_EPSILON);
}

/* Narrow formats are computed in float32 and then rounded, so their noise is that of float32. A
 * float64 reference has it too, if its inputs were rounded to float32. */
void gt_default_atol_find_noise(const gt_histogram *histogram, const gt_rule *rule,
                                gt_noise *noise) {
    raise_noise(noise, peak_below(histogram, LARGEST_DOUBLE_PEAK), 256 * DBL_EPSILON, 1e-10);
    int digits = gt_number_types[rule->format].digits;
    if (digits > FLT_MANT_DIG)
        return;
    double peak = gt_default_atol_peak(histogram, rule);
    raise_noise(noise, peak, 4 * FLT_EPSILON, 1e-5);
    noise->rounding = fmax(noise->rounding, ldexp(peak, -digits));
}

static size_t count_up_to(const gt_histogram *histogram, double magnitude) {
    size_t count = 0;
    int last = magnitude > 0 ? bin_of(magnitude) : -1;
    for (int bin = histogram->low; bin <= histogram->high && bin <= last; bin++)
        count += histogram->bins[bin];
    return count;
}

/* The magnitude that has `rank` others below it. `rank` is less than the count. */
static double magnitude_at(const gt_histogram *histogram, size_t rank) {
    int bin = histogram->low;
    for (; rank >= histogram->bins[bin]; bin++)
        rank -= histogram->bins[bin];
    return lower_edge(bin);
}

/* To two decimal digits. A long double's extra bits absorb the rounding of the power of ten. */
static double round_up(double atol) {
    long double scale = 1;
    while (atol > 0 && atol * scale < 10)
        scale *= atol * scale < 1e-16 ? 1e16L : 10;
    return (double)(ceill(atol * scale * (1 - 0x1p-40)) / scale);
}

static double atol_for(const gt_rule *rule, double typical, const gt_noise *noise) {
    const gt_number_info *format = &gt_number_types[rule->format];
    double step = ldexp(1, format->min_exponent + 1 - format->digits);
    double atol = fmax(rule->rtol * typical, fmax(noise->floor, step));
    /* Where 16-bit terms as large as the peak cancel, as in the first rows of causal attention,
     * their rounding remains. It is allowed only as far as a typical value is still checked. */
    atol = fmax(atol, fmin(noise->rounding, typical / 8));
    return atol < rule->atol ? fmin(round_up(atol), rule->atol) : rule->atol;
}

double gt_default_atol(const gt_histogram *histogram, const gt_rule *rule, const gt_noise *noise) {
    size_t noisy = count_up_to(histogram, noise->floor);
    if (2 * noisy >= histogram->count)
        noisy = count_up_to(histogram, noise->tail);
    if (noisy == histogram->count)
        return rule->atol;
    double median = magnitude_at(histogram, noisy + (histogram->count - noisy - 1) / 2);
    return atol_for(rule, median, noise);
}

double gt_default_atol_noise_bound(const gt_rule *rule, const gt_noise *noise) {
    return atol_for(rule, 0, noise);
}

double gt_default_atol_bound(const gt_histogram *sample, const gt_rule *rule) {
    gt_noise noise = {0};
    gt_default_atol_find_noise(sample, rule, &noise);
    double quartile =
        sample->count < GT_DEFAULT_ATOL_SAMPLE ? 0 : magnitude_at(sample, sample->count / 4);
    return atol_for(rule, quartile, &noise);
}
