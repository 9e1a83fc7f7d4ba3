#include "beside/loader.h"

#include "sim/exec/scheduler.h"
#include "sim/shadow/memory_shadow.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    KIB_BITS = 10,
    CHUNK_BITS = 16,
    CHUNK_SIZE = 1 << CHUNK_BITS,
    MAX_LOADED_BYTES = 20 << 20,
    NARROW_MARGIN = 64,
    MAX_SOURCE_BYTES = 1 << 30, /* some of the checks' work grows with an array's whole size */
};

/* In instructions. The checks' records of a KiB take a new page, which costs far more than the
 * access that touches it. */
enum {
    ACCESS_COST = 4,
    WEAK_LANES_PER_INSTRUCTION = 4,
    NARROW_LANE_COST = 1,
    STRONG_LANE_COST = 3,
    NEW_KIB_COST = 260,
    CHUNK_COST = 400,
    SHARED_BYTES_PER_INSTRUCTION = 256,
};

static bool is_variable(const gt_source *source) {
    return source->region && source->region->kind != GT_REGION_BUFFER;
}

static void attach(gt_loader *loader, gt_source *source) {
    source->is_loaded = gt_arena_allocate(&loader->arena, (source->on_gpu.size >> CHUNK_BITS) + 1);
    source->is_touched = gt_arena_allocate(&loader->arena, (source->on_gpu.size >> KIB_BITS) + 1);
    source->region->observer_state[GT_LOADER] = loader->arena.failed ? NULL : source;
}

gt_source *gt_loader_add(gt_loader *loader, gt_source source) {
    gt_range range = source.on_gpu;
    bool may_be_known = range.address >= loader->lowest && range.address <= loader->highest;
    for (size_t i = 0; may_be_known && i < loader->sources.count; i++)
        if (loader->sources.items[i]->on_gpu.address == range.address)
            return loader->sources.items[i];
    gt_source *added = gt_arena_duplicate(&loader->arena, &source, sizeof source);
    if (!added || !GT_LIST_ADD(&loader->arena, loader->sources, added))
        return NULL;
    if (added->region)
        attach(loader, added);
    loader->is_sorted = false;
    loader->lowest = range.address ? MIN(loader->lowest, range.address) : loader->lowest;
    loader->highest =
        range.address ? MAX(loader->highest, range.address + range.size) : loader->highest;
    return added;
}

/* A small array's copy is made here, since new pages would cost as much as checking the launch. It
 * is all zeros between launches. */
enum { PAGE_BYTES = 4096, SPARE_BYTES = 4 << 20, LARGEST_IN_SPARE = 1 << 20 };
static alignas(PAGE_BYTES) char spare[SPARE_BYTES];

