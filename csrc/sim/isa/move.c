/* mov, with its packing and unpacking; and the conversion of addresses between spaces, and
 * between the blocks of a cluster. */
#include "sim/isa/addressing.h"
#include "sim/isa/arithmetic.h"

/* `detail` is the position of the part to take. */
GT_MAP(part_of_word, uint32_t, uint32_t, uint32_t, uint32_t, a >> detail)
GT_MAP(part_of_long, uint32_t, uint64_t, uint32_t, uint32_t, a >> detail)

GT_MAP(join_words, uint64_t, uint32_t, uint32_t, uint32_t, a | (uint64_t)b << 32)
GT_MAP_ALIKE(join_bytes, uint32_t, (a & ~(UINT32_MAX << detail)) | b << detail)

const gt_byte_moves GT_ISA(byte_moves) = {{NULL, part_of_word, part_of_long},
                                          {NULL, join_bytes, join_words}};

GT_MAP(local_part, uint64_t, uint64_t, uint32_t, uint32_t, gt_resolve_untag(a) - GT_LOCAL_WINDOW)
GT_MAP(add_longs, uint64_t, uint64_t, uint64_t, uint32_t, a + b)

static gt_ptx_type untyped(unsigned bits) {
    static const gt_ptx_type by_size[] = {[1] = GT_B8, [2] = GT_B16, [4] = GT_B32, [8] = GT_B64};
    return bits <= 64 ? by_size[bits / 8] : GT_NO_TYPE;
}

/* Joins `count` items of the source, from `first` on. */
static gt_value pack(gt_decoder *d, unsigned first, unsigned count, unsigned item_bits) {
    if (count == 1)
        return gt_decode_read_item(d, 1, first, untyped(item_bits));
    unsigned half = count / 2, bits = half * item_bits;
    gt_value low = pack(d, first, half, item_bits), high = pack(d, first + half, half, item_bits);
    return bits == 32 ? gt_move(d, join_words, GT_LONGS, low, high, 0, bits)
                      : GT_ISA(join)(d, low, high, bits);
}

/* Spreads a value of `bits` over `count` items of the destination, from `first` on. */
static void unpack(gt_decoder *d, gt_value value, unsigned bits, unsigned first, unsigned count) {
    gt_compute *take = bits == 64 ? part_of_long : part_of_word;
    for (unsigned i = 0; i < count; i++) {
        gt_value part =
            count == 1 ? value : gt_move(d, take, GT_WORDS, value, 0, 0, i * bits / count);
        gt_decode_write_item(d, 0, first + i, untyped(bits / count), part);
    }
}

/* A .b128 register is a list of two 64-bit registers, so moving it takes two moves. */
static void decode_mov(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    unsigned length = gt_addressing_vector_length(d);
    unsigned to = gt_decode_item_count(d, 0), from = gt_decode_item_count(d, 1);
    unsigned bits = gt_ptx_type_bits(type), pieces = type == GT_B128 ? 2 : 1;
    if (to == length && from == length && pieces == 1) {
        for (unsigned i = 0; i < length; i++)
            gt_decode_write_item(d, 0, i, type, gt_decode_read_item(d, 1, i, type));
        return;
    }
    bool are_powers = to && from && !(to & (to - 1)) && !(from & (from - 1));
    bool fits = to >= pieces && from >= pieces && bits >= 8 * to && bits >= 8 * from;
    if (length > 1 || !are_powers || !fits) {
        gt_decode_refuse(d);
        return;
    }
    for (unsigned i = 0; i < pieces; i++)
        unpack(d, pack(d, i * from / pieces, from / pieces, bits / from), bits / pieces,
               i * to / pieces, to / pieces);
}

static gt_value move_address(gt_decoder *d, gt_value address, gt_value distance) {
    return gt_decode_step(
        d, (gt_step){add_longs, GT_LONGS, address, distance, .meaning = GT_MEANS_ADD});
}

static void decode_cvta(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_space space = gt_addressing_space(d);
    gt_decode_require(d, space != GT_SPACE_GENERIC);
    bool to_space = gt_decode_has(d, "to");
    gt_value address = gt_decode_read(d, 1, type);
    if (space == GT_SPACE_LOCAL) {
        address = to_space ? gt_decode_step(d, (gt_step){local_part, GT_LONGS, address,
                                                         .meaning = GT_MEANS_UNTAG})
                           : move_address(d, address, gt_locals_window(d));
    } else if (space == GT_SPACE_SHARED) {
        gt_value change =
            gt_decode_constant(d, GT_LONGS, to_space ? -GT_SHARED_WINDOW : GT_SHARED_WINDOW);
        address = move_address(d, address, change);
    } else if (space == GT_SPACE_PARAM && !to_space) {
        /* A parameter's address may have been kept in 32 bits. */
        uint64_t high = d->context->code->parameters->address >> 32 << 32;
        gt_value low = gt_decode_extend(d, gt_decode_read(d, 1, GT_U32), GT_U32, GT_LONGS);
        address = move_address(d, low, gt_decode_constant(d, GT_LONGS, high));
    }
    gt_decode_write(d, 0, type, address);
}

