/* Runs a kernel between the two check kernels, and reports what they find. */
#include "backend/console.h"
#include "backend/shape.h"
#include "cuda/plan.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A field is reported as unwritten only when it has kept the fill pattern in runs that add up to
 * this many bytes. Two runs suffice for a deterministic kernel; the rest are for other kernels. */
enum { BYTES_OF_EVIDENCE = 8 };

typedef struct {
    gt_plan plan;
    gt_launch *launch;
    gt_cuda_kernel *kernel;
    gt_report *report;
    gt_kernel_node node;
} launch_state;

/* A launch from Python opts in to the size of cluster that it needs. */
static gt_status allow_cluster(gt_cuda *cuda, const gt_cuda_kernel *kernel, gt_shape shape,
                               gt_error *error) {
    GT_TRY(gt_shape_settle_cluster(&shape, kernel->clusters, (unsigned)cuda->limits.capability,
                                   error));
    if (gt_shape_volume(shape.cluster) <= GT_PORTABLE_CLUSTER_BLOCKS)
        return GT_OK;
    int result = cuda->driver.set_function_attribute(
        kernel->function, GT_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, true);
    return gt_cuda_check(cuda, result, "allow larger clusters", error);
}

gt_status gt_cuda_check_limits(gt_cuda *cuda, const gt_launch *launch, gt_error *error) {
    gt_cuda_kernel *kernel = gt_pointer_of(launch->kernel);
    const gt_shape *shape = &launch->shape;
    uint64_t threads = gt_shape_volume(shape->block);
    if (threads > (uint64_t)kernel->used.max_threads)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "a block of %" PRIu64 " threads is past this kernel's limit of %d, which "
                       "comes from its __launch_bounds__ or its %d registers a thread",
                       threads, kernel->used.max_threads, kernel->used.registers);
    GT_TRY(gt_shape_check_shared(shape, kernel->used.shared_bytes, cuda->limits.max_shared_bytes,
                                 error));
    if ((int)shape->shared_bytes > kernel->max_dynamic_shared_bytes) {
        int result = cuda->driver.set_function_attribute(
            kernel->function, GT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (int)shape->shared_bytes);
        GT_TRY(gt_cuda_check(cuda, result, "allow more shared memory", error));
        kernel->max_dynamic_shared_bytes = (int)shape->shared_bytes;
    }
    GT_TRY(allow_cluster(cuda, kernel, *shape, error));
    if (!launch->synchronises_grid)
        return GT_OK;
    int blocks = 0;
    int result =
        cuda->driver.resident_blocks(&blocks, kernel->function, (int)threads, shape->shared_bytes);
    GT_TRY(gt_cuda_check(cuda, result, "work out the kernel's occupancy", error));
    return gt_shape_check_resident(shape, (uint64_t)blocks * cuda->multiprocessors, error);
}

static gt_status bind_parameters(launch_state *a, gt_error *error) {
    gt_launch *launch = a->launch;
    void **parameters = gt_arena_allocate(&a->plan.arena, launch->slot_count * sizeof *parameters);
    if (!parameters)
        return GT_FAIL_MEMORY(error);
    a->node = (gt_kernel_node){a->kernel->function, .shared_bytes = launch->shape.shared_bytes,
                               .parameters = parameters};
    memcpy(a->node.grid, launch->shape.grid, sizeof a->node.grid);
    memcpy(a->node.block, launch->shape.block, sizeof a->node.block);
    for (size_t i = 0; i < launch->slot_count; i++) {
        const gt_slot *slot = &launch->slots[i];
        parameters[i] = &launch->parameter_bytes[slot->offset];
        if (slot->buffer != GT_NO_BUFFER)
            memcpy(parameters[i], &a->plan.jobs.items[slot->buffer].data, sizeof(uint64_t));
    }
    return GT_OK;
}

