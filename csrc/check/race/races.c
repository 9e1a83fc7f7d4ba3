#include "check/race/races.h"

#include "base/pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A cell keeps so many stamps of one kind that nothing has ordered. Where only block barriers
     * order threads, the two furthest apart stand for all: what comes after both comes after the
     * rest. Elsewhere any could matter, and many are kept for as long as the budgets last. */
    FEW_ALIKE = 2,
    MANY_ALIKE = 32,
    ANNEX_BUDGET = 16 << 20, /* bytes */
    EFFORT_BUDGET = 1 << 24, /* stamps in annexes looked at */
    MOST_DEFERRED = 2048,
    GUESSES = 8,
    ACCESSES_BETWEEN_LOOKS = 64, /* at the room, since each may touch new pages of stamps */
    MOST_KEY_BITS = 35,
};

/* One warp's plain read, kept whole. */
typedef struct {
    uint32_t offsets[GT_LANES];
    const gt_region *region;
    uint64_t origin;
    gt_mark *mark;
    gt_mask lanes;
    uint32_t warp, time;
} reading;

/* A warp's latest plain reads, of which one may prove to be the start of a compare-and-swap loop.
 */
typedef struct gt_guesses {
    reading latest[GUESSES];
    unsigned count;
} guesses;

/* What is remembered of a region; of a shared one, for one block at a time. */
typedef struct gt_history {
    gt_region *region;
    gt_cells cells;
    gt_beacon **beacons; /* by word; NULL until something is released */
    /* Between barriers, shared memory is mostly either read or written. Reads are only listed, and
     * go to the cells if a write follows them. */
    uint64_t rank;
    uint32_t floor;
    bool is_written;
    GT_LIST(reading) deferred;
    size_t deferred_count;
    struct gt_history *next, **link;
} history;

static unsigned bits_for(uint64_t count) {
    return count > 1 ? 64 - (unsigned)__builtin_clzll(count - 1) : 0;
}

void gt_races_start(gt_races *races, const gt_grid *grid, gt_trail *trail) {
    uint32_t threads = gt_grid_block_size(grid);
    unsigned block_bits = bits_for(threads < GT_LANES ? GT_LANES : threads);
    unsigned key_bits = block_bits + bits_for(gt_grid_block_count(grid));
    key_bits = key_bits < MOST_KEY_BITS ? key_bits : MOST_KEY_BITS;
    unsigned time_bits = GT_STAMP_BITS - key_bits;
    *races = (gt_races){grid, trail, .order = {{trail->arena, key_bits, NULL}, block_bits, threads},
                        .annexes = {trail->arena, gt_grid_room(grid), .bytes = 0},
                        .last_time = time_bits < 31 ? (1u << time_bits) - 1 : INT32_MAX};
}

static void end_history(gt_races *races, history *h) {
    gt_cells_free(&h->cells);
    free(h->beacons);
    h->region->history = NULL;
    if ((*h->link = h->next))
        h->next->link = h->link;
    h->next = races->spare;
    races->spare = h;
}

void gt_races_forget(gt_races *races, gt_region *region) {
    if (region->history)
        end_history(races, region->history);
}

void gt_races_free(gt_races *races) {
    while (races->histories)
        end_history(races, races->histories);
}

bool gt_races_start_block(gt_races *races, gt_block_races *block, const gt_cta *cta) {
    gt_arena *arena = races->trail->arena;
    if (!block->shared) {
        block->order.views = gt_arena_allocate(arena, sizeof(gt_view[GT_LANES]) * cta->warp_count);
        block->order.encounters =
            gt_arena_allocate(arena, sizeof(gt_encounter[GT_LANES]) * cta->warp_count);
        block->shared =
            gt_arena_allocate(arena, races->grid->code->shared_regions.count * sizeof(history *));
        if (races->grid->code->swaps)
            block->guesses = gt_arena_allocate(arena, cta->warp_count * sizeof(guesses));
    }
    gt_order_start_block(&races->order, &block->order, cta->rank);
    for (unsigned warp = 0; block->guesses && warp < cta->warp_count; warp++)
        block->guesses[warp].count = 0;
    return !arena->failed;
}

static history *find_history(gt_races *races, gt_block_races *block, gt_region *region) {
    bool is_shared = block && region->kind == GT_REGION_SHARED;
    history *h = is_shared ? block->shared[region->number] : region->history;
    if (h)
        return h;
    if ((h = races->spare))
        races->spare = h->next;
    else if (!(h = gt_arena_allocate(races->trail->arena, sizeof *h)))
        return NULL;
    *h = (history){
        region, {.size = region->size}, .next = races->histories, .link = &races->histories};
    if (h->next)
        h->next->link = &h->next;
    races->histories = h;
    if (is_shared)
        block->shared[region->number] = h;
    else
        region->history = h;
    return h;
}

