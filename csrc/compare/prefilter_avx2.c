#include "compare/prefilter.h"

#ifdef __x86_64__

#include <float.h>
#include <immintrin.h>
#include <math.h>
#include <string.h>

/* Aligned, because the speed of these loops varies by 15% with their position in a cache line. */
#define AVX2 __attribute__((target("avx2,f16c"), aligned(64)))

enum { FLOAT_LANES = 8, DOUBLE_LANES = 4 };

/* Lanes past the last element are loaded as zeros, which always pass. */
AVX2 static inline __m256 load_floats(const char *floats, size_t left) {
    if (__builtin_expect(left >= FLOAT_LANES, 1))
        return _mm256_loadu_ps((const float *)floats);
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i present = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)left), lanes);
    return _mm256_maskload_ps((const float *)floats, present);
}

AVX2 static inline __m256d load_doubles(const char *doubles, size_t left) {
    return _mm256_castps_pd(load_floats(doubles, 2 * left));
}

AVX2 static inline __m128i load_halves(const char *halves, size_t left) {
    if (left >= FLOAT_LANES)
        return _mm_loadu_si128((const __m128i *)halves);
    uint16_t lanes[FLOAT_LANES] = {0};
    memcpy(lanes, halves, left * sizeof(uint16_t));
    return _mm_loadu_si128((const __m128i *)lanes);
}

AVX2 static const char *as_floats(gt_number_type type, const char *numbers, size_t count,
                                  float *buffer) {
    if (type == GT_NUMBER_FLOAT32)
        return numbers;
    for (size_t i = 0; i < count; i += FLOAT_LANES) {
        __m128i bits = load_halves(numbers + i * sizeof(uint16_t), count - i);
        __m256 wide = type == GT_NUMBER_FLOAT16
                          ? _mm256_cvtph_ps(bits)
                          : _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
        _mm256_storeu_ps(buffer + i, wide);
    }
    return (const char *)buffer;
}

AVX2 static const char *as_doubles(gt_number_type type, const char *numbers, size_t count,
                                   double *buffer) {
    if (type == GT_NUMBER_FLOAT64)
        return numbers;
    size_t i = 0, size = gt_number_types[type].size;
    for (; type == GT_NUMBER_FLOAT32 && i + DOUBLE_LANES <= count; i += DOUBLE_LANES) {
        __m128 narrow = _mm_loadu_ps((const float *)(numbers + i * size));
        _mm256_storeu_pd(buffer + i, _mm256_cvtps_pd(narrow));
    }
    for (; type == GT_NUMBER_FLOAT16 && i + DOUBLE_LANES <= count; i += DOUBLE_LANES) {
        __m128i bits = _mm_loadl_epi64((const __m128i *)(numbers + i * size));
        _mm256_storeu_pd(buffer + i, _mm256_cvtps_pd(_mm_cvtph_ps(bits)));
    }
    gt_number_widen(type, numbers + i * size, count - i, buffer + i);
    return (const char *)buffer;
}

/* The processor's own prefetching stops at each page. This address need not be valid. */
static inline void prefetch(const char *actual, const char *expected, size_t offset) {
    enum { AHEAD = 2048 };
    __builtin_prefetch(actual + offset + AHEAD);
    __builtin_prefetch(expected + offset + AHEAD);
}

static inline size_t list_lanes(unsigned lanes, size_t first, uint16_t *candidates) {
    size_t found = 0;
    for (; lanes; lanes &= lanes - 1)
        candidates[found++] = (uint16_t)(first + __builtin_ctz(lanes));
    return found;
}

/* The two prefilters below differ only in their type. Each tries the tolerance first, which settles
 * nearly every vector. An allowance is capped at the largest finite value, so that an infinite or
 * NaN error is never within it. */