/* A kernel's parameters lie within the global window too. */
static bool is_in_space(gt_warp *warp, const gt_op *op, gt_mask active) {
    const uint64_t *addresses = gt_warp_register(warp, op->a);
    gt_mask holds = 0;
    GT_EACH_ACTIVE (lane, active) {
        uint64_t window = gt_resolve_untag(addresses[lane]) >> GT_WINDOW_BITS << GT_WINDOW_BITS;
        const gt_region *region = gt_address_space_find(warp->memory, addresses[lane]);
        bool is_parameter = region == gt_warp_grid(warp)->code->parameters;
        gt_space space = window == GT_SHARED_WINDOW                     ? GT_SPACE_SHARED
                         : window == GT_LOCAL_WINDOW                    ? GT_SPACE_LOCAL
                         : is_parameter                                 ? GT_SPACE_PARAM
                         : region && region->kind == GT_REGION_CONSTANT ? GT_SPACE_CONST
                                                                        : GT_SPACE_GLOBAL;
        bool is_other_blocks = op->memop.is_own_shared &&
                               gt_resolve_find(warp, GT_SPACE_GENERIC, addresses[lane]).is_peer;
        holds |= (gt_mask)((space == op->detail && !is_other_blocks) ||
                           (is_parameter && op->detail == GT_SPACE_GLOBAL))
                 << lane;
    }
    gt_warp_set(warp, op, &holds, active);
    return true;
}

static void decode_isspacep(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_op op = GT_EFFECT(is_in_space, .width = GT_FLAGS, .detail = gt_addressing_space(d));
    op.memop.is_own_shared = !gt_decode_has(d, "shared::cluster");
    op.a = gt_decode_read(d, 1, GT_U64);
    gt_decode_write(d, 0, GT_PRED, gt_decode_produce(d, op));
}

/* The block whose memory a shared or a generic address names. Failing that, the warp's own. */
static const gt_cta *owner_of(const gt_warp *warp, uint64_t address) {
    const gt_cta *owner = gt_cluster_find_owner(warp->cluster, address % GT_OUTSIDE_CLUSTER);
    return owner ? owner : warp->cta;
}

/* A rank outside the cluster is a bug only if the address is used. */
static bool map_address(gt_warp *warp, const gt_op *op, gt_mask active) {
    const uint64_t *addresses = gt_warp_register(warp, op->a);
    const uint32_t *ranks = gt_warp_register(warp, op->b);
    alignas(64) uint64_t mapped[GT_LANES] = {0};
    GT_EACH_ACTIVE (lane, active) {
        uint64_t address = addresses[lane] & ~GT_OUTSIDE_CLUSTER;
        mapped[lane] = ranks[lane] < warp->cluster->size
                           ? gt_resolve_in_peer(address, owner_of(warp, address),
                                                warp->cluster->blocks[ranks[lane]])
                           : address | GT_OUTSIDE_CLUSTER;
    }
    gt_warp_set(warp, op, mapped, active);
    return true;
}

static bool find_rank(gt_warp *warp, const gt_op *op, gt_mask active) {
    const uint64_t *addresses = gt_warp_register(warp, op->a);
    alignas(64) uint32_t ranks[GT_LANES] = {0};
    GT_EACH_ACTIVE (lane, active)
        ranks[lane] = owner_of(warp, addresses[lane])->cluster_rank;
    gt_warp_set(warp, op, ranks, active);
    return true;
}

/* mapa and getctarank. Shared and generic addresses have the same low bits. */
static void decode_peer(gt_decoder *d, gt_ptx_type type, int maps) {
    gt_decode_has(d, "shared::cluster");
    gt_op op = GT_EFFECT(maps ? map_address : find_rank, .width = maps ? GT_LONGS : GT_WORDS);
    op.a = gt_decode_extend(d, gt_decode_read(d, 1, type), type, GT_LONGS);
    op.b = maps ? gt_decode_read(d, 2, GT_U32) : 0;
    gt_value result = gt_decode_produce(d, op);
    if (maps && type == GT_U32)
        result = gt_move(d, part_of_long, GT_WORDS, result, 0, 0, 0);
    gt_decode_write(d, 0, maps ? type : GT_U32, result);
}

const gt_opcode GT_ISA(move)[] = {
    {"mov", GT_ANY_TYPE, decode_mov, 0},
    {"cvta", GT_TYPE(GT_U64), decode_cvta, 0},
    {"isspacep", GT_UNTYPED, decode_isspacep, 0},
    {"mapa", GT_TYPE(GT_U32) | GT_TYPE(GT_U64), decode_peer, true},
    {"getctarank", GT_TYPE(GT_U32) | GT_TYPE(GT_U64), decode_peer, false},
    {"gputest_unset", GT_TYPE(GT_B32) | GT_TYPE(GT_B64), gt_declaration_decode, 0},
    {0},
};
