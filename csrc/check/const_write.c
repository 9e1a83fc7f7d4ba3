/* The "const-write" check: finds writes to an array that was passed as a pointer to const, and to
 * a string literal. */
#include "check/buffers.h"
#include "check/checker.h"
#include "sim/async/async.h"

/* A byte that also lies in a writable view may be written. */
static bool is_const(const gt_launch *launch, const gt_region_buffers *all, int64_t offset) {
    bool found = false;
    GT_EACH_ITEM (const int32_t, index, all->indices) {
        const gt_buffer *buffer = &launch->buffers[*index];
        if (gt_buffers_distance(buffer, offset) == 0 && !(found = buffer->is_const))
            break;
    }
    return found;
}

/* Out of line, so that the hook needs no stack frame for the accesses that it ignores. */
__attribute__((noinline)) static void check_write(gt_checks *checks, gt_warp *warp,
                                                  const gt_access *access) {
    gt_fault fault = {.cause = GT_CAUSE_CONST_WRITE,
                      .region = access->region,
                      .is_write = true,
                      .first = INT64_MAX};
    gt_mask lanes = 0;
    GT_EACH_ACTIVE (lane, access->lanes) {
        int64_t offset = (int64_t)(access->origin + access->offsets[lane]);
        if (!is_const(checks->launch, access->region->buffers, offset))
            continue;
        lanes |= 1u << lane;
        fault.first = offset < fault.first ? offset : fault.first;
        fault.last = offset > fault.last ? offset : fault.last;
        fault.count++;
    }
    if (lanes) {
        fault.site = gt_warp_site(warp, access->op, gt_access_makers(access, lanes));
        gt_findings_add(&checks->findings, &fault);
    }
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    const gt_region *region = access->region;
    if (access->op->memop.mode == GT_READ)
        return true;
    if (region->is_literal) /* the kernel stops, so that later launches see the literal intact */
        return gt_warp_fail_for(warp, access->op, access->lanes, GT_CAUSE_LITERAL_WRITE, "%s", "");
    if (region->kind == GT_REGION_BUFFER && region->buffers && region->buffers->has_const)
        check_write(((gt_checker *)observer)->checks, warp, access);
    return true;
}

const gt_checker_type gt_const_write_checker = {
    .kinds = 1 << GT_FINDING_CONST_WRITE,
    .cores = GT_CORES_ANY,
    .hooks = {.access = on_access, .ignores = GT_IGNORE_SHARED | GT_IGNORE_READS},
};
