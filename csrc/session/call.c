#include "session/call.h"

#include "backend/console.h"
#include "worker/staging.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Up to this size, one thread's copy into the window beats waking the others for the ring. */
enum { LARGEST_IN_WINDOW = 512 << 10, WINDOW_ALIGNMENT = 256 };

/* For a backend that stops a late kernel itself: to decode it first, and to say where it was. */
static const double SECONDS_TO_STOP = 20;

static gt_status check_shape(const gt_device *device, const gt_shape *shape, gt_error *error) {
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        bool block_fits = shape->block[axis] <= device->max_block[axis];
        if (!block_fits || shape->grid[axis] > device->max_grid[axis])
            return GT_FAIL(error, GT_ERROR_LAUNCH,
                           "%s of %u %s in %c is past the device's limit of %u",
                           block_fits ? "a grid" : "a block",
                           block_fits ? shape->grid[axis] : shape->block[axis],
                           block_fits ? "blocks" : "threads", "xyz"[axis],
                           block_fits ? device->max_grid[axis] : device->max_block[axis]);
        threads *= shape->block[axis];
    }
    if (threads > device->max_threads)
        return GT_FAIL(
            error, GT_ERROR_LAUNCH,
            "a block of %" PRIu64 " threads (%u x %u x %u) is past the device's limit of %u",
            threads, shape->block[0], shape->block[1], shape->block[2], device->max_threads);
    return GT_OK;
}

static gt_status check_call(const gt_session *session, const gt_call *call, gt_error *error) {
    const gt_kernel *kernel = call->kernel;
    if (kernel->parameters.count > GT_MAX_PARAMETERS ||
        kernel->parameters_size > GT_MAX_PARAMETER_BYTES || call->operands.count > GT_MAX_BUFFERS ||
        kernel->variables.count > GT_MAX_VARIABLES)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "a launch is limited to %d parameters, %d arrays and %d variables",
                       GT_MAX_PARAMETERS, GT_MAX_BUFFERS, GT_MAX_VARIABLES);
    for (size_t i = 0; i < call->operands.count; i++) {
        const gt_operand *operand = &call->operands.items[i];
        if (!operand->array)
            continue;
        if (operand->array->session != session)
            return GT_FAIL(error, GT_ERROR_ARGUMENT,
                           "the DeviceArray for '%s' is on %s device %d, but this call runs on %s "
                           "device %d. Pass to_device(array.to_host())",
                           operand->name, operand->array->session->backend,
                           operand->array->session->index, session->backend, session->index);
        if (gt_array_check(operand->array, "it", error) != GT_OK) {
            gt_status status = error->status;
            return GT_FAIL(error, status, "the DeviceArray for '%s' cannot be used: %s",
                           operand->name, error->message);
        }
    }
    return GT_OK;
}

static gt_status prepare_code(gt_module *module, const gt_call *call, gt_instance **instance,
                              gt_error *error) {
    gt_session *session = module->session;
    const gt_interface *interface = &call->build->interface;
    const gt_kernel *kernel = call->kernel;
    size_t index = (size_t)(kernel - interface->kernels.items);
    GT_TRY(gt_instance_load_support(session, error));
    GT_TRY(gt_instance_get(session, call->build, module, instance, error));
    GT_TRY(gt_instance_find_kernel(session, *instance, index, error));
    gt_launch *launch = &session->client.channel->launch;
    launch->kernel = (*instance)->kernels[index];
    launch->variable_count = 0;
    for (size_t i = 0; i < kernel->variables.count; i++) {
        size_t which = kernel->variables.items[i];
        GT_TRY(gt_module_refresh(module, *instance, which, error));
        gt_range range = {(*instance)->variables[which].address,
                          interface->variables.items[which].size};
        if (range.address && !interface->variables.items[which].in_constant_memory)
            launch->variables[launch->variable_count++] = range;
    }
    return GT_OK;
}

static void mark_variables(gt_module *module, const gt_call *call, gt_instance *instance) {
    for (size_t i = 0; i < call->kernel->variables.count; i++) {
        size_t which = call->kernel->variables.items[i];
        if (instance->variables[which].address &&
            !call->build->interface.variables.items[which].in_constant_memory)
            gt_module_mark_changed(module, instance, which);
    }
}

/* Returns the offset, or 0 if there is no room. */
static uint32_t claim_window(gt_launch *launch, uint64_t size) {
    uint32_t offset = launch->window_used;
    if (size > GT_WINDOW_SIZE - offset)
        return 0;
    launch->window_used +=
        ((uint32_t)size + WINDOW_ALIGNMENT - 1) / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT;
    return offset;
}

static gt_status describe_operand(gt_channel *channel, const gt_operand *operand, gt_buffer *buffer,
                                  gt_error *error) {
    *buffer = (gt_buffer){.allocation = operand->array ? operand->array->allocation.handle : 0,
                          .offset = operand->offset,
                          .size = operand->size,
                          .element_size = operand->element_size,
                          .span_count = operand->span_count,
                          .is_const = operand->is_const,
                          .is_output = operand->is_output};
    if (operand->span_count == 0)
        return GT_OK;
    buffer->spans = claim_window(&channel->launch, operand->span_count * sizeof(gt_span));
    if (!buffer->spans && !operand->is_output) {
        buffer->element_size = buffer->span_count = 0; /* nothing is then asked of its fields */
        return GT_OK;
    }
    if (!buffer->spans)
        return GT_FAIL(
            error, GT_ERROR_LAUNCH,
            "the elements of the Out for '%s' have too many fields to check: pass an array",
            operand->name);
    memcpy(channel->shared.window + buffer->spans, operand->spans,
           operand->span_count * sizeof(gt_span));
    return GT_OK;
}

