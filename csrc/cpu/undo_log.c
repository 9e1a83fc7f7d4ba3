#include "cpu/undo_log.h"

#include "base/parallel.h"
#include "check/buffers.h"
#include "sim/shadow/memory_shadow.h"

#include <string.h>
#include <sys/param.h>

enum { CHUNK_BITS = 14, CHUNK_SIZE = 1 << CHUNK_BITS, CHUNKS_PER_TASK = 16 };

/* A part of a region: as it was before the run, or once that is undone, as the run left it. */
typedef struct {
    uint64_t offset, size;
    char *bytes, *unset; /* `unset` is NULL if no bit is */
    /* In host memory, a flag for each byte that the kernel wrote, since host code's threads may be
     * using the others. Else NULL. */
    char *written;
} chunk;

/* It goes by address, since a heap block may be freed and made again. */
typedef struct gt_saved_region {
    uint64_t address, size;
    bool is_new, is_freed; /* by the run */
    atomic_bool has_unset; /* one of its chunks has */
    atomic_size_t chunk_count;
    chunk **chunks;
    _Atomic(chunk *) by_index[];
} saved_region;

static _Atomic(saved_region *) *slot_of(gt_region *region) {
    return (_Atomic(saved_region *) *)&region->observer_state[GT_UNDO_LOG];
}

/* NULL if no such region exists now. */
static gt_region *region_of(const gt_undo_log *log, const saved_region *saved) {
    gt_region *region = gt_address_space_find(log->memory, saved->address);
    bool is_same = region && region->address == saved->address && region->size == saved->size;
    return is_same && !saved->is_freed ? region : NULL;
}

/* Zeroes if `bytes` is NULL. A failure shows in the log. */
static void *copy_of(gt_undo_log *log, const void *bytes, size_t size) {
    void *copy = gt_scratch_allocate(&log->scratch, size);
    if (!copy)
        log->has_failed = true;
    return !copy ? NULL : bytes ? memcpy(copy, bytes, size) : memset(copy, 0, size);
}

static saved_region *make_region(gt_undo_log *log, const gt_region *region) {
    size_t count = (region->size >> CHUNK_BITS) + 1;
    saved_region *saved = copy_of(log, NULL, sizeof *saved + 2 * count * sizeof(chunk *));
    if (!saved || !GT_LIST_ADD(&log->arena, log->regions, saved))
        return NULL;
    saved->address = region->address;
    saved->size = region->size;
    saved->chunks = (chunk **)&saved->by_index[count];
    return saved;
}

static saved_region *add_region(gt_undo_log *log, gt_region *region) {
    if (*slot_of(region))
        return *slot_of(region);
    pthread_mutex_lock(&log->lock);
    if (!*slot_of(region))
        *slot_of(region) = make_region(log, region);
    pthread_mutex_unlock(&log->lock);
    return *slot_of(region);
}

/* Two runners may copy a chunk at once. Neither writes to it until one copy is in place, and that
 * is the one that is kept. */
static chunk *add_chunk(gt_undo_log *log, gt_region *region, uint64_t index) {
    saved_region *saved = add_region(log, region);
    if (!saved)
        return NULL;
    chunk made = {index << CHUNK_BITS,
                  .size = MIN(CHUNK_SIZE, region->size - (index << CHUNK_BITS))};
    made.bytes = copy_of(log, region->host + made.offset, made.size);
    made.unset = region->unset ? copy_of(log, region->unset + made.offset, made.size) : NULL;
    made.written = region->is_host_memory ? copy_of(log, NULL, made.size + GT_SLACK) : NULL;
    chunk *added = copy_of(log, &made, sizeof made), *other = NULL;
    if (log->has_failed || !atomic_compare_exchange_strong(&saved->by_index[index], &other, added))
        return other;
    if (made.unset)
        saved->has_unset = true;
    return saved->chunks[saved->chunk_count++] = added;
}

static chunk *save(gt_undo_log *log, gt_region *region, uint64_t index) {
    saved_region *saved = *slot_of(region);
    chunk *found = saved ? saved->by_index[index] : NULL;
    return found ? found : add_chunk(log, region, index);
}

