#include "compile/builder_client.h"

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/message.h"
#include "base/process.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_VARIABLE "GPUTEST_COMPILE_TIMEOUT"

enum { MAX_BUILDERS = 8, DEFAULT_TIMEOUT = 1200, MILLISECONDS_BETWEEN_CHECKS = 20 };

typedef struct {
    atomic_bool is_taken;
    pid_t process; /* 0 if there is none. Its process group includes the compilers that it runs */
    int socket, output;
} builder;

static builder builders[MAX_BUILDERS];

/* Held while a builder's descriptors open or close, so that a forked child knows them all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void close_descriptors(builder *b) {
    gt_file_close_if_open(b->socket);
    gt_file_close_if_open(b->output);
    b->process = 0;
}

static void forget_after_fork(void) {
    for (builder *b = builders; b < builders + MAX_BUILDERS; b++) {
        if (b->process)
            close_descriptors(b);
        b->is_taken = false;
    }
    drop_lock();
}

static void watch_forks(void) {
    pthread_atfork(take_lock, drop_lock, forget_after_fork);
}

static gt_status start(builder *b, const gt_toolkit *toolkit, gt_error *error) {
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%s/../_builder", toolkit->support_folder);
    int ends[2] = {-1, -1};
    take_lock();
    b->output = gt_file_move_above_stdio(memfd_create("gputest-output", MFD_CLOEXEC));
    bool is_ready = b->output >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    b->socket = gt_file_move_above_stdio(ends[0]);
    gt_command command = {.arguments = (const char *[]){program, NULL},
                          .descriptors = (int[]){ends[1], b->output, b->output},
                          .descriptor_count = 3,
                          .detached = true};
    gt_status status =
        is_ready && b->socket >= 0
            ? gt_process_start(&command, &b->process, error)
            : GT_FAIL(error, GT_ERROR_BACKEND, "could not start the compiler: %s", strerror(errno));
    gt_file_close_if_open(ends[1]);
    if (status != GT_OK)
        close_descriptors(b);
    drop_lock();
    return status;
}

static void stop(builder *b) {
    gt_process_stop(b->process);
    take_lock();
    close_descriptors(b);
    drop_lock();
}

/* The first is preferred, as it has the precompiled headers. NULL if interrupted. */
static builder *acquire_builder(const gt_interrupt *interrupt) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    do {
        for (builder *b = builders; b < builders + MAX_BUILDERS; b++)
            if (!atomic_exchange(&b->is_taken, true))
                return b;
        poll(NULL, 0, MILLISECONDS_BETWEEN_CHECKS);
    } while (!interrupt->should_stop(interrupt->context));
    return NULL;
}

/* nvcc puts temporary paths in shell commands, so a TMPDIR with special characters is not used. */
static void name_scratch_folder(const gt_text *environment, char path[PATH_MAX]) {
    static atomic_uint made;
    char parent[PATH_MAX];
    if (!realpath(gt_environment_find(environment->data, "TMPDIR"), parent) ||
        strpbrk(parent, GT_SHELL_CHARACTERS GT_SHELL_QUOTES))
        snprintf(parent, sizeof parent, "/tmp");
    double unique[] = {getpid(), atomic_fetch_add(&made, 1), gt_clock_now(),
                       (double)(uintptr_t)&made};
    snprintf(path, PATH_MAX, "%.*s/gputest-%016" PRIx64, PATH_MAX - 32, parent,
             gt_hash_bytes(unique, sizeof unique).low);
}

/* A builder's socket closes a moment before its exit status is available. */
static gt_status report_exit(const builder *b, const char *label, gt_error *error) {
    gt_exit_info exit_info;
    double deadline = gt_clock_now() + GT_SECONDS_TO_DIE;
    while (!gt_process_has_ended(b->process, b->output, &exit_info))
        if (poll(NULL, 0, 1) == 0 && gt_clock_now() > deadline)
            return GT_FAIL(error, GT_ERROR_BACKEND, "the compiler's process stopped answering");
    kill(-b->process, SIGKILL); /* its compilers, even if it has been reaped */
    const char *heading = *exit_info.printed ? ". It printed:\n" : "";
    if (!exit_info.has_crashed)
        return GT_FAIL(error, GT_ERROR_BACKEND,
                       "the compiler's process died (%s). The next call starts a new one%s%s",
                       exit_info.cause, heading, exit_info.printed);
    return GT_FAIL(error, GT_ERROR_COMPILE,
                   "%s: the compiler crashed (%s), which it does when it runs out of stack or "
                   "memory. Look for brackets or expressions nested thousands deep, a macro or a "
                   "template that multiplies itself, or a huge initialised array%s%s",
                   label, exit_info.cause, heading, exit_info.printed);
}

