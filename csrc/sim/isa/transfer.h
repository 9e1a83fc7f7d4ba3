/* Moves the lanes' values to and from memory, once an access is known to be in bounds. `host` is
 * either `access->host` or its shadow memory. */
#pragma once

#include "sim/isa/addressing.h"

typedef union {
    alignas(64) uint32_t words[GT_LANES];
    uint64_t longs[GT_LANES];
} gt_lane_values;

static inline gt_mask gt_lanes_nonzero(const gt_lane_values *values, unsigned size) {
    alignas(64) int32_t holds[GT_LANES];
    if (size == 8)
        GT_EACH_LANE (lane)
            holds[lane] = values->longs[lane] ? -1 : 0;
    else
        GT_EACH_LANE (lane)
            holds[lane] = values->words[lane] ? -1 : 0;
    return gt_lanes_collect(holds);
}

/* Whether each lane's offset is `step` more than the one before. */
static inline bool is_regular(const gt_access *access, uint32_t step) {
    uint32_t differences = 0;
    GT_EACH_LANE (lane)
        differences |= access->offsets[lane] - lane * step - access->offsets[0];
    return differences == 0;
}

static inline char *local_byte(const gt_access *access, char *host, unsigned lane) {
    uint32_t offset = (uint32_t)access->origin + access->offsets[lane];
    return host + (size_t)(offset / 4) * 4 * GT_LANES + (size_t)4 * lane + offset % 4;
}

#ifdef GT_ISA_AVX2
/* If all eight lanes read within 32 bytes of the first one's address, one load and a permutation
 * replace the gather. That covers consecutive words, and a broadcast of one word. */
static inline __m256i gather_eight(const char *host, __m256i offsets) {
    __m128i low = _mm256_castsi256_si128(offsets);
    __m256i distances = _mm256_sub_epi32(offsets, _mm256_broadcastd_epi32(low));
    if (__builtin_expect(!_mm256_testz_si256(distances, _mm256_set1_epi32(~31)), 0))
        return _mm256_i32gather_epi32((const int *)host, offsets, 1);
    __m256i near = _mm256_loadu_si256((const __m256i *)(host + (uint32_t)_mm_cvtsi128_si32(low)));
    return _mm256_permutevar8x32_epi32(near, _mm256_srli_epi32(distances, 2));
}
#endif

static inline void gather_words(const char *host, const void *offsets, uint32_t *words) {
#ifdef GT_ISA_AVX2
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        ((__m256i *)words)[i] = gather_eight(host, ((const __m256i *)offsets)[i]);
#else
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        memcpy(&words[lane], host + ((const uint32_t *)offsets)[lane], 4);
#endif
}

static inline void read_region(const gt_access *access, char *host, unsigned size,
                               gt_lane_values *values) {
    if (size == 4 && !access->region->lacks_slack) {
        gather_words(host, access->offsets, values->words);
    } else if (size == 8 && is_regular(access, 8)) {
        const uint64_t *row = (const uint64_t *)(host + access->offsets[0]);
        GT_EACH_LANE (lane)
            values->longs[lane] = row[lane];
    } else {
        for (unsigned lane = 0; lane < GT_LANES; lane++) {
            const void *bytes = host + access->offsets[lane];
            if (size == 8)
                values->longs[lane] = *(const uint64_t *)bytes;
            else if (size == 4)
                memcpy(&values->words[lane], bytes, 4);
            else
                values->words[lane] =
                    size == 2 ? *(const uint16_t *)bytes : *(const uint8_t *)bytes;
        }
    }
}

static inline void read_local(const gt_access *access, char *host, unsigned size,
                              gt_lane_values *values) {
    uint32_t kept = size >= 4 ? UINT32_MAX : (1u << 8 * size) - 1;
    if (is_regular(access, 0)) {
        unsigned shift = (access->origin + access->offsets[0]) % 4 * 8;
        const uint32_t *row = (const uint32_t *)(local_byte(access, host, 0) - shift / 8);
        if (size == 8)
            GT_EACH_LANE (lane)
                values->longs[lane] = row[lane] | (uint64_t)row[GT_LANES + lane] << 32;
        else
            GT_EACH_LANE (lane)
                values->words[lane] = row[lane] >> shift & kept;
        return;
    }
    for (unsigned lane = 0; lane < GT_LANES; lane++) {
        unsigned within = (access->origin + access->offsets[lane]) % 4;
        const uint32_t *word = (const uint32_t *)(local_byte(access, host, lane) - within);
        if (size == 8)
            values->longs[lane] = word[0] | (uint64_t)word[GT_LANES] << 32;
        else
            values->words[lane] = word[0] >> 8 * within & kept;
    }
}

static inline void write_region(const gt_access *access, char *host, unsigned size,
                                const gt_lane_values *values) {
    if (size >= 4 && access->lanes == GT_ALL_LANES && is_regular(access, size)) {
        uint32_t *row = (uint32_t *)(host + access->offsets[0]);
        GT_EACH_LANE (lane)
            row[lane] = values->words[lane];
        if (size == 8)
            GT_EACH_LANE (lane)
                row[GT_LANES + lane] = ((const uint32_t *)values)[GT_LANES + lane];
        return;
    }
    GT_EACH_ACTIVE (lane, access->lanes)
        memcpy(host + access->offsets[lane],
               size == 8 ? (const void *)&values->longs[lane] : &values->words[lane], size);
}

static inline void write_local(const gt_access *access, char *host, unsigned size,
                               const gt_lane_values *values) {
    gt_mask lanes = access->lanes;
    if (is_regular(access, 0)) {
        unsigned shift = (access->origin + access->offsets[0]) % 4 * 8;
        uint32_t *row = (uint32_t *)(local_byte(access, host, 0) - shift / 8);
        uint32_t field = size >= 4 ? UINT32_MAX : ((1u << 8 * size) - 1) << shift;
        GT_EACH_LANE (lane) {
            uint32_t chosen = gt_lanes_spread(lanes, lane) & field;
            uint32_t low = size == 8 ? (uint32_t)values->longs[lane] : values->words[lane] << shift;
            row[lane] = (row[lane] & ~chosen) | (low & chosen);
            if (size == 8)
                row[GT_LANES + lane] = (row[GT_LANES + lane] & ~chosen) |
                                       ((uint32_t)(values->longs[lane] >> 32) & chosen);
        }
        return;
    }
    GT_EACH_ACTIVE (lane, lanes) {
        char *bytes = local_byte(access, host, lane);
        const char *value = size == 8 ? (const void *)&values->longs[lane] : &values->words[lane];
        memcpy(bytes, value, size < 4 ? size : 4);
        if (size == 8)
            memcpy(bytes + (size_t)4 * GT_LANES, value + 4, 4);
    }
}

/* Sets every lane. */
static inline __attribute__((always_inline)) void
gt_transfer_read(const gt_access *access, char *host, unsigned size, gt_lane_values *values) {
    if (access->region)
        read_region(access, host, size, values);
    else
        read_local(access, host, size, values);
}

static inline __attribute__((always_inline)) void gt_transfer_write(const gt_access *access,
                                                                    char *host, unsigned size,
                                                                    const gt_lane_values *values) {
    if (access->region)
        write_region(access, host, size, values);
    else
        write_local(access, host, size, values);
}
