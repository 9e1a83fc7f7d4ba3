/* Faster AVX2 handlers for the most common loads and stores: 4 bytes wide, by all lanes, in one
 * region, and unobserved. Each falls back to the general handler, which is all that the portable
 * build has.
 *
 * Unrolled loops, stencils and vectors load through one register at several offsets. The first such
 * load in a basic block (the leader) saves a gt_load_pattern, which the others (its followers)
 * reuse with their own offset. */
#include "sim/isa/transfer.h"

#ifdef GT_ISA_AVX2
enum { FURTHEST = 1 << 20 /* bytes from the leader, so that no address wraps */ };

typedef struct {
    __m256i offsets[4];
    char *host;
    uint32_t limit; /* the offset of the region's last whole word */
} words;

static inline __attribute__((always_inline)) bool find(const gt_warp *warp, const gt_op *op,
                                                       gt_mask active, gt_space space, bool is_word,
                                                       gt_access_mode mode, words *found) {
    if (active != GT_ALL_LANES || warp->is_observed)
        return false;
    const void *base = gt_warp_register(warp, op->a);
    uint64_t address = is_word ? *(const uint32_t *)base + (uint32_t)op->offset
                               : *(const uint64_t *)base + (uint64_t)op->offset;
    gt_resolved_range range = space == GT_SPACE_SHARED
                                  ? gt_resolve_in_block(warp->code, warp->cta, 0, address)
                                  : gt_resolve_find(warp, space, address);
    found->host = range.host;
    found->limit = (uint32_t)range.size - 4;
    return range.size - 4 <= INT32_MAX && gt_resolve_allows(range, mode) &&
           (space == GT_SPACE_SHARED || !range.region->lacks_slack) &&
           gt_addressing_all(base, is_word, op->offset - range.start, found->limit,
                             op->memop.alignment, found->offsets);
}

static inline uint32_t least_of(__m256i lanes) {
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    four = _mm_min_epu32(four, _mm_shuffle_epi32(four, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epu32(four, _mm_shuffle_epi32(four, 0xb1)));
}

/* The pattern stays empty unless each group of eight lanes is within 32 bytes of its first lane, as
 * in gather_words. */
static inline void note_pattern(gt_load_pattern *pattern, const words *found, int64_t offset) {
    __m256i below = _mm256_set1_epi32(-1), above = below, far = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m256i own = found->offsets[i];
        __m128i first = _mm256_castsi256_si128(own);
        __m256i distances = _mm256_sub_epi32(own, _mm256_broadcastd_epi32(first));
        pattern->starts[i] = (uint32_t)_mm_cvtsi128_si32(first) - offset;
        ((__m256i *)pattern->word_indices)[i] = _mm256_srli_epi32(distances, 2);
        far = _mm256_or_si256(far, distances);
        below = _mm256_min_epu32(below, own);
        above =
            _mm256_min_epu32(above, _mm256_sub_epi32(_mm256_set1_epi32((int)found->limit), own));
    }
    pattern->host = found->host;
    pattern->lowest = offset - least_of(below);
    if (_mm256_testz_si256(far, _mm256_set1_epi32(~31)))
        pattern->count = (uint64_t)least_of(below) + least_of(above) + 1;
}

static inline __attribute__((always_inline)) bool
load(gt_warp *warp, const gt_op *op, gt_mask active, gt_space space, bool is_word, bool leads) {
    words found;
    if (leads)
        warp->patterns[op->detail].count = 0;
    if (!find(warp, op, active, space, is_word, GT_READ, &found))
        return GT_ISA(loads)[4](warp, op, active);
    if (leads)
        note_pattern(&warp->patterns[op->detail], &found, op->offset);
    gather_words(found.host, (const uint32_t *)found.offsets, (uint32_t *)(warp->bases[0] + op->d));
    return true;
}

static inline __attribute__((always_inline)) bool follow(gt_warp *warp, const gt_op *op,
                                                         gt_mask active, gt_effect *alone) {
    const gt_load_pattern *pattern = &warp->patterns[op->detail];
    int64_t offset = op->offset;
    if ((uint64_t)(offset - pattern->lowest) >= pattern->count)
        return alone(warp, op, active);
    const char *host = pattern->host;
    __m256i *result = (__m256i *)(warp->bases[0] + op->d);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        result[i] = _mm256_permutevar8x32_epi32(
            _mm256_loadu_si256((const __m256i *)(host + (pattern->starts[i] + offset))),
            ((const __m256i *)pattern->word_indices)[i]);
    return true;
}

