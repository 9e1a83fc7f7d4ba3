/* Judges each access against the records in its shadow cells, and adds it to them. */
#include "base/pages.h"
#include "check/race/races.h"
#include "sim/exec/scheduler.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* How many unordered records of one kind a cell keeps. If only block barriers order threads,
     * the two furthest apart are enough: an access that follows both follows the rest. With other
     * synchronization any record could matter, so many are kept while the two budgets last. */
    FEW_PER_KIND = 2,
    MANY_PER_KIND = 32,
    OVERFLOW_LIST_BUDGET = 16 << 20, /* bytes */
    OVERFLOW_READ_BUDGET = 1 << 24,  /* records read from cells that overflow */
};

static void check_cell(gt_races *races, gt_race_history *h, gt_lane_access *current, size_t cell) {
    uint64_t records[GT_CELL_MAX_RECORDS], racing[GT_CELL_MAX_RECORDS];
    unsigned old_count = gt_shadow_cells_read(&h->cells, cell, records), racing_count = 0;
    races->cost += 1 + old_count / 2;
    races->overflow_reads += old_count > GT_CELL_INLINE ? old_count : 0;
    unsigned count = gt_access_record_add(current, records, old_count, racing, &racing_count);
    gt_shadow_cells_write(&h->cells, &races->overflow_lists, cell, records, count, old_count);
    for (unsigned i = 0; i < racing_count; i++)
        gt_race_pairs_add(&races->pairs, racing[i], current->record, h->region,
                          cell << h->cells.shift, false);
}

/* Shortcut: there is nothing to judge in a cell whose records have expired. They all expire at
 * once, so the first tells. A cell with an overflow list takes the slow path, which frees it. */
static inline bool is_empty_cell(const gt_shadow_cells *cells, const gt_lane_access *current,
                                 size_t cell) {
    return gt_access_record_is_expired(current, cells->records[cell] & ~GT_CELL_CONTINUES) &&
           !gt_shadow_cells_overflows(cells, cell);
}

/* `changes` has a 1 for each bit that a write changes. */
static inline void check_bytes(gt_races *races, gt_race_history *h, gt_lane_access *current,
                               uint64_t offset, unsigned size, uint64_t changes) {
    unsigned shift = h->cells.shift;
    for (unsigned byte = 0; byte < size; byte += 1u << shift) {
        size_t cell = (offset + byte) >> shift;
        gt_shadow_cells_open(&h->cells, cell);
        if (is_empty_cell(&h->cells, current, cell)) {
            h->cells.records[cell] = current->record;
            continue;
        }
        current->changes_value = changes >> 8 * byte << (64 - (8u << shift)) != 0;
        if (!gt_access_record_add_to_own(current, &h->cells, cell))
            check_cell(races, h, current, cell);
    }
}

gt_lane_access gt_races_start_access(const gt_races *races, const gt_hb_block *block,
                                     const gt_race_history *h) {
    bool is_low_on_memory = races->overflow_lists.bytes > OVERFLOW_LIST_BUDGET;
    bool keeps_many = (races->grid->code->has_partial_sync || races->grid->runtime) &&
                      !is_low_on_memory && races->overflow_reads < OVERFLOW_READ_BUDGET;
    const gt_hb *hb = &races->hb;
    bool is_shared = h->region->kind == GT_REGION_SHARED;
    bool expires = h->expires;
    uint64_t ranks = ((uint64_t)1 << hb->clocks.key_bits) - ((uint64_t)1 << hb->block_bits);
    return (gt_lane_access){
        hb,
        block,
        &races->look_back,
        races->sites.kinds.items,
        .earliest = expires ? gt_access_record_make(hb, 0, 0, block->barrier_epoch + 1) : 1,
        .rank_mask = expires ? gt_access_record_make(hb, 0, ranks, 0) : 0,
        .is_shared = is_shared,
        .is_low_on_memory = is_low_on_memory,
        .max_per_kind = keeps_many ? MANY_PER_KIND : FEW_PER_KIND};
}

/* Shortcut: most plain accesses cover exactly one cell, and find it empty. Records lanes for as
 * long as that holds, and returns the remaining lanes. `current` is that of the warp's lane 0. */
