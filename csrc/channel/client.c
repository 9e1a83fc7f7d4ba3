#include "channel/client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const double SPIN_SECONDS = 2e-3, SLEEP_SECONDS = 20e-3;

/* The interpreter needs every core, so the client spins only briefly. */
static const double SPIN_SECONDS_FOR_CPU = 200e-6;

/* A memfd, because /dev/shm is small in containers, and because it leaves nothing behind. */
static gt_channel *create_channel(int *descriptor) {
    *descriptor = gt_file_move_above_stdio(memfd_create("gputest-channel", MFD_CLOEXEC));
    if (*descriptor < 0 || ftruncate(*descriptor, sizeof(gt_channel)) != 0)
        return NULL;
    void *memory =
        mmap(NULL, sizeof(gt_channel), PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

gt_status gt_client_start(gt_client *client, const char *program, const char *backend, int device,
                          const char *opening, gt_error *error) {
    *client = (gt_client){.interrupt = client->interrupt, .exit_pipe = -1, .memory = -1};
    client->spin_seconds = strcmp(backend, "cpu") == 0 ? SPIN_SECONDS_FOR_CPU : SPIN_SECONDS;
    client->output = gt_file_move_above_stdio(memfd_create("gputest-output", MFD_CLOEXEC));
    int exit_pipe[2] = {-1, -1};
    if (client->output >= 0 && pipe2(exit_pipe, O_CLOEXEC) == 0)
        client->exit_pipe = gt_file_move_above_stdio(exit_pipe[1]);
    client->channel = client->exit_pipe >= 0 ? create_channel(&client->memory) : NULL;
    char index[16];
    snprintf(index, sizeof index, "%d", device);
    const char *arguments[] = {program, backend, index, opening, NULL};
    int descriptors[] = {exit_pipe[0], client->output, client->output, client->memory};
    gt_command command = {arguments, NULL, descriptors, GT_CHANNEL_DESCRIPTOR + 1,
                          .detached = true};
    gt_status status = client->channel ? gt_process_start(&command, &client->process, error)
                                       : GT_FAIL(error, GT_ERROR_BACKEND,
                                                 "could not start a worker: %s", strerror(errno));
    gt_file_close_if_open(exit_pipe[0]);
    if (status != GT_OK)
        gt_client_detach(client);
    return status;
}

void gt_client_detach(gt_client *client) {
    if (client->channel)
        munmap(client->channel, sizeof(gt_channel));
    gt_file_close_if_open(client->exit_pipe);
    gt_file_close_if_open(client->output);
    gt_file_close_if_open(client->memory);
    *client = (gt_client){.interrupt = client->interrupt, .memory = -1, .output = -1};
}

bool gt_client_is_alive(const gt_client *client) {
    return !gt_process_has_ended(client->process, -1, NULL);
}

bool gt_client_holds_alive_lock(const gt_client *client) {
    int result = pthread_mutex_trylock(&client->channel->alive_lock);
    if (result == 0 || result == EOWNERDEAD)
        pthread_mutex_unlock(&client->channel->alive_lock);
    return result == EBUSY || (result == 0 && gt_client_is_alive(client));
}

/* Waits for the exit, so that a hung kernel has left the GPU before the next one starts. */
void gt_client_stop(gt_client *client) {
    if (!client->channel)
        return;
    gt_process_stop(client->process);
    gt_client_detach(client);
}

void gt_client_send(gt_client *client, gt_request request) {
    client->channel->request = request;
    gt_event_count_notify(&client->channel->request_event_count, 1);
}

static gt_status report_exit(gt_client *client, const gt_exit_info *exit_info, gt_error *error) {
    snprintf(client->exit_reason, sizeof client->exit_reason, "%s", exit_info->cause);
    return GT_FAIL(
        error, GT_ERROR_BACKEND, "the worker process died (%s). The next call starts a new one%s%s",
        exit_info->cause, *exit_info->printed ? ". It printed:\n" : "", exit_info->printed);
}

/* The output file is in memory, and host code may print for ever. One byte beyond the limit is
 * kept, to show that it overflowed. */
static void cap_output(int output) {
    struct stat status;
    if (fstat(output, &status) == 0 && status.st_size > GT_LONGEST_OUTPUT + 1 &&
        ftruncate(output, GT_LONGEST_OUTPUT + 1) == 0)
        lseek(output, 0, SEEK_END);
}

static gt_status sleep_until_reply(gt_client *client, double timeout, gt_error *error) {
    gt_channel *channel = client->channel;
    double started = gt_clock_now();
    const gt_interrupt *interrupt = client->interrupt;
    unsigned runs = 0;
    while (!gt_event_count_sleep(&channel->reply_event_count, client->replies, SLEEP_SECONDS)) {
        gt_exit_info exit_info;
        if (gt_process_has_ended(client->process, client->output, &exit_info))
            return channel->reply_event_count.count == client->replies
                       ? report_exit(client, &exit_info, error)
                       : GT_OK;
        cap_output(client->output);
        if (interrupt && interrupt->should_stop(interrupt->context))
            return GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted");
        if (channel->launch.is_untimed || runs != channel->launch.runs) {
            runs = channel->launch.runs;
            started = gt_clock_now();
        }
        if (timeout > 0 && gt_clock_now() - started > timeout &&
            channel->reply_event_count.count == client->replies) {
            client->timed_out = true;
            return GT_FAIL(error, GT_ERROR_BACKEND, "the worker did not answer within %g seconds",
                           timeout);
        }
    }
    return GT_OK;
}

gt_status gt_client_receive(gt_client *client, double timeout, gt_error *error) {
    gt_channel *channel = client->channel;
    client->must_stop = true;
    if (!gt_event_count_spin(&channel->reply_event_count, client->replies, client->spin_seconds))
        GT_TRY(sleep_until_reply(client, timeout, error));
    client->replies++;
    client->must_stop = channel->reply.is_last;
    if (channel->reply.status != GT_OK)
        *error = channel->error;
    return channel->reply.status;
}
