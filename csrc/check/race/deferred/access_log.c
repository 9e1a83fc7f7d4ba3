#include "check/race/deferred/access_log.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SMALLEST_PAGE = 1 << 10, LARGEST_PAGE = 1 << 16 };

const uint32_t gt_log_row_of_words[GT_LANES] = {0,  4,  8,  12,  16,  20,  24,  28,  32,  36, 40,
                                                44, 48, 52, 56,  60,  64,  68,  72,  76,  80, 84,
                                                88, 92, 96, 100, 104, 108, 112, 116, 120, 124};

bool gt_access_log_turn_page(gt_access_log *log, bool may_grow) {
    gt_log_page **link = log->last ? &log->last->next : &log->first;
    if (!*link) {
        size_t size = MIN(log->bytes + SMALLEST_PAGE, LARGEST_PAGE);
        if (!may_grow || !(*link = malloc(size)))
            return false;
        **link = (gt_log_page){.limit = (char *)*link + size};
        log->bytes += size;
    }
    log->last = *link;
    log->last->end = log->last->entries;
    return true;
}

static inline bool follows(const gt_access *access, const uint32_t *pattern) {
    if (pattern[1] != access->offsets[1] - access->offsets[0] ||
        pattern[GT_LANES - 1] != access->offsets[GT_LANES - 1] - access->offsets[0])
        return false;
    uint32_t differences = 0, first = access->offsets[0];
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        differences |= (access->offsets[lane] - pattern[lane]) ^ first;
    return !differences;
}

const uint32_t *gt_access_log_find_pattern(gt_access_log *log, const gt_access *access,
                                           unsigned slot, uint32_t *restrict room) {
    const uint32_t *found = room;
    if (log->known_patterns >> slot & 1 && follows(access, log->patterns[slot].offsets))
        found = log->patterns[slot].offsets;
    else if (log->known_patterns && follows(access, log->latest.offsets))
        found = log->latest.offsets;
    else
        for (unsigned lane = 0, first = access->offsets[0]; lane < GT_LANES; lane++)
            room[lane] = access->offsets[lane] - first;
    log->known_patterns |= 1u << slot;
    log->latest.offsets = log->patterns[slot].offsets = found;
    log->latest.shape = log->patterns[slot].shape = access->shape;
    return found;
}

void gt_access_log_free(gt_access_log *log) {
    for (gt_log_page *page = log->first, *next; page; page = next) {
        next = page->next;
        free(page);
    }
    free(log->predictor);
    *log = (gt_access_log){0};
}

static gt_logged_access predict(const gt_log_predictor *predictor) {
    const struct gt_predicted_site *site =
        &predictor->sites[predictor->sites[predictor->latest].successor];
    gt_logged_access entry = site->latest;
    entry.record += site->record_step;
    entry.first += site->first_step;
    return entry;
}

const gt_logged_access *gt_log_reader_next(gt_log_reader *reader, const gt_access_sites *sites) {
    while (!reader->repeats && (!reader->page || reader->next == reader->page->end)) {
        if (reader->page == reader->log->last)
            return NULL;
        reader->page = reader->page ? reader->page->next : reader->log->first;
        reader->next = reader->page->entries;
    }
    const gt_logged_access *entry = (const void *)reader->next;
    if (reader->predictor && !reader->repeats && entry->record <= GT_LOG_MAX_REPEATS) {
        reader->repeats = entry->record;
        reader->next += sizeof reader->repeats;
    }
    if (reader->predictor && reader->repeats) {
        reader->repeats--;
        reader->predicted = predict(reader->predictor);
        entry = &reader->predicted;
    } else if (reader->predictor && (entry->record ^ GT_LOGGED_CHANGES) <= GT_LOG_MAX_REPEATS) {
        reader->predicted = reader->predictor->sites[reader->predictor->latest].latest;
        reader->predicted.record ^= gt_access_record_tag(reader->predicted.record ^ entry->record);
        reader->next += sizeof entry->record;
        entry = &reader->predicted;
    } else {
        reader->next = gt_logged_end(entry, gt_logged_size(entry, sites));
    }
    if (reader->predictor)
        gt_log_predictor_learn(reader->predictor, entry);
    return entry;
}
