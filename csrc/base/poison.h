/* What device memory holds until it is set. It is a NaN as a float16, a bfloat16, a float and a
 * double, and a signalling one as a double: arithmetic on it changes its bits and spoils the
 * result. */
#pragma once

#include <stdint.h>
#include <string.h>

enum { GT_POISON = 0x7ff47fa5 };

static inline void gt_poison(char *bytes, size_t size) {
    static const uint32_t words[8] = {GT_POISON, GT_POISON, GT_POISON, GT_POISON,
                                      GT_POISON, GT_POISON, GT_POISON, GT_POISON};
    for (; size >= sizeof words; size -= sizeof words, bytes += sizeof words)
        memcpy(bytes, words, sizeof words);
    if (size)
        memcpy(bytes, words, size);
}
