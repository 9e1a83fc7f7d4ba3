#include "host/host.h"

#include "base/clock.h"
#include "base/demangle.h"
#include "base/environment.h"
#include "base/file.h"
#include "device/console_record.h"
#include "host/allocations.h"
#include "host/api_checks.h"
#include "host/arguments.h"
#include "host/registrations.h"
#include "host/shared_libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const double SECONDS_TO_UNLOAD = 10;
enum { MAX_ROUNDS = 8 };

static bool is_corrupt;

void gt_host_start(gt_backend *backend, gt_channel *channel) {
    gt_call_context = (gt_call_context_state){.backend = backend,
                                              .device = &channel->device,
                                              .window = channel->shared.window,
                                              .launch = &channel->launch,
                                              .report = &channel->report,
                                              .error = &channel->error};
}

bool gt_host_is_corrupt(void) {
    return is_corrupt;
}

gt_status gt_host_load(const void *bytes, size_t size, uint64_t module, uint64_t *handle) {
    gt_error *error = gt_call_context.error;
    gt_host_library *library = calloc(1, sizeof *library);
    if (!library)
        return GT_FAIL_MEMORY(error);
    *library = (gt_host_library){module, .file = memfd_create("gputest-library", MFD_CLOEXEC)};
    snprintf(library->path, sizeof library->path, "/proc/self/fd/%d", library->file);
    *handle = (uintptr_t)library;
    if (library->file >= 0 && gt_file_write(library->path, bytes, size))
        return GT_OK;
    gt_status status =
        GT_FAIL(error, GT_ERROR_BACKEND, "cannot load host code: %s", strerror(errno));
    gt_host_unload(*handle);
    return status;
}

uint64_t gt_host_find_variable(uint64_t library, gt_symbol symbol) {
    void *(*find)(size_t, const char *);
    gt_call_context.library = gt_pointer_of(library);
    *(void **)&find = dlsym(gt_call_context.library->handle, "gputest_find_variable");
    return find ? (uintptr_t)find(symbol.unit, symbol.name) : 0;
}

/* Without relocatable device code, each translation unit has its own console variable. */
static void link_consoles(gt_host_library *library) {
    size_t (*count_units)(void);
    *(void **)&count_units = dlsym(library->handle, "gputest_count_units");
    for (size_t unit = 0; count_units && unit < count_units(); unit++) {
        uint64_t link =
            gt_host_find_variable((uintptr_t)library, (gt_symbol){GT_CONSOLE_VARIABLE, unit});
        if (link)
            gt_call_context_stop_on_error(gt_call_context.backend->host->link_console(
                gt_call_context.backend, link, &library->console, gt_call_context.error));
    }
}

static void open_library(gt_host_library *library) {
    if (!(library->handle = dlopen(library->path, RTLD_NOW | RTLD_LOCAL))) {
        gt_text reason = {0};
        gt_text_add(&reason, dlerror());
        gt_demangle_all(&reason);
        gt_call_context.status =
            GT_FAIL(gt_call_context.error, GT_ERROR_BACKEND,
                    "cannot load the host code (%s). Check its libraries", gt_text_string(&reason));
        gt_text_free(&reason);
        return;
    }
    gt_shared_libraries_keep(library->handle);
    if (gt_call_context.launch->prints)
        link_consoles(library);
}

static void *find_symbol(const char *name) {
    void *symbol = dlsym(gt_call_context.library->handle, name);
    if (!symbol)
        gt_call_context_stop_on_error(
            GT_FAIL(gt_call_context.error, GT_ERROR_BACKEND, "the host code lacks %s", name));
    return symbol;
}

/* Only a library that has the real runtime needs this. */
static void abandon_captures(void) {
    void *handle = gt_call_context.library->handle;
    void *abandon = handle ? dlsym(handle, "gputest_abandon_captures") : NULL;
    if (abandon)
        ((void (*)(void))abandon)();
}

