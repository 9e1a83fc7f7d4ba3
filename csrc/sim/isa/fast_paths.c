/* Faster AVX2 handlers for the most common loads and stores: by all lanes, in one region. Each
 * falls back to the general handler, which is all that the portable build has.
 *
 * Unrolled loops, stencils and vectors use one register at several offsets. The first such access
 * in a basic block (the leader) saves a gt_access_pattern, which the others (its followers) reuse
 * with their own offset. */
#include "sim/isa/transfer.h"

#ifdef GT_ISA_AVX2
enum { FURTHEST = 1 << 20 /* bytes from the leader, so that no address wraps */ };

static inline uint32_t least_of(__m256i lanes) {
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    four = _mm_min_epu32(four, _mm_shuffle_epi32(four, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epu32(four, _mm_shuffle_epi32(four, 0xb1)));
}

static inline __attribute__((always_inline)) void note_pattern(gt_access_pattern *pattern,
                                                               const gt_op *op, unsigned size) {
    gt_access *access = &pattern->access;
    __m256i least = _mm256_set1_epi32(-1), most = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m256i own = ((const __m256i *)access->offsets)[i];
        ((__m256i *)pattern->offsets)[i] =
            _mm256_sub_epi32(own, _mm256_set1_epi32((int)op->offset));
        least = _mm256_min_epu32(least, own);
        most = _mm256_max_epu32(most, own);
    }
    uint32_t first = least_of(least), last = ~least_of(~most);
    pattern->lowest = (int64_t)((uint64_t)op->offset - first);
    pattern->count = access->region->size - size - (last - first) + 1;
    pattern->has_word_indices =
        size == 4 && !access->region->lacks_slack &&
        gt_transfer_find_indices(access->offsets, (__m256i *)pattern->word_indices);
    access->series = (++pattern->uses + 1) * GT_ACCESS_PATTERNS + op->detail;
    if (!access->shape) /* those of rows are lower or far higher */
        access->shape = access->series;
}

static inline __attribute__((always_inline)) bool move(gt_warp *warp, const gt_op *op,
                                                       const gt_access *access, gt_access_form form,
                                                       bool is_observed) {
    if (is_observed && !gt_transfer_observe(warp, access, form.size, form.writes))
        return gt_addressing_reject(warp, op, GT_ALL_LANES);
    if (form.writes)
        write_region(access, access->host, form.size, gt_warp_register(warp, op->b));
    else
        read_region(access, access->host, form.size, (gt_lane_values *)(warp->bases[0] + op->d));
    return true;
}

static inline __attribute__((always_inline)) bool
move_rows(gt_warp *warp, const gt_op *op, char *host, const uint64_t rows[2], gt_access_form form) {
    char *values = form.writes ? gt_warp_register(warp, op->b) : warp->bases[0] + op->d;
    size_t eighth = (size_t)8 * form.size;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        char *bytes = host + rows[i / 2] + i % 2 * eighth, *lanes = values + i * eighth;
        copy_run(form.writes ? bytes : lanes, form.writes ? lanes : bytes, form.size);
    }
    return true;
}

static inline __attribute__((always_inline)) void prefetch(const char *host,
                                                           const uint64_t rows[2]) {
    __builtin_prefetch(host + rows[0] + GT_PREFETCH_DISTANCE);
    __builtin_prefetch(host + rows[1] + GT_PREFETCH_DISTANCE);
}

static inline gt_effect *general_handler(gt_access_form form) {
    return (form.writes ? GT_ISA(stores) : GT_ISA(loads))[form.size];
}

static inline __attribute__((always_inline)) bool run(gt_warp *warp, const gt_op *op,
                                                      gt_mask active, gt_access_form form,
                                                      bool leads, bool is_observed) {
    gt_access own, *access = leads ? &warp->patterns[op->detail].access : &own;
    if (leads)
        warp->patterns[op->detail].count = 0;
    uint64_t start, rows[2];
    if (active != GT_ALL_LANES ||
        !gt_addressing_locate(warp, op, GT_ALL_LANES, form, access, &start))
        return general_handler(form)(warp, op, active);
    if (gt_addressing_find_rows(warp, op, form, access, start, rows)) {
        if (!access->owner)
            prefetch(access->host, rows);
        if (!access->owner && is_observed && access->region->unset)
            prefetch(access->region->unset, rows);
        bool is_ignored =
            !is_observed || (!form.writes && !access->owner && !access->region->unset &&
                             !*gt_warp_access_observers(warp, access, false));
        if (is_ignored && !leads && form.size >= 4)
            return move_rows(warp, op, access->host, rows, form);
        gt_addressing_set_rows(access, rows, form.size);
        is_observed = !is_ignored;
    } else if (!gt_addressing_find_offsets(warp, op, GT_ALL_LANES, form, access, start)) {
        return general_handler(form)(warp, op, active);
    }
    if (leads)
        note_pattern(&warp->patterns[op->detail], op, form.size);
    return move(warp, op, access, form, is_observed);
}

