#include "check/streams/byte_set.h"

#include <stdlib.h>
#include <sys/param.h>

/* The bits of one word of a bitmap that stand for a range. The range must reach into that word. */
static uint64_t mask_of(unsigned word, unsigned first, unsigned end) {
    unsigned low = MAX(first, 64 * word), high = MIN(end, 64 * word + 64);
    return UINT64_MAX >> (64 - (high - low)) << low % 64;
}

static uint64_t word_of(const gt_byte_set *set, unsigned word) {
    return set->bits ? set->bits[word] : mask_of(word, set->first, set->end);
}

static bool make_bitmap(gt_byte_set *set) {
    uint64_t *bits = set->bits ? set->bits : calloc(GT_BYTE_SET_SIZE / 64, sizeof *bits);
    for (unsigned word = set->first / 64; bits && !set->bits && set->count && 64 * word < set->end;
         word++)
        bits[word] = mask_of(word, set->first, set->end);
    return (set->bits = bits);
}

bool gt_byte_set_add(gt_byte_set *set, unsigned first, unsigned end) {
    return gt_byte_set_join(set, &(gt_byte_set){(uint16_t)first, .end = (uint16_t)end});
}

inline bool gt_byte_set_join(gt_byte_set *set, const gt_byte_set *other) {
    unsigned first = other->first, end = other->end;
    if (!set->count)
        set->first = set->end = (uint16_t)first;
    if ((first > set->end || end < set->first || other->bits) && !make_bitmap(set))
        return false;
    set->first = (uint16_t)MIN(set->first, first);
    set->end = (uint16_t)MAX(set->end, end);
    if (!set->bits) {
        set->count = set->end - set->first;
        return true;
    }
    for (unsigned word = first / 64; 64 * word < end; word++) {
        uint64_t added = word_of(other, word) & ~set->bits[word];
        set->bits[word] |= added;
        set->count += added ? __builtin_popcountll(added) : 0;
    }
    if (set->count == GT_BYTE_SET_SIZE) {
        free(set->bits);
        set->bits = NULL;
    }
    return true;
}

bool gt_byte_set_remove(gt_byte_set *set, const gt_byte_set *other) {
    unsigned first = MAX(set->first, other->first), end = MIN(set->end, other->end);
    if (!other->bits && first == set->first && end == set->end) {
        gt_byte_set_free(set);
        return true;
    }
    if (first < end && !make_bitmap(set))
        return false;
    for (unsigned word = first / 64; first < end && 64 * word < end; word++) {
        uint64_t removed = set->bits[word] & word_of(other, word);
        set->bits[word] &= ~removed;
        set->count -= __builtin_popcountll(removed);
    }
    return true;
}

int gt_byte_sets_overlap(const gt_byte_set *a, const gt_byte_set *b) {
    unsigned first = MAX(a->first, b->first), end = MIN(a->end, b->end);
    for (unsigned word = first / 64; first < end && 64 * word < end; word++) {
        uint64_t both = word_of(a, word) & word_of(b, word);
        if (both)
            return (int)(64 * word) + __builtin_ctzll(both);
    }
    return -1;
}

void gt_byte_set_free(gt_byte_set *set) {
    free(set->bits);
    *set = (gt_byte_set){0};
}
