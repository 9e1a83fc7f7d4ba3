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
        *page = (gt_footprint_page){.site = site, .number = number};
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
    site->last_time =
        is_plain ? atomic_load_explicit(&ticks, memory_order_relaxed) + 1 : gt_footprint_tick();
    site->fence_time = site->releases ? site->last_time : footprint->fence_time;
    if (!site->first_time) {
        site->first_time = site->last_time;
        site->first_address = address;
    }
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
