/* The worker program: `_worker BACKEND DEVICE lazy|eager`, started by channel/client.c.
 *
 * After a kernel faults, CUDA fails every later call in that process, even in a new context. So
 * kernels run here, where a fault, a timeout or Ctrl-C costs only this process. */
#include "base/process.h"
#include "cpu/cpu.h"
#include "cuda/cuda.h"
#include "worker/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A pipe, because PR_SET_PDEATHSIG would fire when the thread that started us ends. */
static void *exit_with_client(void *exit_pipe) {
    char byte;
    while (read(*(int *)exit_pipe, &byte, 1) < 0 && errno == EINTR)
        continue;
    kill(-getpid(), SIGKILL); /* and with us, any program that host code has started */
    _exit(EXIT_SUCCESS);
}

/* Host code may read its input, and start programs. Returns the exit pipe's new number. */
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
    gt_serve(channel, is_cuda ? gt_cuda_backend() : gt_cpu_backend(),
             (int)strtol(arguments[2], NULL, 10), strcmp(arguments[3], "lazy") == 0);
    _exit(EXIT_SUCCESS); /* the driver's exit handlers are slow, and may hang after a fault */
}
