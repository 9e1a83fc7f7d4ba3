/* The first byte is a period, or 0 if all words are. A word's step is its difference from the word
 * that many before it: 3 suits a thread for each RGB pixel. Then come runs of equal steps, each a
 * length and a step in base 128. A step has its sign in its lowest bit. */
#include "check/race/run_length.h"

enum { LONGEST_PERIOD = 4, MORE = 0x80 };

static uint64_t step_at(const uint64_t *words, size_t i, unsigned period) {
    return words[i] - (i < period ? 0 : words[i - period]);
}

static unsigned choose_period(const uint64_t *words, size_t count) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= words[i];
    unsigned best = 0;
    size_t fewest = SIZE_MAX;
    for (unsigned period = 1; any && period <= LONGEST_PERIOD && fewest > count / 32; period++) {
        size_t runs = 0;
        for (size_t i = period + 1; i < count; i++)
            runs += words[i] - words[i - period] != words[i - 1] - words[i - 1 - period];
        if (runs < fewest) {
            fewest = runs;
            best = period;
        }
    }
    return best;
}

static uint8_t *put(uint8_t *at, uint64_t number) {
    for (; number >= MORE; number >>= 7)
        *at++ = (uint8_t)(number | MORE);
    *at++ = (uint8_t)number;
    return at;
}

static uint64_t take(const uint8_t **at) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & ~MORE) << shift;
        if (byte < MORE)
            return number;
    }
}

uint8_t *gt_run_length_pack(const uint64_t *words, size_t count, uint8_t *packed) {
    unsigned period = choose_period(words, count);
    *packed++ = (uint8_t)period;
    for (size_t i = 0; period && i < count;) {
        size_t start = i;
        uint64_t step = step_at(words, i, period);
        while (i < count && step_at(words, i, period) == step)
            i++;
        packed = put(put(packed, i - start), step << 1 ^ -(step >> 63));
    }
    return packed;
}

const uint8_t *gt_run_length_unpack(const uint8_t *packed, uint64_t *words, size_t count) {
    unsigned period = *packed++;
    for (size_t i = 0; period && i < count;) {
        size_t end = i + take(&packed);
        uint64_t folded = take(&packed), step = folded >> 1 ^ -(folded & 1);
        for (; i < end; i++)
            words[i] = step + (i < period ? 0 : words[i - period]);
    }
    return packed;
}
