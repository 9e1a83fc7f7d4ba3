#include "base/clock.h"
#include "check/race/races.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A log may be about as large as the records that it stands for. Beyond that, each has an
     * allowance, while all of them together are within theirs. */
    BYTES_PER_CELL = 8,
    BYTES_PER_BYTE = 2,
    ALLOWANCE = 4 << 20,
    SMALL_ALLOWANCE = 128 << 10, /* where cells keep few records, so that judging is quick */
    TOTAL_ALLOWANCE = 64 << 20,
    WORD_SHIFT = 2,
};

static uint64_t record_of(const gt_logged_access *entry) {
    return entry->record & ~(GT_LOGGED_BARRIERS | GT_LOGGED_CHANGES);
}

/* Of lane 0. */
static uint32_t thread_of(const gt_hb *hb, uint64_t record) {
    return gt_access_record_key(hb, record) & ((1u << hb->block_bits) - 1);
}

/* `past` stands for the entry's block, as it was then. An entry lacks barriers if they cannot
 * matter, or if no warp had synchronized since the block's. */
static void replay(gt_races *races, gt_race_history *h, gt_hb_block *past,
                   const gt_logged_access *entry) {
    const gt_hb *hb = &races->hb;
    uint64_t record = record_of(entry);
    uint32_t thread = thread_of(hb, record), offsets[GT_LANES];
    past->epoch = gt_access_record_epoch(hb, record);
    gt_passed_barriers passed = {.block = h->expires ? h->deferral.barrier_epoch : past->epoch - 1};
    if (entry->record & GT_LOGGED_BARRIERS)
        memcpy(&passed, gt_logged_rest(entry), sizeof passed);
    past->rank = gt_access_record_key(hb, record) >> hb->block_bits;
    past->barrier_epoch = passed.block;
    past->warp_barrier_epochs[thread / GT_LANES] = passed.warp;
    past->warp_exchange_epochs[thread / GT_LANES] = passed.exchange;
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        offsets[lane] = gt_logged_offset(entry, lane);
    gt_races_record(races, past, h, gt_access_record_tag(record), thread, offsets, entry->lanes,
                    entry->record & GT_LOGGED_CHANGES ? gt_logged_changes(entry) : NULL);
}

static void free_log(gt_races *races, gt_deferral *d) {
    races->log_bytes -= d->log.bytes;
    gt_access_log_free(&d->log);
    free(d->global.cells);
    d->global.cells = NULL;
}

gt_fault_kind gt_deferral_end(gt_races *races, gt_race_history *h) {
    enum { MAX_THREADS = GT_LANES * GT_LANES, ENTRIES_BETWEEN_TESTS = 4096 };
    static gt_clock_set no_clocks[MAX_THREADS];
    static gt_warp_exchange no_exchanges[MAX_THREADS];
    gt_deferral *d = &h->deferral;
    const gt_grid *grid = races->grid;
    d->is_judging = true;
    if (!gt_access_log_is_empty(&d->log)) {
        if (!gt_shadow_cells_fit(&h->cells, &races->overflow_lists, 1u << h->cells.shift))
            return GT_FAULT_MEMORY;
        gt_hb_block past = {&races->hb, .thread_sets = no_clocks, .warp_exchanges = no_exchanges};
        gt_log_reader reader = {&d->log, .predictor = d->log.predictor};
        if (reader.predictor)
            *reader.predictor = (gt_log_predictor){0};
        for (const gt_logged_access *entry; (entry = gt_log_reader_next(&reader, &races->sites));) {
            if (!gt_races_has_memory(races))
                return GT_FAULT_MEMORY;
            if (races->accesses % ENTRIES_BETWEEN_TESTS == 0 && grid->deadline &&
                gt_clock_now() > grid->deadline)
                return grid->schedule.may_stop_early ? GT_FAULT_UNFINISHED : GT_FAULT_TIMEOUT;
            replay(races, h, &past, entry);
        }
    }
    if (h->expires)
        gt_access_log_clear(&d->log);
    else
        free_log(races, d);
    return GT_FAULT_NONE;
}

