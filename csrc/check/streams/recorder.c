#include "check/streams/recorder.h"

#include "check/race/rules.h"
#include "sim/async/async.h"

#include <stdlib.h>
#include <sys/param.h>

/* The footprint's lock guards all of it. */
typedef struct gt_recorder_part {
    gt_footprint footprint;
    gt_arena arena;
    gt_call_paths call_paths;
    gt_access_sites analysis;
} part;

static _Thread_local struct {
    uint64_t serial; /* of the recorder */
    part *part;
} own;

/* NULL if memory ran out. */
static part *find_part(gt_recorder *recorder) {
    if (own.serial == recorder->serial && own.part)
        return own.part;
    pthread_mutex_lock(&recorder->lock);
    unsigned index = recorder->thread_count++ % GT_PARALLEL_MAX;
    part *found = recorder->parts[index];
    if (!found && (found = malloc(sizeof *found)))
        *found = (part){.footprint.lock = PTHREAD_MUTEX_INITIALIZER,
                        .call_paths = {&found->arena, .slot = GT_PATHS_OF_STREAMS},
                        .analysis.arena = &found->arena};
    recorder->parts[index] = found;
    pthread_mutex_unlock(&recorder->lock);
    own.serial = recorder->serial;
    return own.part = found;
}

static unsigned find_uses(part *p, const gt_warp *warp, const gt_op *op, unsigned wanted) {
    return op->d == GT_NO_REGISTER ? 0 : gt_access_sites_analyse(&p->analysis, warp, op, wanted);
}

static bool is_order(gt_memop memop, gt_memory_order order) {
    return memop.order == order || memop.order >= GT_ORDER_ACQUIRE_RELEASE;
}

static gt_footprint_site classify_strong_read(part *p, const gt_warp *warp,
                                              const gt_access *access) {
    const gt_op *op = access->op;
    unsigned uses = find_uses(
        p, warp, op, GT_USE_BRANCH | GT_USE_USER_BRANCH | GT_USE_LOOP | GT_USE_STORED_BACK);
    if (op->memop.order == GT_ORDER_VOLATILE && !gt_race_tests_flag(uses, access->region))
        return (gt_footprint_site){.kind = gt_race_is_users_volatile(op) ? GT_SITE_READ
                                                                         : GT_SITE_ATOMIC_READ};
    return (gt_footprint_site){uses & GT_USE_LOOP ? GT_SITE_WAIT : GT_SITE_ATOMIC_READ,
                               .acquires = uses || is_order(op->memop, GT_ORDER_ACQUIRE)};
}

/* An atomic that only hands out indices or keeps a maximum waits for nothing. One that takes a lock
 * does, and so does one that finds the last block to finish, which has a fence beside it. */
static bool update_acquires(part *p, const gt_warp *warp, const gt_op *op) {
    unsigned uses = find_uses(p, warp, op, GT_USE_ANY | GT_USE_LOOP | GT_USE_RETRIED_SWAP);
    bool swaps =
        op->memop.update == GT_UPDATE_EXCHANGE || op->memop.update == GT_UPDATE_COMPARE_AND_SWAP;
    return is_order(op->memop, GT_ORDER_ACQUIRE) || (uses && warp->code->has_fence) ||
           (swaps && uses & GT_USE_LOOP && !(uses & GT_USE_RETRIED_SWAP));
}

/* An atomic of block or cluster scope is plain to other work. A compare-and-swap loop starts with a
 * plain read that may be out of date. */
static gt_footprint_site classify(part *p, const gt_warp *warp, const gt_access *access,
                                  bool writes) {
    const gt_op *op = access->op;
    gt_memop memop = op->memop;
    bool is_plain = memop.order == GT_ORDER_WEAK ||
                    (memop.order != GT_ORDER_VOLATILE && memop.scope < GT_SCOPE_DEVICE);
    if (writes && is_plain)
        return (gt_footprint_site){GT_SITE_WRITE, .needs_fence = true};
    if (writes)
        return (gt_footprint_site){memop.mode == GT_WRITE ? GT_SITE_ATOMIC_WRITE : GT_SITE_UPDATE,
                                   memop.mode == GT_UPDATE && update_acquires(p, warp, op),
                                   .releases = is_order(memop, GT_ORDER_RELEASE)};
    if (!is_plain)
        return classify_strong_read(p, warp, access);
    bool is_guess = warp->code->has_compare_and_swap && find_uses(p, warp, op, GT_USE_RETRIED_SWAP);
    return (gt_footprint_site){.kind = is_guess ? GT_SITE_ATOMIC_READ : GT_SITE_READ};
}