static void save_all(gt_undo_log *log, gt_region *region) {
    for (uint64_t index = 0; index << CHUNK_BITS < region->size; index++)
        save(log, region, index);
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    gt_undo_log *log = (gt_undo_log *)observer;
    gt_region *region = access->region;
    gt_memop memop = access->op->memop;
    if (region->is_host_memory &&
        (memop.scope == GT_SCOPE_SYSTEM ||
         (memop.order != GT_ORDER_WEAK && warp->code->synchronises_through_memory)))
        log->has_shared_with_host = true;
    if (memop.mode == GT_READ || region->kind == GT_REGION_SHARED ||
        region->kind == GT_REGION_SYSTEM || (region->buffers && region->buffers->is_output))
        return true;
    uint64_t indices[GT_LANES];
    for (unsigned i = gt_access_chunks(access, CHUNK_BITS, indices); i-- > 0;)
        if (!save(log, region, indices[i]))
            return gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_MEMORY,
                                "a copy of what the kernel overwrites");
    if (region->is_host_memory)
        log->has_written_to_host = true;
    GT_EACH_ACTIVE (lane, region->is_host_memory ? access->lanes : 0) {
        uint64_t offset = access->origin + access->offsets[lane];
        memset(save(log, region, offset >> CHUNK_BITS)->written + offset % CHUNK_SIZE, 1,
               memop.size);
    }
    return true;
}

void gt_undo_log_keep(gt_region *region, uint64_t offset, uint64_t size) {
    const saved_region *saved = *slot_of(region);
    for (uint64_t end = offset + size, part; saved && offset < end; offset += part) {
        const chunk *c = saved->by_index[offset >> CHUNK_BITS];
        part = MIN(end - offset, CHUNK_SIZE - offset % CHUNK_SIZE);
        if (c)
            memcpy(c->bytes + offset % CHUNK_SIZE, region->host + offset, part);
        if (c && c->unset && region->unset)
            memcpy(c->unset + offset % CHUNK_SIZE, region->unset + offset, part);
    }
}

/* A kernel that uses the heap has one runner, so these two need no lock. */
static void allocate_region(gt_observer *observer, gt_region *region) {
    saved_region *saved = add_region((gt_undo_log *)observer, region);
    if (saved)
        saved->is_new = true;
}

static void free_region(gt_observer *observer, gt_warp *warp, const gt_op *op, unsigned lane,
                        gt_region *region) {
    (void)warp, (void)op, (void)lane;
    gt_undo_log *log = (gt_undo_log *)observer;
    saved_region *saved = add_region(log, region);
    if (saved && !saved->is_new)
        save_all(log, region);
    if (saved)
        saved->is_freed = true;
}

