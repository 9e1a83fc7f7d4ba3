/* A list of the accesses that whole warps have made to one region, in the order in which they ran.
 * An entry has all that is needed to put the access in the shadow cells later. It takes 24 bytes if
 * its lanes lie as those of a recent entry do, which is usual. With a predictor, a series of
 * entries that continue a regular course takes 8 bytes in all.
 *
 * Start from `{0}`, and end with gt_access_log_free. */
#pragma once

#include "check/race/access_record.h"
#include "check/race/access_sites.h"

/* The epochs of the latest barriers that a warp has passed; see gt_hb_block. */
typedef struct {
    uint32_t block, warp, exchange;
    uint32_t padding;
} gt_passed_barriers;

/* Flags in an entry's `record`, whose own flags are clear. */
#define GT_LOGGED_BARRIERS GT_ACCESS_RECORD_STALE
#define GT_LOGGED_CHANGES GT_CELL_CONTINUES

/* It is followed by its pattern, if no earlier entry has that. Then come its gt_passed_barriers and
 * the bits that each lane changed, if it has those flags. */
typedef struct {
    uint64_t record;         /* that lane 0 would leave */
    const uint32_t *pattern; /* each lane's offset minus `first`, modulo 2^32 */
    uint32_t first;
    gt_mask lanes;
} gt_logged_access;

enum {
    GT_LOG_PATTERN_BYTES = GT_LANES * sizeof(uint32_t),
    GT_LOG_LONGEST_ENTRY = sizeof(gt_logged_access) + GT_LOG_PATTERN_BYTES +
                           sizeof(gt_passed_barriers) + GT_LANES * sizeof(uint64_t),
    GT_LOG_PATTERNS = 8,
    GT_LOG_PREDICTED_SITES = 32,
    /* With a predictor, 8 bytes may stand for entries. They hold a count of predicted ones. Or they
     * hold GT_LOGGED_CHANGES and a tag, for one that differs from the one before only in its tag.
     */
    GT_LOG_MAX_REPEATS = (1 << GT_ACCESS_RECORD_TAG_BITS) - 1, /* less than any record */
};

/* It expects the op sites to come in the same order as last time, and each site's thread, epoch and
 * offset to advance by the same steps. Start from `{0}`. */
typedef struct {
    struct gt_predicted_site {
        gt_logged_access latest;
        uint64_t record_step;
        uint32_t first_step, successor;
    } sites[GT_LOG_PREDICTED_SITES];
    uint32_t latest; /* of those */
} gt_log_predictor;

typedef struct gt_log_page {
    struct gt_log_page *next;
    char *end, *limit; /* of its entries, and of itself */
    char entries[];
} gt_log_page;

typedef struct {
    gt_log_page *first, *last; /* any after `last` are spare */
    struct gt_log_pattern {
        const uint32_t *offsets;
        uint64_t shape;                  /* see gt_access */
    } patterns[GT_LOG_PATTERNS], latest; /* the first by the number of the op site */
    unsigned known_patterns;             /* a bit for each of those */
    gt_log_predictor *predictor;         /* may be NULL; the log frees it */
    uint64_t *repeats; /* the count of predicted entries with which the log ends, or NULL */
    size_t bytes;      /* of all its pages */
} gt_access_log;

/* Moves on to a spare page. If there is none, it adds one, provided that it `may_grow` and that
 * there is memory. */
bool gt_access_log_turn_page(gt_access_log *log, bool may_grow);
void gt_access_log_free(gt_access_log *log);

/* Keeps the pages. The log must have no predictor. */
static inline void gt_access_log_clear(gt_access_log *log) {
    log->latest.shape = log->known_patterns = 0;
    if ((log->last = log->first))
        log->first->end = log->first->entries;
}

static inline bool gt_access_log_is_empty(const gt_access_log *log) {
    return !log->first || log->first->end == log->first->entries;
}

static inline bool gt_access_log_has_room(const gt_access_log *log) {
    return log->last && log->last->limit - log->last->end >= GT_LOG_LONGEST_ENTRY;
}

static inline uint32_t gt_logged_offset(const gt_logged_access *entry, unsigned lane) {
    return entry->first + entry->pattern[lane];
}

/* Where the parts that follow the pattern start. */
static inline char *gt_logged_rest(const gt_logged_access *entry) {
    char *after = (char *)(entry + 1);
    return after + ((const char *)entry->pattern == after ? GT_LOG_PATTERN_BYTES : 0);
}

/* The changes are GT_LONGS if the access has 8 bytes, and else GT_WORDS. */
static inline char *gt_logged_changes(const gt_logged_access *entry) {
    return gt_logged_rest(entry) +
           (entry->record & GT_LOGGED_BARRIERS ? sizeof(gt_passed_barriers) : 0);
}

static inline char *gt_logged_end(const gt_logged_access *entry, unsigned size) {
    return gt_logged_changes(entry) +
           (entry->record & GT_LOGGED_CHANGES ? GT_LANES * (size == 8 ? 8 : 4) : 0);
}

