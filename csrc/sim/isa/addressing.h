/* What all memory instructions share: decoding their modifiers, and turning the lanes' addresses
 * into offsets in a region. */
#pragma once

#include "base/poison.h"
#include "sim/isa/families.h"
#include "sim/memory/resolve.h"

/* Reads the state space. .shared::cluster is GT_SPACE_SHARED too. */
static inline gt_space gt_addressing_space(gt_decoder *d) {
    static const gt_space spaces[] = {
        GT_SPACE_GENERIC, GT_SPACE_GLOBAL, GT_SPACE_CONST, GT_SPACE_LOCAL, GT_SPACE_SHARED,
        GT_SPACE_SHARED,  GT_SPACE_SHARED, GT_SPACE_PARAM, GT_SPACE_PARAM, GT_SPACE_PARAM};
    return spaces[1 + gt_decode_choice(d, "global const local shared shared::cta shared::cluster "
                                          "param param::entry param::func")];
}

static inline unsigned gt_addressing_vector_length(gt_decoder *d) {
    return 1u << (1 + gt_decode_choice(d, "v2 v4 v8"));
}

/* Moves on to a vector's next element. The offset wraps around, as addresses do. */
static inline void gt_addressing_advance(gt_op *op) {
    op->offset = (int64_t)((uint64_t)op->offset + op->memop.size);
    op->memop.alignment = op->memop.size;
}

/* Reads the state space, the memory order and the scope, and ignores cache hints. */
static inline gt_memop gt_addressing_memop(gt_decoder *d, gt_access_mode mode,
                                           gt_memory_order usual) {
    static const gt_scope scopes[] = {GT_SCOPE_DEVICE, GT_SCOPE_BLOCK, GT_SCOPE_CLUSTER,
                                      GT_SCOPE_DEVICE, GT_SCOPE_SYSTEM};
    int order = gt_decode_choice(d, "weak volatile relaxed acquire release acq_rel sc");
    gt_memop memop = {.mode = mode,
                      .space = gt_addressing_space(d),
                      .order = order < 0 ? usual : (gt_memory_order)order,
                      .scope = scopes[1 + gt_decode_choice(d, "cta cluster gpu sys")]};
    memop.scope = memop.order == GT_ORDER_VOLATILE ? GT_SCOPE_SYSTEM : memop.scope;
    memop.is_own_shared = memop.space == GT_SPACE_SHARED && !gt_decode_has(d, "shared::cluster");
    if (gt_decode_has(d, "L2::cache_hint"))
        gt_decode_operand(d, gt_decode_operand_count(d) - 1);
    gt_decode_ignore(d, "L1::");
    gt_decode_ignore(d, "L2::");
    return memop;
}

/* Notes what the access implies for the whole kernel. Call this after decoding the address, which
 * may settle the state space. */
static inline void gt_addressing_note(gt_decoder *d, gt_memop memop) {
    d->context->code->communicates |=
        memop.order != GT_ORDER_WEAK && memop.space <= GT_SPACE_GLOBAL;
    const gt_ptx_location *location = d->instruction->location;
    d->context->code->has_narrow_access |= memop.size && memop.size < 4 &&
                                           memop.space < GT_SPACE_LOCAL &&
                                           !(location && location->file->is_generated);
    d->context->code->has_strong_access |= memop.order != GT_ORDER_WEAK;
    d->context->code->has_volatile_store |=
        memop.order == GT_ORDER_VOLATILE && memop.mode == GT_WRITE &&
        memop.space != GT_SPACE_LOCAL && gt_location_is_users_volatile(location);
    d->context->code->has_partial_sync |= memop.order >= GT_ORDER_ACQUIRE;
}

#ifdef GT_ISA_AVX2
/* Returns the low words of `base + bias` for eight lanes. ORs their high words into `*highs`, in
 * any order. */