static inline bool is_covered(const gt_access_pattern *pattern, const gt_op *op, gt_mask active) {
    return (uint64_t)op->offset - (uint64_t)pattern->lowest < pattern->count &&
           active == GT_ALL_LANES;
}

/* Makes the pattern's access that of a follower. */
static inline const gt_access *advance(gt_access_pattern *pattern, const gt_op *op) {
    __m256i offset = _mm256_set1_epi32((int)op->offset);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        ((__m256i *)pattern->access.offsets)[i] =
            _mm256_add_epi32(((const __m256i *)pattern->offsets)[i], offset);
    pattern->access.op = op;
    return &pattern->access;
}

static inline __attribute__((always_inline)) bool follow(gt_warp *warp, const gt_op *op,
                                                         gt_mask active, gt_access_form form) {
    gt_access_pattern *pattern = &warp->patterns[op->detail];
    if (!is_covered(pattern, op, active) ||
        (form.writes && pattern->access.region->kind == GT_REGION_CONSTANT))
        return general_handler(form)(warp, op, active);
    return move(warp, op, advance(pattern, op), form, warp->is_observed);
}

#define HANDLER(name)                                                                              \
    __attribute__((noinline)) static bool name(gt_warp *warp, const gt_op *op, gt_mask active)
#define ALONE(name, ...)                                                                           \
    HANDLER(observed_##name) {                                                                     \
        return run(warp, op, active, (gt_access_form){__VA_ARGS__}, false, true);                  \
    }                                                                                              \
    HANDLER(name) {                                                                                \
        return warp->is_observed                                                                   \
                   ? observed_##name(warp, op, active)                                             \
                   : run(warp, op, active, (gt_access_form){__VA_ARGS__}, false, false);           \
    }
#define FORM(size, writes) op->memop.space, size, op->memop.base == GT_BASE_WORD, writes
#define HANDLERS(name, size, writes)                                                               \
    ALONE(name, FORM(size, writes))                                                                \
    HANDLER(leading_##name) {                                                                      \
        return run(warp, op, active, (gt_access_form){FORM(size, writes)}, true,                   \
                   warp->is_observed);                                                             \
    }                                                                                              \
    HANDLER(following_##name) {                                                                    \
        return follow(warp, op, active, (gt_access_form){FORM(size, writes)});                     \
    }
#define SIZED(size) HANDLERS(full_load_##size, size, false) HANDLERS(full_store_##size, size, true)

SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)
ALONE(global_load, GT_SPACE_GLOBAL, 4, false, false)
ALONE(global_store, GT_SPACE_GLOBAL, 4, false, true)
ALONE(generic_load, GT_SPACE_GENERIC, 4, false, false)
ALONE(generic_store, GT_SPACE_GENERIC, 4, false, true)
ALONE(shared_load, GT_SPACE_SHARED, 4, true, false)
ALONE(shared_store, GT_SPACE_SHARED, 4, true, true)

static inline __attribute__((always_inline)) void
read_near(const gt_access_pattern *pattern, const gt_op *op, const char *host, __m256i words[4]) {
    uint32_t offset = (uint32_t)op->offset;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        words[i] = gt_transfer_permute(host + (pattern->offsets[8 * i] + offset),
                                       ((const __m256i *)pattern->word_indices)[i]);
}

HANDLER(observed_near_load) {
    gt_access_pattern *pattern = &warp->patterns[op->detail];
    const gt_access *access = advance(pattern, op);
    if (!gt_observers_allow(gt_warp_access_observers(warp, access, false), warp, access))
        return gt_addressing_reject(warp, op, active);
    const char *shadow =
        GT_IS_OBSERVED(warp->observers, use_unset) ? gt_transfer_shadow(warp, access) : NULL;
    if (shadow) {
        __m256i bits[4];
        read_near(pattern, op, shadow, bits);
        bits[0] |= bits[1] | bits[2] | bits[3];
        if (!_mm256_testz_si256(bits[0], bits[0]))
            GT_ISA(move_shadows)(warp, access);
    }
    read_near(pattern, op, access->host, (__m256i *)(warp->bases[0] + op->d));
    return true;
}

/* The inner loop of most tiled kernels is a series of these. */
HANDLER(following_near_load) {
    const gt_access_pattern *pattern = &warp->patterns[op->detail];
    if (!pattern->has_word_indices || !is_covered(pattern, op, active))
        return following_full_load_4(warp, op, active);
    if (warp->is_observed)
        return observed_near_load(warp, op, active);
    read_near(pattern, op, pattern->access.host, (__m256i *)(warp->bases[0] + op->d));
    return true;
}

