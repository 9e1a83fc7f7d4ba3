#include "backend/shape.h"
#include "base/clock.h"
#include "base/poison.h"
#include "check/buffers.h"
#include "check/speculate.h"
#include "cpu/cpu.h"
#include "sim/exec/scheduler.h"

#include <inttypes.h>
#include <stdio.h>

/* So any one variable fits its granule. */
enum { MOST_SHARED_BYTES_UNDER_G = 1 << 20 };

typedef struct {
    gt_cpu *cpu;
    gt_launch *launch;
    gt_arena arena;
    gt_grid grid;
    gt_region **regions; /* for each buffer */
    gt_region *borrowed; /* likewise; those in the window are mapped for the launch alone */
    gt_region workspace;
    bool is_undone;
} attempt;

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static gt_status admit_block(const gt_ptx_function *kernel, const uint32_t block[3],
                             gt_error *error) {
    const uint64_t *required = kernel->required_block;
    if (kernel->max_threads && gt_shape_volume(block) > kernel->max_threads)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "a block of %" PRIu64 " threads is past this kernel's limit of %" PRIu64
                       ", which comes from its __launch_bounds__",
                       gt_shape_volume(block), kernel->max_threads);
    if (required[0] &&
        (required[0] != block[0] || required[1] != block[1] || required[2] != block[2]))
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "this kernel's limit is blocks of exactly %" PRIu64 " x %" PRIu64
                       " x %" PRIu64 " threads",
                       required[0], required[1], required[2]);
    if (kernel->needs_clusters)
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED,
                       "the cpu backend cannot run clusters of blocks, which this kernel's "
                       "__cluster_dims__ asks for. Run this test on a GPU");
    return GT_OK;
}

/* The -G build keeps shared arrays that only dead code uses, so where their size matters, the
 * optimised build is asked. */
gt_status gt_cpu_admit(gt_cpu *cpu, gt_cpu_kernel *kernel, const gt_shape *shape,
                       bool synchronises_grid, gt_code_options options, gt_grid *grid,
                       gt_error *error) {
    GT_TRY(admit_block(kernel->syntax, shape->block, error));
    GT_TRY(gt_cpu_get_code(cpu, kernel, options, &grid->code, error));
    const gt_code *code = grid->code;
    const gputest_device_model *model = &code->linked_ptx->model;
    if (synchronises_grid ||
        code->static_shared_bytes + shape->shared_bytes > model->per_block.shared_bytes)
        GT_TRY(gt_cpu_get_code(cpu, kernel, (gt_code_options){.build = GT_PTX_OPTIMISED}, &code,
                               error));
    uint64_t static_bytes = code->static_shared_bytes;
    GT_TRY(gt_shape_check_shared(shape, static_bytes, model->per_block.shared_bytes, error));
    if (grid->code->static_shared_bytes > MOST_SHARED_BYTES_UNDER_G)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "with what only its dead code uses, the kernel has more than 1 MiB of "
                       "shared memory. Remove that code, or pass checks=False");
    grid->max_resident_blocks = (uint64_t)model->multiprocessors *
                                gt_device_model_occupancy(model, gt_shape_volume(shape->block),
                                                          static_bytes + shape->shared_bytes);
    return synchronises_grid ? gt_shape_check_resident(shape, grid->max_resident_blocks, error)
                             : GT_OK;
}

/* Cooperative groups find a grid's barrier in the second word of what %envreg1 and 2 point at. */
static gt_status map_workspace(attempt *a, gt_error *error) {
    enum { SIZE = 64 };
    a->workspace = (gt_region){.size = SIZE,
                               .host = gt_arena_allocate(&a->arena, SIZE + GT_SLACK),
                               .kind = GT_REGION_SYSTEM};
    GT_TRY(a->workspace.host ? gt_address_space_map(&a->cpu->memory, &a->workspace, error)
                             : GT_FAIL_MEMORY(error));
    a->grid.workspace = a->workspace.address;
    return GT_OK;
}

static gt_status map_buffers(attempt *a, gt_error *error) {
    for (size_t i = 0; i < a->launch->buffer_count; i++) {
        const gt_buffer *buffer = &a->launch->buffers[i];
        a->borrowed[i] = (gt_region){.size = buffer->size, .kind = GT_REGION_BUFFER};
        a->regions[i] = buffer->allocation ? gt_pointer_of(buffer->allocation) : &a->borrowed[i];
        if (!buffer->allocation) {
            a->borrowed[i].host = a->cpu->shared->window + buffer->offset;
            GT_TRY(gt_address_space_map(&a->cpu->memory, &a->borrowed[i], error));
        }
    }
    return a->launch->synchronises_grid ? map_workspace(a, error) : GT_OK;
}

