/* How checkers watch the machine. Any hook may be NULL. A hook may read all of the machine through
 * its warp or block. It changes only their `watch` fields, or stops the kernel with gt_warp_fail.
 *
 * If the grid has several runners, they call hooks at once. With one, events come in the order that
 * they take effect. */
#ifndef GT_SIM_OBSERVER_H
#define GT_SIM_OBSERVER_H

#include "sim/exec/fault.h"

#include <stdalign.h>

typedef struct gt_cta gt_cta;
typedef struct gt_observer gt_observer;

/* The lanes of one operation that reach one region, within its bounds. `op->form` says how. */
typedef struct {
    /* From `origin`. A lane that is not in `lanes` has the offset of one that is. */
    alignas(64) uint32_t offsets[GT_LANES];
    const gt_op *op;
    gt_mask lanes;
    gt_region *region; /* NULL for local memory */
    uint64_t origin;   /* within the region, or within the thread's local memory */
    char *host;        /* of the region's `origin`, or of all local memory */
} gt_access;

struct gt_observer {
    void (*start_block)(gt_observer *, gt_cta *);
    void (*end_block)(gt_observer *, gt_cta *);
    /* Asked now and then. If so, the block ends in GT_FAULT_CALLED_OFF. */
    bool (*calls_off)(gt_observer *);

    /* Before it is carried out, and not for local memory. A compare-and-swap, an atomic `and` and
     * an `or` come lane by lane. After gt_warp_fail, returning false keeps it from happening. */
    bool (*access)(gt_observer *, gt_warp *, const gt_access *);
    /* An access just outside a region. A write is dropped, and a read gives the poison. */
    void (*stray)(gt_observer *, gt_warp *, const gt_fault *);
    /* Before a heap block is freed. */
    void (*release)(gt_observer *, gt_region *);

    void (*fence)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes);
    /* The lanes leave a GT_OP_WARP_SYNC. The warp's `sync_lanes` and `member_masks` say whom they
     * met. */
    void (*warp_sync)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes);
    /* All the warp's lane groups are at this barrier. */
    void (*arrive)(gt_observer *, gt_warp *, unsigned barrier);
    /* The warps that wait there are about to go on. */
    void (*open)(gt_observer *, gt_cta *, unsigned barrier);

    /* With this hook, the machine tracks which bits are unset, and needs to have one runner; see
     * register_shadow.h. The operation branches on such a bit, or has one in its address or its
     * mask. An access with such an address is left out. An action with no operand stands for a use
     * of the variable named in its `text`. */
    void (*use_unset)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes);
    /* The lanes have put unset bits in a region. */
    void (*store_unset)(gt_observer *, gt_warp *, const gt_access *, gt_mask lanes);
};

#endif
