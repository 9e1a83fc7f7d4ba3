#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int add_descriptors(posix_spawn_file_actions_t *actions, const gt_command *command,
                           int copies[]) {
    for (int i = 0; i < command->descriptor_count; i++) {
        int failure;
        if (command->descriptors[i] < 0) {
            failure = posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        } else {
            /* Move it clear of the numbers being assigned, or one could overwrite another. */
            copies[i] = fcntl(command->descriptors[i], F_DUPFD_CLOEXEC, GT_PROCESS_MAX_DESCRIPTORS);
            failure =
                copies[i] < 0 ? errno : posix_spawn_file_actions_adddup2(actions, copies[i], i);
        }
        if (failure)
            return failure;
    }
    return 0;
}

gt_status gt_process_start(const gt_command *command, pid_t *child, gt_error *error) {
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (command->detached ? POSIX_SPAWN_SETSID : 0)));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int copies[GT_PROCESS_MAX_DESCRIPTORS] = {0};
    int failure = add_descriptors(&actions, command, copies);
    if (!failure && command->folder)
        failure = posix_spawn_file_actions_addchdir_np(&actions, command->folder);
    if (!failure)
        failure = posix_spawnp(child, command->arguments[0], &actions, &attributes,
                               (char *const *)command->arguments, environ);
    for (int i = 0; i < GT_PROCESS_MAX_DESCRIPTORS; i++)
        if (copies[i] > 0)
            close(copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return GT_FAIL(error, GT_ERROR_BACKEND, "could not start %s: %s", command->arguments[0],
                       strerror(failure));
    return GT_OK;
}

gt_status gt_process_run(const char *const *arguments, const char *folder, gt_text *output,
                         bool *succeeded, gt_error *error) {
    /* Not a pipe: a fork by another thread would hold its writing end open, and we would hang. */
    int printed = memfd_create("gputest-output", MFD_CLOEXEC);
    if (printed < 0)
        return GT_FAIL(error, GT_ERROR_BACKEND, "could not start %s: %s", arguments[0],
                       strerror(errno));
    gt_command command = {arguments, folder, (int[]){-1, printed, printed}, 3, false};
    pid_t child = 0;
    gt_status status = gt_process_start(&command, &child, error);
    if (status == GT_OK) {
        int ending = 0;
        while (waitpid(child, &ending, 0) < 0 && errno == EINTR)
            continue;
        lseek(printed, 0, SEEK_SET);
        gt_file_read_to_end(printed, output);
        if (WIFSIGNALED(ending))
            gt_text_format(output, "%s was ended by a signal: %s\n", arguments[0],
                           strsignal(WTERMSIG(ending)));
        *succeeded = ending == 0;
    }
    close(printed);
    return status;
}