static gt_status copy_in(gt_session *session, gt_operand *operand, gt_buffer *buffer,
                         gt_error *error) {
    gt_channel *channel = session->client.channel;
    if (operand->size <= LARGEST_IN_WINDOW &&
        (buffer->offset = claim_window(&channel->launch, operand->size))) {
        if (!operand->is_output)
            gt_strided_gather(&operand->source, 0, operand->size,
                              channel->shared.window + buffer->offset);
        return GT_OK;
    }
    GT_TRY(gt_array_create(session, operand->size, GT_CONTENTS_ANY, &operand->temporary, error));
    buffer->allocation = operand->temporary->allocation.handle;
    return operand->is_output
               ? GT_OK
               : gt_array_write(operand->temporary, 0, &operand->source, operand->size, error);
}

static gt_status copy_out(gt_session *session, const gt_operand *operand, const gt_buffer *buffer,
                          gt_error *error) {
    if (!operand->sink)
        return GT_OK;
    if (operand->temporary)
        return gt_array_read(operand->temporary, 0, operand->sink, operand->size, error);
    memcpy(operand->sink, session->client.channel->shared.window + buffer->offset, operand->size);
    return GT_OK;
}

static gt_status prepare_memory(gt_session *session, gt_call *call, gt_error *error) {
    gt_channel *channel = session->client.channel;
    gt_launch *launch = &channel->launch;
    launch->window_used = GT_WINDOW_RESERVED;
    launch->argument_count = launch->buffer_count = (uint32_t)call->operands.count;
    for (size_t i = 0; i < call->operands.count; i++)
        GT_TRY(describe_operand(channel, &call->operands.items[i], &launch->buffers[i], error));
    for (size_t i = 0; i < call->operands.count; i++)
        if (!call->operands.items[i].array)
            GT_TRY(copy_in(session, &call->operands.items[i], &launch->buffers[i], error));
    const gt_array *array = call->kernel->follows_pointers ? session->held.exposed : NULL;
    for (; array && launch->buffer_count < GT_MAX_BUFFERS; array = array->next_exposed)
        launch->buffers[launch->buffer_count++] = (gt_buffer){
            .allocation = array->allocation.handle, .size = array->size, .element_size = 4};
    launch->reaches_any_allocation = call->kernel->follows_pointers || session->held.exposed;
    return GT_OK;
}

static void describe_call(const gt_call *call, gt_launch *launch) {
    const gt_kernel *kernel = call->kernel;
    launch->shape = call->shape;
    launch->checks = call->checks;
    launch->timeout = call->timeout;
    launch->prints = kernel->prints;
    launch->uses_heap = kernel->uses_heap;
    launch->synchronises_grid = kernel->synchronises_grid;
    launch->runs = 0;
    launch->slot_count = (uint32_t)kernel->parameters.count;
    for (size_t i = 0; i < kernel->parameters.count; i++)
        launch->slots[i] = (gt_slot){kernel->parameters.items[i].offset, call->operand_of[i]};
    memcpy(launch->parameter_bytes, call->parameter_bytes, kernel->parameters_size);
}

static gt_status launch(gt_session *session, const gt_call *call, gt_outcome *outcome,
                        gt_error *error) {
    gt_client *client = &session->client;
    gt_channel *channel = client->channel;
    describe_call(call, &channel->launch);
    gt_client_send(client, (gt_request){.kind = GT_REQUEST_LAUNCH});
    double patience = call->timeout;
    if (patience && session->device.stops_late_kernels)
        patience += SECONDS_TO_STOP;
    gt_status status = gt_client_receive(client, patience, session->interrupt, error);
    if (call->kernel->prints) {
        outcome->printed_all = gt_console_format(channel->shared.console, &outcome->printed);
        if (!client->is_spent)
            gt_console_clear(channel->shared.console);
    }
    if (client->timed_out) {
        gt_finding *finding = gt_report_add(&outcome->report, GT_FINDING_TIMEOUT);
        snprintf(finding->detail, sizeof finding->detail, GT_TIMEOUT_DETAIL, call->timeout);
        return GT_OK;
    }
    GT_TRY(status);
    const gt_report *report = &channel->report;
    outcome->report.seconds = report->seconds;
    outcome->report.finding_count = report->finding_count;
    memcpy(outcome->report.findings, report->findings, report->finding_count * sizeof(gt_finding));
    return GT_OK;
}

static gt_status run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error) {
    gt_session *session = module->session;
    gt_instance *instance;
    GT_TRY(check_call(session, call, error));
    GT_TRY(gt_session_connect(session, error));
    GT_TRY(check_shape(&session->device, &call->shape, error));
    GT_TRY(prepare_code(module, call, &instance, error));
    GT_TRY(prepare_memory(session, call, error));
    GT_TRY(launch(session, call, outcome, error));
    /* What a kernel did to the variables before it took the worker down is undone, not lost. */
    if (!session->client.is_spent)
        mark_variables(module, call, instance);
    const gt_buffer *buffers = session->client.channel->launch.buffers;
    for (size_t i = 0; !outcome->report.finding_count && i < call->operands.count; i++)
        GT_TRY(copy_out(session, &call->operands.items[i], &buffers[i], error));
    return outcome->printed.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_call_run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error) {
    outcome->printed = (gt_text){0};
    outcome->printed_all = true;
    outcome->report.seconds = 0;
    outcome->report.finding_count = 0;
    gt_status status = run(module, call, outcome, error);
    for (size_t i = 0; i < call->operands.count; i++)
        if (call->operands.items[i].temporary)
            gt_array_discard(call->operands.items[i].temporary);
    return status;
}
