/* How a kernel went wrong, as plain data. It points into the code and at regions. */
#ifndef GT_SIM_EXEC_FAULT_H
#define GT_SIM_EXEC_FAULT_H

#include "sim/decode/code.h"

typedef enum {
    GT_FAULT_NONE,
    GT_FAULT_STRAY,     /* just outside `region`; or outside local memory, if that is NULL */
    GT_FAULT_READ_ONLY, /* a write to `region` */
    GT_FAULT_WILD,      /* an address that leads nowhere */
    GT_FAULT_MISALIGNED,
    GT_FAULT_STACK,
    GT_FAULT_ASSERT,
    GT_FAULT_TRAP,
    GT_FAULT_DEADLOCK,
    GT_FAULT_TIMEOUT,
    GT_FAULT_CONSEQUENCE, /* any of those, after the observer was told of a likely cause */
    /* These are not the kernel's doing. */
    GT_FAULT_CALLED_OFF, /* by the observer, which will run the grid again */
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
    uint64_t rank; /* of the block, in the order that blocks start */
    uint32_t block[3], thread[3];
} gt_site;

/* Adds an operation's lines: first the site's own operation's, and then those of each call. */
void gt_site_extend(gt_site *site, const gt_op *op);

typedef struct {
    gt_fault_kind kind;
    const char *cause; /* a word that narrows the kind down, or NULL */
    gt_site site;
    uint32_t line; /* in the first place's file, if better known than that place's own; or 0 */
    const gt_region *region;
    bool is_write;
    int64_t first, last; /* byte offsets from the region's start */
    uint64_t address;    /* a wild one */
    uint64_t count;      /* of threads */
    char detail[512];
} gt_fault;

#endif