static void run_user_code(void *slots) {
    gt_host_library *library = gt_call_context.library;
    gt_call_context.backend->host->enter_thread(gt_call_context.backend);
    if (gt_call_context.launch->host.step == GT_HOST_OPEN) {
        open_library(library);
    } else if (gt_call_context.launch->host.step == GT_HOST_CALL) {
        void (*enter)(gputest_thunk *, gputest_slot *) = find_symbol("gputest_enter");
        enter(find_symbol(gt_call_context.launch->host.symbol), slots);
        abandon_captures();
    } else {
        ((void (*)(void))find_symbol("gputest_finish"))();
        void *handle = library->handle;
        library->handle = NULL;
        dlclose(handle);
    }
}

/* `drains` points to a bool, which says whether queued work is run or dropped. */
static void finish_device_work(void *drains) {
    gt_backend *backend = gt_call_context.backend;
    gt_report *report = gt_call_context.report;
    uint32_t known = report->finding_count;
    backend->host->enter_thread(backend);
    abandon_captures(); /* if the call was stopped */
    gt_call_context_stop_on_error(
        backend->host->finish(backend, *(bool *)drains, report, gt_call_context.error));
    for (uint32_t i = known; i < report->finding_count; i++)
        if (report->findings[i].memory.buffer == GT_NO_BUFFER)
            report->findings[i].related = gt_call_context.latest_launch;
    gt_registrations_end_arguments();
    if (gt_call_context.library->handle)
        ((void (*)(void))find_symbol("gputest_restore_streams"))();
    fflush(NULL);
}

/* Adds a finding if the job ended abnormally. Returns whether the worker can still be used. */
static bool add_ending(const gt_ending *ending) {
    if (ending->kind != GT_ENDING_FAILED)
        return ending->is_clean;
    gt_finding *finding = gt_report_add(gt_call_context.report, ending->finding.cause);
    *finding = ending->finding;
    if (finding->cause == GT_CAUSE_EXIT && gt_call_context.launch->host.is_program) {
        finding->cause = GT_CAUSE_EXIT_FROM_MAIN;
    } else if (finding->cause == GT_CAUSE_TIMEOUT) {
        finding->related = gt_call_context.latest_launch;
    } else if (finding->cause == GT_CAUSE_SIGNAL) {
        int number = ending->signal;
        snprintf(finding->detail, sizeof finding->detail, "%s", strsignal(number));
        bool is_access = (number == SIGSEGV || number == SIGBUS) && ending->address != UINTPTR_MAX;
        bool is_harmless = (is_access && gt_api_checks_explain(ending, finding)) ||
                           number == SIGFPE || number == SIGILL || number == SIGTRAP;
        return ending->is_clean && is_harmless;
    }
    return ending->is_clean;
}

/* The dynamic loader holds a lock while constructors and destructors run, so a job that is
 * abandoned there leaves the worker unusable. */
static gt_status run(void (*job)(void *), void *data, gt_ending *ending) {
    GT_TRY(gt_call_thread_run(job, data, gt_call_context.deadline, ending, gt_call_context.error));
    bool is_in_loader = job == run_user_code && gt_call_context.launch->host.step != GT_HOST_CALL;
    is_corrupt |= !add_ending(ending) || (is_in_loader && ending->kind != GT_ENDING_RETURNED);
    return GT_OK;
}

