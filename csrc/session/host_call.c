/* One call of a host function. */
#include "session/host_variables.h"
#include "session/marshal.h"
#include "session/operands.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { LEAST_ALIGNMENT = 16, MOST_ALIGNMENT = 256 };

/* The worker enforces the timeout itself, and may then need this long to clean up. */
static const double SECONDS_TO_CLEAN_UP = 15;

typedef struct {
    gt_module *module;
    gt_session *session;
    gt_call *call;
    gt_outcome *outcome;
    gt_instance *instance, *beside;
    gt_arena arena;
    uint64_t start, end; /* of the argument area, in the channel's file */
    char *argument_area;
    gt_limits program_limits; /* each run of main starts with the defaults */
} host_call;

/* Each array ends as near to the end of a page as its alignment allows; see host/arguments.h. */
static gt_status write_arguments(host_call *h, gt_error *error) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    h->start = h->end = roundup(sizeof(gt_channel), page);
    GT_EACH_ITEM (gt_operand, operand, h->call->operands) {
        if (operand->array || operand->temporary)
            continue;
        uint32_t sizes = operand->element_size | MOST_ALIGNMENT, natural = sizes & -sizes;
        uint64_t alignment = MAX(natural, LEAST_ALIGNMENT);
        uint64_t size = roundup(operand->size, alignment);
        h->end += roundup(size, page);
        operand->offset = h->end - size;
    }
    int file = h->session->client.memory;
    if (h->end == h->start)
        return GT_OK;
    void *argument_area = ftruncate(file, (off_t)h->end) != 0
                              ? MAP_FAILED
                              : mmap(NULL, h->end - h->start, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_POPULATE, file, (off_t)h->start);
    if (argument_area == MAP_FAILED)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "out of memory: the host has no room for the arguments (%s)",
                       strerror(errno));
    h->argument_area = argument_area;
    GT_EACH_ITEM (const gt_operand, operand, h->call->operands)
        if (!operand->array && !operand->temporary && !operand->is_output && operand->size)
            gt_strided_gather(&operand->source, 0, operand->size,
                              h->argument_area + (operand->offset - h->start));
    return GT_OK;
}

static bool read_exactly(int file, char *bytes, uint64_t size, uint64_t offset) {
    for (ssize_t got; size; bytes += got, size -= (uint64_t)got, offset += (uint64_t)got)
        if ((got = pread(file, bytes, size, (off_t)offset)) <= 0)
            return false;
    return true;
}

static gt_status read_results(host_call *h, gt_error *error) {
    GT_EACH_ITEM (const gt_operand, operand, h->call->operands)
        if (operand->temporary)
            GT_TRY(gt_operand_download(operand, error));
        else if (operand->sink && operand->size)
            memcpy(operand->sink, h->argument_area + (operand->offset - h->start), operand->size);
    const gt_report *received = &h->session->client.channel->report;
    gt_report *kept = &h->outcome->report;
    while (kept->host_result_count < received->host_result_count) {
        gt_host_result result = received->host_results[kept->host_result_count];
        GT_TRY(gt_session_reserve_memory(h->session, 2 * result.size, error));
        char *bytes = h->outcome->host_results[kept->host_result_count] = malloc(result.size + 1);
        kept->host_results[kept->host_result_count++] = result;
        if (!bytes || !read_exactly(h->session->client.memory, bytes, result.size, result.offset))
            return GT_FAIL_MEMORY(error);
    }
    return GT_OK;
}

static gt_status describe_step(host_call *h, gt_host_step step, gt_error *error) {
    gt_channel *channel = h->session->client.channel;
    gt_launch *launch = &channel->launch;
    gt_call call = *h->call;
    call.operands.count = step == GT_HOST_CALL ? call.operands.count : 0;
    GT_TRY(gt_marshal_call(h->session, &call, error));
    launch->slot_count = step == GT_HOST_CALL ? launch->slot_count : 0;
    launch->variable_count = 0;
    launch->kernel = h->instance->handle;
    launch->beside = h->beside ? h->beside->handle : 0;
    launch->host = (gt_host_call){
        step, call.is_program, .environment = gt_marshal_allocate(launch, call.environment.size)};
    if (step == GT_HOST_CALL)
        launch->host.objects = call.objects;
    launch->host.objects.reports_leaks &= !h->module->may_keep_pointers;
    if (!launch->host.environment)
        return GT_FAIL(error, GT_ERROR_LAUNCH, "the environment is past the limit of 4 MiB");
    memcpy(channel->shared.window + launch->host.environment, call.environment.data,
           call.environment.size);
    snprintf(launch->host.symbol, sizeof launch->host.symbol, "%s", call.kernel->symbol);
    return GT_OK;
}