bool gt_races_share(gt_races *races, gt_region *region, unsigned size) {
    history *h = find_history(races, NULL, region);
    return h && gt_cells_fit(&h->cells, &races->annexes, size) && !h->cells.sheets;
}

/* Keeps `kinds` in step with the trail. */
static bool learn_kinds(gt_races *races, const gt_mark *latest) {
    while (races->kinds.count <= 2 * (size_t)latest->number + 1) {
        uint32_t act = (uint32_t)races->kinds.count;
        gt_form form = act < 2 ? (gt_form){0} : gt_trail_find(races->trail, act / 2)->op->form;
        unsigned strength = form.order == GT_ORDER_WEAK    ? GT_KIND_PLAIN
                            : form.scope == GT_SCOPE_BLOCK ? GT_KIND_BLOCK
                                                           : GT_KIND_DEVICE;
        unsigned observes = strength && form.mode != GT_WRITE ? GT_KIND_OBSERVES : 0;
        if (!GT_LIST_ADD(races->trail->arena, races->kinds,
                         observes + strength + act % 2 * GT_KIND_WRITE))
            return false;
    }
    return true;
}

static gt_side side_of(const gt_races *races, uint64_t stamp) {
    uint64_t key = gt_stamp_key(&races->order, stamp);
    return (gt_side){gt_trail_find(races->trail, gt_stamp_act(stamp) / 2), stamp & 1,
                     key >> races->order.block_bits, key & ((1u << races->order.block_bits) - 1)};
}

static void touch_cell(gt_races *races, history *h, gt_touch *touch, size_t cell) {
    uint64_t stamps[GT_CELL_MOST], rivals[GT_CELL_MOST];
    unsigned old_count = gt_cells_read(&h->cells, cell, stamps), rival_count = 0;
    races->effort += old_count > GT_CELL_INLINE ? old_count : 0;
    unsigned count = gt_stamps_add(touch, stamps, old_count, rivals, &rival_count);
    gt_cells_write(&h->cells, &races->annexes, cell, stamps, count, old_count);
    for (unsigned i = 0; i < rival_count; i++) {
        gt_side first = side_of(races, rivals[i]), second = side_of(races, touch->stamp);
        if (!(rivals[i] & 1) &&
            gt_look_back_orders(&races->look_back, first.rank,
                                gt_stamp_time(&races->order, rivals[i]), second.rank))
            continue;
        gt_clashes_add(&races->clashes, races->trail->arena, &first, &second, h->region,
                       cell << h->cells.shift);
    }
}

/* Whether no stamp in the cell can matter. Those of a shared one are all from one block and from
 * between the same two barriers, so the first speaks for the rest. */
static inline bool is_blank(const gt_cells *cells, const gt_touch *touch, size_t cell) {
    uint64_t first = cells->stamps[cell] & ~(GT_CELL_GOES_ON | GT_STAMP_STALE);
    return (first < touch->earliest || (first ^ touch->stamp) & touch->own_block) &&
           !gt_cells_has_annex(cells, cell);
}

/* `changes` has the bits that a write changes. */
static inline void touch_bytes(gt_races *races, history *h, gt_touch *touch, uint64_t offset,
                               unsigned size, uint64_t changes) {
    unsigned shift = h->cells.shift;
    for (unsigned byte = 0; byte < size; byte += 1u << shift) {
        size_t cell = (offset + byte) >> shift;
        gt_cells_open(&h->cells, cell);
        if (is_blank(&h->cells, touch, cell)) {
            h->cells.stamps[cell] = touch->stamp;
            continue;
        }
        touch->changes_value = changes >> 8 * byte << (64 - (8u << shift)) != 0;
        touch_cell(races, h, touch, cell);
    }
}

static gt_touch start_touch(const gt_races *races, const gt_block_order *block, const history *h) {
    bool is_short = races->annexes.bytes > ANNEX_BUDGET;
    bool keeps_many =
        races->grid->code->orders_finely && !is_short && races->effort < EFFORT_BUDGET;
    const gt_order *order = &races->order;
    bool is_shared = h->region->kind == GT_REGION_SHARED;
    uint64_t ranks = ((uint64_t)1 << order->clocks.key_bits) - ((uint64_t)1 << order->block_bits);
    return (gt_touch){order,
                      block,
                      races->kinds.items,
                      .earliest = is_shared ? gt_stamp_make(order, 0, 0, block->floor + 1) : 1,
                      .own_block = is_shared ? gt_stamp_make(order, 0, ranks, 0) : 0,
                      .is_shared = is_shared,
                      .is_short_of_room = is_short,
                      .most_alike = keeps_many ? MANY_ALIKE : FEW_ALIKE};
}