/* Zeros, or NULL. */
static char *take_bytes(gt_loader *loader, uint64_t size) {
    uint64_t rounded = roundup(size, PAGE_BYTES);
    if (size <= LARGEST_IN_SPARE && rounded <= SPARE_BYTES - loader->spare_used)
        return spare + (loader->spare_used += rounded) - rounded;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

static void give_back_bytes(char *bytes, uint64_t size) {
    if ((uintptr_t)bytes - (uintptr_t)spare < SPARE_BYTES)
        memset(bytes, 0, size);
    else
        munmap(bytes, size);
}

gt_region *gt_loader_region(gt_loader *loader, gt_source *source) {
    uint64_t size = source->on_gpu.size;
    if (source->region || size > MAX_SOURCE_BYTES)
        return source->region;
    gt_region *region = gt_arena_allocate(&loader->arena, sizeof *region);
    char *bytes = region ? take_bytes(loader, size + GT_SLACK) : NULL;
    if (!bytes)
        return NULL;
    *region = (gt_region){.size = size, .host = bytes, .kind = GT_REGION_BUFFER};
    gt_error ignored;
    if (gt_address_space_map(loader->memory, region, &ignored) != GT_OK) {
        give_back_bytes(bytes, size + GT_SLACK);
        return NULL;
    }
    source->region = region;
    attach(loader, source);
    return region;
}

static int compare_addresses(const void *a, const void *b) {
    uint64_t left = (*(gt_source *const *)a)->on_gpu.address;
    uint64_t right = (*(gt_source *const *)b)->on_gpu.address;
    return (left > right) - (left < right);
}

/* The last source that starts at or below an address, which is at least `lowest`. */
static gt_source *find_below(gt_loader *loader, uint64_t address) {
    gt_source **sources = loader->sources.items;
    if (!loader->is_sorted)
        qsort(sources, loader->sources.count, sizeof(gt_source *), compare_addresses);
    loader->is_sorted = true;
    size_t low = 0;
    for (size_t high = loader->sources.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(sources[middle]->on_gpu.address <= address ? &low : &high) = middle;
    }
    return sources[low];
}

void gt_loader_translate(gt_loader *loader, char *bytes, size_t size) {
    for (uint64_t word; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        if (word < loader->lowest || word > loader->highest)
            continue;
        gt_source *source = find_below(loader, word);
        uint64_t offset = word - source->on_gpu.address;
        if (offset <= source->on_gpu.size && gt_loader_region(loader, source))
            memcpy(bytes, &(uint64_t){source->region->address + offset}, sizeof word);
    }
}

/* The end of the pairs of poison words that follow `at`. One word alone may be chance. */
static uint64_t skip_poison(const gt_region *region, uint64_t at, uint64_t end) {
    static const uint32_t pair[] = {GT_POISON, GT_POISON};
    while (at + sizeof pair <= end && memcmp(region->host + at, pair, sizeof pair) == 0)
        at += sizeof pair;
    return at;
}

/* A byte that was set, and whose neighbours were not, often equals the poison by chance. So for a
 * kernel that can read one, poison that lies near other data counts as set. */
static bool mark_unset(gt_loader *loader, const gt_code *code, const gt_source *source,
                       uint64_t start, uint64_t end) {
    gt_region *region = source->region;
    if (!region->unset && !gt_shadow_make(loader->memory, region, false))
        return false;
    uint64_t margin = code->has_narrow_access ? NARROW_MARGIN : 0;
    for (uint64_t at = start, stop; at < end; at = stop + 8) {
        stop = source->is_output ? end : skip_poison(region, at, end);
        uint64_t before = at && !source->is_output ? margin : 0;
        uint64_t after = stop + 8 <= region->size && !source->is_output ? margin : 0;
        if (stop - at > before + after)
            memset(region->unset + at + before, 0xff, stop - at - before - after);
    }
    return true;
}

static bool load(gt_loader *loader, const gt_source *source, uint64_t chunk, const gt_warp *warp) {
    uint64_t start = chunk << CHUNK_BITS, size = MIN(CHUNK_SIZE, source->on_gpu.size - start);
    char *bytes = source->region->host + start;
    const gt_cuda *cuda = loader->cuda;
    if ((loader->loaded_bytes += size) > MAX_LOADED_BYTES)
        return false;
    if (source->is_output)
        gt_poison(bytes, size);
    else if (source->in_window)
        memcpy(bytes, source->in_window + start, size);
    else if (cuda->driver.download(bytes, source->on_gpu.address + start, size, cuda->stream) ||
             cuda->driver.synchronise(cuda->stream))
        return false;
    source->is_loaded[chunk] = true;
    return !GT_IS_OBSERVED(warp->observers, use_unset) ||
           !(source->is_output || source->is_poisoned) ||
           mark_unset(loader, warp->code, source, start, start + size);
}

static bool touch(gt_loader *loader, gt_warp *warp, const gt_source *source, uint64_t kib) {
    uint64_t chunk = kib >> (CHUNK_BITS - KIB_BITS);
    gt_scheduler_add_cost(warp, NEW_KIB_COST + (source->is_loaded[chunk] ? 0 : CHUNK_COST));
    return source->is_touched[kib] = source->is_loaded[chunk] || load(loader, source, chunk, warp);
}

static unsigned cost_of_lanes(gt_memop memop, unsigned count) {
    return memop.order != GT_ORDER_WEAK ? count * STRONG_LANE_COST
           : memop.size < 4             ? count * NARROW_LANE_COST
                                        : count / WEAK_LANES_PER_INSTRUCTION;
}

/* A pointer is read whole, or a byte at a time when a struct is copied. Two neighbouring indices
 * can look like an address, so what is read in other sizes is left as it is. */
static void translate_read(gt_loader *loader, const gt_access *access) {
    gt_memop memop = access->op->memop;
    if (memop.mode == GT_WRITE || memop.size == 2 || memop.size == 4)
        return;
    GT_EACH_ACTIVE (lane, access->lanes) {
        uint64_t word = (access->origin + access->offsets[lane]) / 8 * 8;
        gt_loader_translate(loader, access->region->host + word,
                            MIN(MAX(memop.size, 8), access->region->size - word));
    }
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    unsigned lanes = (unsigned)__builtin_popcount(access->lanes);
    gt_scheduler_add_cost(warp, ACCESS_COST + cost_of_lanes(access->op->memop, lanes));
    const gt_source *source = access->region->observer_state[GT_LOADER];
    uint64_t kibs[GT_LANES];
    for (unsigned i = source ? gt_access_chunks(access, KIB_BITS, kibs) : 0; i-- > 0;)
        if (!source->is_touched[kibs[i]] && !touch((gt_loader *)observer, warp, source, kibs[i]))
            return gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_UNFINISHED, "%s", "");
    if (source && ((gt_loader *)observer)->follows_pointers)
        translate_read((gt_loader *)observer, access);
    return true;
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    (void)observer;
    const gt_grid *grid = cta->runner->grid;
    gt_scheduler_add_cost(cta->warps, (grid->code->static_shared_bytes + grid->shared_bytes) /
                                          SHARED_BYTES_PER_INSTRUCTION);
    return true;
}

void gt_loader_start(gt_loader *loader, gt_cuda *cuda, gt_address_space *memory) {
    *loader = (gt_loader){
        {.start_block = start_block, .access = on_access}, cuda, memory, .lowest = UINT64_MAX};
}

void gt_loader_free(gt_loader *loader) {
    for (size_t i = 0; i < loader->sources.count; i++) {
        gt_region *region = loader->sources.items[i]->region;
        if (is_variable(loader->sources.items[i])) {
            region->observer_state[GT_LOADER] = NULL;
        } else if (region) {
            gt_address_space_unmap(loader->memory, region);
            give_back_bytes(region->host, region->size + GT_SLACK);
        }
    }
    gt_arena_free(&loader->arena);
}
