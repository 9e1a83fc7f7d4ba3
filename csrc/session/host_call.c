#include "session/host_call.h"

#include "session/marshal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_ALIGNMENT = 16, MOST_ALIGNMENT = 256 };

/* The worker stops late code itself, and may take this long to tidy up. */
static const double SECONDS_TO_TIDY = 15;

typedef struct {
    gt_module *module;
    gt_session *session;
    gt_call *call;
    gt_outcome *outcome;
    gt_instance *instance;
    gt_arena arena;
    uint64_t *offsets;   /* in the channel's file, of each operand that is host memory */
    uint64_t start, end; /* of the parcel, in that file */
    char *parcel;
    char **lent; /* the bytes that each of the function's variables had before the call */
} visit;

static uint64_t round_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

/* Each array ends as near to the end of a page as its alignment allows; see host/arguments.h. */
static gt_status pack_parcel(visit *v, gt_error *error) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    const gt_operand *operands = v->call->operands.items;
    size_t count = v->call->operands.count;
    if (!(v->offsets = gt_arena_allocate(&v->arena, (count + 1) * sizeof *v->offsets)))
        return GT_FAIL_MEMORY(error);
    v->start = v->end = round_up(sizeof(gt_channel), page);
    for (size_t i = 0; i < count; i++) {
        uint32_t sizes = operands[i].element_size | MOST_ALIGNMENT, natural = sizes & -sizes;
        uint64_t size =
            round_up(operands[i].size, natural < LEAST_ALIGNMENT ? LEAST_ALIGNMENT : natural);
        v->end += operands[i].array ? 0 : round_up(size, page);
        v->offsets[i] = v->end - size;
    }
    int file = v->session->client.memory;
    if (v->end == v->start)
        return GT_OK;
    void *parcel = ftruncate(file, (off_t)v->end) != 0
                       ? MAP_FAILED
                       : mmap(NULL, v->end - v->start, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_POPULATE, file, (off_t)v->start);
    if (parcel == MAP_FAILED)
        return GT_FAIL(error, GT_ERROR_LAUNCH,
                       "out of memory: the host has no room for the arguments (%s)",
                       strerror(errno));
    v->parcel = parcel;
    for (size_t i = 0; i < count; i++)
        if (!operands[i].array && !operands[i].is_output && operands[i].size)
            gt_strided_gather(&operands[i].source, 0, operands[i].size,
                              v->parcel + (v->offsets[i] - v->start));
    return GT_OK;
}

static bool read_exactly(int file, char *bytes, uint64_t size, uint64_t offset) {
    for (ssize_t got; size; bytes += got, size -= (uint64_t)got, offset += (uint64_t)got)
        if ((got = pread(file, bytes, size, (off_t)offset)) <= 0)
            return false;
    return true;
}

static gt_status unpack_parcel(visit *v, gt_error *error) {
    for (size_t i = 0; i < v->call->operands.count; i++) {
        const gt_operand *operand = &v->call->operands.items[i];
        if (operand->sink && operand->size)
            memcpy(operand->sink, v->parcel + (v->offsets[i] - v->start), operand->size);
    }
    const gt_report *sent = &v->session->client.channel->report;
    gt_report *kept = &v->outcome->report;
    while (kept->host_result_count < sent->host_result_count) {
        const gt_host_result *host_result = &sent->host_results[kept->host_result_count];
        GT_TRY(gt_session_need_room(v->session, 2 * host_result->size, error));
        char *bytes = v->outcome->host_results[kept->host_result_count] =
            malloc(host_result->size + 1);
        kept->host_results[kept->host_result_count++] = *host_result;
        if (!bytes ||
            !read_exactly(v->session->client.memory, bytes, host_result->size, host_result->offset))
            return GT_FAIL_MEMORY(error);
    }
    return GT_OK;
}

static gt_status describe_step(visit *v, gt_host_step step, gt_error *error) {
    gt_channel *channel = v->session->client.channel;
    gt_launch *launch = &channel->launch;
    gt_call call = *v->call;
    call.operands.count = step == GT_HOST_CALL ? call.operands.count : 0;
    GT_TRY(gt_marshal_buffers(v->session, &call, error));
    for (size_t i = 0; i < call.operands.count; i++)
        if (!call.operands.items[i].array)
            launch->buffers[i].offset = v->offsets[i];
    gt_marshal_parameters(&call, launch);
    launch->slot_count = step == GT_HOST_CALL ? launch->slot_count : 0;
    launch->variable_count = 0;
    launch->kernel = v->instance->handle;
    launch->host = (gt_host_call){step, call.is_program,
                                  .environment = gt_marshal_claim(launch, call.environment.size)};
    if (!launch->host.environment)
        return GT_FAIL(error, GT_ERROR_LAUNCH, "the environment is past the limit of 4 MiB");
    memcpy(channel->shared.window + launch->host.environment, call.environment.data,
           call.environment.size);
    snprintf(launch->host.symbol, sizeof launch->host.symbol, "%s", call.kernel->symbol);
    return GT_OK;
}

