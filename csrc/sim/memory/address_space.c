#include "sim/memory/address_space.h"

#include "sim/shadow/memory_shadow.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_GRANULE = (uint64_t)4 << 40 >> GT_GRANULE_BITS,
    /* Granules between regions that are mapped in turn: more than a 32-bit index can span. It also
     * keeps a freed region's addresses unused for as long as possible. */
    STRIDE = 521,
    HOST_REACH = (uint64_t)2 << 40 >> GT_GRANULE_BITS, /* on each side of `host_granule` */
    PAGE = 4096,
};

static gt_region freed = {.kind = GT_REGION_FREED}, hidden = {.kind = GT_REGION_FREED};

/* The host's program and heap lie outside the device's addresses, and usually its mappings do too.
 * But Linux places mappings lower in a process that starts with an unlimited stack. */
gt_status gt_address_space_open(gt_address_space *memory, uint64_t own_limit, gt_error *error) {
    void *mapping = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return GT_FAIL_MEMORY(error);
    munmap(mapping, PAGE);
#ifdef __GLIBC__
    /* Each launch frees its shadows and records, and the next would fault their pages in again.
     * These are the most that the allocator would come to choose by itself. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
    *memory = (gt_address_space){.granules = calloc(GT_GRANULES, sizeof(gt_region *)),
                                 .next = FIRST_GRANULE,
                                 .host_granule = (uintptr_t)mapping >> GT_GRANULE_BITS};
    gt_memory_budget_open(&memory->budget, "", own_limit);
    memory->capacity = memory->budget.total / 2;
    return memory->granules ? gt_address_space_use_heap(memory, 0, 0, error)
                            : GT_FAIL_MEMORY(error);
}

static const char *source_of_limit(const gt_memory_budget *budget) {
    return budget->total == budget->own_limit ? "that GPUTEST_CPU_MEMORY_MB allows"
           : budget->group_count              ? "that this container or cgroup has"
                                              : "that this machine has";
}

gt_status gt_address_space_out_of_memory(const gt_address_space *memory, const char *purpose,
                                         gt_error *error) {
    return GT_FAIL(error, GT_ERROR_LAUNCH,
                   "the cpu backend is out of memory for %s: too little is left of the %" PRIu64
                   " MiB %s. Use smaller arrays, fewer threads or fewer checks, or run fewer "
                   "tests at once",
                   purpose, memory->budget.total >> 20, source_of_limit(&memory->budget));
}

uint64_t gt_address_space_granule_offset(uint64_t number, unsigned granule_bits) {
    uint64_t granule = (uint64_t)1 << granule_bits;
    return granule * 3 / 8 + (number * 0x9e3779b97f4a7c15 >> 40) % (granule / 4 / PAGE) * PAGE;
}

/* At least an eighth of a granule stays empty after the region. */
static size_t granules_for(uint64_t size) {
    return (size_t)((size + (3u << GT_GRANULE_BITS) / 4) >> GT_GRANULE_BITS) + 1;
}

static bool is_free(const gt_address_space *memory, size_t first, size_t count) {
    if (first < memory->host_granule + HOST_REACH &&
        first + count + HOST_REACH > memory->host_granule)
        return false;
    for (size_t i = first; i < first + count; i++)
        if (i >= GT_GRANULES || (memory->granules[i] && memory->granules[i] != &freed))
            return false;
    return true;
}

static void assign(gt_address_space *memory, const gt_region *region, gt_region *owner) {
    for (size_t i = 0; i < granules_for(region->size); i++)
        memory->granules[(region->address >> GT_GRANULE_BITS) + i] = owner;
}

gt_status gt_address_space_map(gt_address_space *memory, gt_region *region, gt_error *error) {
    size_t count = granules_for(region->size), span = GT_GRANULES - FIRST_GRANULE;
    for (size_t tries = 0; tries < span; tries++) {
        size_t first = memory->next;
        bool fits = is_free(memory, first, count);
        memory->next = FIRST_GRANULE + (first - FIRST_GRANULE + STRIDE + fits * (count - 1)) % span;
        if (fits) {
            region->address = ((uint64_t)first << GT_GRANULE_BITS) +
                              gt_address_space_granule_offset(first, GT_GRANULE_BITS);
            assign(memory, region, region);
            memory->host_region_count += region->is_host_memory;
            return GT_OK;
        }
    }
    return GT_FAIL(error, GT_ERROR_LAUNCH,
                   "the cpu backend is out of memory: it holds at most %zu arrays, variables and "
                   "heap blocks. Free some",
                   span);
}

void gt_address_space_unmap(gt_address_space *memory, gt_region *region) {
    if (region->address)
        assign(memory, region, region->kind == GT_REGION_SYSTEM ? NULL : &freed);
    memory->host_region_count -= region->address && region->is_host_memory;
    gt_shadow_drop(region);
    region->address = 0;
}

void gt_address_space_hide(gt_address_space *memory, gt_region *region, bool is_hidden) {
    assign(memory, region, is_hidden ? &hidden : region);
}

gt_status gt_address_space_allocate(gt_address_space *memory, gt_region_kind kind, uint64_t size,
                                    bool cleared, gt_region **allocated, gt_error *error) {
    enum { HEADER = 192 };
    _Static_assert(sizeof(gt_region) <= HEADER, "the bytes follow the region");
    if (size > memory->capacity - memory->used)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "the cpu backend is out of memory: cannot add %" PRIu64
                       " bytes to the %" PRIu64 " in use. Its limit is %" PRIu64
                       ", half of the memory %s. Use smaller arrays, or free some",
                       size, memory->used, memory->capacity, source_of_limit(&memory->budget));
    size_t total = HEADER + size + GT_SLACK;
    gt_region *region = !gt_memory_budget_take(&memory->budget, total) ? NULL
                        : cleared                                      ? calloc(total, 1)
                                                                       : malloc(total);
    if (!region)
        return gt_address_space_out_of_memory(memory, "an array or a variable", error);
    *region = (gt_region){.size = size, .host = (char *)region + HEADER, .kind = kind};
    gt_status status = gt_address_space_map(memory, region, error);
    if (status != GT_OK) {
        free(region);
        return status;
    }
    memory->used += size;
    if (kind == GT_REGION_HEAP)
        memory->heaps[region->number = memory->heap].used += gt_address_space_heap_cost(size);
    *allocated = region;
    return GT_OK;
}

