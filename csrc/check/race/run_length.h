/* Packs words that rise in even steps, as the records of neighbouring threads do. Nothing is lost.
 */
#ifndef GT_CHECK_RACE_RUN_LENGTH_H
#define GT_CHECK_RACE_RUN_LENGTH_H

#include <stddef.h>
#include <stdint.h>

/* The most bytes that so many words can take. */
static inline size_t gt_run_length_bound(size_t count) {
    return 1 + 11 * count;
}

/* Both return the end of the packed bytes. Unpacking leaves alone words that were all zero. */
uint8_t *gt_run_length_pack(const uint64_t *words, size_t count, uint8_t *packed);
const uint8_t *gt_run_length_unpack(const uint8_t *packed, uint64_t *words, size_t count);

#endif
