/* The memory of the runtime double. A region that it made has its gputest_memory, plus 1, as its
 * `number`. */
#include "base/poison.h"
#include "cpu/host_calls.h"
#include "host/call_context.h"
#include "sim/shadow/memory_shadow.h"

#include <stdlib.h>

static gt_region *region_at(const gt_address_space *memory, const void *address) {
    gt_region *region = gt_address_space_find(memory, (uintptr_t)address);
    return region && region->kind != GT_REGION_FREED ? region : NULL;
}

void *gt_cpu_runtime_allocate(gt_address_space *memory, size_t size, gputest_memory kind) {
    gt_region *region;
    gt_error ignored;
    bool is_shared = kind != GPUTEST_MEMORY_DEVICE;
    if (gt_address_space_allocate(memory, GT_REGION_BUFFER, size, is_shared, &region, &ignored) !=
        GT_OK)
        return NULL;
    region->number = kind + 1;
    if (!is_shared)
        gt_poison(region->host, size);
    if (is_shared ? gt_address_space_map_on_host(region, false)
                  : !gt_call_context_checks(GT_FINDING_UNINITIALIZED) ||
                        gt_shadow_make(memory, region, true))
        return gt_pointer_of(region->address);
    gt_address_space_free(memory, region);
    return NULL;
}

void *gt_cpu_runtime_map(gt_address_space *memory, void *host, size_t size) {
    gt_region *region = malloc(sizeof *region);
    gt_error ignored;
    if (!region)
        return NULL;
    *region = (gt_region){
        .size = size, .host = host, .kind = GT_REGION_BUFFER, .number = GPUTEST_MEMORY_HOST + 1};
    if (gt_address_space_map(memory, region, &ignored) == GT_OK)
        return gt_pointer_of(region->address);
    free(region);
    return NULL;
}

bool gt_cpu_runtime_release(gt_address_space *memory, void *start, gputest_memory kind) {
    gt_region *region = region_at(memory, start);
    if (!region || region->kind != GT_REGION_BUFFER || region->address != (uintptr_t)start)
        return false;
    bool is_managed = region->number == GPUTEST_MEMORY_MANAGED + 1;
    if (region->number != kind + 1 && !(is_managed && kind == GPUTEST_MEMORY_DEVICE))
        return false;
    if (kind != GPUTEST_MEMORY_HOST) {
        gt_address_space_free(memory, region);
    } else {
        gt_address_space_unmap(memory, region);
        free(region);
    }
    return true;
}

gputest_memory gt_cpu_runtime_classify(const gt_address_space *memory, const void *address) {
    const gt_region *region = region_at(memory, address);
    if (!region || !gt_address_space_is_on_host(region))
        return region ? GPUTEST_MEMORY_DEVICE : GPUTEST_MEMORY_HOST;
    return region->number == GPUTEST_MEMORY_PINNED + 1 ? GPUTEST_MEMORY_PINNED
                                                       : GPUTEST_MEMORY_MANAGED;
}

bool gt_cpu_runtime_holds(const gt_address_space *memory, const void *start, size_t size) {
    return !gt_address_space_find(memory, (uintptr_t)start) ||
           gt_address_space_bytes(memory, (uintptr_t)start, size);
}

static char *bytes_of(const gt_region *region, const void *address) {
    return region ? region->host + ((uintptr_t)address - region->address) : (char *)address;
}

void gt_cpu_runtime_fill(gt_address_space *memory, void *to, int byte, size_t size) {
    memset(bytes_of(region_at(memory, to), to), byte, size);
    gt_shadow_copy(memory, (uintptr_t)to, 0, size);
}

/* Gives unset bytes the poison, even if they were computed, so that it shows if they reach a
 * result.
 */
static bool mark_unset(char *to, const char *unset, size_t size) {
    bool found = false;
    for (size_t i = 0; i < size; i++) {
        if (unset[i] == (char)0xff) {
            to[i] = (char)(GT_POISON >> 8 * ((uintptr_t)(to + i) % 4));
            found = true;
        }
    }
    return found;
}

bool gt_cpu_runtime_copy(gt_address_space *memory, void *to, const void *from, size_t size) {
    const gt_region *target = region_at(memory, to), *source = region_at(memory, from);
    memmove(bytes_of(target, to), bytes_of(source, from), size);
    if (target && !gt_address_space_is_on_host(target)) {
        if (!gt_shadow_copy(memory, (uintptr_t)to, source ? (uintptr_t)from : 0, size))
            gt_call_context_stop_on_error(GT_FAIL_MEMORY(gt_call_context.error));
        return false;
    }
    return source && source->unset && gt_call_context_checks(GT_FINDING_UNINITIALIZED) &&
           mark_unset(to, source->unset + ((uintptr_t)from - source->address), size);
}

void gt_cpu_runtime_trust_shared(gt_address_space *memory) {
    for (gt_region *region = memory->shadowed, *next; region; region = next) {
        next = region->next_shadowed;
        if (gt_address_space_is_on_host(region) ||
            (region->kind == GT_REGION_BUFFER && region->number == GPUTEST_MEMORY_HOST + 1))
            gt_shadow_drop(region);
    }
}
