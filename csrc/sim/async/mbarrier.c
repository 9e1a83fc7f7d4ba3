#include "sim/async/mbarrier.h"

#include "base/poison.h"
#include "sim/async/span_lookup.h"
#include "sim/exec/scheduler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void notify(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_mbarrier *barrier,
                   gt_mbarrier_event event) {
    GT_NOTIFY(warp->observers, mbarrier, warp, op, lanes, barrier, event);
}

/* The first and the last lane stand for all, in a race with the initialization or with another use
 * of the memory. */
static bool notify_access(gt_warp *warp, const gt_op *op, gt_mask lanes,
                          const gt_mbarrier *barrier) {
    if (!GT_IS_OBSERVED(warp->observers, access))
        return true;
    gt_access access = {.op = op,
                        .lanes = (lanes & -lanes) | 1u << gt_last_lane(lanes),
                        .region = barrier->region,
                        .host = barrier->owner->shared + barrier->region->offset,
                        .owner = barrier->owner};
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        access.offsets[lane] = (uint32_t)barrier->offset;
    return gt_warp_may_access(warp, &access);
}

/* A kernel cannot go on without its barrier, so even a near overrun stops it. */
static bool locate(gt_warp *warp, const gt_op *op, unsigned lane, gt_address address,
                   gt_memory_span *span) {
    if (!gt_span_look_up(warp, op, lane, GT_WRITE, address, sizeof(uint64_t), sizeof(uint64_t),
                         span))
        return false;
    return span->owner || gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_MBARRIER_NOT_INITIALIZED,
                                           "%s", "it is not in shared memory");
}

/* NULL if memory ran out. */
static gt_mbarrier *add(gt_memory_span span) {
    gt_cta *cta = span.owner;
    size_t words = gt_grid_shared_size(cta->runner->grid) / sizeof(uint64_t);
    if (!cta->mbarrier_at && !(cta->mbarrier_at = calloc(words, sizeof(void *))))
        return NULL;
    gt_mbarrier *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added =
        (gt_mbarrier){cta, span.region, span.offset, cta->mbarrier_count++, .next = cta->mbarriers};
    cta->mbarrier_at[(span.region->offset + span.offset) / sizeof(uint64_t)] = added;
    return cta->mbarriers = added;
}

bool gt_mbarrier_init(gt_warp *warp, const gt_op *op, unsigned lane, gt_address address,
                      uint32_t count) {
    gt_memory_span span;
    if (!locate(warp, op, lane, address, &span))
        return false;
    if (!count || count > GT_MBARRIER_MAX_COUNT)
        return gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_MBARRIER_COUNT,
                                "it is initialized with %" PRIu32 ", which is not from 1 to %d",
                                count, GT_MBARRIER_MAX_COUNT);
    gt_mbarrier *barrier = gt_mbarrier_at(span.owner, span.region, span.offset);
    if (!barrier && !(barrier = add(span)))
        return gt_warp_fail(warp, op, 1u << lane, GT_FAULT_MEMORY, "the blocks in flight");
    barrier->expected = barrier->pending = count;
    barrier->bytes = barrier->phase = 0;
    notify(warp, op, 1u << lane, barrier, GT_MBARRIER_INIT);
    return warp->cta->runner->fault.kind != GT_FAULT_MEMORY;
}

bool gt_mbarrier_invalidate(gt_warp *warp, const gt_op *op, unsigned lane, gt_address address) {
    gt_memory_span span;
    if (!locate(warp, op, lane, address, &span))
        return false;
    gt_poison(span.host, sizeof(uint64_t));
    return true;
}

gt_mbarrier *gt_mbarrier_find(gt_warp *warp, const gt_op *op, unsigned lane, gt_address address) {
    gt_memory_span span;
    if (!locate(warp, op, lane, address, &span))
        return NULL;
    gt_mbarrier *barrier = gt_mbarrier_at(span.owner, span.region, span.offset);
    if (barrier && *(const uint64_t *)span.host - GT_MBARRIER_MARK <= GT_MBARRIER_MAX_COUNT)
        return barrier;
    gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_MBARRIER_NOT_INITIALIZED, "%s", "");
    return NULL;
}

void gt_mbarrier_free_all(gt_cta *cta) {
    for (gt_mbarrier *barrier; (barrier = cta->mbarriers); free(barrier))
        cta->mbarriers = barrier->next;
    free(cta->mbarrier_at);
}