static inline __m256i gt_addressing_narrow(const uint64_t *base, __m256i bias, __m256i *highs) {
    __m256 first = _mm256_castsi256_ps(_mm256_add_epi64(((const __m256i *)base)[0], bias));
    __m256 second = _mm256_castsi256_ps(_mm256_add_epi64(((const __m256i *)base)[1], bias));
    *highs = _mm256_or_si256(*highs, _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0xdd)));
    return _mm256_permute4x64_epi64(_mm256_castps_si256(_mm256_shuffle_ps(first, second, 0x88)),
                                    0xd8);
}

/* Computes all lanes' offsets, eight to a vector. Returns whether all are aligned and within
 * `limit`. */
static inline __attribute__((always_inline)) bool gt_addressing_all(const void *base, bool is_word,
                                                                    uint64_t bias, uint32_t limit,
                                                                    unsigned alignment,
                                                                    __m256i offsets[4]) {
    __m256i highs = _mm256_setzero_si256(), any = highs, most = _mm256_set1_epi32((int)limit);
    const __m256i bound = most;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        offsets[i] =
            is_word ? _mm256_add_epi32(((const __m256i *)base)[i], _mm256_set1_epi32((int)bias))
                    : gt_addressing_narrow((const uint64_t *)base + 8 * i,
                                           _mm256_set1_epi64x((long long)bias), &highs);
        any = _mm256_or_si256(any, offsets[i]);
        most = _mm256_max_epu32(most, offsets[i]);
    }
    __m256i odd = _mm256_and_si256(any, _mm256_set1_epi32((int)alignment - 1));
    __m256i faults = _mm256_or_si256(_mm256_or_si256(highs, odd), _mm256_xor_si256(most, bound));
    return _mm256_testz_si256(faults, faults);
}

/* All ones in those of eight lanes that are in the lowest byte of the mask. */
static inline __m256i gt_addressing_spread(gt_mask lanes) {
    const __m256i bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    return _mm256_cmpeq_epi32(_mm256_set1_epi32((int)lanes) & bits, bits);
}

/* gt_addressing_all for some of the lanes. The others get the offset `spare`. */
static inline __attribute__((always_inline)) bool
gt_addressing_some(const void *base, bool is_word, uint64_t bias, uint32_t limit,
                   unsigned alignment, gt_mask lanes, uint32_t spare, __m256i offsets[4]) {
    __m256i faults = _mm256_setzero_si256(), bound = _mm256_set1_epi32((int)limit);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m256i highs = _mm256_setzero_si256(), chosen = gt_addressing_spread(lanes >> 8 * i);
        __m256i own =
            is_word ? _mm256_add_epi32(((const __m256i *)base)[i], _mm256_set1_epi32((int)bias))
                    : gt_addressing_narrow((const uint64_t *)base + 8 * i,
                                           _mm256_set1_epi64x((long long)bias), &highs);
        faults |= chosen & (_mm256_permute4x64_epi64(highs, 0xd8) |
                            (own & _mm256_set1_epi32((int)alignment - 1)) |
                            (_mm256_max_epu32(own, bound) ^ bound));
        offsets[i] = _mm256_blendv_epi8(_mm256_set1_epi32((int)spare), own, chosen);
    }
    return _mm256_testz_si256(faults, faults);
}

/* What an operation says, for callers that give the compiler constants. */
typedef struct {
    gt_space space;
    unsigned size;
    bool is_word, writes;
} gt_access_form;

static inline bool gt_addressing_may_be_usual(const gt_op *op) {
    return op->memop.space != GT_SPACE_LOCAL && op->memop.base != GT_BASE_FRAME;
}

/* A lane's address, which a base of words wraps at 32 bits. */
static inline uint64_t gt_addressing_lane(const void *base, const gt_op *op, gt_access_form form,
                                          unsigned lane) {
    return form.is_word ? ((const uint32_t *)base)[lane] + (uint32_t)op->offset
                        : ((const uint64_t *)base)[lane] + (uint64_t)op->offset;
}

/* Fills in all of an access but its offsets, and gives the address at which its region starts.
 * False unless the address is near a region that allows it, is not huge, and is not a peer's. */
