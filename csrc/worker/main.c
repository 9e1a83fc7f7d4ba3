/* The worker program: `_worker BACKEND DEVICE eager|lazy|early`, started by channel/client.c.
 *
 * After a kernel faults, CUDA fails every later call in that process, even in a new context. So
 * kernels run here, where a fault, a timeout or Ctrl-C costs only this process. */
#include "base/process.h"
#include "beside/beside.h"
#include "host/host.h"
#include "host/shared_libraries.h"
#include "host/variables.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Long enough to be awake for the next call in a loop, and too short to show as load. */
static const double SPIN_SECONDS = 500e-6;

typedef struct {
    gt_channel *channel;
    gt_backend *backend;
    gt_text image;
} server;

static gt_status transfer(server *s, const gt_request *request, gt_error *error) {
    bool to_device = request->kind == GT_REQUEST_UPLOAD;
    uint64_t pieces = (request->size + request->piece - 1) / request->piece, started = 0, ended = 0;
    for (unsigned round = 0; ended < pieces; gt_event_count_pause(round++)) {
        while (started < pieces && gt_channel_has_turn(s->channel, started, !to_device)) {
            uint64_t offset = started * request->piece,
                     size = MIN(request->piece, request->size - offset);
            GT_TRY(s->backend->start_transfer(s->backend, to_device, request->address + offset,
                                              started++ % GT_RING_SLOTS, size, error));
        }
        bool finished = ended < started;
        if (finished && s->backend->poll_transfer)
            GT_TRY(s->backend->poll_transfer(s->backend, ended % GT_RING_SLOTS, &finished, error));
        if (finished) {
            gt_channel_end_turn(s->channel, ended++);
            round = 0;
        }
    }
    return GT_OK;
}

/* Uses up the image that has been appended. */
static gt_status load(server *s, const gt_request *request, uint64_t *handle, gt_error *error) {
    gt_backend *backend = s->backend;
    const gt_text *image = &s->image;
    gt_status status = GT_OK;
    if (image->failed)
        status = GT_FAIL_MEMORY(error);
    else if (request->kind == GT_REQUEST_LOAD)
        status = backend->load(backend, image->data, (gt_image_kind)request->choice, handle, error);
    else if (request->kind == GT_REQUEST_LOAD_LIBRARY)
        status = gt_host_load(image->data, image->size, request->handle, handle);
    else if (request->kind == GT_REQUEST_LOAD_BESIDE)
        status = gt_beside_load(image->data, handle, error);
    else if (backend->try_image)
        status = backend->try_image(backend, image->data, error);
    gt_text_free(&s->image);
    return status;
}

static gt_status create(server *s, const gt_request *request, gt_reply *reply, gt_error *error) {
    gt_backend *backend = s->backend;
    const void *description = s->channel->shared.window + GT_WINDOW_RESERVED;
    gt_allocation made;
    GT_TRY(
        request->kind == GT_REQUEST_ALLOCATE
            ? backend->allocate(backend, request->size, (gt_contents)request->choice, &made, error)
            : backend->create_texture(backend, request->handle, description, &made, error));
    reply->handle = made.handle;
    reply->address = made.address;
    return GT_OK;
}

static gt_status answer(server *s, const gt_request *request, gt_reply *reply, gt_error *error) {
    gt_backend *backend = s->backend;
    char *window = s->channel->shared.window;
    gt_symbol symbol = {window, (size_t)request->choice};
    switch (request->kind) {
    case GT_REQUEST_PING:
        break;
    case GT_REQUEST_APPEND:
        gt_text_append(&s->image, window, request->size);
        break;
    case GT_REQUEST_LOAD:
    case GT_REQUEST_LOAD_LIBRARY:
    case GT_REQUEST_LOAD_BESIDE:
    case GT_REQUEST_TRY_IMAGE:
        return load(s, request, &reply->handle, error);
    case GT_REQUEST_UNLOAD:
        backend->unload(backend, request->handle);
        break;
    case GT_REQUEST_FIND_KERNEL:
        return backend->find_kernel(backend, request->handle, symbol, &reply->handle, error);
    case GT_REQUEST_FIND_VARIABLE:
        return backend->find_variable(backend, request->handle, symbol, &reply->address, error);
    case GT_REQUEST_DESCRIBE_KERNEL:
        return backend->describe_kernel(backend, request->handle, (gt_resources *)window, error);
    case GT_REQUEST_ALLOCATE:
    case GT_REQUEST_CREATE_TEXTURE:
        return create(s, request, reply, error);
    case GT_REQUEST_RELEASE:
        backend->release(backend, request->handle);
        break;
    case GT_REQUEST_DESTROY_TEXTURE:
        backend->destroy_texture(backend, request->handle);
        break;
    case GT_REQUEST_ENCODE_TENSOR_MAP:
        return backend->encode_tensor_map(backend, (void *)(window + GT_WINDOW_RESERVED), error);
    case GT_REQUEST_COPY:
        return backend->copy(backend, request->address, request->source, request->size, error);
    case GT_REQUEST_UPLOAD:
    case GT_REQUEST_DOWNLOAD:
        return transfer(s, request, error);
    case GT_REQUEST_LAUNCH:
        gt_report_clear(&s->channel->report);
        if (s->channel->launch.beside)
            return gt_beside_launch(&s->channel->launch, &s->channel->beside_report,
                                    &s->channel->report, error);
        return backend->launch(backend, &s->channel->launch, &s->channel->report, error);
    case GT_REQUEST_TAKE_LINES:
        return backend->take_lines ? backend->take_lines(backend, &reply->size, error) : GT_OK;
    case GT_REQUEST_UNLOAD_BESIDE:
        gt_beside_unload(request->handle);
        break;
    case GT_REQUEST_FIND_BESIDE_KERNEL:
        return gt_beside_find_kernel(request->handle, symbol, &reply->handle, error);
    case GT_REQUEST_UNLOAD_LIBRARY:
        gt_host_unload(request->handle);
        break;
    case GT_REQUEST_FIND_LIBRARY_VARIABLE:
        reply->address = gt_host_find_variable(request->handle, symbol);
        break;
    case GT_REQUEST_CHECK_LIBRARIES:
        reply->size = gt_shared_libraries_have_changed();
        break;
    case GT_REQUEST_EXCHANGE_VARIABLES:
        return gt_host_variables_exchange((void *)(window + GT_WINDOW_RESERVED), request->size,
                                          error);
    case GT_REQUEST_HOST_STEP:
        return gt_host_run_step();
    }
    return GT_OK;
}