static inline void aim(gt_touch *touch, uint32_t act, uint32_t thread, uint32_t time) {
    touch->thread = thread;
    touch->kind = touch->kinds[act] & ~GT_KIND_OBSERVES;
    touch->stamp =
        gt_stamp_make(touch->order, act, gt_order_key(touch->order, touch->block, thread), time);
}

/* Most plain accesses are to one whole cell that is blank. Stamps lanes for as long as that holds,
 * and returns the rest. `touch` is aimed at the warp's first lane. */
static gt_mask stamp_blanks(gt_cells cells, gt_touch touch, gt_form form, uint64_t origin,
                            const uint32_t *offsets, gt_mask lanes) {
    if (cells.sheets || form.size != 1u << cells.shift)
        return lanes;
    if (!touch.is_shared)
        gt_pages_prepare(&cells.stamps[(origin + offsets[gt_last_lane(lanes)]) >> cells.shift]);
    for (; lanes; lanes &= lanes - 1) {
        uint64_t lane = gt_first_lane(lanes), cell = (origin + offsets[lane]) >> cells.shift;
        if (!is_blank(&cells, &touch, cell))
            break;
        cells.stamps[cell] = touch.stamp + (lane << GT_STAMP_MARK_BITS);
    }
    return lanes;
}

static void note_reading(reading *r, const gt_warp *warp, const gt_access *access, gt_mark *mark,
                         uint32_t time) {
    memcpy(r->offsets, access->offsets, sizeof r->offsets);
    r->region = access->region;
    r->origin = access->origin;
    r->mark = mark;
    r->lanes = access->lanes;
    r->warp = warp->number;
    r->time = time;
}

static void catch_up(gt_races *races, const gt_block_order *block, history *h) {
    gt_touch touch = start_touch(races, block, h);
    touch.is_late = true;
    for (size_t i = 0; i < h->deferred_count; i++) {
        const reading *r = &h->deferred.items[i];
        aim(&touch, 2 * r->mark->number, r->warp * GT_LANES, r->time);
        gt_mask rest = stamp_blanks(h->cells, touch, r->mark->op->form, 0, r->offsets, r->lanes);
        GT_EACH_ACTIVE (lane, rest) {
            aim(&touch, 2 * r->mark->number, r->warp * GT_LANES + lane, r->time);
            touch_bytes(races, h, &touch, r->offsets[lane], r->mark->op->form.size, 0);
        }
    }
    h->deferred_count = 0;
}

/* Returns whether the access is a read that could be put off. */
static bool defer(gt_races *races, const gt_block_order *block, history *h, const gt_warp *warp,
                  const gt_access *access, gt_mark *mark) {
    if (h->region->kind != GT_REGION_SHARED)
        return false;
    if (h->rank != block->rank || h->floor != block->floor) {
        h->rank = block->rank;
        h->floor = block->floor;
        h->deferred_count = h->is_written = false;
    }
    gt_form form = access->op->form;
    h->is_written |= form.mode != GT_READ;
    if (h->is_written || form.order != GT_ORDER_WEAK || h->deferred_count == MOST_DEFERRED) {
        catch_up(races, block, h);
        return false;
    }
    if (h->deferred_count == h->deferred.count &&
        !GT_LIST_ADD(races->trail->arena, h->deferred, (reading){0}))
        return false;
    note_reading(&h->deferred.items[h->deferred_count++], warp, access, mark, block->time);
    return true;
}

static void note_guess(guesses *g, const gt_warp *warp, const gt_access *access, gt_mark *mark) {
    gt_form form = access->op->form;
    if (form.mode == GT_READ && form.order == GT_ORDER_WEAK)
        note_reading(&g->latest[g->count++ % GUESSES], warp, access, mark, 0);
    if (form.update != GT_UPDATE_COMPARE_AND_SWAP)
        return;
    unsigned lane = gt_first_lane(access->lanes);
    for (const reading *r = g->latest; r < g->latest + (g->count < GUESSES ? g->count : GUESSES);
         r++)
        r->mark->feeds_swap |=
            r->region == access->region && r->lanes >> lane & 1 &&
            r->origin + r->offsets[lane] - access->origin - access->offsets[lane] < form.size;
}