/* A heap without blocks needs no record, so its place is taken. */
gt_status gt_address_space_use_heap(gt_address_space *memory, uint64_t name, uint64_t size,
                                    gt_error *error) {
    unsigned count = memory->heap_count, chosen = count;
    for (unsigned i = 0; i < count && (chosen == count || memory->heaps[chosen].name != name); i++)
        chosen = memory->heaps[i].name == name || !memory->heaps[i].used ? i : chosen;
    if (chosen == count) {
        gt_heap *grown = realloc(memory->heaps, (count + 1) * sizeof *grown);
        if (!grown)
            return GT_FAIL_MEMORY(error);
        memory->heaps = grown;
        memory->heaps[memory->heap_count++].used = 0;
    }
    memory->heaps[chosen].name = name;
    memory->heaps[chosen].size = size;
    memory->heap = chosen;
    return GT_OK;
}

static size_t page_offset(const gt_region *region) {
    return region->address % (size_t)sysconf(_SC_PAGESIZE);
}

bool gt_address_space_map_on_host(gt_address_space *memory, gt_region *region, bool keeps_bytes) {
    char *wanted = (char *)(uintptr_t)region->address; // NOLINT(performance-no-int-to-ptr)
    size_t offset = page_offset(region), size = offset + region->size + GT_SLACK;
    char *pages =
        mmap(wanted - offset, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != wanted - offset) {
        if (pages != MAP_FAILED)
            munmap(pages, size);
        return false;
    }
    if (keeps_bytes)
        memcpy(wanted, region->host, region->size);
    region->host = wanted;
    memory->host_region_count += !region->is_host_memory;
    region->is_host_memory = true;
    return true;
}

void gt_address_space_free(gt_address_space *memory, gt_region *region) {
    if (gt_address_space_is_on_host(region))
        munmap(region->host - page_offset(region), page_offset(region) + region->size + GT_SLACK);
    memory->used -= region->size;
    if (region->kind == GT_REGION_HEAP)
        memory->heaps[region->number].used -= gt_address_space_heap_cost(region->size);
    gt_address_space_unmap(memory, region);
    free(region);
}

uint64_t gt_address_space_shift_of_registered(const gt_address_space *memory, uint64_t address) {
    const gt_registration *found =
        memory->registrations ? *gt_registration_find(memory->registrations, address, 1) : NULL;
    return found ? found->region.address - (uintptr_t)found->region.host : 0;
}

char *gt_address_space_bytes(const gt_address_space *memory, uint64_t address, uint64_t size) {
    const gt_region *region = gt_address_space_find(memory, address);
    if (!region || size > region->size || address - region->address > region->size - size)
        return NULL;
    return region->host + (address - region->address);
}
