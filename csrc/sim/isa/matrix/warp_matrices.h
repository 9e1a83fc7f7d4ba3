/* What the decoders of the warp-level matrix instructions share. */
#pragma once

#include "sim/exec/scheduler.h"
#include "sim/isa/families.h"
#include "sim/matrix/fragments.h"
#include "sim/matrix/sparsity.h"

/* Reads ".sync.aligned", and makes the whole warp converge. */
static inline void gt_matrices_converge(gt_decoder *d) {
    gt_decode_require(d, gt_decode_has(d, "sync"));
    gt_decode_has(d, "aligned");
    gt_decode_converge(d);
}

/* An instruction that moves data between lanes orders their earlier reads, as a shuffle does. */
static inline void gt_matrices_note_exchange(gt_warp *warp, const gt_op *op) {
    if (!GT_IS_OBSERVED(warp->observers, warp_sync))
        return;
    warp->sync_lanes = GT_ALL_LANES;
    memset(warp->member_masks, 0xff, sizeof warp->member_masks);
    warp->sync_group = GT_ALL_LANES;
    GT_NOTIFY(warp->observers, warp_sync, warp, op, GT_ALL_LANES);
}

static inline void gt_matrices_add_cost(gt_warp *warp, const gt_matrix_product *p) {
    enum { PRODUCTS_PER_INSTRUCTION = 64 };
    gt_scheduler_add_cost(warp, p->m * p->n * p->k / PRODUCTS_PER_INSTRUCTION);
}

/* The type of the registers that hold such elements. */
static inline gt_ptx_type gt_matrices_register_type(gt_matrix_type type) {
    return type == GT_MATRIX_F64 ? GT_F64 : type == GT_MATRIX_F32 ? GT_F32 : GT_B32;
}

/* The type of the sums of products of such elements, or the wider of the two. */
static inline gt_matrix_type gt_matrices_sum_type(gt_matrix_type factor) {
    return factor >= GT_MATRIX_S8    ? GT_MATRIX_S32
           : factor == GT_MATRIX_F64 ? factor
                                     : GT_MATRIX_F32;
}

/* matrix_products.c. Whether wmma has this shape for factors of this type. */
bool GT_ISA(has_wmma_shape)(gt_matrix_type factor, unsigned m, unsigned n, unsigned k);
/* Whether a product may have these four types together. */
bool GT_ISA(has_product_types)(const gt_matrix_product *p);
/* Adds this operand, the metadata, to the sources, and returns the selector that follows it. */
uint8_t GT_ISA(decode_metadata)(gt_decoder *d, const gt_matrix_product *p, unsigned operand);
/* The decoder of mma, and of wmma.mma. */
void GT_ISA(decode_product)(gt_decoder *d, gt_ptx_type type, int family);