/* The site outlasts the grids, so it gets its own copy of the lines that launched a child grid. */
static gt_site locate(const gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_site site = gt_warp_site(warp, op, lanes);
    for (; site.launch; site.launch = site.launch->launch)
        for (unsigned i = 0; i < site.launch->depth && site.depth < GT_MAX_CHAIN; i++)
            site.chain[site.depth++] = site.launch->chain[i];
    return site;
}

static uint64_t identity_of(const gt_warp *warp, const gt_op *op, bool writes) {
    uint64_t hash = writes;
    GT_EACH_CALLER (at, warp->frame, op)
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 + (uintptr_t)at.op->original;
    return hash ? hash : 1;
}

/* One runner would take the clusters in turn. */
static void advance_place(part *p, const gt_warp *warp) {
    enum { ACCESS_BITS = 30 };
    uint64_t first = (warp->cluster->rank + 1) << ACCESS_BITS, next = p->footprint.place + 1;
    p->footprint.place = gt_warp_grid(warp)->runners == 1 ? 0
                         : (next ^ first) >> ACCESS_BITS  ? first
                                                          : next;
}

/* NULL if its accesses are not to be recorded. */
static gt_footprint_site *find_site(part *p, const gt_warp *warp, const gt_access *access,
                                    gt_mask lanes, bool writes) {
    const gt_op_site *op_site = gt_call_paths_op_site(&p->call_paths, warp->frame, access->op);
    uint64_t key = op_site ? 2 * (uint64_t)op_site->number + writes : 0;
    gt_footprint_site *found = key ? gt_footprint_find_site(&p->footprint, key) : NULL;
    if (found || !key)
        return found;
    gt_site in_kernel = locate(warp, access->op, lanes);
    if (gt_race_is_allowed(&in_kernel))
        return NULL;
    gt_footprint_site site = classify(p, warp, access, writes);
    site.in_kernel = in_kernel;
    site.identity = identity_of(warp, access->op, writes);
    return gt_footprint_add_site(&p->footprint, key, &site);
}

/* Lanes with consecutive addresses are added as one range. */
static void add_lanes(part *p, const gt_warp *warp, const gt_access *access, gt_mask lanes,
                      bool writes) {
    gt_footprint_site *site =
        lanes ? find_site(p, warp, access, gt_access_makers(access, lanes), writes) : NULL;
    if (!site)
        return;
    uint64_t start = access->region->address + access->origin, size = access->op->memop.size;
    if (access->run && lanes == access->lanes) {
        for (unsigned lane = 0; lane < GT_LANES; lane += access->run)
            gt_footprint_add(&p->footprint, site, start + access->offsets[lane],
                             access->run * size);
        return;
    }
    uint64_t first = access->offsets[gt_first_lane(lanes)], end = first;
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t offset = access->offsets[lane];
        if (offset != end && offset + size != end) {
            gt_footprint_add(&p->footprint, site, start + first, end - first);
            first = offset;
        }
        end = offset + size;
    }
    gt_footprint_add(&p->footprint, site, start + first, end - first);
}

/* An atomic that cannot change memory is a way to read it, as in atomicAdd(flag, 0). */
static bool lane_writes(const gt_warp *warp, const gt_access *access, unsigned lane) {
    const gt_op *op = access->op;
    uint64_t operand = gt_warp_lane(warp, op->b, op->memop.size, lane), present = 0;
    if (op->memop.update != GT_UPDATE_COMPARE_AND_SWAP)
        return operand || op->d == GT_NO_REGISTER || op->memop.update == GT_UPDATE_EXCHANGE ||
               op->memop.update == GT_UPDATE_AND;
    memcpy(&present, access->host + access->offsets[lane], op->memop.size);
    return (present == operand || access->region->is_host_memory) &&
           operand != gt_warp_lane(warp, op->c, op->memop.size, lane);
}

