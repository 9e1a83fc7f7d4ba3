#include "base/process.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool assign_descriptors(const gt_command *command) {
    int copies[GT_PROCESS_MAX_DESCRIPTORS];
    /* They first move clear of the numbers being assigned, or one could overwrite another. */
    for (int i = 0; i < command->descriptor_count; i++) {
        int given = command->descriptors[i];
        given = given < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : given;
        if (given < 0 ||
            (copies[i] = fcntl(given, F_DUPFD_CLOEXEC, GT_PROCESS_MAX_DESCRIPTORS)) < 0)
            return false;
    }
    for (int i = 0; i < command->descriptor_count; i++)
        if (dup2(copies[i], i) < 0)
            return false;
    return true;
}

/* Runs in the child, which shares the parent's memory until the exec. So it makes only system
 * calls, and lets none of the parent's signal handlers run. */
static _Noreturn void execute(const gt_command *command, volatile int *failure) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    if ((!command->detached || setsid() >= 0) && assign_descriptors(command) &&
        (!command->folder || chdir(command->folder) == 0) &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execvp(command->arguments[0], (char *const *)command->arguments);
    *failure = errno;
    _exit(127);
}

/* Not posix_spawn, which cannot change the child's folder before glibc 2.29. */
gt_status gt_process_start(const gt_command *command, pid_t *child, gt_error *error) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    volatile int failure = 0;
    pid_t started = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (started == 0)
        execute(command, &failure); // NOLINT(clang-analyzer-unix.Vfork)
    if (started < 0)
        failure = errno;
    else if (failure)
        waitpid(started, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return GT_FAIL(error, GT_ERROR_BACKEND, "could not start %s: %s", command->arguments[0],
                       strerror(failure));
    *child = started;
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
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (struct dirent *entry; (entry = readdir(open_files));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= first && descriptor != dirfd(open_files))
            close(descriptor);
    }
    closedir(open_files);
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
