/* Memory is divided into lines of 64 bytes, so that a word has a bit for each byte of one. */
#include "check/conflicts.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SLOT = GT_MAX_OBSERVERS - 1,
    LINE_BITS = 6,
    LINE = 1 << LINE_BITS,
    PAGE_LINES = 256,
    PART_LINES = 32, /* the race check's cells for so many lines of words fill a page */
    FIRST_CAPACITY = 128,
    LONG_BLOCK = 4096,   /* lines, after which a block need not end to bear out an assumption */
    LINES_PER_POLL = 16, /* how much of a block's table a poll pays for looking at */
};

static const uint64_t VARIED = UINT64_MAX;

/* What has been published. A block that both reads and writes a byte publishes only the write. */
typedef struct {
    _Atomic uint64_t read, written;
} shared_line;

typedef struct {
    shared_line lines[PAGE_LINES];
    _Atomic uint64_t runners[PAGE_LINES / PART_LINES]; /* that have used each part, modulo 64 */
} shared_page;

/* What all the accesses to a region have been so far. The last two are assumed to stay so. */
typedef enum { UNUSED, READ, STORED_ONCE, MIXED, UPDATED, READ_ONLY, STORED_ONLY_ONCE } usage;

typedef struct gt_region_use {
    gt_region *region;
    struct gt_region_use *next;
    _Atomic usage usage;
    /* The size and the value of the stores, while there have been only like ones; or 0, or VARIED.
     */
    _Atomic uint64_t store;
    atomic_bool has_common_store; /* to a byte, by several blocks */
    atomic_bool is_spread;
    alignas(LINE) _Atomic uint64_t extra_runners; /* beyond each part's first */
    alignas(LINE) _Atomic(shared_page *) pages[]; /* made on demand */
} region_use;

typedef struct gt_used_line {
    region_use *use;
    uint64_t number; /* within the region */
    uint64_t read, written, published;
    uint32_t slot; /* in the index, whose entries count only if they are pointed back at */
} used_line;

void gt_conflicts_start(gt_conflicts *conflicts, gt_memory_budget *budget, gt_assumptions assumed) {
    *conflicts = (gt_conflicts){{budget, .lock = PTHREAD_MUTEX_INITIALIZER},
                                PTHREAD_MUTEX_INITIALIZER,
                                .assumed = assumed,
                                .tenable = assumed};
}

void gt_conflicts_free(gt_conflicts *conflicts) {
    for (const region_use *use = conflicts->regions; use; use = use->next)
        use->region->observer_state[SLOT] = NULL;
    gt_scratch_free(&conflicts->scratch);
}

void gt_block_accesses_free(gt_block_accesses *block) {
    free(block->lines);
    free(block->index);
}

static void *allocate_zeros(gt_conflicts *conflicts, size_t size) {
    void *bytes = gt_scratch_allocate(&conflicts->scratch, size);
    return bytes ? memset(bytes, 0, size) : NULL;
}

static region_use *find_use(gt_conflicts *conflicts, gt_region *region) {
    _Atomic(region_use *) *slot = (_Atomic(region_use *) *)&region->observer_state[SLOT];
    if (*slot)
        return *slot;
    size_t pages = region->size / LINE / PAGE_LINES + 1;
    pthread_mutex_lock(&conflicts->lock);
    region_use *use = *slot;
    if (!use && (use = allocate_zeros(conflicts, sizeof *use + pages * sizeof *use->pages))) {
        use->region = region;
        use->next = conflicts->regions;
        *slot = conflicts->regions = use;
    }
    pthread_mutex_unlock(&conflicts->lock);
    return use;
}

static shared_page *find_page(gt_conflicts *conflicts, const used_line *line) {
    _Atomic(shared_page *) *slot = &line->use->pages[line->number / PAGE_LINES];
    shared_page *page = *slot, *made;
    if (!page && (made = allocate_zeros(conflicts, sizeof *made)) &&
        atomic_compare_exchange_strong(slot, &page, made))
        page = made;
    return page;
}

/* False if memory ran out. */
static bool count_runner(gt_conflicts *conflicts, const used_line *line, unsigned runner) {
    enum { EXTRA_PER_PART = 3, EXTRA_IN_ALL = 1 << 14 };
    region_use *use = line->use;
    shared_page *page = find_page(conflicts, line);
    if (!page)
        return false;
    _Atomic uint64_t *runners = &page->runners[line->number % PAGE_LINES / PART_LINES];
    uint64_t own = (uint64_t)1 << runner % 64, parts = use->region->size / LINE / PART_LINES;
    if (!(*runners & own) && atomic_fetch_or(runners, own) &&
        ++use->extra_runners == EXTRA_IN_ALL + EXTRA_PER_PART * parts)
        use->is_spread = true;
    return true;
}