void gt_deferral_free(gt_races *races, gt_deferral *deferral) {
    free_log(races, deferral);
    free(deferral->shared.tags);
}

__attribute__((noinline)) static bool turn_page(gt_races *races, gt_race_history *h) {
    gt_deferral *d = &h->deferral;
    size_t before = d->log.bytes;
    size_t allowance = races->log_bytes > TOTAL_ALLOWANCE                  ? 0
                       : h->expires || races->grid->code->has_partial_sync ? ALLOWANCE
                                                                           : SMALL_ALLOWANCE;
    allowance += d->global.used_cells * (BYTES_PER_CELL + (BYTES_PER_BYTE << d->global.shift));
    bool has_turned = gt_access_log_turn_page(&d->log, before <= allowance);
    races->log_bytes += d->log.bytes - before;
    return has_turned;
}

/* The records of writes depend on the size of the cells, and so does the global filter. */
__attribute__((noinline)) static bool narrow_cells(gt_races *races, gt_race_history *h,
                                                   unsigned size) {
    if (!gt_access_log_is_empty(&h->deferral.log) && (h->deferral.is_written || !h->expires))
        return false;
    if (h->cells.records)
        return gt_shadow_cells_fit(&h->cells, &races->overflow_lists, size);
    h->cells.shift = (unsigned)__builtin_ctz(size);
    return true;
}

static gt_access_class class_of(unsigned kind, bool is_shared) {
    unsigned scope = kind & (GT_KIND_SCOPE | GT_KIND_CLUSTER);
    if (!(kind & GT_KIND_WRITE))
        return GT_CLASS_READ;
    return scope == GT_KIND_DEVICE || (is_shared && scope == GT_KIND_BLOCK) ? GT_CLASS_ATOMIC
                                                                            : GT_CLASS_EXCLUSIVE;
}

static gt_passed_barriers passed_by(const gt_hb_block *block, const gt_warp *warp) {
    return (gt_passed_barriers){block->barrier_epoch, block->warp_barrier_epochs[warp->number],
                                .exchange = block->warp_exchange_epochs[warp->number]};
}

static bool has_own_clocks(const gt_hb_block *block, const gt_warp *warp, const gt_access *access) {
    return block->nonempty[warp->number] & access->lanes || block->has_warp_exchanges;
}

static void add_barriers(gt_logged_access *entry, const gt_hb_block *block, const gt_warp *warp) {
    *(gt_passed_barriers *)gt_logged_rest(entry) = passed_by(block, warp);
    entry->record |= GT_LOGGED_BARRIERS;
}

/* Writes the lanes' changes, and returns whether some cell of an active lane has none. */
static inline __attribute__((always_inline)) bool find_changes(const gt_warp *warp,
                                                               const gt_access *access,
                                                               unsigned size, unsigned cell_shift,
                                                               void *changes) {
    static const uint64_t lowest_bits[] = {0x0101010101010101, 0x0001000100010001, 0x100000001, 1};
    const void *values = gt_warp_register(warp, access->op->b);
    uint64_t all = UINT64_MAX >> (64 - 8 * size), lows = all & lowest_bits[cell_shift];
    uint64_t highs = lows << ((8 << cell_shift) - 1), unchanged = 0;
    GT_EACH_ACTIVE (lane, access->lanes) {
        uint64_t bits = 0;
        memcpy(&bits, access->host + access->offsets[lane], size);
        if (size == 8)
            ((uint64_t *)changes)[lane] = bits ^= ((const uint64_t *)values)[lane];
        else
            ((uint32_t *)changes)[lane] = bits ^= ((const uint32_t *)values)[lane] & all;
        unchanged |= (bits - lows) & ~bits;
    }
    return unchanged & highs;
}

/* What a store changes matters only to the records of earlier writes. An entry without changes
 * counts as changing every cell. */
