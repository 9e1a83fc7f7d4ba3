/* mov, with its packing and unpacking; and the conversion of addresses between spaces. */
#include "sim/isa/addressing.h"
#include "sim/isa/families.h"

/* For these, `detail` is the number of bits in `a`, or the position of the part to take. */
GT_MAP(join_in_word, uint32_t, uint32_t, uint32_t, uint32_t,
       (a & ((1u << detail) - 1)) | b << detail)
GT_MAP(join_words, uint64_t, uint32_t, uint32_t, uint32_t, a | (uint64_t)b << 32)
GT_MAP(part_of_word, uint32_t, uint32_t, uint32_t, uint32_t, a >> detail)
GT_MAP(part_of_long, uint32_t, uint64_t, uint32_t, uint32_t, a >> detail)
GT_MAP(add_longs, uint64_t, uint64_t, uint64_t, uint32_t, a + b)

static gt_ptx_type untyped(unsigned bits) {
    return bits == 8    ? GT_B8
           : bits == 16 ? GT_B16
           : bits == 32 ? GT_B32
           : bits == 64 ? GT_B64
                        : GT_NO_TYPE;
}

/* Joins `count` items of the source, from `first` on. */
static gt_value pack(gt_decoder *d, unsigned first, unsigned count, unsigned item_bits) {
    if (count == 1)
        return gt_decode_read_item(d, 1, first, untyped(item_bits));
    unsigned half = count / 2, bits = half * item_bits;
    gt_value low = pack(d, first, half, item_bits), high = pack(d, first + half, half, item_bits);
    return gt_decode_step(d, (gt_step){bits == 32 ? join_words : join_in_word,
                                       bits == 32 ? GT_LONGS : GT_WORDS, low, high, .detail = bits,
                                       .flow = GT_FLOW_MOVE});
}

/* Spreads a value of `bits` over `count` items of the destination, from `first` on. */
static void unpack(gt_decoder *d, gt_value value, unsigned bits, unsigned first, unsigned count) {
    unsigned item_bits = bits / count;
    for (unsigned i = 0; i < count; i++) {
        gt_step part = {bits == 64 ? part_of_long : part_of_word, GT_WORDS, value,
                        .detail = i * item_bits, .flow = GT_FLOW_MOVE};
        gt_decode_write_item(d, 0, first + i, untyped(item_bits),
                             count == 1 ? value : gt_decode_step(d, part));
    }
}

/* A .b128 register is a list of two 64-bit registers, so moving it takes two moves. */
static bool decode_mov(gt_decoder *d, GT_UNUSED int variant) {
    unsigned length = gt_addressing_vector_length(d);
    gt_ptx_type type = gt_decode_type(d, 0);
    unsigned to = gt_decode_item_count(d, 0), from = gt_decode_item_count(d, 1);
    unsigned bits = gt_ptx_type_bits(type), pieces = type == GT_B128 ? 2 : 1;
    if (to == length && from == length && pieces == 1) {
        for (unsigned i = 0; i < length; i++)
            gt_decode_write_item(d, 0, i, type, gt_decode_read_item(d, 1, i, type));
        return true;
    }
    bool are_powers = to && from && !(to & (to - 1)) && !(from & (from - 1));
    if (length > 1 || !are_powers || to < pieces || from < pieces || bits < 8 * to ||
        bits < 8 * from)
        return false;
    for (unsigned i = 0; i < pieces; i++)
        unpack(d, pack(d, i * from / pieces, from / pieces, bits / from), bits / pieces,
               i * to / pieces, to / pieces);
    return true;
}

static uint64_t window_of(gt_space space) {
    return space == GT_SPACE_SHARED  ? GT_SHARED_WINDOW
           : space == GT_SPACE_LOCAL ? GT_LOCAL_WINDOW
                                     : 0;
}

static bool decode_cvta(gt_decoder *d, GT_UNUSED int variant) {
    bool to_space = gt_decode_has(d, "to");
    gt_space space = gt_addressing_space(d);
    if (!space || gt_decode_type(d, 0) != GT_U64)
        return false;
    gt_value address = gt_decode_read(d, 1, GT_U64);
    uint64_t window = window_of(space);
    if (window)
        address = gt_decode_step(
            d, (gt_step){add_longs, GT_LONGS, address,
                         .b = gt_decode_constant(d, GT_LONGS, to_space ? -window : window)});
    gt_decode_write(d, 0, GT_U64, address);
    return true;
}

/* A kernel's parameters lie within the global window too. */
static bool is_in_space(gt_warp *warp, const gt_op *op, gt_mask active) {
    const uint64_t *addresses = gt_warp_register(warp, op->a);
    gt_mask holds = 0;
    GT_EACH_ACTIVE (lane, active) {
        uint64_t window = addresses[lane] >> GT_WINDOW_BITS << GT_WINDOW_BITS;
        const gt_region *region = gt_address_space_find(warp->memory, addresses[lane]);
        bool is_parameter = region == gt_warp_grid(warp)->code->parameters;
        gt_space space = window == GT_SHARED_WINDOW                     ? GT_SPACE_SHARED
                         : window == GT_LOCAL_WINDOW                    ? GT_SPACE_LOCAL
                         : is_parameter                                 ? GT_SPACE_PARAM
                         : region && region->kind == GT_REGION_CONSTANT ? GT_SPACE_CONST
                                                                        : GT_SPACE_GLOBAL;
        holds |= (gt_mask)(space == op->detail || (is_parameter && op->detail == GT_SPACE_GLOBAL))
                 << lane;
    }
    gt_warp_set(warp, op, &holds, active);
    return true;
}

static bool decode_isspacep(gt_decoder *d, GT_UNUSED int variant) {
    gt_op op = {.effect = is_in_space,
                .kind = GT_OP_EFFECT,
                .width = GT_FLAGS,
                .detail = gt_addressing_space(d)};
    op.a = gt_decode_read(d, 1, GT_U64);
    gt_decode_write(d, 0, GT_PRED, gt_decode_produce(d, op));
    return true;
}

const gt_opcode GT_ISA(move)[] = {
    {"mov", decode_mov, 0},
    {"cvta", decode_cvta, 0},
    {"isspacep", decode_isspacep, 0},
    {0},
};
