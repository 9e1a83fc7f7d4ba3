/* The device, and its memory. */
#include "cpu/cpu.h"

#include "base/environment.h"
#include "base/pages.h"
#include "base/parallel.h"
#include "base/poison.h"
#include "sim/shadow/memory_shadow.h"
#include "sim/texture/texture.h"

#include <stdio.h>
#include <stdlib.h>

static gt_status read_number(const char *name, long least, long most, long *number,
                             gt_error *error) {
    return gt_environment_read_number(name, getenv(name), least, most, number, error);
}

/* pytest-xdist's workers share the cores. If some are remote, the plugin counts this machine's. */
static gt_status read_settings(gt_cpu *cpu, gt_error *error) {
    long xdist_workers = 1, simd = 1, specializes = 1;
    gt_error ignored;
    read_number("PYTEST_XDIST_WORKER_COUNT", 1, 1 << 20, &xdist_workers, &ignored);
    read_number("GPUTEST_XDIST_WORKERS_HERE", 1, 1 << 20, &xdist_workers, &ignored);
    long runners = (gt_parallel_cores() + xdist_workers - 1) / xdist_workers;
    GT_TRY(read_number("GPUTEST_CPU_THREADS", 1, GT_PARALLEL_MAX, &runners, error));
    GT_TRY(read_number("GPUTEST_CPU_SIMD", 0, 1, &simd, error));
    GT_TRY(read_number("GPUTEST_CPU_SPECIALIZE", 0, 1, &specializes, error));
    cpu->specializes = specializes;
    cpu->runners = (unsigned)runners;
    gt_parallel_allow(cpu->runners);
    cpu->isa = gt_isa_choose(!simd);
    return GT_OK;
}

/* The capability is 0, since the interpreter runs code for any architecture. */
static gt_status describe(gt_backend *backend, int index, gt_device *device, gt_error *error) {
    (void)index;
    gt_cpu *cpu = (gt_cpu *)backend;
    long megabytes = 0;
    GT_TRY(read_settings(cpu, error));
    GT_TRY(read_number("GPUTEST_CPU_MEMORY_MB", 16, 1 << 30, &megabytes, error));
    GT_TRY(gt_address_space_open(&cpu->memory, (uint64_t)megabytes << 20, error));
    gputest_device_model model = gt_device_model_for(0, false);
    *device = (gt_device){.count = 1,
                          .max_threads = model.per_block.threads,
                          .max_shared_bytes = model.per_block.shared_bytes,
                          .memory = cpu->memory.capacity,
                          .enforces_timeout = true};
    memcpy(device->max_block, model.per_block.size, sizeof device->max_block);
    memcpy(device->max_grid, model.max_grid, sizeof device->max_grid);
    snprintf(device->name, sizeof device->name, "gputest's PTX interpreter (%s, %u thread%s)",
             cpu->isa == gt_isa_choose(true) ? "portable" : "AVX2", cpu->runners,
             cpu->runners == 1 ? "" : "s");
    cpu->device = *device;
    return GT_OK;
}

static gt_region private_region(void *host, uint64_t size) {
    return (gt_region){.size = size, .host = host, .kind = GT_REGION_SYSTEM, .is_private = true};
}

static gt_status open_device(gt_backend *backend, gt_shared *shared, gt_error *error) {
    gt_cpu *cpu = (gt_cpu *)backend;
    cpu->shared = shared;
    cpu->console = private_region(shared->console, GT_CONSOLE_SIZE);
    cpu->console_counter = private_region(cpu->counter, sizeof *cpu->counter);
    GT_TRY(gt_address_space_map(&cpu->memory, &cpu->console, error));
    return gt_address_space_map(&cpu->memory, &cpu->console_counter, error);
}