/* The bits in which the lane's operand differs from memory, as the lower lanes of a store leave it.
 */
static uint64_t differences(const gt_warp *warp, const gt_access *access, unsigned lane,
                            bool may_overlap) {
    unsigned size = access->op->form.size;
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

/* A word's beacon serves all the bytes in it, so a narrower store does not end its chain. */
static void signal_words(gt_races *races, gt_block_order *block, history *h, uint32_t thread,
                         gt_form form, uint64_t offset) {
    bool has_news = form.order != GT_ORDER_WEAK && gt_order_has_news(block, thread, form);
    if (has_news && !h->beacons &&
        !(h->beacons = calloc(h->region->size / 4 + 1, sizeof *h->beacons)))
        races->trail->arena->failed = true;
    if (h->region->kind == GT_REGION_SHARED)
        form.scope = GT_SCOPE_BLOCK;
    for (uint64_t word = offset / 4; h->beacons && word * 4 < offset + form.size; word++) {
        if (h->beacons[word] && form.mode == GT_WRITE && form.size >= 4)
            gt_order_overwrite(&races->order, gt_order_key(&races->order, block, thread), form,
                               h->beacons[word]);
        if (has_news)
            gt_order_write(&races->order, block, thread, form, &h->beacons[word]);
    }
}

static void see_lanes(gt_races *races, gt_block_order *block, history *h, const gt_warp *warp,
                      const gt_access *access, const gt_mark *mark) {
    gt_form form = access->op->form;
    gt_touch touch = start_touch(races, block, h);
    bool is_strong = form.order != GT_ORDER_WEAK, may_overlap = false;
    gt_mask rest = access->lanes;
    if (!is_strong && !h->beacons) {
        aim(&touch, 2 * mark->number + (form.mode != GT_READ), warp->number * GT_LANES,
            block->time);
        rest = stamp_blanks(h->cells, touch, form, access->origin, access->offsets, rest);
    }
    int64_t previous = -1;
    GT_EACH_ACTIVE (lane, rest ? access->lanes : 0) {
        uint32_t thread = warp->number * GT_LANES + lane;
        uint64_t offset = access->origin + access->offsets[lane];
        may_overlap |= (int64_t)offset <= previous;
        previous = (int64_t)offset;
        if (!(rest >> lane & 1))
            continue;
        bool writes = form.mode != GT_READ && !(form.update == GT_UPDATE_COMPARE_AND_SWAP &&
                                                differences(warp, access, lane, false));
        /* A red has no result, and acquires nothing. */
        bool reads = is_strong && h->beacons && access->op->d != GT_NO_REGISTER;
        for (uint64_t word = offset / 4; reads && word * 4 < offset + form.size; word++)
            if (h->beacons[word])
                gt_order_read(&races->order, block, thread, form, h->beacons[word]);
        aim(&touch, 2 * mark->number + writes, thread, block->time);
        touch_bytes(races, h, &touch, offset, form.size,
                    !writes     ? 0
                    : is_strong ? UINT64_MAX
                                : differences(warp, access, lane, may_overlap));
        if (writes && (is_strong || h->beacons))
            signal_words(races, block, h, thread, form, offset);
    }
    block->time += form.mode != GT_READ && gt_order_releases(form);
}

bool gt_races_see(gt_races *races, gt_block_races *block, gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    gt_mark *mark = gt_trail_mark(races->trail, warp->frame, op);
    history *h = mark ? find_history(races, block, access->region) : NULL;
    if (!h || !learn_kinds(races, mark) ||
        !gt_cells_fit(&h->cells, &races->annexes, op->form.size) || races->trail->arena->failed ||
        (++races->accesses % ACCESSES_BETWEEN_LOOKS == 0 && !gt_room_lasts(races->annexes.room)))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_MEMORY,
                            "the record of accesses that finds races");
    if (mark->number >> (GT_STAMP_MARK_BITS - 1) || block->order.time > races->last_time ||
        gt_order_key(&races->order, &block->order, 0) >> races->order.clocks.key_bits)
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_UNSUPPORTED,
                            "so large a launch with \"race\" among its checks");
    if (op->form.order != GT_ORDER_WEAK)
        gt_look_back_see(&races->look_back, races->trail->arena, races->grid, &block->order,
                         access);
    if (block->guesses)
        note_guess(&block->guesses[warp->number], warp, access, mark);
    if (!defer(races, &block->order, h, warp, access, mark))
        see_lanes(races, &block->order, h, warp, access, mark);
    return true;
}
