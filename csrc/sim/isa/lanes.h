/* Macros that loop over a warp's lanes, for writing what an instruction computes.
 *
 * On x86-64, every file in this folder is compiled twice: as portable C, and with AVX2, FMA and
 * F16C for the compiler to vectorise. GT_ISA adds a suffix to exported names to keep them apart. */
#pragma once

#include "sim/decode/step.h"

#include <stdbool.h>
#include <string.h>

#ifdef GT_ISA_AVX2
#include <immintrin.h>
#define GT_ISA(name) gt_isa_##name##_avx2
#else
#define GT_ISA(name) gt_isa_##name##_portable
#endif

#ifdef __clang__
#define GT_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GT_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

/* A vectorised loop over all lanes. No lane may read what another writes. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `lane`
#define GT_EACH_LANE(lane) GT_INDEPENDENT for (unsigned lane = 0; (lane) < GT_LANES; (lane)++)

#define GT_UNUSED __attribute__((unused))

/* The head of a gt_compute. */
#define GT_COMPUTE(name)                                                                           \
    static void name(void *result, GT_UNUSED const void *as, GT_UNUSED const void *bs,             \
                     GT_UNUSED const void *cs, GT_UNUSED uint32_t detail,                          \
                     GT_UNUSED gt_mask active)

#define GT_MAP_OVER(each, lanes, name, Result, A, B, C, ...)                                       \
    GT_COMPUTE(name) {                                                                             \
        each lanes {                                                                               \
            GT_UNUSED A a = ((const A *)as)[lane];                                                 \
            GT_UNUSED B b = ((const B *)bs)[lane];                                                 \
            GT_UNUSED C c = ((const C *)cs)[lane];                                                 \
            ((Result *)result)[lane] = (Result)(__VA_ARGS__);                                      \
        }                                                                                          \
    }

/* GT_MAP(name, Result, A, B, C, expression) defines a gt_compute from an expression in a, b, c and
 * detail. The types are those of one lane: 4 bytes for GT_WORDS and 8 for GT_LONGS. It is safe to
 * read an absent source. */
#define GT_MAP(...) GT_MAP_OVER(GT_EACH_LANE, (lane), __VA_ARGS__)

/* The same for the active lanes only, for slow operations that have no vector form. */
#define GT_MAP_ACTIVE(...) GT_MAP_OVER(GT_EACH_ACTIVE, (lane, active), __VA_ARGS__)

/* Defines a gt_compute that gives GT_FLAGS, from a condition on a, b and detail. */
#define GT_TEST(name, Type, ...)                                                                   \
    GT_COMPUTE(name) {                                                                             \
        int32_t holds[GT_LANES];                                                                   \
        GT_EACH_LANE (lane) {                                                                      \
            GT_UNUSED Type a = ((const Type *)as)[lane];                                           \
            GT_UNUSED Type b = ((const Type *)bs)[lane];                                           \
            holds[lane] = (__VA_ARGS__) ? -1 : 0;                                                  \
        }                                                                                          \
        *(gt_mask *)result = gt_lanes_collect(holds);                                              \
    }

/* The mask of the lanes that are negative. */
static inline gt_mask gt_lanes_collect(const int32_t lanes[GT_LANES]) {
    gt_mask mask = 0;
#ifdef GT_ISA_AVX2
#pragma GCC unroll 4
    for (unsigned first = 0; first < GT_LANES; first += 8)
        mask |= (gt_mask)_mm256_movemask_ps(_mm256_loadu_ps((const float *)lanes + first)) << first;
#else
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        mask |= (gt_mask)(lanes[lane] < 0) << lane;
#endif
    return mask;
}

static inline gt_mask gt_lanes_equal_to(const uint32_t *words, uint32_t word) {
    int32_t same[GT_LANES];
    GT_EACH_LANE (lane)
        same[lane] = words[lane] == word ? -1 : 0;
    return gt_lanes_collect(same);
}

/* Gives each lane the word of the lane that `sources` names. */
static inline void gt_lanes_permute(const uint32_t *words, const uint32_t *sources,
                                    uint32_t *result) {
#ifdef GT_ISA_AVX2
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++) {
        __m256i from = ((const __m256i *)sources)[i];
        __m256 odd = _mm256_castsi256_ps(_mm256_slli_epi32(from, 28)), halves[2];
        for (size_t half = 0; half < 2; half++)
            halves[half] = _mm256_blendv_ps(
                _mm256_permutevar8x32_ps(((const __m256 *)words)[2 * half], from),
                _mm256_permutevar8x32_ps(((const __m256 *)words)[2 * half + 1], from), odd);
        ((__m256 *)result)[i] = _mm256_blendv_ps(halves[0], halves[1],
                                                 _mm256_castsi256_ps(_mm256_slli_epi32(from, 27)));
    }
#else
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        result[lane] = words[sources[lane]];
#endif
}

/* All ones if the lane is in the mask, and else 0. It vectorises inside GT_EACH_LANE. */
static inline uint32_t gt_lanes_spread(gt_mask mask, unsigned lane) {
#define GT_FOUR_BITS(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
    static const uint32_t bits[GT_LANES] = {GT_FOUR_BITS(0),  GT_FOUR_BITS(4),  GT_FOUR_BITS(8),
                                            GT_FOUR_BITS(12), GT_FOUR_BITS(16), GT_FOUR_BITS(20),
                                            GT_FOUR_BITS(24), GT_FOUR_BITS(28)};
    return (mask & bits[lane]) == bits[lane] ? UINT32_MAX : 0;
}