static gt_mask record_in_empty_cells(const gt_race_history *h, const gt_lane_access *current,
                                     unsigned size, uint64_t origin, const uint32_t *offsets,
                                     gt_mask lanes) {
    const gt_shadow_cells cells = h->cells;
    const gt_lane_access first = {
        .record = current->record, .earliest = current->earliest, .rank_mask = current->rank_mask};
    if (cells.pages || size != 1u << cells.shift)
        return lanes;
    if (!current->is_shared && current->hb->grid->runner_observers)
        gt_pages_prefault(&cells.records[(origin + offsets[gt_last_lane(lanes)]) >> cells.shift]);
    for (; lanes; lanes &= lanes - 1) {
        uint64_t lane = gt_first_lane(lanes), cell = (origin + offsets[lane]) >> cells.shift;
        if (!is_empty_cell(&cells, &first, cell))
            break;
        cells.records[cell] = first.record + (lane << GT_ACCESS_RECORD_TAG_BITS);
    }
    return lanes;
}

/* Shortcut for rules 3 and 4: memory that many threads only read, or only update with atomics. A
 * cell has two records of the current kind. If the first is unordered, and at least as far away as
 * the second, the current one replaces the second. Returns the lanes for which that does not hold,
 * and any after them. `current` is that of the warp's lane 0. */
static gt_mask record_among_alike(const gt_race_history *h, const gt_lane_access *current,
                                  unsigned size, uint64_t origin, const uint32_t *offsets,
                                  gt_mask lanes) {
    const gt_shadow_cells cells = h->cells;
    const gt_hb_block *block = current->block;
    const uint8_t *kinds = current->kinds;
    uint64_t record = current->record;
    unsigned kind = kinds[gt_access_record_tag(record)], warp = current->thread / GT_LANES;
    if (cells.pages || size != 1u << cells.shift || current->is_shared ||
        current->max_per_kind != FEW_PER_KIND || block->nonempty[warp] & lanes ||
        block->common.clocks[GT_CLOCK_ACQUIRED] || block->has_warp_exchanges ||
        (kind & GT_KIND_WRITE && (kind & ~GT_KIND_STRONG_READ) != (GT_KIND_DEVICE | GT_KIND_WRITE)))
        return lanes;
    const gt_hb *hb = current->hb;
    uint64_t keys = gt_access_record_make(hb, 0, ((uint64_t)1 << hb->view_shift) - 1, 0);
    uint64_t ranks = keys & ~gt_access_record_make(hb, 0, (1u << hb->block_bits) - 1, 0);
    uint64_t *firsts = cells.records + (origin >> cells.shift), *seconds = firsts + cells.count;
    /* Usually the first record is another block's, and both are of this op site. */
    uint64_t tested = GT_CELL_CONTINUES | gt_access_record_tag(UINT64_MAX), own = record;
    size_t done = 0;
    for (size_t end = lanes == GT_ALL_LANES ? GT_LANES : 0; done < end;
         done++, own += 1 << GT_ACCESS_RECORD_TAG_BITS) {
        size_t cell = offsets[done] >> cells.shift;
        uint64_t first = firsts[cell] ^ GT_CELL_CONTINUES ^ record;
        if (first & tested || !(first & ranks) || (seconds[cell] ^ record) & tested)
            break;
        seconds[cell] = own;
    }
    lanes &= (gt_mask)((uint64_t)GT_ALL_LANES << done);
    for (; lanes; lanes &= lanes - 1) {
        uint64_t lane = gt_first_lane(lanes), cell = offsets[lane] >> cells.shift,
                 first = firsts[cell];
        own = record + (lane << GT_ACCESS_RECORD_TAG_BITS);
        if (!(first & GT_CELL_CONTINUES))
            break;
        uint64_t second = seconds[cell];
        if (second & GT_CELL_CONTINUES || (gt_access_record_tag((first ^ own) | (second ^ own)) &&
                                           (kinds[gt_access_record_tag(first)] != kind ||
                                            kinds[gt_access_record_tag(second)] != kind)))
            break;
        if (__builtin_expect(!((first ^ own) & ranks), false) &&
            (gt_access_record_distance(hb, first, own) != GT_OTHER_WARP || (second ^ own) & ranks ||
             gt_access_record_epoch(hb, first & ~GT_CELL_CONTINUES) <= block->barrier_epoch))
            break;
        seconds[cell] = own;
    }
    return lanes;
}

