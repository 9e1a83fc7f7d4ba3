/* Moves the lanes' values to and from memory, once an access is known to be in bounds. `host` is
 * either `access->host` or its shadow memory. */
#pragma once

#include "sim/isa/addressing.h"
#include "sim/shadow/register_shadow.h"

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

static inline __attribute__((always_inline)) uint64_t element_at(const char *bytes, unsigned size) {
    uint64_t wide;
    uint32_t word;
    uint16_t half;
    return size == 8   ? *(uint64_t *)memcpy(&wide, bytes, 8)
           : size == 4 ? *(uint32_t *)memcpy(&word, bytes, 4)
           : size == 2 ? *(uint16_t *)memcpy(&half, bytes, 2)
                       : *(const uint8_t *)bytes;
}

/* The bytes of eight lanes. memcpy would split the vectors, which delays a later load of one. */
typedef uint64_t gt_unaligned_vector __attribute__((vector_size(32), aligned(1)));
static inline void copy_run(char *to, const char *from, unsigned size) {
    for (unsigned i = 0; i < size / 4; i++)
        ((gt_unaligned_vector *)to)[i] = ((const gt_unaligned_vector *)from)[i];
}

/* Separate loads are quicker than a gather instruction on most processors. */
static inline __attribute__((always_inline)) void
read_scattered(const char *host, const uint32_t *offsets, unsigned size, void *values) {
#define AT(lane) element_at(host + offsets[lane], size)
    typedef uint32_t eight __attribute__((vector_size(32)));
    typedef uint64_t four __attribute__((vector_size(32)));
    if (size == 8)
        for (unsigned i = 0; i < GT_LANES; i += 4)
            ((four *)values)[i / 4] = (four){AT(i), AT(i + 1), AT(i + 2), AT(i + 3)};
    else
        for (unsigned i = 0; i < GT_LANES; i += 8)
            ((eight *)values)[i / 8] = (eight){AT(i),     AT(i + 1), AT(i + 2), AT(i + 3),
                                               AT(i + 4), AT(i + 5), AT(i + 6), AT(i + 7)};
#undef AT
}

#ifdef GT_ISA_AVX2
/* If each group of eight lanes reads within 32 bytes of its first lane's address, one load and a
 * permutation serve it. That covers a broadcast of one word. False if the lanes do not lie so. */
static inline bool gt_transfer_find_indices(const uint32_t *offsets, __m256i indices[4]) {
    __m256i far = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        far |= indices[i] = _mm256_srli_epi32(
            _mm256_sub_epi32(((const __m256i *)offsets)[i], _mm256_set1_epi32((int)offsets[8 * i])),
            2);
    return _mm256_testz_si256(far, _mm256_set1_epi32(~7));
}

static inline __m256i gt_transfer_permute(const char *bytes, __m256i indices) {
    return _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)bytes), indices);
}
#endif

static inline __attribute__((always_inline)) void
gather_words(const char *host, const uint32_t *offsets, uint32_t *words) {
#ifdef GT_ISA_AVX2
    __m256i indices[4];
    if (gt_transfer_find_indices(offsets, indices)) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            ((__m256i *)words)[i] = gt_transfer_permute(host + offsets[8 * i], indices[i]);
        return;
    }
#endif
    read_scattered(host, offsets, 4, words);
}

static inline __attribute__((always_inline)) void
read_region(const gt_access *access, char *host, unsigned size, gt_lane_values *values) {
#ifdef GT_ISA_AVX2
    if (access->run) {
#pragma GCC unroll 4
        for (size_t first = 0; first < GT_LANES; first += GT_SHORTEST_RUN) {
            const char *bytes = host + access->offsets[first];
            if (size >= 4)
                copy_run((char *)values + first * size, bytes, size);
            else
                *(__m256i *)&values->words[first] =
                    size == 2 ? _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)bytes))
                              : _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)bytes));
        }
        return;
    }
#endif
    if (size == 4 && !access->region->lacks_slack)
        gather_words(host, access->offsets, values->words);
    else
        read_scattered(host, access->offsets, size, values);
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

static inline __attribute__((always_inline)) void
write_region(const gt_access *access, char *host, unsigned size, const gt_lane_values *values) {
    size_t step = size == 8 ? 8 : 4;
    if (access->run && size >= 4) {
#pragma GCC unroll 4
        for (size_t first = 0; first < GT_LANES; first += 8)
            copy_run(host + access->offsets[first], (const char *)values + first * size, size);
    } else if (access->lanes == GT_ALL_LANES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < GT_LANES; lane++)
            memcpy(host + access->offsets[lane], (const char *)values + lane * step, size);
    } else {
        GT_EACH_ACTIVE (lane, access->lanes)
            memcpy(host + access->offsets[lane], (const char *)values + lane * step, size);
    }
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

/* The shadow of `access->host`, or NULL if that memory has no unset bits. */
static inline char *gt_transfer_shadow(const gt_warp *warp, const gt_access *access) {
    const gt_region *region = access->region;
    if (!region)
        return (char *)warp->local_unset;
    if (region->kind == GT_REGION_SHARED)
        return access->owner->shared_unset + region->offset;
    return region->unset ? region->unset + access->origin : NULL;
}

/* Whether all the bytes are zero. The access must be to a region. */
static inline __attribute__((always_inline)) bool
gt_transfer_is_zero(const gt_access *access, const char *host, unsigned size) {
    uint64_t any = 0;
    if (access->run) {
        gt_unaligned_vector pieces = {0};
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < GT_LANES; lane += GT_SHORTEST_RUN) {
            const char *bytes = host + access->offsets[lane];
            for (size_t i = 0; i < size / 4; i++)
                pieces |= ((const gt_unaligned_vector *)bytes)[i];
            if (size < 4)
                any |= element_at(bytes, 8) | element_at(bytes + 8 * (size_t)(size - 1), 8);
        }
#ifdef GT_ISA_AVX2
        return !any && _mm256_testz_si256((__m256i)pieces, (__m256i)pieces);
#else
        return !(any | pieces[0] | pieces[1] | pieces[2] | pieces[3]);
#endif
    }
#ifdef GT_ISA_AVX2
    if (size == 4) {
        __m256i words[4];
        gather_words(host, access->offsets, (uint32_t *)words);
        words[0] |= words[1] | words[2] | words[3];
        return _mm256_testz_si256(words[0], words[0]);
    }
#endif
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        any |= element_at(host + access->offsets[lane], size);
    return !any;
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

/* GT_ISA(observe_access), with shortcuts for an access that moves no unset bit. */
static inline __attribute__((always_inline)) bool
gt_transfer_observe(gt_warp *warp, const gt_access *access, unsigned size, bool writes) {
    static const gt_lane_values all_set;
    if (access->region &&
        !gt_observers_allow(gt_warp_access_observers(warp, access, writes), warp, access))
        return false;
    if (!GT_IS_OBSERVED(warp->observers, use_unset))
        return true;
    char *shadow = gt_transfer_shadow(warp, access);
    if (writes ? gt_unset_lanes(gt_unset_masks(warp->frame), access->op->b) & access->lanes
               : shadow && (!access->region || !gt_transfer_is_zero(access, shadow, size)))
        GT_ISA(move_shadows)(warp, access);
    else if (writes && shadow)
        gt_transfer_write(access, shadow, size, &all_set);
    return true;
}