static gt_status run_step(void) {
    static uint64_t addresses[GT_MAX_BUFFERS];
    gt_backend *backend = gt_call_context.backend;
    gt_error *error = gt_call_context.error;
    gt_report *report = gt_call_context.report;
    double timeout = gt_call_context.launch->timeout;
    GT_TRY(gt_host_arguments_open(error));
    GT_TRY(backend->host->begin(backend, gt_call_context.launch, addresses, error));
    gputest_slot *slots = gt_host_arguments_slots(addresses);
    gt_ending ending, finished;
    double started = gt_clock_now();
    gt_call_context.deadline = timeout ? started + timeout : 0;
    is_corrupt |= run(run_user_code, slots, &ending) != GT_OK;
    bool has_exited = ending.kind == GT_ENDING_FAILED && ending.finding.cause == GT_CAUSE_EXIT;
    bool drains = ending.kind == GT_ENDING_RETURNED || has_exited;
    /* A program may call exit() while its other threads are idle. Its files must still be
     * flushed. A wild access may be the effect of a race, which finishing looks for. */
    if (is_corrupt && (has_exited || ending.is_clean))
        gt_call_thread_run(finish_device_work, &drains, gt_clock_now() + SECONDS_TO_UNLOAD,
                           &finished, error);
    /* If queued work fails, a later round drops the rest of the queue. */
    for (int round = 0; !is_corrupt && round < MAX_ROUNDS; round++, drains = false) {
        if (!drains && gt_call_context.deadline)
            gt_call_context.deadline = gt_clock_now() + SECONDS_TO_UNLOAD;
        if (run(finish_device_work, &drains, &finished) != GT_OK ||
            finished.kind == GT_ENDING_RETURNED)
            break;
    }
    report->seconds = gt_clock_now() - started;
    if (is_corrupt)
        return gt_call_context.status;
    gt_call_context_print(true);
    GT_TRY(gt_call_context.status);
    bool has_results = ending.kind == GT_ENDING_RETURNED && !gt_report_has_failed(report);
    return has_results ? gt_host_arguments_finish(error) : GT_OK;
}

static gt_status enter_library(gt_host_library *library) {
    gt_call_context_state *c = &gt_call_context;
    c->library = library;
    c->status = GT_OK;
    c->number++;
    c->printed = 0;
    c->latest_launch = (gt_related_call){0};
    gt_report_clear(c->report);
    gt_backtrace_library = library->code;
    gt_status status = run_step();
    if (is_corrupt)
        return status;
    gt_host_arguments_close();
    const gt_host_call *call = &c->launch->host;
    if ((call->step == GT_HOST_CLOSE && call->is_program) || call->objects.reports_leaks)
        gt_allocations_report_leaks();
    return status;
}

/* Host code gets an empty input, and an unbuffered output so that a crash loses nothing. Earlier
 * code may have redirected them. */
static void restore_standard_streams(void) {
    static int input = -1, output = -1;
    if (output < 0) {
        input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    __fpurge(stdin);
    clearerr(stdin);
}

gt_status gt_host_run_step(void) {
    restore_standard_streams();
    const char *environment = gt_call_context.window + gt_call_context.launch->host.environment;
    GT_TRY(gt_environment_enter_folder(environment, gt_call_context.error));
    GT_TRY(gt_environment_adopt_variables(environment, gt_call_context.error));
    return enter_library(gt_pointer_of(gt_call_context.launch->kernel));
}

/* The dynamic loader identifies a library by its path, which contains the file descriptor. So the
 * descriptor stays open for as long as the library may be loaded. */
void gt_host_unload(uint64_t handle) {
    gt_host_library *library = gt_pointer_of(handle);
    if (library->handle) {
        gt_launch *launch = gt_call_context.launch;
        launch->host.step = GT_HOST_CLOSE;
        launch->host.is_program = false;
        launch->host.objects = (gt_object_checks){0};
        launch->beside = 0;
        launch->timeout = SECONDS_TO_UNLOAD;
        launch->argument_count = launch->buffer_count = launch->slot_count = 0;
        enter_library(library);
    }
    if (is_corrupt)
        return;
    gt_call_context.library = library;
    gt_allocations_reclaim(false);
    gt_registrations_forget(library);
    if (library->file >= 0 && !dlopen(library->path, RTLD_NOW | RTLD_NOLOAD))
        close(library->file);
    if (library->module)
        gt_call_context.backend->unload(gt_call_context.backend, library->module);
    gt_arena_free(&library->arena);
    free(library);
}