void gt_races_record(gt_races *races, const gt_hb_block *block, gt_race_history *h, uint32_t tag,
                     uint32_t thread, const uint32_t *offsets, gt_mask lanes, const void *changes) {
    gt_memop memop = races->sites.sites.items[tag / 2].point.op->memop;
    gt_lane_access current = gt_races_start_access(races, block, h);
    gt_lane_access_set_thread(&current, tag, thread, block->epoch);
    uint64_t usual = current.kind & GT_KIND_WRITE ? UINT64_MAX : 0;
    lanes = record_in_empty_cells(h, &current, memop.size, 0, offsets, lanes);
    GT_EACH_ACTIVE (lane, record_among_alike(h, &current, memop.size, 0, offsets, lanes)) {
        gt_lane_access_set_thread(&current, tag, thread + lane, block->epoch);
        check_bytes(races, h, &current, offsets[lane], memop.size,
                    !changes          ? usual
                    : memop.size == 8 ? ((const uint64_t *)changes)[lane]
                                      : ((const uint32_t *)changes)[lane]);
    }
}

/* The bits in which the lane's operand differs from memory. If lanes may overlap, the stores of
 * lower lanes count as done. */
static uint64_t differences(const gt_warp *warp, const gt_access *access, unsigned lane,
                            bool may_overlap) {
    unsigned size = access->op->memop.size;
    uint64_t old = 0;
    if (size == 4)
        old = *(const uint32_t *)(access->host + access->offsets[lane]);
    else
        memcpy(&old, access->host + access->offsets[lane], size);
    GT_EACH_ACTIVE (lower, may_overlap ? access->lanes & ((1u << lane) - 1) : 0)
        if (access->offsets[lower] == access->offsets[lane])
            old = gt_warp_lane(warp, access->op->b, size, lower);
    return old ^ gt_warp_lane(warp, access->op->b, size, lane);
}

/* All bytes of a word share its release clock, so a narrower store does not end a release
 * sequence. */
static void update_release_clocks(gt_races *races, gt_hb_block *block, gt_race_history *h,
                                  uint32_t thread, gt_memop memop, uint64_t offset) {
    bool has_release = memop.order != GT_ORDER_WEAK && gt_hb_has_release(block, thread, memop);
    if (has_release && !h->release_clocks &&
        !(h->release_clocks = calloc(h->region->size / 4 + 1, sizeof *h->release_clocks)))
        races->arena->failed = true;
    if (h->region->kind == GT_REGION_SHARED && memop.scope > GT_SCOPE_CLUSTER)
        memop.scope = GT_SCOPE_CLUSTER;
    for (uint64_t word = offset / 4; h->release_clocks && word * 4 < offset + memop.size; word++) {
        if (h->release_clocks[word] && memop.mode == GT_WRITE && memop.size >= 4)
            gt_hb_overwrite(block, thread, memop, h->release_clocks[word]);
        if (has_release)
            gt_hb_write(block, thread, memop, &h->release_clocks[word]);
    }
}

/* For rule 11. The earlier store is noted too, since nothing had the same value when it was made.
 */
static void note_repeated_store(gt_races *races, const gt_lane_access *current,
                                gt_stored_value stored) {
    const gt_hb *hb = &races->hb;
    const uint64_t records[] = {current->same_store, current->record};
    bool is_known =
        races->noted_store == current->same_store && races->noted_address == stored.address;
    for (int i = is_known; i < 2; i++) {
        uint64_t key = gt_access_record_key(hb, records[i]);
        gt_block_races *block = (gt_block_races *)current->block;
        for (size_t b = 0; block->hb.rank != key >> hb->block_bits && b < races->blocks.count; b++)
            block = races->blocks.items[b];
        if (block->hb.rank == key >> hb->block_bits)
            gt_repeated_stores_add(&block->repeated_stores, races->block_arena, &block->hb, stored,
                                   key & ((1u << hb->block_bits) - 1),
                                   gt_access_record_epoch(hb, records[i]));
    }
    races->noted_store = current->same_store;
    races->noted_address = stored.address;
}

static void check_load_or_store(gt_races *races, gt_race_history *h, gt_lane_access *current,
                                const gt_warp *warp, const gt_access *access, bool may_overlap) {
    const gt_block_races *block = (const gt_block_races *)current->block;
    unsigned lane = current->thread % GT_LANES, size = access->op->memop.size;
    uint64_t offset = access->origin + access->offsets[lane];
    gt_stored_value stored = {h->region->address + offset, .size = size};
    bool is_store = current->kind & GT_KIND_WRITE;
    if (!is_store && block->repeated_stores.count) {
        memcpy(&stored.value, access->host + access->offsets[lane], size);
        current->own_stores =
            gt_repeated_stores_find(&block->repeated_stores, &block->hb, stored, current->thread);
    }
    current->same_store = 0;
    check_bytes(races, h, current, offset, size,
                is_store ? differences(warp, access, lane, may_overlap) : 0);
    if (current->same_store) {
        const uint32_t *words = gt_warp_register(warp, access->op->b);
        memcpy(&stored.value, &words[lane << (size == 8)], size);
        note_repeated_store(races, current, stored);
        h->deferral.has_repeated_store = true;
    }
}