/* Applies if each group of eight lanes stores to consecutive words. */
static inline __attribute__((always_inline)) bool
store(gt_warp *warp, const gt_op *op, gt_mask active, gt_space space, bool is_word) {
    words found;
    if (!find(warp, op, active, space, is_word, GT_WRITE, &found))
        return GT_ISA(stores)[4](warp, op, active);
    __m256i odd = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m256i first = _mm256_broadcastd_epi32(_mm256_castsi256_si128(found.offsets[i]));
        __m256i wanted = _mm256_add_epi32(first, _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
        odd = _mm256_or_si256(odd, _mm256_xor_si256(wanted, found.offsets[i]));
    }
    if (!_mm256_testz_si256(odd, odd))
        return GT_ISA(stores)[4](warp, op, active);
    const __m256i *values = gt_warp_register(warp, op->b);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        _mm256_storeu_si256(
            (__m256i *)(found.host + (uint32_t)_mm256_extract_epi32(found.offsets[i], 0)),
            values[i]);
    return true;
}

typedef struct {
    gt_effect *load, *lead, *follow, *store;
} handlers;

#define HANDLERS(name, space, is_word)                                                             \
    __attribute__((noinline)) static bool load_##name(gt_warp *warp, const gt_op *op,              \
                                                      gt_mask active) {                            \
        return load(warp, op, active, space, is_word, false);                                      \
    }                                                                                              \
    static bool lead_##name(gt_warp *warp, const gt_op *op, gt_mask active) {                      \
        return load(warp, op, active, space, is_word, true);                                       \
    }                                                                                              \
    static bool follow_##name(gt_warp *warp, const gt_op *op, gt_mask active) {                    \
        return follow(warp, op, active, load_##name);                                              \
    }                                                                                              \
    static bool store_##name(gt_warp *warp, const gt_op *op, gt_mask active) {                     \
        return store(warp, op, active, space, is_word);                                            \
    }                                                                                              \
    static const handlers name = {load_##name, lead_##name, follow_##name, store_##name};

HANDLERS(shared_by_word, GT_SPACE_SHARED, true)
HANDLERS(shared_by_long, GT_SPACE_SHARED, false)
HANDLERS(global, GT_SPACE_GLOBAL, false)

/* NULL unless the operation is a load or a store that has a fast path. */
static const handlers *handlers_for(const gt_op *op) {
    if (op->kind != GT_OP_EFFECT ||
        (op->effect != GT_ISA(loads)[4] && op->effect != GT_ISA(stores)[4]))
        return NULL;
    if (op->memop.space == GT_SPACE_SHARED)
        return op->memop.base == GT_BASE_WORD ? &shared_by_word : &shared_by_long;
    return op->memop.space == GT_SPACE_GLOBAL && op->memop.base == GT_BASE_LONG ? &global : NULL;
}

/* If it can, then a pattern that is aligned for the leader is also aligned for this load. */
static bool can_follow(const gt_op *op, const gt_op *leader) {
    uint64_t distance = (uint64_t)op->offset - (uint64_t)leader->offset;
    return op->a == leader->a && op->memop.space == leader->memop.space &&
           op->memop.base == leader->memop.base && op->memop.alignment <= leader->memop.alignment &&
           distance % op->memop.alignment == 0 && distance + FURTHEST < 2 * (uint64_t)FURTHEST &&
           (uint64_t)op->offset + INT32_MAX < UINT32_MAX;
}

/* `leaders` is indexed by pattern. A new leader replaces the oldest. */
static void choose_load(gt_op *op, const handlers *own, gt_op **leaders) {
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < GT_LOAD_PATTERNS; i++) {
        if (leaders[i] && can_follow(op, leaders[i])) {
            leaders[i]->effect = own->lead;
            op->effect = own->follow;
            op->detail = leaders[i]->detail = i;
            return;
        }
        if (leaders[oldest] && (!leaders[i] || leaders[i] < leaders[oldest]))
            oldest = i;
    }
    op->effect = own->load;
    leaders[oldest] = op;
}

/* A pattern stays valid until its register is written, and only across computations and other fast
 * paths, which cannot change the active lanes. */
void GT_ISA(use_fast_paths)(gt_op *ops, const gt_cfg *cfg) {
    for (const gt_basic_block *node = cfg->nodes; node < cfg->nodes + cfg->count; node++) {
        gt_op *leaders[GT_LOAD_PATTERNS] = {0};
        for (gt_op *op = ops + node->first; op < ops + node->end; op++) {
            const handlers *own = handlers_for(op);
            if (own && op->memop.mode == GT_READ)
                choose_load(op, own, leaders);
            else if (own)
                op->effect = own->store;
            for (size_t i = 0; i < GT_LOAD_PATTERNS; i++)
                if (leaders[i] && (leaders[i]->a == op->d || !(own || op->kind == GT_OP_COMPUTE)))
                    leaders[i] = NULL;
        }
    }
}
#else
void GT_ISA(use_fast_paths)(GT_UNUSED gt_op *ops, GT_UNUSED const gt_cfg *cfg) {
}
#endif
