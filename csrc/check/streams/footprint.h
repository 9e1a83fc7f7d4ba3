/* A footprint holds the accesses that a piece of work or a host thread has made, until history.h
 * takes them. They are grouped by site, and by page of device addresses.
 *
 * One thread adds to a footprint while another may take from it, so each holds its lock. Start from
 * `{.lock = PTHREAD_MUTEX_INITIALIZER}`. gt_footprint_clear frees what it owns. */
#pragma once

#include "check/race/word_table.h"
#include "check/streams/byte_set.h"
#include "report/report.h"
#include "sim/exec/fault.h"

#include <pthread.h>
#include <stdatomic.h>

/* X(kind, what a finding calls it) */
#define GT_SITE_KINDS(X)                                                                           \
    X(READ, "read")                                                                                \
    X(VOLATILE_READ, "read") /* by the host, until it turns out to be the start of a WAIT */       \
    X(ATOMIC_READ, "read")   /* also a kernel's volatile read that tests a flag */                 \
    X(WAIT, "read")          /* an atomic or volatile read in a loop that it decides */            \
    X(WRITE, "write")                                                                              \
    X(ATOMIC_WRITE, "write") /* or a volatile one */                                               \
    X(UPDATE, "atomic update")

#define GT_SITE_ENUMERATOR(kind, words) GT_SITE_##kind,
typedef enum { GT_SITE_KINDS(GT_SITE_ENUMERATOR) } gt_site_kind;

static inline bool gt_site_kind_writes(gt_site_kind kind) {
    return kind >= GT_SITE_WRITE;
}

static inline bool gt_site_kind_is_plain(gt_site_kind kind) {
    return kind == GT_SITE_READ || kind == GT_SITE_WRITE;
}

/* One instruction, or one end of a copy. It is freed with the last reference to it. */
typedef struct gt_footprint_site {
    gt_site_kind kind;
    bool acquires;    /* what follows it comes after the writes that it has read */
    bool releases;    /* it is its own fence */
    bool needs_fence; /* a later signal orders it only if there is a fence between the two */
    /* Its lines in a kernel, with the first thread to get there; or its frames in host code. */
    gt_site in_kernel;
    gt_backtrace on_host;
    uintptr_t instruction; /* in host code; else 0 */
    uint64_t identity;     /* in a kernel: the same in all of its footprints, and not 0 */
    /* The footprint and the history set the rest. Times come from gt_footprint_tick. */
    uint64_t first_address, next_address; /* of its first access, and after its latest */
    uint64_t first_time, last_time;
    uint64_t fence_time; /* of the latest fence before `last_time` */
    uint64_t first_place, last_place;
    struct gt_stream_agent *agent;
    struct gt_footprint_page *latest;
    uint32_t number, references;
} gt_footprint_site;

/* The bytes that a site has used in one page. */
typedef struct gt_footprint_page {
    struct gt_footprint_page *next;
    gt_footprint_site *site;
    uint64_t number; /* of the page */
    uint64_t place;  /* of its first access */
    gt_byte_set bytes;
} gt_footprint_page;

/* A read that acquires. */
typedef struct {
    gt_site_kind kind;
    uint64_t address, size, time; /* `size` is 0 if there is none */
} gt_footprint_poll;

/* Plain accesses by one site at consecutive addresses, as in a loop that fills a buffer. The bytes
 * are added to the site when the run is closed. */
typedef struct {
    _Atomic uint64_t key; /* 0 once it is closed */
    _Atomic uint64_t end;
    uint64_t start;
    gt_footprint_site *site;
} gt_footprint_run;

enum { GT_FOOTPRINT_RUNS = 13 };

typedef struct {
    pthread_mutex_t lock;
    gt_footprint_page *first, *last; /* in the order of their first use */
    gt_arena arena;                  /* it has failed if any allocation has */
    gt_word_table sites, pages;
    uint32_t site_count;
    uint64_t fence_time;
    /* If a kernel has several runners, the place that the next access would have in the order of
     * one runner. The caller sets it. Otherwise 0. */
    uint64_t place;
    bool acquires; /* one of its sites does */
    /* An access is added just before it is made. So if a read was the latest access when the
     * history took the footprint, it may yet see a later write, and is `carried` over. */
    gt_footprint_poll latest, carried;
    bool has_runs;
    gt_footprint_run runs[GT_FOOTPRINT_RUNS];
} gt_footprint;

/* Advances the logical time that all footprints share. An access made before the call has at most
 * the time that it returns, and one made after it has a later time. */
uint64_t gt_footprint_tick(void);

/* The caller chooses each site's key, which is not 0. NULL if there is no such site. */
static inline gt_footprint_site *gt_footprint_find_site(const gt_footprint *footprint,
                                                        uint64_t key) {
    return gt_word_table_pointer(&footprint->sites, key);
}

/* Adds a copy of the site, and gives the key to it. The caller must then add an access there. NULL
 * if memory ran out. */
gt_footprint_site *gt_footprint_add_site(gt_footprint *footprint, uint64_t key,
                                         const gt_footprint_site *site);

/* Does nothing if `site` is NULL. */
void gt_footprint_add(gt_footprint *footprint, gt_footprint_site *site, uint64_t address,
                      uint64_t size);

/* Opens a run after a plain site's latest access. `key` is not 0. */
void gt_footprint_open_run(gt_footprint *footprint, uint64_t key, gt_footprint_site *site);

/* Adds an access if it continues the key's run. This needs no lock, provided that one thread makes
 * all of the runs. An access is lost if another thread takes the footprint at that very moment. */
static inline bool gt_footprint_extend_run(gt_footprint *footprint, uint64_t key, uint64_t address,
                                           uint64_t size) {
    gt_footprint_run *run = &footprint->runs[key % GT_FOOTPRINT_RUNS];
    if (atomic_load_explicit(&run->key, memory_order_relaxed) != key ||
        atomic_load_explicit(&run->end, memory_order_relaxed) != address)
        return false;
    atomic_store_explicit(&run->end, address + size, memory_order_relaxed);
    return true;
}

/* Takes a list of pages from each of a kernel's runners that has any, and gives an empty footprint
 * what one runner would have added to it. */
void gt_footprint_merge(gt_footprint *footprint, gt_footprint_page **lists, unsigned count);

/* Empties the footprint, and returns its pages, which the caller then owns. */
gt_footprint_page *gt_footprint_take(gt_footprint *footprint);
void gt_footprint_clear(gt_footprint *footprint);

/* These also free the site if that was its last reference, and release its agent. */
void gt_footprint_free_page(gt_footprint_page *page);
void gt_footprint_release_site(gt_footprint_site *site);