/* For rule 12: each byte has its own cell, and is written only if the atomic may change it. */
static void check_atomic(gt_races *races, gt_race_history *h, gt_lane_access *current,
                         const gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    uint32_t tag = gt_access_record_tag(current->record), lane = current->thread % GT_LANES;
    uint64_t offset = access->origin + access->offsets[lane];
    if (current->kind & GT_KIND_WRITE && op->memop.size == 4 &&
        races->grid->code->has_narrow_access) {
        uint32_t updated =
            gt_race_updated_bits(op->memop, races->sites.sites.items[tag / 2].is_retried,
                                 (uint32_t)gt_warp_lane(warp, op->b, 4, lane),
                                 (uint32_t)gt_warp_lane(warp, op->c, 4, lane));
        if (updated != UINT32_MAX && gt_shadow_cells_fit(&h->cells, &races->overflow_lists, 1)) {
            for (unsigned byte = 0; byte < 4; byte++, updated >>= 8) {
                gt_lane_access_set_thread(current, tag - !(uint8_t)updated, current->thread,
                                          current->block->epoch);
                check_bytes(races, h, current, offset + byte, 1, updated);
            }
            return;
        }
    }
    check_bytes(races, h, current, offset, op->memop.size,
                current->kind & GT_KIND_WRITE ? UINT64_MAX : 0);
}

/* Whether an atomic that writes swaps something for a 0, as one that takes a lock does. */
static bool takes_lock(const gt_warp *warp, const gt_access *access, unsigned lane) {
    gt_memop memop = access->op->memop;
    bool swaps = memop.update == GT_UPDATE_EXCHANGE || memop.update == GT_UPDATE_COMPARE_AND_SWAP;
    return swaps && differences(warp, access, lane, false) ==
                        gt_warp_lane(warp, access->op->b, memop.size, lane);
}

static void check_lanes(gt_races *races, gt_hb_block *block, gt_race_history *h,
                        const gt_warp *warp, const gt_access *access, const gt_op_site *op_site) {
    gt_memop memop = access->op->memop;
    gt_lane_access current = gt_races_start_access(races, block, h);
    bool is_strong = memop.order != GT_ORDER_WEAK, may_overlap = false;
    gt_mask rest = access->lanes;
    /* In a library's own kernel, the last block to count itself needs no fence; CUB's top-k has
     * none. An atomic in a functor of the user's gets no such favour. */
    gt_memop reading = memop;
    if (memop.mode == GT_UPDATE && h->release_clocks && races->grid->code->is_third_party &&
        !gt_warp_site(warp, access->op, rest).depth)
        reading.order = GT_ORDER_ACQUIRE;
    /* An empty cell of global memory has never been written, so it has no release clock. */
    if ((!is_strong && (memop.mode == GT_READ || !current.is_shared)) ||
        gt_races_is_simple(races, block, h, warp, access)) {
        gt_lane_access_set_thread(&current, 2 * op_site->number + (memop.mode != GT_READ),
                                  warp->number * GT_LANES, block->epoch);
        rest =
            record_in_empty_cells(h, &current, memop.size, access->origin, access->offsets, rest);
        if (rest && !((const gt_block_races *)block)->repeated_stores.count)
            rest =
                record_among_alike(h, &current, memop.size, access->origin, access->offsets, rest);
    }
    int64_t previous = -1;
    GT_EACH_ACTIVE (lane, rest ? access->lanes : 0) {
        uint32_t thread = warp->number * GT_LANES + lane;
        uint64_t offset = access->origin + access->offsets[lane];
        may_overlap |= (int64_t)offset <= previous;
        previous = (int64_t)offset;
        if (!(rest >> lane & 1))
            continue;
        bool writes = memop.mode != GT_READ && !(memop.update == GT_UPDATE_COMPARE_AND_SWAP &&
                                                 differences(warp, access, lane, false));
        /* A `red` instruction returns nothing, and so acquires nothing. */
        bool reads = is_strong && h->release_clocks && access->op->d != GT_NO_REGISTER;
        for (uint64_t word = offset / 4; reads && word * 4 < offset + memop.size; word++) {
            if (h->release_clocks[word]) {
                gt_hb_read(block, thread, reading, h->release_clocks[word]);
                block->has_taken_lock |= writes && takes_lock(warp, access, lane);
            }
        }
        gt_lane_access_set_thread(&current, 2 * op_site->number + writes, thread, block->epoch);
        unsigned scope = current.kind & (GT_KIND_SCOPE | GT_KIND_NONCOHERENT);
        if (scope == GT_KIND_PLAIN || scope == GT_KIND_VOLATILE)
            check_load_or_store(races, h, &current, warp, access, may_overlap);
        else
            check_atomic(races, h, &current, warp, access);
        if (writes && (is_strong || h->release_clocks))
            update_release_clocks(races, block, h, thread, memop, offset);
    }
    block->epoch += memop.mode != GT_READ && gt_hb_releases(memop);
}

