#include "sim/shadow/memory_shadow.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

bool gt_shadow_make(gt_address_space *memory, gt_region *region, bool is_unset) {
    gt_shadow_drop(region);
    char *unset;
    if (!gt_memory_budget_take(&memory->budget, region->size) ||
        !(unset = is_unset ? malloc(region->size + GT_SLACK) : calloc(region->size + GT_SLACK, 1)))
        return false;
    if (is_unset)
        gt_parallel_fill(unset, region->size, UINT32_MAX);
    memset(unset + region->size, 0, GT_SLACK);
    __atomic_store_n(&region->unset, unset, __ATOMIC_RELEASE); /* other runners may be looking */
    region->link_to_shadowed = &memory->shadowed;
    if ((region->next_shadowed = memory->shadowed))
        region->next_shadowed->link_to_shadowed = &region->next_shadowed;
    memory->shadowed = region;
    return true;
}

void gt_shadow_drop(gt_region *region) {
    if (!region->unset)
        return;
    free(region->unset);
    region->unset = NULL;
    if ((*region->link_to_shadowed = region->next_shadowed))
        region->next_shadowed->link_to_shadowed = region->link_to_shadowed;
}

void gt_shadow_drop_all(gt_address_space *memory, bool keeps_arrays) {
    for (gt_region *region = memory->shadowed, *next; region; region = next) {
        next = region->next_shadowed;
        if (!keeps_arrays || region->kind != GT_REGION_BUFFER)
            gt_shadow_drop(region);
    }
}

bool gt_shadow_copy(gt_address_space *memory, uint64_t to, uint64_t from, uint64_t size) {
    gt_region *target = gt_address_space_find(memory, to);
    const gt_region *source = gt_address_space_find(memory, from);
    if (source && source->unset) {
        if (!target->unset && !gt_shadow_make(memory, target, false))
            return false;
        memmove(target->unset + (to - target->address), source->unset + (from - source->address),
                size);
    } else if (size == target->size) {
        gt_shadow_drop(target);
    } else if (target->unset) {
        memset(target->unset + (to - target->address), 0, size);
    }
    return true;
}