static inline unsigned gt_logged_size(const gt_logged_access *entry, const gt_access_sites *sites) {
    return sites->sites.items[gt_access_record_tag(entry->record) / 2].point.op->memop.size;
}

/* The pattern of each entry whose lanes all use consecutive words. */
extern const uint32_t gt_log_row_of_words[GT_LANES];

/* Finds the access's pattern among the recent ones, or else writes it at `room`. */
const uint32_t *gt_access_log_find_pattern(gt_access_log *log, const gt_access *access,
                                           unsigned slot, uint32_t *room);

/* The next entry may have this pattern of an earlier one. It may be NULL. */
static inline void gt_access_log_suggest(gt_access_log *log, const uint32_t *pattern) {
    if (pattern)
        log->latest = (struct gt_log_pattern){pattern, 0};
}

/* Writes an entry after the last, where there must be room. It is part of the log once
 * gt_access_log_commit is called. If it is not, the log must be cleared before it gets another. */
static inline gt_logged_access *gt_access_log_start(gt_access_log *log, const gt_access *access,
                                                    uint64_t record) {
    gt_logged_access *entry = (gt_logged_access *)log->last->end;
    unsigned slot = gt_access_record_tag(record) / 2 % GT_LOG_PATTERNS;
    uint64_t shape = access->shape;
    if (shape == sizeof(uint32_t))
        entry->pattern = gt_log_row_of_words;
    else if (shape && log->known_patterns >> slot & 1 && shape == log->patterns[slot].shape)
        entry->pattern = log->patterns[slot].offsets;
    else if (shape && shape == log->latest.shape)
        entry->pattern = log->latest.offsets;
    else
        entry->pattern = gt_access_log_find_pattern(log, access, slot, (uint32_t *)(entry + 1));
    entry->record = record;
    entry->first = (uint32_t)access->origin + access->offsets[0];
    entry->lanes = access->lanes;
    return entry;
}

/* Returns whether it expected the entry. */
static inline bool gt_log_predictor_learn(gt_log_predictor *predictor,
                                          const gt_logged_access *entry) {
    uint32_t index = gt_access_record_tag(entry->record) / 2 % GT_LOG_PREDICTED_SITES;
    struct gt_predicted_site *site = &predictor->sites[index];
    uint32_t *successor = &predictor->sites[predictor->latest].successor;
    uint64_t record_step = entry->record - site->latest.record;
    uint32_t first_step = entry->first - site->latest.first;
    bool is_expected = *successor == index && record_step == site->record_step &&
                       first_step == site->first_step && entry->lanes == site->latest.lanes &&
                       entry->pattern == site->latest.pattern;
    predictor->latest = *successor = index;
    /* Field by field, as the entry has just been written so. */
    site->latest.record = entry->record;
    site->latest.pattern = entry->pattern;
    site->latest.first = entry->first;
    site->latest.lanes = entry->lanes;
    site->record_step = record_step;
    site->first_step = first_step;
    return is_expected;
}

/* Whether the entry differs from the latest only in its tag, as the store does in `a[i]++`. */
static inline bool gt_log_predictor_has_place(const gt_log_predictor *predictor,
                                              const gt_logged_access *entry) {
    const gt_logged_access *latest = &predictor->sites[predictor->latest].latest;
    return entry->first == latest->first && entry->pattern == latest->pattern &&
           entry->lanes == latest->lanes &&
           (entry->record ^ latest->record) >> GT_ACCESS_RECORD_TAG_BITS == 0;
}

static inline void gt_access_log_commit(gt_access_log *log, const gt_logged_access *entry,
                                        unsigned size) {
    bool has_place = log->predictor && gt_log_predictor_has_place(log->predictor, entry);
    bool is_predicted = log->predictor && gt_log_predictor_learn(log->predictor, entry);
    uint64_t *word = (uint64_t *)log->last->end;
    if (entry->record & (GT_LOGGED_BARRIERS | GT_LOGGED_CHANGES) || !(is_predicted || has_place)) {
        log->repeats = NULL;
        log->last->end = gt_logged_end(entry, size);
    } else if (is_predicted && log->repeats && *log->repeats < GT_LOG_MAX_REPEATS) {
        ++*log->repeats;
    } else {
        *word = is_predicted ? 1 : GT_LOGGED_CHANGES | gt_access_record_tag(entry->record);
        log->repeats = is_predicted ? word : NULL;
        log->last->end += sizeof *word;
    }
}

/* Start from `{log}`. If the log has a predictor, give the reader a new one too. */
typedef struct {
    const gt_access_log *log;
    gt_log_predictor *predictor;
    const gt_log_page *page;
    const char *next;
    uint64_t repeats;
    gt_logged_access predicted;
} gt_log_reader;

/* The next entry, which lasts until the one after it is read, or NULL. */
const gt_logged_access *gt_log_reader_next(gt_log_reader *reader, const gt_access_sites *sites);