void gt_undo_log_start(gt_undo_log *log, gt_address_space *memory) {
    *log = (gt_undo_log){{.access = on_access,
                          .ignores = GT_IGNORE_SHARED | GT_IGNORE_READS,
                          .allocate_region = allocate_region,
                          .free_region = free_region},
                         memory,
                         memory->next,
                         {&memory->budget, .lock = PTHREAD_MUTEX_INITIALIZER},
                         .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void detach(const gt_undo_log *log) {
    GT_EACH_ITEM (saved_region *const, saved, log->regions)
        if (region_of(log, *saved))
            *slot_of(region_of(log, *saved)) = NULL;
}

void gt_undo_log_free(gt_undo_log *log) {
    detach(log);
    gt_scratch_free(&log->scratch);
    gt_arena_free(&log->arena);
}

static void restore(char *to, const char *from, const chunk *c) {
    for (size_t i = 0; c->written && i < c->size; i++)
        if (c->written[i])
            to[i] = from[i];
    if (!c->written)
        memcpy(to, from, c->size);
}

static void swap(char *a, char *b, const chunk *c) {
    char between[CHUNK_SIZE];
    memcpy(between, a, c->size);
    restore(a, b, c);
    memcpy(b, between, c->size);
}

typedef struct {
    gt_undo_log *log;
    const saved_region *saved;
    const gt_region *region;
    bool with_bytes;
} exchange_job;

/* Only gt_undo_log_redo_checked_state needs the bytes that the run left, and not always. */
static void exchange_chunks(void *context, uint64_t first, uint64_t end) {
    const exchange_job *job = context;
    const gt_region *region = job->region;
    for (uint64_t i = first; i < end; i++) {
        chunk *c = job->saved->chunks[i];
        if (job->with_bytes && (region->unset || region->is_debug_only))
            swap(region->host + c->offset, c->bytes, c);
        else if (job->with_bytes)
            restore(region->host + c->offset, c->bytes, c);
        if (region->unset && (c->unset || (c->unset = copy_of(job->log, NULL, c->size))))
            swap(region->unset + c->offset, c->unset, c);
    }
}

static void exchange(gt_undo_log *log, saved_region *saved, gt_region *region, bool with_bytes) {
    if (saved->has_unset && !region->unset && !gt_shadow_make(log->memory, region, false))
        log->has_failed = true;
    saved->has_unset = region->unset && saved->chunk_count;
    if (with_bytes || region->unset)
        gt_parallel_for(saved->chunk_count, CHUNKS_PER_TASK, exchange_chunks,
                        &(exchange_job){log, saved, region, with_bytes});
}

static gt_status outcome(const gt_undo_log *log, gt_error *error) {
    return log->has_failed || log->arena.failed
               ? gt_address_space_out_of_memory(log->memory, "a copy of what the kernel overwrites",
                                                error)
               : GT_OK;
}

/* Frees a heap block that the run made, and keeps what it held at the end. */
static void undo_allocation(gt_undo_log *log, saved_region *saved, gt_region *region) {
    memset(saved->by_index, 0, ((saved->size >> CHUNK_BITS) + 1) * sizeof(chunk *));
    saved->chunk_count = 0;
    *slot_of(region) = saved;
    save_all(log, region);
    gt_address_space_free(log->memory, region);
}

/* New heap blocks go first, since one may have the address of a block that was freed. */
gt_status gt_undo_log_undo(gt_undo_log *log, gt_error *error) {
    detach(log);
    GT_EACH_ITEM (saved_region *, saved, log->regions)
        if ((*saved)->is_new && region_of(log, *saved))
            undo_allocation(log, *saved, region_of(log, *saved));
    GT_EACH_ITEM (saved_region *, saved, log->regions) {
        if ((*saved)->is_new)
            continue;
        gt_region *region = region_of(log, *saved);
        if (!region) {
            gt_address_space_reuse(log->memory, (*saved)->address);
            GT_TRY(gt_address_space_allocate(log->memory, GT_REGION_HEAP, (*saved)->size, false,
                                             &region, error));
        }
        exchange(log, *saved, region, true);
    }
    log->memory->next = log->next_granule;
    return outcome(log, error);
}

static bool on_later_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    return !access->region->unset || on_access(observer, warp, access);
}

/* The undone run left alone any chunk that is added now. So each holds what that run left. */
gt_observer *gt_undo_log_resume(gt_undo_log *log) {
    GT_EACH_ITEM (saved_region *const, saved, log->regions)
        if (region_of(log, *saved))
            *slot_of(region_of(log, *saved)) = *saved;
    log->observer = (gt_observer){.access = on_later_access, .ignores = log->observer.ignores};
    return &log->observer;
}

static void mark_differences_as_set(void *context, uint64_t first, uint64_t end) {
    const exchange_job *job = context;
    const gt_region *region = job->region;
    for (uint64_t i = first; i < end; i++) {
        const chunk *c = job->saved->chunks[i];
        if (memcmp(region->host + c->offset, c->bytes, c->size) == 0)
            continue;
        for (uint64_t at = 0; at < c->size; at += 4) {
            size_t size = MIN(4, c->size - at);
            char *unset = region->unset + c->offset + at;
            if (memcmp(unset, &(uint32_t){0}, 4) != 0 &&
                memcmp(region->host + c->offset + at, c->bytes + at, size) != 0)
                memset(unset, 0, size);
        }
    }
}

gt_status gt_undo_log_redo_checked_state(gt_undo_log *log, bool may_differ, gt_error *error) {
    GT_EACH_ITEM (saved_region *, saved, log->regions) {
        gt_region *region = region_of(log, *saved);
        if (region)
            exchange(log, *saved, region, region->is_debug_only);
        if (region && region->unset && !region->is_debug_only && may_differ)
            gt_parallel_for((*saved)->chunk_count, CHUNKS_PER_TASK, mark_differences_as_set,
                            &(exchange_job){log, *saved, .region = region});
    }
    return outcome(log, error);
}
