#include "check/streams/footprint.h"

#include "check/streams/agent.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PAGE_NUMBER_BITS = GT_HOST_ADDRESS_BITS - GT_BYTE_SET_BITS };

static _Atomic uint64_t ticks;

uint64_t gt_footprint_tick(void) {
    return ++ticks;
}

gt_footprint_site *gt_footprint_add_site(gt_footprint *footprint, uint64_t key,
                                         const gt_footprint_site *site) {
    gt_word_entry *entry = gt_word_table_add(&footprint->sites, &footprint->arena, key, SIZE_MAX);
    gt_footprint_site *added = entry ? malloc(sizeof *added) : NULL;
    footprint->arena.failed |= !added;
    if (!added)
        return NULL;
    *added = *site;
    added->number = ++footprint->site_count;
    footprint->acquires |= site->acquires;
    return entry->pointer = added;
}

static gt_footprint_page *find_page(gt_footprint *footprint, gt_footprint_site *site,
                                    uint64_t number) {
    if (site->latest && site->latest->number == number)
        return site->latest;
    gt_word_entry *entry =
        gt_word_table_add(&footprint->pages, &footprint->arena,
                          (uint64_t)site->number << PAGE_NUMBER_BITS | number, SIZE_MAX);
    if (!entry || entry->pointer)
        return site->latest = entry ? entry->pointer : NULL;
    gt_footprint_page *page = entry->pointer = site->latest = malloc(sizeof *page);
    if (page) {
        *page = (gt_footprint_page){.site = site, .number = number, .place = footprint->place};
        site->references++;
        *(footprint->first ? &footprint->last->next : &footprint->first) = page;
        footprint->last = page;
    }
    return page;
}

static void add_bytes(gt_footprint *footprint, gt_footprint_site *site, uint64_t address,
                      uint64_t size) {
    site->next_address = address + size;
    for (uint64_t part; size; address += part, size -= part) {
        unsigned first = address % GT_BYTE_SET_SIZE;
        part = MIN(size, GT_BYTE_SET_SIZE - first);
        gt_footprint_page *page = find_page(footprint, site, address >> GT_BYTE_SET_BITS);
        footprint->arena.failed |=
            !page || !gt_byte_set_add(&page->bytes, first, first + (unsigned)part);
    }
}

static void close_run(gt_footprint *footprint, gt_footprint_run *run) {
    uint64_t size = run->key ? run->end - run->start : 0;
    atomic_store_explicit(&run->key, 0, memory_order_relaxed);
    if (size)
        add_bytes(footprint, run->site, run->start, size);
}

/* A run's accesses all have the time of its start, so none may follow a later tick. */
static void close_runs(gt_footprint *footprint) {
    for (unsigned i = 0; footprint->has_runs && i < GT_FOOTPRINT_RUNS; i++)
        close_run(footprint, &footprint->runs[i]);
    footprint->has_runs = false;
}

void gt_footprint_add(gt_footprint *footprint, gt_footprint_site *site, uint64_t address,
                      uint64_t size) {
    if (!site)
        return;
    bool is_plain = gt_site_kind_is_plain(site->kind);
    if (!is_plain)
        close_runs(footprint);
    site->last_time = is_plain || footprint->place
                          ? atomic_load_explicit(&ticks, memory_order_relaxed) + 1
                          : gt_footprint_tick();
    site->fence_time = site->releases ? site->last_time : footprint->fence_time;
    if (!site->first_time) {
        site->first_time = site->last_time;
        site->first_address = address;
        site->first_place = footprint->place;
    }
    site->last_place = footprint->place;
    footprint->latest =
        (gt_footprint_poll){site->kind, address, site->acquires ? size : 0, site->last_time};
    add_bytes(footprint, site, address, size);
}

void gt_footprint_open_run(gt_footprint *footprint, uint64_t key, gt_footprint_site *site) {
    gt_footprint_run *run = &footprint->runs[key % GT_FOOTPRINT_RUNS];
    close_run(footprint, run);
    footprint->has_runs = true;
    run->site = site;
    atomic_store_explicit(&run->end, run->start = site->next_address, memory_order_relaxed);
    atomic_store_explicit(&run->key, key, memory_order_relaxed);
}

