/* Tells which of a launch's buffers (its array arguments) lie in a region. There may be several,
 * if they are views of one device array. checks.c makes the records, which last for one run. */
#pragma once

#include "backend/launch.h"
#include "base/arena.h"
#include "sim/memory/address_space.h"

/* A region's `buffers`. */
typedef struct gt_region_buffers {
    GT_LIST(int32_t) indices;
    size_t argument_count; /* these come first; the others are reached through pointers */
    bool has_const;        /* set only if the launch checks for writes through const */
    bool has_writable;
    bool is_partial; /* an argument gives a thread only part of it; see bounds.c */
    bool is_output;  /* an output has a region to itself */
} gt_region_buffers;

/* A buffer's offset in its region. */
static inline uint64_t gt_buffers_start(const gt_buffer *buffer) {
    return buffer->allocation ? buffer->offset : 0;
}

/* How many bytes an offset in the buffer's region lies outside the buffer. */
static inline uint64_t gt_buffers_distance(const gt_buffer *buffer, int64_t offset) {
    int64_t start = (int64_t)gt_buffers_start(buffer), end = start + (int64_t)buffer->size;
    return offset < start ? start - offset : offset >= end ? offset - end + 1 : 0;
}