static gt_status allocate(gt_backend *backend, uint64_t size, gt_contents contents,
                          gt_allocation *allocation, gt_error *error) {
    gt_address_space *memory = &((gt_cpu *)backend)->memory;
    gt_region *region;
    GT_TRY(gt_address_space_allocate(memory, GT_REGION_BUFFER, size, contents == GT_CONTENTS_ZERO,
                                     &region, error));
    if (contents == GT_CONTENTS_PINNED && !gt_address_space_map_on_host(memory, region, false)) {
        gt_address_space_free(memory, region);
        return gt_address_space_out_of_memory(memory, "pinned memory", error);
    }
    if (contents == GT_CONTENTS_ANY)
        gt_pages_prefer_huge(region->host, size);
    if (contents == GT_CONTENTS_UNSET) {
        gt_parallel_fill(region->host, size, GT_POISON);
        if (!gt_shadow_make(memory, region, true)) {
            gt_address_space_free(memory, region);
            return gt_address_space_out_of_memory(memory, GT_SHADOW_PURPOSE, error);
        }
    }
    *allocation = (gt_allocation){(uintptr_t)region, region->address};
    return GT_OK;
}

static void release(gt_backend *backend, uint64_t allocation) {
    gt_address_space_free(&((gt_cpu *)backend)->memory, gt_pointer_of(allocation));
}

gputest_texture gt_cpu_place_texture(const gputest_texture *description, const gt_region *texels) {
    gputest_texture placed = *description;
    for (unsigned i = 0; i < placed.level_count; i++)
        placed.levels[i].address += texels->address;
    return placed;
}

static gt_status create_texture(gt_backend *backend, uint64_t allocation,
                                const gputest_texture *description, gt_allocation *created,
                                gt_error *error) {
    gputest_texture placed = gt_cpu_place_texture(description, gt_pointer_of(allocation));
    GT_TRY(gt_texture_create(&((gt_cpu *)backend)->memory, &placed, &created->handle, error));
    created->address = created->handle;
    return GT_OK;
}

static void destroy_texture(gt_backend *backend, uint64_t texture) {
    gt_texture_destroy(&((gt_cpu *)backend)->memory, texture);
}

static gt_status encode_tensor_map(gt_backend *backend, gputest_tensor_map *map, gt_error *error) {
    (void)backend, (void)error;
    map->checksum = gputest_tensor_map_checksum(map);
    return GT_OK;
}

static gt_status move(char *to, const char *from, uint64_t size, gt_error *error) {
    if (size && (!to || !from))
        return GT_FAIL(error, GT_ERROR_BACKEND, "a copy reaches outside the cpu backend's memory");
    if (size)
        memmove(to, from, size);
    return GT_OK;
}

static gt_status copy(gt_backend *backend, uint64_t to, uint64_t from, uint64_t size,
                      gt_error *error) {
    gt_address_space *memory = &((gt_cpu *)backend)->memory;
    GT_TRY(move(gt_address_space_bytes(memory, to, size),
                gt_address_space_bytes(memory, from, size), size, error));
    return !size || gt_shadow_copy(memory, to, from, size)
               ? GT_OK
               : gt_address_space_out_of_memory(memory, GT_SHADOW_PURPOSE, error);
}

/* A copy in either direction counts against the memory budget, since it may be the first to touch
 * its destination's pages. */
static gt_status start_transfer(gt_backend *backend, bool to_device, uint64_t address,
                                unsigned slot, size_t size, gt_error *error) {
    gt_cpu *cpu = (gt_cpu *)backend;
    char *device = gt_address_space_bytes(&cpu->memory, address, size),
         *host = cpu->shared->ring[slot];
    if (!gt_memory_budget_take(&cpu->memory.budget, size))
        return gt_address_space_out_of_memory(&cpu->memory, "a copy of an array", error);
    if (to_device && device)
        gt_shadow_copy(&cpu->memory, address, 0, size);
    return to_device ? move(device, host, size, error) : move(host, device, size, error);
}

gt_backend *gt_cpu_backend(const gt_backend_host *host) {
    static gt_cpu cpu = {.backend = {
                             .describe = describe,
                             .open = open_device,
                             .load = gt_cpu_load,
                             .unload = gt_cpu_unload,
                             .find_kernel = gt_cpu_find_kernel,
                             .describe_kernel = gt_cpu_describe_kernel,
                             .find_variable = gt_cpu_find_variable,
                             .allocate = allocate,
                             .release = release,
                             .copy = copy,
                             .create_texture = create_texture,
                             .destroy_texture = destroy_texture,
                             .encode_tensor_map = encode_tensor_map,
                             .start_transfer = start_transfer,
                             .launch = gt_cpu_launch,
                             .take_lines = gt_cpu_take_lines,
                         }};
    cpu.backend.host = host;
    return &cpu.backend;
}
