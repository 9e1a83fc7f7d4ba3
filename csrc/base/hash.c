#include "base/hash.h"

#include <string.h>

static inline uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline void mix(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    mix(v);
    v[0] ^= word;
}

static uint64_t squeeze(uint64_t v[4]) {
    for (int round = 0; round < 3; round++)
        mix(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* The digest so far serves as the key. */
void gt_hash_add(gt_digest *digest, const void *bytes, size_t size) {
    uint64_t v[4] = {digest->low ^ 0x736f6d6570736575, digest->high ^ 0x646f72616e646f6d ^ 0xee,
                     digest->low ^ 0x6c7967656e657261, digest->high ^ 0x7465646279746573};
    const char *next = bytes;
    uint64_t word;
    for (size_t words = size / 8; words > 0; words--, next += 8) {
        memcpy(&word, next, 8);
        absorb(v, word);
    }
    word = 0;
    if (size % 8)
        memcpy(&word, next, size % 8);
    absorb(v, word | (uint64_t)size << 56);
    v[2] ^= 0xee;
    digest->low = squeeze(v);
    v[1] ^= 0xdd;
    digest->high = squeeze(v);
}

void gt_hash_add_string(gt_digest *digest, const char *string) {
    gt_hash_add(digest, string, strlen(string));
}

gt_digest gt_hash_bytes(const void *bytes, size_t size) {
    gt_digest digest = {0};
    gt_hash_add(&digest, bytes, size);
    return digest;
}