/* qemu-user has no robust futexes, which glibc does not notice. The lock would outlive us there. */
static void take_alive_lock(gt_channel *channel) {
    if (syscall(SYS_get_robust_list, 0, &(void *){NULL}, &(size_t){0}) != 0)
        return;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    if (pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) == 0 &&
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST) == 0 &&
        pthread_mutex_init(&channel->alive_lock, &kind) == 0)
        pthread_mutex_lock(&channel->alive_lock);
    pthread_mutexattr_destroy(&kind);
}

/* Returns whether to continue. */
static bool send(gt_channel *channel, gt_reply reply) {
    channel->reply = reply;
    gt_event_count_notify(&channel->reply_event_count, 1);
    return !reply.is_last;
}

/* Answers requests until the backend becomes unusable. For `opening`, see gt_client_start. */
static void serve(gt_channel *channel, gt_backend *backend, int device, const char *opening) {
    gt_error *error = &channel->error;
    take_alive_lock(channel);
    gt_status status = backend->describe(backend, device, &channel->device, error);
    if (!send(channel, (gt_reply){.status = status, .is_last = status != GT_OK}))
        return;
    if (strcmp(opening, "lazy") == 0 ||
        (strcmp(opening, "early") == 0 && channel->device.is_exclusive))
        gt_event_count_wait(&channel->request_event_count, 0, SPIN_SECONDS);
    if ((status = backend->open(backend, &channel->shared, error)) != GT_OK) {
        gt_event_count_wait(&channel->request_event_count, 0, SPIN_SECONDS);
        send(channel, (gt_reply){.status = status, .is_last = true});
        return;
    }
    server s = {.channel = channel, .backend = backend};
    gt_host_start(backend, channel);
    gt_reply reply;
    unsigned seen = 0;
    do {
        gt_event_count_wait(&channel->request_event_count, seen++, SPIN_SECONDS);
        reply = (gt_reply){0};
        reply.status = answer(&s, &channel->request, &reply, error);
        gt_request_kind kind = channel->request.kind;
        bool runs_code = kind == GT_REQUEST_LAUNCH || kind == GT_REQUEST_HOST_STEP ||
                         kind == GT_REQUEST_UNLOAD_LIBRARY;
        bool is_suspect = reply.status != GT_OK || (runs_code && channel->report.finding_count);
        /* A failed allocation may have left a module half made. */
        reply.is_last = gt_host_is_corrupt() || reply.status == GT_ERROR_MEMORY ||
                        (is_suspect && backend->is_usable && !backend->is_usable(backend));
    } while (send(channel, reply));
    gt_text_free(&s.image);
}

/* Waits for the client's pipe to close. PR_SET_PDEATHSIG would not do, as it fires when the thread
 * that started us ends. */
static void *exit_with_client(void *exit_pipe) {
    char byte;
    while (read(*(int *)exit_pipe, &byte, 1) < 0 && errno == EINTR)
        continue;
    kill(-getpid(), SIGKILL); /* and with us, any program that host code has started */
    _exit(EXIT_SUCCESS);
}

/* Keeps our descriptors from host code, which may read stdin or start programs. Returns the exit
 * pipe's new number. */
static int hide_descriptors(void) {
    int exit_pipe = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), nothing = open("/dev/null", O_RDONLY);
    dup2(nothing, STDIN_FILENO);
    close(nothing);
    fcntl(GT_CHANNEL_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    return exit_pipe;
}

int main(int count, char **arguments) {
    bool is_cuda = count == 4 && strcmp(arguments[1], "cuda") == 0;
    if (!is_cuda && (count != 4 || strcmp(arguments[1], "cpu") != 0)) {
        fputs("This is gputest's worker. Only gputest can start it.\n", stderr);
        return EXIT_FAILURE;
    }
    gt_channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, GT_CHANNEL_DESCRIPTOR, 0);
    gt_process_init_child(GT_CHANNEL_DESCRIPTOR);
    static int exit_pipe;
    exit_pipe = hide_descriptors();
    pthread_t watcher;
    if (channel == MAP_FAILED ||
        (errno = pthread_create(&watcher, NULL, exit_with_client, &exit_pipe))) {
        perror("gputest's worker could not start");
        return EXIT_FAILURE;
    }
    serve(channel, is_cuda ? gt_cuda_backend() : gt_cpu_backend(&gt_runtime_host_calls),
          (int)strtol(arguments[2], NULL, 10), arguments[3]);
    _exit(EXIT_SUCCESS); /* the driver's exit handlers are slow, and may hang after a fault */
}