static inline __attribute__((always_inline)) bool
gt_addressing_locate(const gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access_form form,
                     gt_access *access, uint64_t *start) {
    uint64_t address =
        gt_addressing_lane(gt_warp_register(warp, op->a), op, form, gt_first_lane(lanes));
    uint64_t window = form.space == GT_SPACE_GENERIC ? GT_SHARED_WINDOW : 0;
    gt_region *region;
    if (form.space == GT_SPACE_SHARED || (window && (address ^ window) >> GT_WINDOW_BITS == 0)) {
        gt_cta *cta = access->owner = warp->cta;
        if (!(region = gt_resolve_shared_region(warp->code, cta, address - window)))
            return false;
        *start = window + gt_resolve_shared_start(cta, region);
        access->host = cta->shared + region->offset;
    } else {
        region = gt_address_space_find(warp->memory, address);
        if (!region || (form.writes && region->kind == GT_REGION_CONSTANT))
            return false;
        *start = region->address;
        access->owner = NULL;
        access->host = region->host;
    }
    access->op = op;
    access->lanes = lanes;
    access->series = access->shape = access->run = 0;
    access->region = region;
    access->origin = 0;
    return region->size - form.size <= INT32_MAX && !(*start & (form.size - 1) & 3);
}

/* The offsets of eight consecutive elements, from the one with this index. */
static inline __attribute__((always_inline)) __m256i gt_addressing_steps(int first, int size) {
    typedef int eight __attribute__((vector_size(32)));
    return (__m256i)(((eight){0, 1, 2, 3, 4, 5, 6, 7} + first) * size);
}

/* Whether each half of the warp has consecutive elements, which are valid. This is the most common
 * case, and needs the region only for two tests. `rows` are the offsets of the halves. */
static inline __attribute__((always_inline)) bool
gt_addressing_find_rows(const gt_warp *warp, const gt_op *op, gt_access_form form,
                        const gt_access *access, uint64_t start, uint64_t rows[2]) {
    enum { HALF = GT_LANES / 2 };
    const void *base = gt_warp_register(warp, op->a);
    const int size = (int)form.size;
    for (unsigned i = 0; i < 2; i++)
        rows[i] = gt_addressing_lane(base, op, form, HALF * i) - start;
    if (gt_addressing_lane(base, op, form, HALF - 1) - start - rows[0] != (HALF - 1ul) * form.size)
        return false;
    __m256i odd = _mm256_setzero_si256();
    if (form.is_word)
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            odd |=
                _mm256_sub_epi32(((const __m256i *)base)[i], gt_addressing_steps(i % 2 * 8, size)) ^
                _mm256_set1_epi32(((const int *)base)[i < 2 ? 0 : HALF]);
    else
#pragma GCC unroll 8
        for (long long i = 0; i < 8; i++)
            odd |= (((const __m256i *)base)[i] - ((__m256i){0, 1, 2, 3} + i % 4 * 4) * size) ^
                   _mm256_set1_epi64x(((const long long *)base)[i / 4 * HALF]);
    uint64_t last = access->region->size - (uint64_t)HALF * form.size;
    return _mm256_testz_si256(odd, odd) && last <= INT32_MAX && rows[0] <= last &&
           rows[1] <= last && !((rows[0] | rows[1]) & (form.size - 1)) &&
           op->memop.alignment == form.size;
}

/* Fills in the offsets, `run` and `shape` of such an access. */
static inline __attribute__((always_inline)) void
gt_addressing_set_rows(gt_access *access, const uint64_t rows[2], unsigned size) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        ((__m256i *)access->offsets)[i] = _mm256_add_epi32(
            _mm256_set1_epi32((int)rows[i / 2]), gt_addressing_steps((int)i % 2 * 8, (int)size));
    uint32_t distance = (uint32_t)(rows[1] - rows[0]);
    bool is_one = distance == GT_LANES / 2 * size;
    access->run = is_one ? GT_LANES : GT_LANES / 2;
    access->shape = is_one ? size : (uint64_t)size << 60 | distance;
}

