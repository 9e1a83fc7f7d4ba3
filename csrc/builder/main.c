/* The builder program, which runs the compilers for the Python process; see
 * compile/builder_client.h. */
#include "base/environment.h"
#include "base/file.h"
#include "base/memory_budget.h"
#include "base/message.h"
#include "base/process.h"
#include "builder/compiler.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SOCKET = STDIN_FILENO };

/* The compilers recurse once for each level of an expression, and generated code has many. */
static const size_t STACK_BYTES = (size_t)64 << 20;
static const rlim_t MIN_MEMORY = (rlim_t)4 << 30, MAX_MEMORY = (rlim_t)16 << 30;

/* All temporary files are in this folder, which exists during a request. */
static char scratch[PATH_MAX];
static pthread_mutex_t scratch_lock = PTHREAD_MUTEX_INITIALIZER;

/* Waits for the client to close the socket, then kills this process group. A forked child removes
 * the temporary folder, since that is safe only once the compilers are dead. */
static void end_with_client(void) {
    while (poll(&(struct pollfd){SOCKET, POLLRDHUP, 0}, 1, -1) <= 0)
        continue;
    pthread_mutex_lock(&scratch_lock);
    pid_t group = getpid(), cleaner = *scratch ? fork() : -1;
    if (cleaner > 0)
        for (;;)
            pause();
    if (cleaner == 0 && setsid() > 0)
        kill(-group, SIGKILL);
    gt_file_remove_folder(scratch);
    kill(0, SIGKILL);
}

/* If the folder cannot be made, TMPDIR names its parent, and whatever needs it reports the error.
 * It uses putenv because setenv would leak a copy of each request's value. */
static bool open_scratch(const char *path) {
    static char variable[sizeof "TMPDIR=" + PATH_MAX];
    pthread_mutex_lock(&scratch_lock);
    if (mkdir(path, S_IRWXU) == 0)
        snprintf(scratch, sizeof scratch, "%s", path);
    pthread_mutex_unlock(&scratch_lock);
    size_t size = *scratch ? strlen(path) : (size_t)(strrchr(path, '/') + 1 - path);
    snprintf(variable, sizeof variable, "TMPDIR=%.*s", (int)size, path);
    return putenv(variable) == 0;
}

/* Little depends on the working folder, so one that cannot be entered is no reason to fail. */
static gt_status compile(const char *folder, const char *environment, char *packed,
                         gt_build_result *result) {
    gt_error *error = &result->error;
    const gt_build_request *request;
    GT_TRY(gt_environment_adopt_variables(environment, error));
    /* The request's options already include these. */
    unsetenv("NVCC_PREPEND_FLAGS");
    unsetenv("NVCC_APPEND_FLAGS");
    gt_environment_enter_folder(environment, &(gt_error){0});
    GT_TRY(gt_build_request_unpack(packed, &request, error));
    gt_status status =
        open_scratch(folder) ? gt_compile_request(request, result) : GT_FAIL_MEMORY(error);
    pthread_mutex_lock(&scratch_lock);
    gt_file_remove_folder(scratch);
    *scratch = '\0';
    pthread_mutex_unlock(&scratch_lock);
    return status;
}

void gt_builder_send_progress(gt_build_progress progress) {
    gt_message_send(SOCKET, &progress, sizeof progress);
}

/* Returns false once the socket has failed. */
static bool serve_request(void) {
    gt_text folder = {0}, environment = {0}, request = {0};
    if (!gt_message_receive(SOCKET, &folder) || !gt_message_receive(SOCKET, &environment) ||
        !gt_message_receive(SOCKET, &request))
        return false;
    gt_build_result r = {.failed_source = SIZE_MAX};
    r.error.status = compile(folder.data, environment.data, request.data, &r);
    gt_build_outcome outcome = {r.error, r.failed_source};
    bool is_sent = chdir("/") == 0 && gt_message_send(SOCKET, &outcome, sizeof outcome) &&
                   gt_message_send(SOCKET, r.log.data, r.log.size) &&
                   gt_message_send(SOCKET, r.undefined.data, r.undefined.size) &&
                   gt_message_send(SOCKET, r.artifact.data, r.error.status ? 0 : r.artifact.size);
    gt_text_free(&folder);
    gt_text_free(&environment);
    gt_text_free(&request);
    gt_build_result_clear(&r);
    return is_sent;
}

static void *serve(void *unused) {
    while (serve_request())
        continue;
    perror("gputest's builder gave up");
    _exit(EXIT_FAILURE);
    return unused;
}

/* Whether a limit would already be exceeded, as it is under a preloaded sanitizer. */
static bool has_mapped(rlim_t bytes) {
    gt_text status = {0};
    gt_file_read("/proc/self/status", &status);
    const char *field = strstr(gt_text_string(&status), "VmData:");
    bool has = field && strtoull(field + strlen("VmData:"), NULL, 10) >= bytes >> 10;
    gt_text_free(&status);
    return has;
}

/* The compilers that it runs inherit the limit. */
static void limit_memory(void) {
    gt_memory_budget budget;
    gt_memory_budget_open(&budget, "", 0);
    rlim_t half = budget.total / 2;
    rlim_t most = half < MIN_MEMORY ? MIN_MEMORY : half < MAX_MEMORY ? half : MAX_MEMORY;
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) == 0 && data.rlim_cur > most && !has_mapped(most))
        setrlimit(RLIMIT_DATA, &(struct rlimit){most, data.rlim_max});
}

int main(void) {
    struct stat input;
    if (fstat(SOCKET, &input) != 0 || !S_ISSOCK(input.st_mode) || getsid(0) != getpid()) {
        fputs("This is gputest's builder. Only gputest can start it.\n", stderr);
        return EXIT_FAILURE;
    }
    gt_process_init_child(STDERR_FILENO);
    limit_memory();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_t server;
    if ((errno = pthread_create(&server, NULL, serve, NULL))) {
        perror("gputest's builder could not start");
        return EXIT_FAILURE;
    }
    end_with_client();
}
