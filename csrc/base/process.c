#include "base/process.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int add_descriptors(posix_spawn_file_actions_t *actions, const gt_command *command,
                           int copies[]) {
    int failure = 0;
    for (int i = 0; !failure && i < command->descriptor_count; i++) {
        if (command->descriptors[i] < 0) {
            failure = posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        } else {
            /* Move it clear of the numbers being assigned, or one could overwrite another. */
            copies[i] = fcntl(command->descriptors[i], F_DUPFD_CLOEXEC, GT_PROCESS_MAX_DESCRIPTORS);
            failure =
                copies[i] < 0 ? errno : posix_spawn_file_actions_adddup2(actions, copies[i], i);
        }
    }
    return failure;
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

static void describe(const siginfo_t *how, int output, gt_exit_info *exit_info) {
    bool by_signal = how->si_code == CLD_KILLED || how->si_code == CLD_DUMPED;
    int number = how->si_status;
    *exit_info = (gt_exit_info){
        .has_crashed = by_signal && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                                     number == SIGFPE || number == SIGABRT || number == SIGTRAP)};
    if (!how->si_pid)
        snprintf(exit_info->cause, sizeof exit_info->cause,
                 "how is not known, as SIGCHLD is ignored");
    else if (by_signal)
        snprintf(exit_info->cause, sizeof exit_info->cause, "%s", strsignal(number));
    else
        snprintf(exit_info->cause, sizeof exit_info->cause, "exit status %d", number);
    off_t start = lseek(output, 0, SEEK_END) - (off_t)sizeof exit_info->printed + 1;
    if (pread(output, exit_info->printed, sizeof exit_info->printed - 1, start > 0 ? start : 0) < 0)
        *exit_info->printed = '\0';
}

bool gt_process_has_ended(pid_t child, int output, gt_exit_info *exit_info) {
    siginfo_t how = {0};
    bool has_ended =
        waitid(P_PID, (id_t)child, &how, WEXITED | WNOHANG | WNOWAIT) != 0 || how.si_pid;
    if (has_ended && exit_info)
        describe(&how, output, exit_info);
    return has_ended;
}

/* If other code has reaped the child, its id may belong to another process. */
void gt_process_stop(pid_t child) {
    if (waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0)
        return;
    kill(-child, SIGKILL);
    double deadline = gt_clock_now() + GT_SECONDS_TO_DIE;
    while (waitpid(child, NULL, WNOHANG) == 0 && gt_clock_now() < deadline)
        usleep(500);
}

/* Holding one of the parent's pipes open could leave its reader waiting for us. */
static void close_descriptors_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0u, 0) == 0)
        return;
#endif
    for (int descriptor = first; descriptor < 1024; descriptor++)
        close(descriptor);
}

void gt_process_init_child(int last) {
    close_descriptors_from(last + 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    gt_file_write("/proc/self/oom_score_adj", "1000", strlen("1000"));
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