typedef struct {
    const char *label;
    long seconds;
    char scratch[PATH_MAX];
    const gt_text *environment;
    const gt_build_caller *caller;
    gt_text request, message, *artifact;
    gt_build_failure *failure;
} exchange;

static gt_status await_message(const builder *b, const exchange *e, gt_error *error) {
    const gt_interrupt *interrupt = &e->caller->interrupt;
    double deadline = gt_clock_now() + (double)e->seconds;
    while (poll(&(struct pollfd){b->socket, POLLIN, 0}, 1, MILLISECONDS_BETWEEN_CHECKS) <= 0) {
        if (gt_clock_now() > deadline)
            return GT_FAIL(
                error, GT_ERROR_COMPILE,
                "%s: the compiler was stopped after %g s. Look for a macro, a template "
                "or an unrolled loop that multiplies the code, or raise " TIMEOUT_VARIABLE,
                e->label, (double)e->seconds);
        if (interrupt->should_stop(interrupt->context))
            return GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted");
    }
    return GT_OK;
}

/* After a failure, the caller must stop the builder. */
static gt_status send_and_receive(const builder *b, exchange *e, gt_error *error) {
    if (!gt_message_send(b->socket, e->scratch, strlen(e->scratch)) ||
        !gt_message_send(b->socket, e->environment->data, e->environment->size) ||
        !gt_message_send(b->socket, e->request.data, e->request.size))
        return report_exit(b, e->label, error);
    bool is_received;
    do {
        GT_TRY(await_message(b, e, error));
        gt_text_free(&e->message);
        is_received = gt_message_receive(b->socket, &e->message);
        if (is_received && e->message.size == sizeof(gt_build_progress))
            e->caller->advance(e->caller->interrupt.context,
                               *(const gt_build_progress *)e->message.data);
    } while (is_received && e->message.size != sizeof(gt_build_outcome));
    if (is_received && gt_message_receive(b->socket, &e->failure->log) &&
        gt_message_receive(b->socket, &e->failure->undefined) &&
        gt_message_receive(b->socket, e->artifact))
        return GT_OK;
    return errno == ENOMEM ? GT_FAIL_MEMORY(error) : report_exit(b, e->label, error);
}

static gt_status run_exchange(builder *b, const gt_toolkit *toolkit, exchange *e, gt_error *error) {
    if (b->process && gt_process_has_ended(b->process, -1, NULL))
        stop(b);
    if (!b->process)
        GT_TRY(start(b, toolkit, error));
    gt_status status = send_and_receive(b, e, error);
    if (status == GT_OK) {
        const gt_build_outcome *outcome = (const gt_build_outcome *)e->message.data;
        e->failure->source = outcome->failed_source;
        return (*error = outcome->error).status;
    }
    stop(b);
    gt_file_remove_folder(e->scratch);
    gt_text_free(&e->failure->log);
    return status;
}

gt_status gt_builder_compile(const gt_build_request *request, const gt_text *environment,
                             const gt_build_caller *caller, gt_text *artifact,
                             gt_build_failure *failure, gt_error *error) {
    exchange e = {request->snapshot->units.items[request->probe.unit].label,
                  DEFAULT_TIMEOUT,
                  .environment = environment,
                  .caller = caller,
                  .artifact = artifact,
                  .failure = failure};
    failure->source = SIZE_MAX;
    if (environment->failed)
        return GT_FAIL_MEMORY(error);
    const char *timeout = gt_environment_find(environment->data, TIMEOUT_VARIABLE);
    GT_TRY(gt_environment_read_number(TIMEOUT_VARIABLE, timeout, 1, INT32_MAX, &e.seconds, error));
    name_scratch_folder(environment, e.scratch);
    builder *b = acquire_builder(&caller->interrupt);
    if (!b)
        return GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted");
    gt_build_request_pack(request, &e.request);
    gt_status status =
        e.request.failed ? GT_FAIL_MEMORY(error) : run_exchange(b, request->toolkit, &e, error);
    b->is_taken = false;
    gt_text_free(&e.request);
    gt_text_free(&e.message);
    return status;
}