AVX2 static size_t prefilter_floats(const gt_prefilter_bounds *bounds, const char *actual,
                                    const char *expected, size_t count, uint16_t *candidates) {
    const __m256 rtol = _mm256_set1_ps((float)bounds->rtol), sign = _mm256_set1_ps(-0.0F);
    const __m256 atol = _mm256_set1_ps((float)bounds->atol), most = _mm256_set1_ps(FLT_MAX);
    const __m256 ulps = _mm256_set1_ps((float)bounds->ulps), exponent = _mm256_set1_ps(INFINITY);
    const unsigned all = (1 << FLOAT_LANES) - 1;
    size_t found = 0;
    for (size_t i = 0; i < count; i += FLOAT_LANES) {
        prefetch(actual, expected, i * sizeof(float));
        __m256 a = load_floats(actual + i * sizeof(float), count - i);
        __m256 e = load_floats(expected + i * sizeof(float), count - i);
        __m256 error = _mm256_andnot_ps(sign, a - e), size = _mm256_andnot_ps(sign, e);
        __m256 allowed = _mm256_min_ps(_mm256_max_ps(atol + rtol * size, (__m256){0}), most);
        unsigned clear = _mm256_movemask_ps(_mm256_cmp_ps(error, allowed, _CMP_LE_OQ));
        if (__builtin_expect(clear == all, 1))
            continue;
        __m256 power = _mm256_and_ps(_mm256_min_ps(_mm256_andnot_ps(sign, a), size), exponent);
        allowed = _mm256_min_ps(ulps * power, most);
        clear |= _mm256_movemask_ps(_mm256_cmp_ps(error, allowed, _CMP_LE_OQ));
        if (bounds->equal_infinity)
            clear |= _mm256_movemask_ps(_mm256_cmp_ps(a, e, _CMP_EQ_OQ));
        if (bounds->equal_nan)
            clear |= _mm256_movemask_ps(_mm256_cmp_ps(a, a, _CMP_UNORD_Q)) &
                     _mm256_movemask_ps(_mm256_cmp_ps(e, e, _CMP_UNORD_Q));
        found += list_lanes(clear ^ all, i, candidates + found);
    }
    return found;
}

AVX2 static size_t prefilter_doubles(const gt_prefilter_bounds *bounds, const char *actual,
                                     const char *expected, size_t count, uint16_t *candidates) {
    const __m256d rtol = _mm256_set1_pd(bounds->rtol), sign = _mm256_set1_pd(-0.0);
    const __m256d atol = _mm256_set1_pd(bounds->atol), most = _mm256_set1_pd(DBL_MAX);
    const __m256d ulps = _mm256_set1_pd(bounds->ulps), exponent = _mm256_set1_pd(INFINITY);
    const unsigned all = (1 << DOUBLE_LANES) - 1;
    size_t found = 0;
    for (size_t i = 0; i < count; i += DOUBLE_LANES) {
        prefetch(actual, expected, i * sizeof(double));
        __m256d a = load_doubles(actual + i * sizeof(double), count - i);
        __m256d e = load_doubles(expected + i * sizeof(double), count - i);
        __m256d error = _mm256_andnot_pd(sign, a - e), size = _mm256_andnot_pd(sign, e);
        __m256d allowed = _mm256_min_pd(_mm256_max_pd(atol + rtol * size, (__m256d){0}), most);
        unsigned clear = _mm256_movemask_pd(_mm256_cmp_pd(error, allowed, _CMP_LE_OQ));
        if (__builtin_expect(clear == all, 1))
            continue;
        __m256d power = _mm256_and_pd(_mm256_min_pd(_mm256_andnot_pd(sign, a), size), exponent);
        allowed = _mm256_min_pd(ulps * power, most);
        clear |= _mm256_movemask_pd(_mm256_cmp_pd(error, allowed, _CMP_LE_OQ));
        if (bounds->equal_infinity)
            clear |= _mm256_movemask_pd(_mm256_cmp_pd(a, e, _CMP_EQ_OQ));
        if (bounds->equal_nan)
            clear |= _mm256_movemask_pd(_mm256_cmp_pd(a, a, _CMP_UNORD_Q)) &
                     _mm256_movemask_pd(_mm256_cmp_pd(e, e, _CMP_UNORD_Q));
        found += list_lanes(clear ^ all, i, candidates + found);
    }
    return found;
}

size_t gt_prefilter_run_avx2(const gt_prefilter *prefilter, const char *actual,
                             const char *expected, size_t count, uint16_t *candidates) {
    _Alignas(64) union { /* or half of the vectors may straddle two cache lines */
        float floats[2][GT_PREFILTER_MAX];
        double doubles[2][GT_PREFILTER_MAX];
    } buffer;
    if (prefilter->floats) {
        actual = as_floats(prefilter->actual, actual, count, buffer.floats[0]);
        expected = as_floats(prefilter->expected, expected, count, buffer.floats[1]);
        return prefilter_floats(&prefilter->bounds, actual, expected, count, candidates);
    }
    actual = as_doubles(prefilter->actual, actual, count, buffer.doubles[0]);
    expected = as_doubles(prefilter->expected, expected, count, buffer.doubles[1]);
    return prefilter_doubles(&prefilter->bounds, actual, expected, count, candidates);
}

#endif