static int queue_kernel(const launch_state *a) {
    const gt_cuda *cuda = a->plan.cuda;
    const gt_shape *shape = &a->launch->shape;
    if (!shape->cluster[0])
        return gt_cuda_queue(cuda, &a->node, a->launch->synchronises_grid);
    gt_launch_attribute attributes[] = {{.id = GT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
                                        {.id = GT_CU_LAUNCH_ATTRIBUTE_COOPERATIVE}};
    memcpy(attributes[0].cluster, shape->cluster, sizeof shape->cluster);
    attributes[1].is_cooperative = a->launch->synchronises_grid;
    gt_launch_config config = {.shared_bytes = shape->shared_bytes, cuda->stream, attributes, 2};
    memcpy(config.grid, shape->grid, sizeof config.grid);
    memcpy(config.block, shape->block, sizeof config.block);
    return cuda->driver.launch_configured(&config, a->node.function, a->node.parameters, NULL);
}

/* `launch_result` receives the result of launching the user's kernel. */
static int queue_without_graph(const launch_state *a, int *launch_result) {
    const gt_cuda *cuda = a->plan.cuda;
    int result = gt_plan_queue(&a->plan, cuda->before);
    result = result ? result : gt_plan_copy_surfaces(&a->plan, true);
    result = result ? result : cuda->driver.record_event(cuda->kernel_started, cuda->stream);
    if (!result)
        result = *launch_result = queue_kernel(a);
    result = result ? result : cuda->driver.record_event(cuda->kernel_ended, cuda->stream);
    result = result ? result : gt_plan_copy_surfaces(&a->plan, false);
    return result ? result : gt_plan_queue(&a->plan, cuda->after);
}

/* Runs the kernel once, and reports a fault or any damage. */
static gt_status run(launch_state *a, gt_error *error) {
    gt_cuda *cuda = a->plan.cuda;
    const gt_driver *driver = &cuda->driver;
    gt_cuda_signals(cuda)->alarm = 0;
    int result = 0, launch_result = 0;
    if (a->launch->prints) {
        gt_console_clear(cuda->console.host);
        result = driver->fill_words(cuda->console_counter, 0, 2, cuda->stream);
    }
    bool by_graph = !result && gt_cuda_graph_queue(&a->plan, a->kernel, &a->node);
    result = result || by_graph ? result : queue_without_graph(a, &launch_result);
    if (gt_pool_trim_if_full(cuda, launch_result)) { /* for the kernel's stack or heap */
        launch_result = 0;
        result = queue_without_graph(a, &launch_result);
    }
    int outcome = driver->synchronise(cuda->stream);
    if (gt_cuda_findings_add_fault(&cuda->backend, outcome ? outcome : result, a->report))
        return GT_OK;
    if (gt_cuda_check(cuda, launch_result, "launch the kernel", error) != GT_OK)
        return GT_FAIL(error, GT_ERROR_LAUNCH, "%s", error->message);
    GT_TRY(gt_cuda_check(cuda, outcome ? outcome : result, "run the kernel", error));
    float milliseconds = 0;
    if (!by_graph)
        result = driver->elapsed_time(&milliseconds, cuda->kernel_started, cuda->kernel_ended);
    GT_TRY(gt_cuda_check(cuda, result, "time the kernel", error));
    /* A graph has no events, so the check kernels measure the time. */
    a->report->seconds = a->kernel->seconds =
        by_graph ? (double)MAX(gt_cuda_signals(cuda)->nanoseconds, 1) / 1e9 : milliseconds / 1e3;
    return gt_cuda_findings_add_damage(&a->plan, a->report, error);
}

/* Stops watching the outputs that proved to be written. Returns the size of the narrowest field
 * that is still in doubt, or 0 if none is. */
static uint32_t narrow_candidates(gt_plan *plan) {
    uint32_t narrowest = 0;
    for (size_t i = 0; gt_cuda_signals(plan->cuda)->alarm && i < plan->launch->buffer_count; i++) {
        gt_check_job *job = &plan->jobs.items[i];
        if (plan->counters[i][GT_COUNTER_UNWRITTEN].count == 0 || job->size == 0)
            job->element_size = 0;
        const gt_span *spans =
            (const gt_span *)(plan->cuda->shared->window + plan->launch->buffers[i].spans);
        uint32_t size = job->element_size;
        for (size_t field = 0; field < job->span_count; field++)
            size = MIN(size, spans[field].size);
        narrowest = size && (size < narrowest || !narrowest) ? size : narrowest;
    }
    return narrowest;
}

/* Records which fields the first run changed. This runs only if an output may be unwritten, so the
 * usual launch does not pay for it. */
static gt_status mark_written(launch_state *a, gt_error *error) {
    gt_cuda *cuda = a->plan.cuda;
    int result = 0;
    for (size_t i = 0; !result && i < a->launch->buffer_count; i++) {
        gt_check_job *job = &a->plan.jobs.items[i];
        if (!job->element_size)
            continue;
        uint64_t marks,
            size = job->size / job->element_size * (job->span_count ? job->span_count : 1);
        GT_TRY(gt_plan_allocate(&a->plan, size, &marks, error));
        job->written = marks;
        result = cuda->driver.fill_words(marks, 0, (size + 3) / 4, cuda->stream);
    }
    result = result ? result : gt_plan_queue(&a->plan, cuda->after);
    return gt_cuda_wait(cuda, result, "check the outputs", error);
}

static gt_status run_again(launch_state *a, unsigned fill, gt_error *error) {
    gt_plan_rewind(&a->plan, fill);
    atomic_fetch_add(&a->launch->runs, 1);
    return run(a, error);
}

/* An output that still holds its fill pattern may have been assigned that very value. So restore
 * all that the kernel can change, and run it again with other patterns. The caller sees only the
 * last run, which always uses GT_POISON: another pattern might act as zero in a sum that was never
 * cleared. */
static gt_status run_and_check_outputs(launch_state *a, gt_error *error) {
    GT_TRY(run(a, error));
    unsigned fill = GT_POISON;
    uint32_t runs = 1;
    for (uint32_t narrowest; !a->report->finding_count && (narrowest = narrow_candidates(&a->plan));
         runs++) {
        if (runs > 1 && runs * narrowest >= BYTES_OF_EVIDENCE) {
            gt_cuda_findings_add_unwritten(&a->plan, a->report);
            break;
        }
        if (runs == 1)
            GT_TRY(mark_written(a, error));
        fill = runs % 2 ? ~fill : fill * 0x9e3779b1;
        GT_TRY(run_again(a, fill, error));
    }
    return runs > 1 && !a->report->finding_count ? run_again(a, GT_POISON, error) : GT_OK;
}

static void mirror(void *to, const void *from, size_t size) {
    if (to != from)
        memcpy(to, from, size);
}

gt_status gt_cuda_launch(gt_backend *backend, gt_launch *launch, gt_report *report,
                         gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    launch_state a = {.plan = {.cuda = cuda, .launch = launch}, .launch = launch, .report = report};
    a.kernel = gt_pointer_of(launch->kernel);
    GT_TRY(gt_cuda_check_limits(cuda, launch, error));
    mirror(cuda->window.host, cuda->window.shared, launch->window_used);
    gt_status status = gt_plan_make(&a.plan, error);
    if (status == GT_OK)
        status = bind_parameters(&a, error);
    if (status == GT_OK)
        status = run_and_check_outputs(&a, error);
    mirror(cuda->window.shared, cuda->window.host, launch->window_used);
    if (launch->prints)
        mirror(cuda->console.shared, cuda->console.host, gt_console_used(cuda->console.host));
    gt_plan_free(&a.plan);
    return status;
}
