#include "check/race/deferred/access_log.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SMALLEST_PAGE = 1 << 10, LARGEST_PAGE = 1 << 16 };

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

void gt_access_log_clear(gt_access_log *log) {
    *log = (gt_access_log){log->first, log->first, .bytes = log->bytes};
    if (log->first)
        log->first->end = log->first->entries;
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
    if (reader->repeats) {
        reader->repeats--;
        reader->predicted = predict(reader->predictor);
        entry = &reader->predicted;
    } else {
        reader->next = gt_logged_end(entry, gt_logged_size(entry, sites));
    }
    if (reader->predictor)
        gt_log_predictor_learn(reader->predictor, *entry);
    return entry;
}