__attribute__((noinline)) static void add_changes(gt_logged_access *entry, const gt_warp *warp,
                                                  const gt_access *access, unsigned cell_shift) {
    unsigned size = access->op->memop.size;
    void *changes = gt_logged_changes(entry);
    if (size == 4   ? find_changes(warp, access, 4, cell_shift, changes)
        : size == 8 ? find_changes(warp, access, 8, cell_shift, changes)
        : size == 2 ? find_changes(warp, access, 2, cell_shift, changes)
                    : find_changes(warp, access, 1, cell_shift, changes))
        entry->record |= GT_LOGGED_CHANGES;
}

/* Gives the filter the plain reads or the atomics that have been logged without it. */
__attribute__((noinline)) static bool start_shared_filter(const gt_races *races,
                                                          gt_race_history *h) {
    gt_deferral *d = &h->deferral;
    if (!d->shared.tags && !gt_shared_filter_divide(&d->shared, h->region->size, WORD_SHIFT))
        return false;
    gt_shared_filter_restart(&d->shared);
    gt_log_reader reader = {.log = &d->log};
    for (const gt_logged_access *entry; (entry = gt_log_reader_next(&reader, &races->sites));)
        if (!gt_shared_filter_add(
                &d->shared,
                &(gt_filtered_access){entry, gt_logged_size(entry, &races->sites),
                                      entry->pattern == gt_log_row_of_words ? GT_LANES : 0,
                                      .class =
                                          d->has_only_atomics ? GT_CLASS_ATOMIC : GT_CLASS_READ},
                thread_of(&races->hb, entry->record),
                gt_access_record_epoch(&races->hb, entry->record),
                &(gt_passed_barriers){.block = d->barrier_epoch}))
            return false;
    return d->is_filtered = true;
}

/* Plain reads before any write are logged as if no warp had synchronized. The filter starts with a
 * piece for each word, and gets smaller ones after a failure, which may be due to that. */
static gt_filter_outcome filter_shared(gt_races *races, const gt_hb_block *block,
                                       gt_race_history *h, const gt_warp *warp,
                                       const gt_access *access, gt_filtered_access *filtered) {
    gt_deferral *d = &h->deferral;
    gt_logged_access *entry = (gt_logged_access *)filtered->entry;
    gt_passed_barriers passed = {.block = block->barrier_epoch};
    if (d->is_written || access->op->memop.order != GT_ORDER_WEAK) {
        filtered->has_clocks = has_own_clocks(block, warp, access);
        passed = passed_by(block, warp);
    }
    if (MAX(passed.warp, passed.exchange) > passed.block)
        add_barriers(entry, block, warp);
    /* Shortcut for rule 4: atomics cannot race while the region has had nothing else. */
    if (!d->is_filtered && filtered->class == GT_CLASS_ATOMIC && !filtered->has_clocks &&
        (d->has_only_atomics || gt_access_log_is_empty(&d->log))) {
        d->has_only_atomics = true;
        return GT_FILTER_PASSED;
    }
    if (d->has_repeated_store || (!d->is_filtered && !start_shared_filter(races, h)))
        return GT_FILTER_FAILED;
    gt_filter_outcome outcome =
        gt_shared_filter_add(&d->shared, filtered, warp->number * GT_LANES, block->epoch, &passed);
    if (!outcome && h->cells.shift < d->shared.shift)
        gt_shared_filter_divide(&d->shared, h->region->size, h->cells.shift);
    return outcome;
}

/* By rule 0, an __ldg races even with its own thread's write. */
static gt_filter_outcome filter_global(gt_block_races *block, gt_race_history *h,
                                       const gt_warp *warp, const gt_access *access,
                                       gt_filtered_access *filtered, unsigned kind) {
    gt_global_filter *filter = &h->deferral.global;
    if (!filter->cells && (!gt_global_filter_start(filter, h->region->size, h->cells.shift) ||
                           !(h->deferral.log.predictor = calloc(1, sizeof(gt_log_predictor)))))
        return GT_FILTER_FAILED;
    filtered->has_clocks =
        has_own_clocks(&block->hb, warp, access) || block->hb.common.clocks[GT_CLOCK_ACQUIRED];
    gt_filter_outcome outcome = gt_global_filter_add(
        filter, filtered, &block->own_accesses[warp->number], kind != GT_KIND_NONCOHERENT);
    if (outcome == GT_FILTER_OVERLAPPED && block->hb.epoch > block->hb.barrier_epoch + 1)
        add_barriers((gt_logged_access *)filtered->entry, &block->hb, warp);
    return outcome;
}