static usage usage_of(gt_memop memop) {
    bool is_plain = memop.order == GT_ORDER_WEAK && !memop.async;
    return memop.mode == GT_READ     ? READ
           : memop.mode == GT_UPDATE ? UPDATED
           : is_plain                ? STORED_ONCE
                                     : MIXED;
}

static gt_access_verdict give_up(gt_conflicts *conflicts, gt_assumptions tenable) {
    if (conflicts->tenable < tenable)
        conflicts->tenable = tenable;
    return GT_ACCESS_CONFLICTS;
}

/* Adds an access to the region's usage. */
static gt_access_verdict advance(gt_conflicts *conflicts, region_use *use, usage added) {
    for (usage known = use->usage;;) {
        if (known == READ_ONLY)
            return added == READ ? GT_ACCESS_CANNOT_RACE : give_up(conflicts, GT_ASSUME_NOTHING);
        if (known == STORED_ONLY_ONCE)
            return added == STORED_ONCE ? GT_ACCESS_CANNOT_RACE
                                        : give_up(conflicts, GT_ASSUME_READ_ONLY);
        if (known != UNUSED && (known == UPDATED) != (added == UPDATED))
            return GT_ACCESS_CONFLICTS;
        usage next = known == UNUSED || known == added ? added : MIXED;
        if (next == known || atomic_compare_exchange_weak(&use->usage, &known, next))
            return next == UPDATED ? GT_ACCESS_CANNOT_RACE : GT_ACCESS_IS_NOTED;
    }
}

/* What all the lanes store, as `store` has it. */
static uint64_t store_of(const gt_access *access, const void *stored) {
    unsigned size = access->op->memop.size;
    if (usage_of(access->op->memop) != STORED_ONCE || !stored)
        return VARIED;
    uint64_t some = 0, all = UINT64_MAX;
    GT_EACH_ACTIVE (lane, access->lanes) {
        uint64_t value = size == 8
                             ? ((const uint64_t *)stored)[lane]
                             : ((const uint32_t *)stored)[lane] & UINT32_MAX >> (32 - 8 * size);
        some |= value;
        all &= value;
    }
    return some == all && some <= UINT32_MAX ? (uint64_t)size << 32 | some : VARIED;
}

/* False if blocks have stored to one byte, and this access makes their order matter. */
static bool compare_store(region_use *use, const gt_access *access, const void *stored) {
    uint64_t known = use->store, added = known == VARIED ? VARIED : store_of(access, stored);
    if (known == added ||
        (!known && (atomic_compare_exchange_strong(&use->store, &known, added) || known == added)))
        return true;
    use->store = VARIED;
    return !use->has_common_store;
}

/* A block's table */

/* Returns the line's position, or `count` if it is absent, and sets its slot. */
static inline uint32_t probe(const gt_block_accesses *block, const region_use *use, uint64_t number,
                             uint32_t *slot) {
    uint32_t mask = 2 * block->capacity - 1;
    for (*slot = ((uintptr_t)use + number) * 0x9e3779b97f4a7c15 >> 32 & mask;;
         *slot = (*slot + 1) & mask) {
        uint32_t position = block->index[*slot];
        if (position >= block->count || block->lines[position].slot != *slot)
            return block->count;
        if (block->lines[position].number == number && block->lines[position].use == use)
            return position;
    }
}

static bool grow(gt_conflicts *conflicts, gt_block_accesses *block) {
    size_t capacity = MAX(2 * (size_t)block->capacity, FIRST_CAPACITY);
    uint32_t *index = NULL, count = block->count;
    used_line *lines = NULL;
    if (capacity > INT32_MAX ||
        !gt_memory_budget_take(conflicts->scratch.budget, capacity * sizeof *lines) ||
        !(index = calloc(2 * capacity, sizeof *index)) ||
        !(lines = realloc(block->lines, capacity * sizeof *lines))) {
        free(index);
        return false;
    }
    free(block->index);
    block->index = index;
    block->lines = lines;
    block->capacity = (uint32_t)capacity;
    block->count = 0;
    for (used_line *line = lines; block->count < count; line++) {
        probe(block, line->use, line->number, &line->slot);
        index[line->slot] = block->count++;
    }
    return true;
}

