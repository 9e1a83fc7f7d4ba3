/* A 128-bit digest that tells contents apart: SipHash-1-3 with a fixed key. It guards against
 * accidents, not against someone who crafts collisions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t low, high;
} gt_digest;

gt_digest gt_hash_bytes(const void *bytes, size_t size);

/* Folds one more item into `digest`. Items stay apart: "a", "bc" differs from "ab", "c". */
void gt_hash_add(gt_digest *digest, const void *bytes, size_t size);
void gt_hash_add_string(gt_digest *digest, const char *string);

static inline bool gt_hash_equal(gt_digest a, gt_digest b) {
    return a.low == b.low && a.high == b.high;
}