/* The cells of shared memory need no more than this at a barrier, since their records expire. */
static void restart(gt_deferral *d, const gt_hb_block *block) {
    d->has_repeated_store &= d->rank == block->rank;
    d->rank = block->rank;
    d->barrier_epoch = block->barrier_epoch;
    d->is_judging = d->is_written = d->is_filtered = d->has_only_atomics = false;
    gt_access_log_clear(&d->log);
}

static bool filter(gt_races *races, gt_block_races *block, gt_race_history *h, const gt_warp *warp,
                   const gt_access *access, gt_logged_access *entry) {
    gt_memop memop = access->op->memop;
    unsigned kind = races->sites.kinds.items[gt_access_record_tag(entry->record)];
    bool is_shared = h->region->kind == GT_REGION_SHARED;
    bool is_plain_read = memop.mode == GT_READ && memop.order == GT_ORDER_WEAK;
    if ((!is_plain_read && !gt_races_is_simple(races, &block->hb, h, warp, access)) ||
        (is_shared && kind == GT_KIND_NONCOHERENT))
        return false;
    h->deferral.is_written |= memop.mode != GT_READ;
    gt_filtered_access filtered = {entry, memop.size, access->run,
                                   .class = class_of(kind, is_shared)};
    gt_filter_outcome outcome = is_shared
                                    ? filter_shared(races, &block->hb, h, warp, access, &filtered)
                                    : filter_global(block, h, warp, access, &filtered, kind);
    if (outcome == GT_FILTER_REVISITED && gt_access_kind_is_store(kind))
        add_changes(entry, warp, access, h->cells.shift);
    return outcome;
}

bool gt_deferral_add(gt_races *races, gt_block_races *block, gt_race_history *h,
                     const gt_warp *warp, const gt_access *access, uint32_t tag) {
    gt_deferral *d = &h->deferral;
    const gt_hb_block *hb = &block->hb;
    const gt_memop *memop = &access->op->memop;
    if (h->expires && (d->rank != hb->rank || d->barrier_epoch != hb->barrier_epoch))
        restart(d, hb);
    d->read_epoch = 0;
    if (d->is_judging ||
        (memop->size >> h->cells.shift == 0 && !narrow_cells(races, h, memop->size)) ||
        (!gt_access_log_has_room(&d->log) && !turn_page(races, h)))
        return false;
    if (!h->expires && !access->shape)
        gt_access_log_suggest(
            &d->log, gt_own_accesses_find_pattern(&block->own_accesses[warp->number], &d->global,
                                                  (uint32_t)access->origin + access->offsets[0]));
    uint64_t key = gt_hb_key(&races->hb, hb, warp->number * GT_LANES);
    gt_logged_access *entry = gt_access_log_start(
        &d->log, access, gt_access_record_make(&races->hb, tag, key, hb->epoch));
    /* Shortcut for rule 3: reads cannot race while the region has had nothing else. */
    bool is_safe = h->expires && !d->is_filtered && !d->is_written && memop->mode == GT_READ &&
                   memop->order == GT_ORDER_WEAK;
    if (is_safe) {
        d->read_epoch = hb->epoch;
        d->read_record =
            gt_access_record_make(&races->hb, 0, gt_hb_key(&races->hb, hb, 0), hb->epoch);
    } else if (!filter(races, block, h, warp, access, entry)) {
        return false;
    }
    gt_access_log_commit(&d->log, entry, memop->size);
    return true;
}