/* Adds to the outcome's findings. */
static gt_status take_step(visit *v, gt_host_step step, gt_error *error) {
    gt_client *client = &v->session->client;
    gt_report *kept = &v->outcome->report;
    GT_TRY(describe_step(v, step, error));
    gt_client_send(client, (gt_request){.kind = GT_REQUEST_HOST_STEP});
    double timeout = v->call->timeout;
    gt_status status =
        gt_client_receive(client, timeout ? timeout + GT_SECONDS_TO_STOP + SECONDS_TO_TIDY : 0,
                          v->session->interrupt, error);
    if (client->timed_out) {
        gt_marshal_add_timeout(v->call, kept)->is_by_host = true;
    } else if (*client->death) {
        gt_finding *finding = gt_report_add(kept, GT_CAUSE_CRASH);
        finding->is_by_host = true;
        snprintf(finding->detail, sizeof finding->detail, "%s", client->death);
    } else {
        GT_TRY(status);
        const gt_report *sent = &client->channel->report;
        for (uint32_t i = 0; i < sent->finding_count; i++)
            *gt_report_add(kept, sent->findings[i].cause) = sent->findings[i];
        kept->seconds = step == GT_HOST_CALL ? sent->seconds : kept->seconds;
        v->outcome->printed_all &= !sent->has_lost_output;
    }
    return GT_OK;
}

static gt_status lend_variables(visit *v, gt_error *error) {
    const gt_kernel *function = v->call->kernel;
    v->lent = gt_arena_allocate(&v->arena, (function->variables.count + 1) * sizeof *v->lent);
    for (size_t i = 0; v->lent && i < function->variables.count; i++)
        GT_TRY(gt_module_lend(v->module, v->instance, function->variables.items[i], &v->arena,
                              &v->lent[i], error));
    return v->lent ? GT_OK : GT_FAIL_MEMORY(error);
}

static gt_status take_back_variables(visit *v, gt_error *error) {
    const gt_kernel *function = v->call->kernel;
    for (size_t i = 0; !v->session->client.is_spent && i < function->variables.count; i++)
        GT_TRY(gt_module_take_back(v->module, v->instance, function->variables.items[i], v->lent[i],
                                   &v->arena, error));
    return GT_OK;
}

static bool can_go_on(const visit *v) {
    return !v->session->client.is_spent && !gt_report_has_failed(&v->outcome->report);
}

static gt_status call_function(visit *v, const void *owner, gt_error *error) {
    uint64_t generation = v->session->generation;
    GT_TRY(gt_instance_get_library(v->session, v->call->build, owner, &v->instance, error));
    if (v->session->generation != generation) /* the arrays went with the old worker */
        GT_TRY(gt_marshal_check(v->session, v->call, error));
    GT_TRY(gt_instance_load_support(v->session, error));
    if (!v->instance->is_open)
        GT_TRY(take_step(v, GT_HOST_OPEN, error));
    v->instance->is_open = true;
    if (!can_go_on(v))
        return GT_OK;
    GT_TRY(lend_variables(v, error));
    GT_TRY(pack_parcel(v, error));
    GT_TRY(take_step(v, GT_HOST_CALL, error));
    if (!gt_report_has_failed(&v->outcome->report))
        GT_TRY(unpack_parcel(v, error));
    GT_TRY(take_back_variables(v, error));
    return v->call->is_program && can_go_on(v) ? take_step(v, GT_HOST_CLOSE, error) : GT_OK;
}

/* The worker's two outputs are one file, whose position the two processes share. */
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

/* Each run of a program has a copy of the library to itself, and so starts afresh. */
gt_status gt_host_call_run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error) {
    gt_session *session = module->session;
    visit v = {module, session, call, .outcome = outcome};
    clear_output(session->client.output);
    gt_status status = call_function(&v, call->is_program ? (void *)call : module, error);
    collect_output(session->client.output, outcome);
    if (v.parcel)
        munmap(v.parcel, v.end - v.start);
    if (ftruncate(session->client.memory, sizeof(gt_channel)) != 0)
        session->client.is_spent = true;
    if (call->is_program)
        gt_instance_drop_owned(session, call);
    gt_arena_free(&v.arena);
    return status == GT_OK && outcome->printed.failed ? GT_FAIL_MEMORY(error) : status;
}