/* A cp.async, or an operation on an mbarrier. Neither takes part in a release sequence. */
__attribute__((noinline)) static void check_async_lanes(gt_races *races, const gt_hb_block *block,
                                                        gt_race_history *h, const gt_warp *warp,
                                                        const gt_access *access, uint32_t tag) {
    gt_memop memop = access->op->memop;
    gt_lane_access current = gt_races_start_access(races, block, h);
    GT_EACH_ACTIVE (lane, access->lanes) {
        gt_lane_access_set_thread(&current, tag, warp->number * GT_LANES + lane, block->epoch);
        if (memop.async == GT_ASYNC_COPY)
            current.record = gt_async_order_record(races, warp, access, lane, tag);
        check_bytes(races, h, &current, access->origin + access->offsets[lane], memop.size,
                    memop.mode == GT_WRITE
                        ? differences(warp, access, lane, memop.async == GT_ASYNC_MBARRIER)
                        : 0);
    }
}

static bool fits_in_record(const gt_races *races, const gt_hb_block *block,
                           const gt_op_site *op_site) {
    return !(op_site->number >> (GT_ACCESS_RECORD_TAG_BITS - 1)) &&
           block->epoch <= races->last_epoch &&
           !(gt_hb_key(&races->hb, block, 0) >> races->hb.view_shift);
}

/* If the runners of a speculative run all used every part of a large array of narrow elements,
 * their histories together would be many times its size. So such a launch stays on one core. */
static bool is_too_scattered(const gt_warp *warp, const gt_access *access) {
    enum { LARGE = 1 << 18, NEAR_BITS = 7, MOST_PLACES = GT_LANES / 2 };
    uint64_t places[GT_LANES];
    return !access->run && gt_warp_grid(warp)->runner_observers && access->region->size > LARGE &&
           gt_access_chunks(access, NEAR_BITS, places) > MOST_PLACES;
}

__attribute__((noinline)) static bool judge(gt_races *races, gt_block_races *block,
                                            gt_race_history *h, gt_warp *warp,
                                            const gt_access *access, const gt_op_site *op_site) {
    const gt_op *op = access->op;
    if (!access->owner && races->checker.checks->is_spread)
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_ABORTED, "%s", "");
    gt_fault_kind fault = h->deferral.is_judging ? GT_FAULT_NONE : gt_deferral_end(races, h);
    if (fault && fault != GT_FAULT_MEMORY)
        return gt_warp_fail(warp, op, access->lanes, fault, "%s", "");
    if (fault || !gt_shadow_cells_fit(&h->cells, &races->overflow_lists, op->memop.size))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_MEMORY, GT_RACES_PURPOSE);
    if (access->owner && warp->cluster->size > 1)
        gt_cluster_order_note_access(races, h, warp, access);
    if (op->memop.async) {
        (gt_access_is_span(access) ? gt_races_check_span : check_async_lanes)(
            races, &block->hb, h, warp, access, 2 * op_site->number + (op->memop.mode != GT_READ));
        return true;
    }
    check_lanes(races, &block->hb, h, warp, access, op_site);
    gt_scheduler_add_cost(warp, races->cost);
    races->cost = 0;
    return true;
}