/* Fills in the offsets of an access that has been located. False unless all its lanes are valid. */
static inline __attribute__((always_inline)) bool
gt_addressing_find_offsets(const gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access_form form,
                           gt_access *access, uint64_t start) {
    const void *base = gt_warp_register(warp, op->a);
    uint64_t bias = (uint64_t)op->offset - start;
    uint32_t limit = (uint32_t)access->region->size - form.size, alignment = op->memop.alignment;
    if (lanes != GT_ALL_LANES)
        return gt_addressing_some(
            base, form.is_word, bias, limit, alignment, lanes,
            (uint32_t)(gt_addressing_lane(base, op, form, gt_first_lane(lanes)) - start),
            (__m256i *)access->offsets);
    __m256i offsets[4];
    if (!(form.is_word ? gt_addressing_all(base, true, bias, limit, alignment, offsets)
                       : gt_addressing_all(base, false, bias, limit, alignment, offsets)))
        return false;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        ((__m256i *)access->offsets)[i] = offsets[i];
    if (!form.writes || access->offsets[1] - access->offsets[0] != form.size)
        return true;
    __m256i odd = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        odd |= _mm256_sub_epi32(offsets[i], gt_addressing_steps(0, (int)form.size)) ^
               _mm256_set1_epi32((int)access->offsets[8 * i]);
    access->run = _mm256_testz_si256(odd, odd) ? 8 : 0;
    return true;
}
#endif

/* addressing.c: the general case of gt_addressing_find. */
bool GT_ISA(find_access)(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access *access);

/* Fills in an access for the first of the lanes, and for all others that address the same region.
 * Returns false if the first lane's access is invalid. The last two repeat what `op` says. */
static inline __attribute__((always_inline)) bool
gt_addressing_find(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access *access,
                   GT_UNUSED unsigned size, GT_UNUSED bool writes) {
#ifdef GT_ISA_AVX2
    gt_access_form form = {op->memop.space, size, op->memop.base == GT_BASE_WORD, writes};
    uint64_t start;
    if (gt_addressing_may_be_usual(op) &&
        gt_addressing_locate(warp, op, lanes, form, access, &start) &&
        gt_addressing_find_offsets(warp, op, lanes, form, access, start))
        return true;
#endif
    return GT_ISA(find_access)(warp, op, lanes, access);
}

/* shadow_moves.c: notifies the observers, and moves unset bits. False if an observer prevents the
 * access. The second does only the moving. */
bool GT_ISA(observe_access)(gt_warp *warp, const gt_access *access);
void GT_ISA(move_shadows)(gt_warp *warp, const gt_access *access);

/* gt_addressing_find, and then what observers need. */
static inline __attribute__((always_inline)) bool
gt_addressing_resolve(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access *access) {
    return gt_addressing_find(warp, op, lanes, access, op->memop.size, op->memop.mode != GT_READ) &&
           (!warp->is_observed || GT_ISA(observe_access)(warp, access));
}

/* Handles an invalid access. Returns the lanes to skip, which read poison, or 0 after a fault. */
static inline gt_mask gt_addressing_reject(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_mask rejected = gt_warp_reject(warp, op, lanes);
    if (op->d != GT_NO_REGISTER)
        gt_warp_broadcast(warp, op, GT_POISON * 0x100000001 & gt_op_loaded_bits(op), rejected);
    return rejected;
}

/* load_store.c: the general handlers, by size. */
extern gt_effect *const GT_ISA(loads)[], *const GT_ISA(stores)[];

/* atomic.c: the handler of all atomics, and an operation for it that lacks only its operands. */
gt_effect GT_ISA(update);
uint64_t GT_ISA(updated_value)(uint32_t detail, bool is_global, uint64_t old, uint64_t b);
gt_op GT_ISA(update_op)(gt_decoder *d, gt_ptx_type type);

/* load_store.c: the load or the store of a .param variable of 4 or 8 bytes. */
gt_op GT_ISA(param_access)(gt_access_mode mode, gt_param_slot slot);
