/* How a kernel went wrong, as plain data. It points into the code and at regions. */
#ifndef GT_SIM_EXEC_FAULT_H
#define GT_SIM_EXEC_FAULT_H

#include "report/causes.h"
#include "sim/decode/code.h"

typedef enum {
    GT_FAULT_NONE,
    GT_FAULT_BUG, /* in the kernel; the fault has a cause */
    GT_FAULT_TIMEOUT,
    GT_FAULT_CONSEQUENCE, /* either of those, in a block that already has a finding to explain it */
    /* These are not the kernel's doing. */
    GT_FAULT_ABORTED, /* by the observer, which will run the grid again */
    GT_FAULT_UNSUPPORTED,
    GT_FAULT_MEMORY,
} gt_fault_kind;

enum { GT_MAX_CHAIN = 12 };

/* One thread at one operation. */
typedef struct {
    /* The lines of the user's own files that lead there, from the innermost. With none, the first
     * is the outermost of a library's, or NULL. */
    const gt_ptx_location *chain[GT_MAX_CHAIN];
    unsigned depth;
    uint64_t rank; /* the block's linear index in the grid */
    uint32_t block[3], thread[3];
} gt_site;

/* Adds an operation's lines: first the site's own operation's, and then those of each call. */
void gt_site_extend(gt_site *site, const gt_op *op);

typedef struct {
    gt_fault_kind kind;
    gt_cause cause;
    gt_site site;
    uint32_t line; /* in the first place's file, if better known than that place's own; or 0 */
    const gt_region *region; /* or NULL; an overrun is then one of local memory */
    bool is_write;
    int64_t first, last; /* byte offsets from the region's start */
    uint64_t address;    /* a wild one */
    uint64_t count;      /* of threads */
    char detail[512];
} gt_fault;

#endif