__attribute__((noinline)) static bool check_access(gt_races *races, gt_warp *warp,
                                                   const gt_access *access) {
    if (gt_race_may_overfetch(access->op, races->grid, warp->cta->rank))
        return true;
    gt_block_races *block = gt_races_block(races, warp->cta);
    const gt_op *op = access->op;
    gt_op_site *op_site =
        gt_call_paths_op_site(&races->checker.checks->call_paths, warp->frame, op);
    gt_access_site *site =
        op_site ? gt_access_sites_get(&races->sites, op_site, warp, access->region) : NULL;
    gt_block_races *owner = access->owner ? gt_races_block(races, access->owner) : NULL;
    gt_race_history *h = owner  ? owner->shared[access->region->number]
                         : site ? site->history
                                : NULL;
    if (site && (!h || h->region != access->region))
        site->history = h = gt_races_find_history(races, owner, access->region);
    if (!site || !h || !gt_races_has_memory(races))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_MEMORY, GT_RACES_PURPOSE);
    if (!fits_in_record(races, &block->hb, op_site))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_UNSUPPORTED,
                            "so large a launch with \"race\" among its checks");
    if (op->memop.size < 4 && !owner && (races->ended_blocks || op->memop.mode != GT_READ) &&
        is_too_scattered(warp, access))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_ABORTED, "%s", "");
    if (op->memop.async)
        return judge(races, block, h, warp, access, op_site);
    if (op->memop.order != GT_ORDER_WEAK)
        gt_look_back_note(&races->look_back, races->block_arena, races->grid, &block->hb, access);
    if (site->waiting)
        gt_race_pairs_note_wait(&races->pairs, access, site->waiting);
    if (block->recent_reads)
        gt_access_sites_match_swaps(&races->sites, &block->recent_reads[warp->number], access,
                                    op_site);
    return gt_deferral_add(races, block, h, warp, access,
                           2 * op_site->number + (op->memop.mode != GT_READ)) ||
           judge(races, block, h, warp, access, op_site);
}

/* Most accesses of a tiled kernel are plain reads of shared memory that nothing is writing. */
__attribute__((noinline)) static bool check_shared(gt_races *races, gt_warp *warp,
                                                   const gt_access *access) {
    const gt_op *op = access->op;
    gt_block_races *block = gt_races_block(races, access->owner);
    gt_race_history *h = block->shared[access->region->number];
    if (!h || !h->deferral.read_epoch || !(op->memop.size >> h->cells.shift))
        return check_access(races, warp, access);
    const gt_op_site *op_site =
        gt_call_paths_op_site(&races->checker.checks->call_paths, warp->frame, op);
    const gt_logged_access *entry =
        op_site && op_site->number < races->sites.sites.count &&
                races->sites.sites.items[op_site->number].is_plain_read
            ? gt_deferral_add_read(&h->deferral, &block->hb, warp, access, 2 * op_site->number)
            : NULL;
    if (!entry)
        return check_access(races, warp, access);
    races->series[access->series % GT_ACCESS_SERIES] =
        (gt_read_series){access->series, op, &h->deferral, entry};
    return true;
}

bool gt_races_check_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    gt_races *races = (gt_races *)observer;
    if (access->owner)
        return gt_read_series_add(&races->series[access->series % GT_ACCESS_SERIES], access) ||
               check_shared(races, warp, access);
    return !gt_race_is_possible_in(access->region) || races->checker.checks->cannot_race ||
           check_access(races, warp, access);
}

/* A free is judged as a store to every cell, but leaves no record. */
void gt_races_check_free(gt_races *races, gt_race_history *h, gt_warp *warp, const gt_op *op,
                         unsigned lane) {
    const gt_hb_block *block = &gt_races_block(races, warp->cta)->hb;
    gt_op_site *op_site =
        gt_call_paths_op_site(&races->checker.checks->call_paths, warp->frame, op);
    if (!op_site || !gt_access_sites_get(&races->sites, op_site, warp, h->region) ||
        !fits_in_record(races, block, op_site))
        return;
    uint32_t tag = 2 * op_site->number + 1;
    races->sites.kinds.items[tag] = GT_KIND_PLAIN_STORE;
    gt_lane_access current = gt_races_start_access(races, block, h);
    gt_lane_access_set_thread(&current, tag, warp->number * GT_LANES + lane, block->epoch);
    for (size_t cell = 0; cell << h->cells.shift < h->region->size; cell++) {
        uint64_t records[GT_CELL_MAX_RECORDS];
        gt_shadow_cells_open(&h->cells, cell);
        unsigned count = gt_shadow_cells_read(&h->cells, cell, records);
        gt_race_drop_observed(&current, records, count);
        for (unsigned i = 0; i < count; i++)
            if (records[i] && !gt_race_precedes_free(&current, records[i]))
                gt_race_pairs_add(&races->pairs, records[i], current.record, h->region,
                                  cell << h->cells.shift, false);
    }
}