static inline used_line *find_line(gt_conflicts *conflicts, gt_block_accesses *block,
                                   region_use *use, uint64_t number) {
    if (block->count == block->capacity && !grow(conflicts, block))
        return NULL;
    uint32_t slot, position = probe(block, use, number, &slot);
    if (position == block->count) {
        block->lines[position] = (used_line){use, number, .slot = slot};
        block->index[slot] = block->count++;
        if (use->usage != STORED_ONLY_ONCE && !use->is_spread &&
            !count_runner(conflicts, &block->lines[position], block->runner))
            return NULL;
    }
    return &block->lines[position];
}

/* Sets `*rewritten` to something if the access has bytes that the block has written. */
static bool note_lanes(gt_conflicts *conflicts, gt_block_accesses *block, region_use *use,
                       const gt_access *access, uint64_t *rewritten) {
    gt_memop memop = access->op->memop;
    used_line *line = NULL;
    unsigned run = MAX(access->run, 1);
    gt_mask firsts = run == 1 ? access->lanes : run == 8 ? 0x01010101 : run == 16 ? 0x10001 : 1;
    GT_EACH_ACTIVE (lane, firsts) {
        uint64_t at = access->origin + access->offsets[lane];
        for (uint64_t end = at + (uint64_t)run * memop.size, part; at < end; at += part) {
            part = MIN(end - at, LINE - at % LINE);
            if ((!line || line->number != at / LINE) &&
                !(line = find_line(conflicts, block, use, at / LINE)))
                return false;
            uint64_t bits = UINT64_MAX >> (LINE - part) << at % LINE;
            *rewritten |= line->written & bits;
            *(memop.mode == GT_READ ? &line->read : &line->written) |= bits;
        }
    }
    return true;
}

gt_access_verdict gt_conflicts_note(gt_conflicts *conflicts, gt_block_accesses *block,
                                    const gt_access *access, const void *stored) {
    region_use *use = find_use(conflicts, access->region);
    usage added = usage_of(access->op->memop);
    gt_access_verdict verdict = use ? advance(conflicts, use, added) : GT_ACCESS_CONFLICTS;
    if (verdict == GT_ACCESS_CONFLICTS ||
        (verdict == GT_ACCESS_CANNOT_RACE && added != STORED_ONCE))
        return verdict;
    uint64_t rewritten = 0;
    if (!compare_store(use, access, stored) ||
        !note_lanes(conflicts, block, use, access, &rewritten))
        return GT_ACCESS_CONFLICTS;
    verdict = rewritten ? advance(conflicts, use, MIXED) : verdict;
    return verdict == GT_ACCESS_IS_NOTED && use->is_spread ? GT_ACCESS_IS_SPREAD : verdict;
}

/* Publishing */

/* Each side sets its own bits before it looks at the other's, so one of them sees both. A running
 * block keeps its reads to itself, since it may yet write those bytes. */
static bool publish_line(gt_conflicts *conflicts, used_line *line, bool has_ended) {
    shared_page *page = find_page(conflicts, line);
    if (!page)
        return false;
    shared_line *shared = &page->lines[line->number % PAGE_LINES];
    uint64_t written = line->written & ~line->published, read = line->read & ~line->written;
    line->published = line->written;
    if (written && atomic_fetch_or(&shared->written, written) & written) {
        if (!line->use->has_common_store)
            line->use->has_common_store = true;
        if (line->use->store == VARIED)
            return false;
    }
    if (written && shared->read & written)
        return false;
    if (has_ended && read && read & ~shared->read)
        shared->read |= read;
    return !read || !(shared->written & read);
}

static void assume(const gt_conflicts *conflicts, region_use *use) {
    usage known = use->usage;
    if (known == READ && conflicts->assumed <= GT_ASSUME_READ_ONLY)
        atomic_compare_exchange_strong(&use->usage, &known, READ_ONLY);
    else if (known == STORED_ONCE && conflicts->assumed == GT_ASSUME_MOST)
        atomic_compare_exchange_strong(&use->usage, &known, STORED_ONLY_ONCE);
}

static bool publish(gt_conflicts *conflicts, gt_block_accesses *block, bool has_ended) {
    for (uint32_t i = 0; i < block->count; i++) {
        used_line *line = &block->lines[i];
        if (has_ended || block->count >= LONG_BLOCK)
            assume(conflicts, line->use);
        if (line->use->usage != READ_ONLY && !publish_line(conflicts, line, has_ended))
            return false;
    }
    block->polls = 0;
    return true;
}

bool gt_conflicts_poll(gt_conflicts *conflicts, gt_block_accesses *block) {
    return ++block->polls <= block->count / LINES_PER_POLL || publish(conflicts, block, false);
}

bool gt_conflicts_end_block(gt_conflicts *conflicts, gt_block_accesses *block) {
    bool is_free = publish(conflicts, block, true);
    block->count = 0;
    return is_free;
}