/* Adds to the outcome's findings. */
static gt_status run_step(host_call *h, gt_host_step step, gt_error *error) {
    gt_client *client = &h->session->client;
    gt_report *kept = &h->outcome->report;
    GT_TRY(describe_step(h, step, error));
    gt_limits *limits = h->call->is_program ? &h->program_limits : &h->module->limits;
    client->channel->launch.limits = *limits;
    gt_client_send(client, (gt_request){.kind = GT_REQUEST_HOST_STEP});
    double timeout = h->call->timeout;
    gt_status status = gt_client_receive(
        client, timeout ? timeout + GT_SECONDS_TO_STOP + SECONDS_TO_CLEAN_UP : 0, error);
    if (client->timed_out || *client->exit_reason) {
        gt_finding *finding =
            gt_report_add(kept, client->timed_out ? GT_CAUSE_TIMEOUT : GT_CAUSE_CRASH);
        finding->is_by_host = true;
        snprintf(finding->detail, sizeof finding->detail, "%s", client->exit_reason);
        return GT_OK;
    }
    GT_TRY(status);
    *limits = client->channel->launch.limits;
    const gt_report *received = &client->channel->report;
    gt_report_append(kept, received);
    kept->seconds = step == GT_HOST_CALL ? received->seconds : kept->seconds;
    h->outcome->printed_all &= !received->has_lost_output;
    return GT_OK;
}

static bool can_continue(const host_call *h) {
    return !h->session->client.must_stop && !gt_report_has_failed(&h->outcome->report);
}

static gt_status call_function(host_call *h, const void *owner, gt_error *error) {
    uint64_t generation = h->session->generation;
    GT_TRY(gt_instance_get(h->session, h->call->build, owner, GT_INSTANCE_HOST_LIBRARY,
                           &h->instance, error));
    if (h->session->generation != generation) /* a new worker lacks the old one's arrays */
        GT_TRY(gt_marshal_check(h->session, h->call, error));
    GT_TRY(gt_instance_load_support(h->session, error));
    GT_TRY(gt_marshal_load_beside(h->session, h->call, &h->beside, error));
    if (!h->instance->is_open)
        GT_TRY(run_step(h, GT_HOST_OPEN, error));
    h->instance->is_open = true;
    if (!can_continue(h))
        return GT_OK;
    h->outcome->generation = h->session->generation + 1;
    if (h->call->shares_variables && !h->call->is_program)
        GT_TRY(gt_host_variables_bring(h->module, h->instance, error));
    GT_TRY(gt_module_before_host_call(h->module, h->instance, h->call->kernel, &h->arena, error));
    GT_TRY(gt_operands_prepare(h->session, h->call, error));
    GT_TRY(write_arguments(h, error));
    GT_TRY(run_step(h, GT_HOST_CALL, error));
    if (!gt_report_has_failed(&h->outcome->report))
        GT_TRY(read_results(h, error));
    GT_TRY(gt_module_after_host_call(h->module, h->instance, h->call->kernel, &h->arena, error));
    return h->call->is_program && can_continue(h) ? run_step(h, GT_HOST_CLOSE, error) : GT_OK;
}

/* The worker's stdout and stderr are one file, whose position both processes share. */
static void clear_output(int file) {
    if (ftruncate(file, 0) == 0)
        lseek(file, 0, SEEK_SET);
}

static void collect_output(int file, gt_outcome *outcome) {
    char piece[1 << 14];
    for (ssize_t size;
         (size = pread(file, piece, sizeof piece, (off_t)outcome->printed.size)) > 0;) {
        if (outcome->printed.size >= GT_LONGEST_OUTPUT || outcome->printed.failed) {
            outcome->printed_all = false;
            break;
        }
        gt_text_append(&outcome->printed, piece, (size_t)size);
    }
    clear_output(file);
}

/* Each run of main loads its own copy of the library, so that its globals start afresh. */
gt_status gt_host_call_run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error) {
    gt_session *session = module->session;
    host_call h = {module, session, call, .outcome = outcome};
    clear_output(session->client.output);
    gt_status status = call_function(&h, call->is_program ? (void *)call : module, error);
    collect_output(session->client.output, outcome);
    if (h.argument_area)
        munmap(h.argument_area, h.end - h.start);
    if (ftruncate(session->client.memory, sizeof(gt_channel)) != 0)
        session->client.must_stop = true;
    if (call->is_program)
        gt_instance_drop(session, call, 0);
    gt_arena_free(&h.arena);
    return status == GT_OK && outcome->printed.failed ? GT_FAIL_MEMORY(error) : status;
}
