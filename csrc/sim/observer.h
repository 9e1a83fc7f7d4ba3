/* How checkers watch the machine. Any hook may be NULL. A hook changes nothing in the machine, but
 * may read all of it through `warp`, such as which bits of a register are unset.
 *
 * Several runners, numbered from 0, may call hooks at once; a block stays with one runner. Within a
 * block, events come in the order that they take effect. */
#ifndef GT_SIM_OBSERVER_H
#define GT_SIM_OBSERVER_H

#include "sim/fault.h"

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
    uint64_t origin;   /* within the region */
    char *host;        /* of `origin` */
} gt_access;

typedef enum { GT_USE_BRANCH, GT_USE_ADDRESS } gt_use;

struct gt_observer {
    void (*start_block)(gt_observer *, const gt_cta *);
    void (*end_block)(gt_observer *, const gt_cta *);
    /* The lanes are in the new frame, which has its arguments. */
    void (*enter_function)(gt_observer *, gt_warp *, gt_mask lanes);

    /* Before it is carried out. */
    void (*access)(gt_observer *, gt_warp *, const gt_access *);
    /* An access just outside a region. A write is dropped, and a read gives the poison. */
    void (*stray)(gt_observer *, gt_warp *, const gt_fault *);

    /* The lanes reach a fence, a GT_OP_MEET or a GT_OP_BARRIER; and they leave one of the last two.
     */
    void (*arrive)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes);
    void (*depart)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes);

    /* With this hook, the machine tracks which bits of each register are unset; see unset.h. */
    void (*use_unset)(gt_observer *, gt_warp *, const gt_op *, gt_mask lanes, gt_use);
};

#endif