gt_fault gt_mbarrier_fault(const gt_mbarrier *barrier, gt_cause cause, gt_site site) {
    gt_fault fault = {GT_FAULT_BUG,
                      cause,
                      site,
                      .region = barrier->region,
                      .first = (int64_t)barrier->offset,
                      .last = (int64_t)barrier->offset,
                      .count = 1};
    int used = snprintf(fault.detail, sizeof fault.detail,
                        "phase %" PRIu32 " has had %" PRIu32 " of its %" PRIu32 " arrivals",
                        barrier->phase, barrier->expected - barrier->pending, barrier->expected);
    if (barrier->bytes)
        snprintf(fault.detail + used, sizeof fault.detail - (size_t)used,
                 ", and %lld bytes %s than it expects", llabs(barrier->bytes),
                 barrier->bytes > 0 ? "fewer" : "more");
    return fault;
}

static bool is_complete(const gt_mbarrier *barrier) {
    return !barrier->pending && !barrier->bytes;
}

static void end_phase_if_complete(gt_warp *warp, const gt_op *op, gt_mask lanes,
                                  gt_mbarrier *barrier) {
    gt_scheduler_note_update(warp, (uintptr_t)barrier);
    if (!is_complete(barrier))
        return;
    barrier->phase++;
    barrier->pending = barrier->expected;
    notify(warp, op, lanes, barrier, GT_MBARRIER_END_PHASE);
}

static bool change_bytes(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_mbarrier *barrier,
                         int64_t change) {
    barrier->bytes += change;
    return llabs(barrier->bytes) <= GT_MBARRIER_MAX_COUNT ||
           gt_warp_fail_for(warp, op, lanes, GT_CAUSE_MBARRIER_BYTES,
                            "it would count %" PRId64 ", and can count only to %d", barrier->bytes,
                            GT_MBARRIER_MAX_COUNT);
}

static bool arrive(gt_warp *warp, const gt_op *op, gt_mask lane, gt_mbarrier *barrier,
                   gt_arrival arrival) {
    if (!change_bytes(warp, op, lane, barrier, arrival.bytes))
        return false;
    if (arrival.count > barrier->pending) {
        gt_fault fault =
            gt_mbarrier_fault(barrier, GT_CAUSE_MBARRIER_FULL, gt_warp_site(warp, op, lane));
        return gt_warp_stop(warp, &fault);
    }
    barrier->pending -= arrival.count;
    barrier->expected -= arrival.drops ? arrival.count : 0;
    return !arrival.must_not_complete || !is_complete(barrier) ||
           gt_warp_fail_for(warp, op, lane, GT_CAUSE_MBARRIER_COUNT, "%s",
                            "this .noComplete arrival completes its phase");
}

/* Observers hear of all the lanes that arrive in one phase together. */
bool gt_mbarrier_arrive(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_mbarrier *barrier,
                        gt_arrival arrival, uint64_t states[GT_LANES]) {
    if (!notify_access(warp, op, lanes, barrier))
        return false;
    if (arrival.follows_copies)
        notify(warp, op, lanes, barrier, GT_MBARRIER_AWAIT_COPIES);
    gt_mask arrived = 0;
    GT_EACH_ACTIVE (lane, lanes) {
        states[lane] = gt_mbarrier_state(barrier);
        if (!arrive(warp, op, 1u << lane, barrier, arrival))
            return false;
        arrived |= 1u << lane;
        if (is_complete(barrier) || lane == gt_last_lane(lanes)) {
            notify(warp, op, arrived, barrier,
                   arrival.count ? GT_MBARRIER_ARRIVE : GT_MBARRIER_DELAY);
            end_phase_if_complete(warp, op, arrived, barrier);
            arrived = 0;
        }
    }
    return true;
}

bool gt_mbarrier_add_bytes(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_mbarrier *barrier,
                           gt_mbarrier_event event, uint32_t bytes) {
    if (event != GT_MBARRIER_DELIVER && !notify_access(warp, op, lanes, barrier))
        return false;
    GT_EACH_ACTIVE (lane, bytes ? lanes : 0) {
        notify(warp, op, 1u << lane, barrier, event);
        if (!change_bytes(warp, op, 1u << lane, barrier,
                          event == GT_MBARRIER_EXPECT ? bytes : -(int64_t)bytes))
            return false;
        end_phase_if_complete(warp, op, 1u << lane, barrier);
    }
    return true;
}

bool gt_mbarrier_test(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_mbarrier *barrier,
                      unsigned parity, bool *has_passed) {
    *has_passed = barrier->phase % 2 != parity;
    if (!*has_passed)
        gt_scheduler_note_wait(warp, barrier, barrier->phase);
    else if (!notify_access(warp, op, lanes, barrier))
        return false;
    notify(warp, op, lanes, barrier, *has_passed ? GT_MBARRIER_PASS : GT_MBARRIER_FAIL);
    return *has_passed || warp->cta->runner->fault.kind == GT_FAULT_NONE;
}