static bool is_recorded(const gt_warp *warp, const gt_access *access) {
    const gt_region *region = access->region;
    bool may_overfetch =
        !warp->cta->rank && gt_race_may_overfetch(access->op, gt_warp_grid(warp), 0);
    return region->kind != GT_REGION_SYSTEM && region != warp->code->parameters && !may_overfetch;
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    if (!is_recorded(warp, access))
        return true;
    gt_memop memop = access->op->memop;
    gt_mask writers = memop.mode == GT_READ ? 0 : access->lanes;
    GT_EACH_ACTIVE (lane, memop.mode == GT_UPDATE && memop.size <= 8 ? access->lanes : 0)
        writers &= ~((gt_mask)!lane_writes(warp, access, lane) << lane);
    part *p = find_part((gt_recorder *)observer);
    bool has_failed = !p;
    if (p) {
        pthread_mutex_lock(&p->footprint.lock);
        advance_place(p, warp);
        add_lanes(p, warp, access, access->lanes & ~writers, false);
        add_lanes(p, warp, access, writers, true);
        has_failed = p->footprint.arena.failed || p->arena.failed;
        pthread_mutex_unlock(&p->footprint.lock);
    }
    return !has_failed || gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_MEMORY,
                                       "the check for races between streams");
}

static void note_fence(gt_observer *observer) {
    part *p = find_part((gt_recorder *)observer);
    if (p) {
        pthread_mutex_lock(&p->footprint.lock);
        p->footprint.fence_time = gt_footprint_tick();
        pthread_mutex_unlock(&p->footprint.lock);
    }
}

static void on_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    (void)warp, (void)lanes;
    if (op->memop.scope >= GT_SCOPE_DEVICE)
        note_fence(observer);
}

static void on_end_grid(gt_observer *observer, gt_grid *grid) {
    (void)grid;
    note_fence(observer);
}

/* Freeing a heap block counts as writing all of it. */
static void on_free(gt_observer *observer, gt_warp *warp, const gt_op *op, unsigned lane,
                    gt_region *region) {
    part *p = find_part((gt_recorder *)observer);
    if (!p)
        return;
    gt_footprint *f = &p->footprint;
    pthread_mutex_lock(&f->lock);
    gt_footprint_site *site = find_site(p, warp, &(gt_access){.op = op}, 1u << lane, true);
    if (site)
        gt_footprint_add(f, site, region->address, MAX(region->size, 1));
    pthread_mutex_unlock(&f->lock);
}

void gt_recorder_start(gt_recorder *recorder) {
    *recorder = (gt_recorder){{.access = on_access,
                               .ignores = GT_IGNORE_SHARED,
                               .free_region = on_free,
                               .fence = on_fence,
                               .end_grid = on_end_grid},
                              gt_footprint_tick(),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

void gt_recorder_flush(gt_recorder *recorder, gt_stream_history *history, gt_stream_agent *agent) {
    gt_footprint merged = {.lock = PTHREAD_MUTEX_INITIALIZER};
    gt_footprint_page *lists[GT_PARALLEL_MAX];
    unsigned count = 0;
    for (unsigned i = 0; i < GT_PARALLEL_MAX && recorder->parts[i]; i++) {
        gt_footprint *footprint = &((part *)recorder->parts[i])->footprint;
        pthread_mutex_lock(&footprint->lock);
        bool is_one_of_many = footprint->place;
        merged.arena.failed |= footprint->arena.failed;
        if (is_one_of_many && (lists[count] = gt_footprint_take(footprint)))
            count++;
        pthread_mutex_unlock(&footprint->lock);
        if (!is_one_of_many)
            gt_stream_history_add(history, agent, footprint);
    }
    gt_footprint_merge(&merged, lists, count);
    gt_stream_history_add(history, agent, &merged);
}

void gt_recorder_clear(gt_recorder *recorder) {
    for (unsigned i = 0; i < GT_PARALLEL_MAX && recorder->parts[i]; i++) {
        gt_footprint *footprint = &((part *)recorder->parts[i])->footprint;
        pthread_mutex_lock(&footprint->lock);
        gt_footprint_clear(footprint);
        footprint->place = 0;
        pthread_mutex_unlock(&footprint->lock);
    }
}

void gt_recorder_free(gt_recorder *recorder) {
    for (unsigned i = 0; i < GT_PARALLEL_MAX && recorder->parts[i]; i++) {
        part *p = recorder->parts[i];
        gt_footprint_clear(&p->footprint);
        gt_arena_free(&p->arena);
        free(p);
    }
}