typedef struct {
    gt_effect *alone, *lead, *follow;
} handlers;

static bool has_fast_path(const gt_op *op) {
    unsigned size = op->memop.size;
    return op->kind == GT_OP_EFFECT && size && size <= 8 && gt_addressing_may_be_usual(op) &&
           op->memop.space != GT_SPACE_PARAM &&
           (op->effect == GT_ISA(loads)[size] || op->effect == GT_ISA(stores)[size]);
}

static handlers handlers_for(const gt_op *op) {
#define ROW(name)                                                                                  \
    { name, leading_##name, following_##name }
    static const handlers by_size[][2] = {
        [1] = {ROW(full_load_1), ROW(full_store_1)},
        [2] = {ROW(full_load_2), ROW(full_store_2)},
        [4] = {{full_load_4, leading_full_load_4, following_near_load}, ROW(full_store_4)},
        [8] = {ROW(full_load_8), ROW(full_store_8)}};
    gt_memop memop = op->memop;
    bool writes = memop.mode == GT_WRITE, is_word = memop.base == GT_BASE_WORD;
    handlers own = by_size[memop.size][writes];
    if (memop.size == 4 && memop.space == GT_SPACE_GLOBAL && !is_word)
        own.alone = writes ? global_store : global_load;
    if (memop.size == 4 && memop.space == GT_SPACE_GENERIC && !is_word)
        own.alone = writes ? generic_store : generic_load;
    if (memop.size == 4 && memop.space == GT_SPACE_SHARED && is_word)
        own.alone = writes ? shared_store : shared_load;
    return own;
}

/* If it can, then a pattern that is aligned for the leader is also aligned for this access. */
static bool can_follow(const gt_op *op, const gt_op *leader) {
    uint64_t distance = (uint64_t)op->offset - (uint64_t)leader->offset;
    uint64_t reach = op->memop.base == GT_BASE_LONG ? (uint64_t)1 << 62 : INT32_MAX;
    return op->a == leader->a && op->memop.space == leader->memop.space &&
           op->memop.base == leader->memop.base && op->memop.size == leader->memop.size &&
           op->memop.alignment <= leader->memop.alignment && distance % op->memop.alignment == 0 &&
           distance + FURTHEST < 2 * (uint64_t)FURTHEST && (uint64_t)op->offset + reach < 2 * reach;
}

/* `leaders` is indexed by pattern. A new leader replaces the oldest. */
static void choose_handler(gt_op *op, gt_op **leaders) {
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < GT_ACCESS_PATTERNS; i++) {
        if (leaders[i] && can_follow(op, leaders[i])) {
            leaders[i]->effect = handlers_for(leaders[i]).lead;
            op->effect = handlers_for(op).follow;
            op->detail = leaders[i]->detail = i;
            return;
        }
        if (leaders[oldest] && (!leaders[i] || leaders[i] < leaders[oldest]))
            oldest = i;
    }
    op->effect = handlers_for(op).alone;
    leaders[oldest] = op;
}

/* Whether it cannot change the active lanes, the regions or any register but `d`. */
static bool keeps_patterns(const gt_op *op) {
    return op->kind == GT_OP_COMPUTE ||
           (op->kind == GT_OP_EFFECT && op->memop.order == GT_ORDER_WEAK &&
            (has_fast_path(op) || op->meaning == GT_MEANS_INVARIANT ||
             op->meaning == GT_MEANS_LAUNCH_INVARIANT ||
             (op->memop.mode && op->memop.base == GT_BASE_FRAME && op->flow != GT_FLOW_LIST)));
}

/* A pattern stays valid until its register is written. A policy that interleaves may run other
 * warps before a strong access, so that can only lead. */
void GT_ISA(use_fast_paths)(gt_op *ops, const gt_cfg *cfg) {
    for (const gt_basic_block *node = cfg->nodes; node < cfg->nodes + cfg->count; node++) {
        gt_op *leaders[GT_ACCESS_PATTERNS] = {0};
        for (gt_op *op = ops + node->first; op < ops + node->end; op++) {
            if (!keeps_patterns(op))
                memset(leaders, 0, sizeof leaders);
            if (has_fast_path(op))
                choose_handler(op, leaders);
            for (size_t i = 0; i < GT_ACCESS_PATTERNS; i++)
                if (leaders[i] && leaders[i]->a == op->d)
                    leaders[i] = NULL;
        }
    }
}
#else
void GT_ISA(use_fast_paths)(GT_UNUSED gt_op *ops, GT_UNUSED const gt_cfg *cfg) {
}
#endif