static void merge_page(gt_footprint *footprint, const gt_footprint_page *page) {
    const gt_footprint_site *own = page->site;
    gt_footprint_site *site = gt_footprint_find_site(footprint, own->identity);
    if (!site && (site = gt_footprint_add_site(footprint, own->identity, own))) {
        site->latest = NULL;
        site->references = 0;
    }
    gt_footprint_page *merged = site ? find_page(footprint, site, page->number) : NULL;
    footprint->arena.failed |= !merged || !gt_byte_set_join(&merged->bytes, &page->bytes);
    if (!site)
        return;
    site->first_time = MIN(site->first_time, own->first_time);
    site->last_time = MAX(site->last_time, own->last_time);
    site->last_place = MAX(site->last_place, own->last_place);
}

typedef struct {
    uint64_t place, *time;
} timed_access;

static int compare_places(const void *a, const void *b) {
    uint64_t first = ((const timed_access *)a)->place, second = ((const timed_access *)b)->place;
    return (first > second) - (first < second);
}

/* An atomic or a volatile store may be a signal, which orders what came before it. So the times
 * must then be in the order of the places. */
static void assign_times(gt_footprint *footprint) {
    GT_LIST(timed_access) accesses = {0};
    bool may_signal = false;
    for (size_t i = 0; i < footprint->sites.capacity; i++) {
        gt_footprint_site *s = footprint->sites.entries[i].pointer;
        may_signal |= s && s->kind > GT_SITE_WRITE;
        if (s && GT_LIST_ADD(&footprint->arena, accesses,
                             (timed_access){s->first_place, &s->first_time}))
            (void)GT_LIST_ADD(&footprint->arena, accesses,
                              (timed_access){s->last_place, &s->last_time});
    }
    if (!may_signal || !accesses.count)
        return;
    qsort(accesses.items, accesses.count, sizeof *accesses.items, compare_places);
    GT_EACH_ITEM (const timed_access, access, accesses)
        *access->time = access > accesses.items && access->place == access[-1].place
                            ? *access[-1].time
                            : gt_footprint_tick();
}

void gt_footprint_merge(gt_footprint *footprint, gt_footprint_page **lists, unsigned count) {
    while (count) {
        unsigned least = 0;
        uint64_t limit = UINT64_MAX; /* the next place in another list */
        for (unsigned i = 1; i < count; i++) {
            limit = MIN(limit, MAX(lists[i]->place, lists[least]->place));
            least = lists[i]->place < lists[least]->place ? i : least;
        }
        for (gt_footprint_page *page; (page = lists[least]) && page->place <= limit;) {
            lists[least] = page->next;
            merge_page(footprint, page);
            gt_footprint_free_page(page);
        }
        if (!lists[least])
            lists[least] = lists[--count];
    }
    assign_times(footprint);
}

gt_footprint_page *gt_footprint_take(gt_footprint *footprint) {
    close_runs(footprint);
    gt_footprint_page *pages = footprint->first;
    gt_arena_free(&footprint->arena);
    footprint->sites = footprint->pages = (gt_word_table){0};
    footprint->first = NULL;
    footprint->site_count = 0;
    footprint->acquires = false;
    footprint->carried = footprint->latest;
    return pages;
}

void gt_footprint_clear(gt_footprint *footprint) {
    footprint->latest.size = 0;
    for (gt_footprint_page *page = gt_footprint_take(footprint), *next; page; page = next) {
        next = page->next;
        gt_footprint_free_page(page);
    }
}

void gt_footprint_release_site(gt_footprint_site *site) {
    if (site && !--site->references) {
        gt_stream_agent_release(site->agent);
        free(site);
    }
}

void gt_footprint_free_page(gt_footprint_page *page) {
    gt_footprint_release_site(page->site);
    gt_byte_set_free(&page->bytes);
    free(page);
}