static gt_status bind_parameters(const attempt *a, gt_error *error) {
    const gt_launch *launch = a->launch;
    const gt_code *code = a->grid.code;
    const gt_ptx_variables *parameters = &code->functions.items[0]->syntax->parameters;
    if (parameters->count != launch->slot_count)
        return GT_FAIL(error, GT_ERROR_BACKEND,
                       "the kernel's two builds have different parameters");
    for (size_t i = 0; i < launch->slot_count; i++) {
        const gt_slot *slot = &launch->slots[i];
        const gt_ptx_variable *parameter = parameters->items[i];
        char *bytes = code->parameters->host + parameter->address;
        if (slot->buffer == GT_NO_BUFFER) {
            memcpy(bytes, &launch->parameter_bytes[slot->offset],
                   smaller(parameter->size, GT_MAX_PARAMETER_BYTES - slot->offset));
        } else {
            uint64_t address = a->regions[slot->buffer]->address +
                               gt_buffers_start(&launch->buffers[slot->buffer]);
            memcpy(bytes, &address, sizeof address);
        }
    }
    return GT_OK;
}

/* A large output's pages are first touched here. */
static gt_status poison_outputs(const attempt *a, gt_error *error) {
    for (size_t i = 0; i < a->launch->buffer_count; i++) {
        const gt_buffer *buffer = &a->launch->buffers[i];
        if (!buffer->is_output)
            continue;
        if (buffer->allocation && !a->is_undone &&
            !gt_memory_budget_take(&a->cpu->memory.budget, buffer->size))
            return gt_address_space_out_of_memory(&a->cpu->memory, "an Out", error);
        gt_poison(a->regions[i]->host + gt_buffers_start(buffer), buffer->size);
    }
    return GT_OK;
}

/* Leaves `a->is_undone` set if the run was a speculative run that failed, and then reports nothing.
 */
static gt_status run(attempt *a, gt_checks *checks, gt_report *report, gt_error *error) {
    const gt_launch *launch = a->launch;
    a->cpu->counter[0] = 0;
    a->grid.code->dynamic->size = launch->shape.shared_bytes;
    double started = gt_clock_now();
    a->grid.deadline = launch->timeout ? started + launch->timeout : 0;
    gt_fault ending;
    bool is_speculation = !a->is_undone && gt_speculate_is_worthwhile(checks, a->cpu->runners);
    if ((a->is_undone = is_speculation && !gt_speculate_run(checks, a->cpu->runners, &ending))) {
        gt_cpu_forget_lines(a->grid.code);
        return GT_OK;
    }
    if (!is_speculation)
        gt_scheduler_run(&a->grid, &ending);
    gt_cpu_note_lines(a->cpu, a->grid.code);
    report->seconds = gt_clock_now() - started;
    return gt_checks_report(checks, &ending, a->cpu->shared->window, report, error);
}

static gt_status run_checked(attempt *a, gt_report *report, gt_error *error) {
    GT_TRY(map_buffers(a, error));
    GT_TRY(bind_parameters(a, error));
    gt_status status;
    do {
        a->launch->runs += a->is_undone;
        GT_TRY(poison_outputs(a, error));
        gt_checks checks;
        status = gt_checks_start(&checks, a->launch, &a->grid, a->regions, error);
        if (status == GT_OK)
            status = run(a, &checks, report, error);
        gt_checks_end(&checks);
    } while (status == GT_OK && a->is_undone);
    return status;
}

gt_status gt_cpu_launch(gt_backend *backend, gt_launch *launch, gt_report *report,
                        gt_error *error) {
    gt_cpu *cpu = (gt_cpu *)backend;
    gt_cpu_kernel *kernel = gt_pointer_of(launch->kernel);
    attempt a = {cpu, launch,
                 .grid = {.shared_bytes = launch->shape.shared_bytes,
                          .heap = &cpu->heap,
                          .runners = cpu->runners,
                          .schedule = launch->sim.schedule}};
    memcpy(a.grid.blocks, launch->shape.grid, sizeof a.grid.blocks);
    memcpy(a.grid.threads, launch->shape.block, sizeof a.grid.threads);
    GT_TRY(gt_cpu_admit(cpu, kernel, &launch->shape, launch->synchronises_grid, launch->sim.code,
                        &a.grid, error));
    a.regions = gt_arena_allocate(&a.arena, launch->buffer_count * sizeof *a.regions);
    a.borrowed = gt_arena_allocate(&a.arena, launch->buffer_count * sizeof *a.borrowed);
    gt_status status =
        a.regions && a.borrowed ? run_checked(&a, report, error) : GT_FAIL_MEMORY(error);
    for (size_t i = 0; a.borrowed && i < launch->buffer_count; i++)
        gt_address_space_unmap(&cpu->memory, &a.borrowed[i]);
    gt_address_space_unmap(&cpu->memory, &a.workspace);
    gt_arena_free(&a.arena);
    return status;
}
