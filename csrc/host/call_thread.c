#include "host/call_thread.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* Threads that the job starts inherit this name, which is how we recognise them. */
#define THREAD_NAME "gputest-host"
#define DEADLINE_SIGNAL (SIGRTMAX - 3)

enum { STACK_SIZE = 64 << 20, SIGNAL_STACK_SIZE = 256 << 10 };

static const double SECONDS_TO_DEFER = 20, SECONDS_FOR_A_BACKTRACE = 1, SECONDS_TO_STOP = 2;

static struct {
    gt_event_count ended, changed;
    pid_t process;
    _Atomic pid_t thread_id;     /* of the call thread */
    _Atomic(gt_ending *) ending; /* until a thread claims it */
    atomic_bool is_deferred, is_abandoned;
    unsigned ended_before; /* the count of `ended` when the job started */
    pthread_mutex_t lock;
    pthread_cond_t started;
    void (*job)(void *);
    void *context;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER, .started = PTHREAD_COND_INITIALIZER};

static _Thread_local struct {
    enum { USERS_THREAD, MAIN_THREAD, CALL_THREAD, HELPER_THREAD } role;
    pid_t id;
    unsigned depth;       /* how often it has taken the lock */
    unsigned outer_depth; /* the same, before it released the lock for a while */
    bool is_released;
    const void *interrupted; /* where the last signal found it, and how often in a row */
    unsigned repeats;
} self;

static _Noreturn void abandon_thread(gt_ending *claimed);

int gt_call_thread_id(void) {
    return self.id ? self.id : (self.id = (pid_t)syscall(SYS_gettid));
}

bool gt_call_thread_exists(int id) {
    return syscall(SYS_tgkill, state.process, id, 0) == 0;
}

bool gt_call_thread_has_ended(void) {
    return self.role == CALL_THREAD && state.is_abandoned;
}

void gt_call_thread_stop_if_ended(void) {
    if (gt_call_thread_has_ended())
        abandon_thread(NULL);
}

/* Called on getting the mutex. Between jobs, the main thread uses the backend without it. */
static void hold_back_helper(void) {
    while (self.role == HELPER_THREAD && !state.ending)
        pthread_cond_wait(&state.started, &state.lock);
}

void gt_call_thread_lock(void) {
    if (!self.depth) {
        pthread_mutex_lock(&state.lock);
        hold_back_helper();
    }
    if (!self.depth++ && state.is_abandoned && !self.is_released && self.role != MAIN_THREAD &&
        self.role != HELPER_THREAD)
        abandon_thread(NULL);
}

void gt_call_thread_unlock(void) {
    if (!--self.depth)
        pthread_mutex_unlock(&state.lock);
}

void gt_call_thread_release(void) {
    self.outer_depth = self.depth;
    self.is_released = true;
    self.depth = 1;
    gt_call_thread_unlock();
}

void gt_call_thread_reacquire(void) {
    gt_call_thread_lock();
    self.depth = self.outer_depth;
    self.is_released = false;
}

void gt_call_thread_wait_on(gt_event_count *event, double seconds) {
    unsigned seen = event->count;
    pthread_mutex_unlock(&state.lock);
    if (seconds > 0)
        gt_event_count_sleep(event, seen, seconds);
    pthread_mutex_lock(&state.lock);
    hold_back_helper();
}

void gt_call_thread_wait(double seconds) {
    gt_call_thread_wait_on(&state.changed, seconds);
}

void gt_call_thread_notify(void) {
    gt_event_count_notify(&state.changed, INT_MAX);
}

void gt_call_thread_defer_deadline(bool is_deferred) {
    state.is_deferred = is_deferred;
}

/* Takes the right to say how the job ended. Returns NULL if there is no job, if another thread has
 * already ended it, or in a process that the user's code has forked. Only a failure has a cause. */
static gt_ending *claim(gt_ending_kind kind, gt_cause cause) {
    gt_ending *ending = getpid() == state.process ? atomic_exchange(&state.ending, NULL) : NULL;
    if (ending) {
        ending->kind = kind;
        ending->finding.cause = cause;
        state.is_abandoned = kind != GT_ENDING_RETURNED;
    }
    return ending;
}

/* A thread of ours exits without telling the C library, so its stack stays mapped. Any other thread
 * pauses for ever, because its exit would wake a thread that is joining it. */
static _Noreturn void abandon_thread(gt_ending *claimed) {
    if (self.depth)
        pthread_mutex_unlock(&state.lock);
    bool is_ours = self.role == CALL_THREAD || self.role == HELPER_THREAD;
    if (claimed) {
        claimed->is_clean &= is_ours;
        gt_event_count_notify(&state.ended, 1);
    }
    for (;;)
        is_ours ? syscall(SYS_exit, 0) : pause();
}

void gt_call_thread_stop(void) {
    gt_ending *ending = claim(GT_ENDING_STOPPED, 0);
    if (ending)
        ending->is_clean = true;
    abandon_thread(ending);
}

void gt_call_thread_give_up(void) {
    abandon_thread(claim(GT_ENDING_STOPPED, 0));
}

/* Ends the job. It returns only if there is none to end, as in a forked process. */
static void end_by_call(gt_cause cause, int exit_status, const char *detail) {
    gt_ending *ending = claim(GT_ENDING_FAILED, cause);
    if (ending) {
        gt_backtrace_take(&ending->finding.backtrace, NULL);
        ending->finding.exit_status = (uint8_t)exit_status;
        ending->is_clean = true;
        snprintf(ending->finding.detail, sizeof ending->finding.detail, "%s", detail);
    }
    if (ending || (getpid() == state.process && state.thread_id))
        abandon_thread(ending);
}

/* These replace the C library's functions, for every library in the process. */
GPUTEST_PUBLIC void exit(int status) {
    end_by_call(GT_CAUSE_EXIT, status, "");
    ((void (*)(int))dlsym(RTLD_NEXT, "exit"))(status);
    _exit(status);
}

GPUTEST_PUBLIC void quick_exit(int status) {
    end_by_call(GT_CAUSE_EXIT, status, "");
    _exit(status);
}

GPUTEST_PUBLIC void abort(void) {
    end_by_call(GT_CAUSE_ABORT, 0, "");
    signal(SIGABRT, SIG_DFL);
    raise(SIGABRT);
    _exit(EXIT_FAILURE);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it is glibc's name
GPUTEST_PUBLIC _Noreturn void __assert_fail(const char *expression, const char *file, unsigned line,
                                            const char *function) {
    end_by_call(GT_CAUSE_ASSERTION, 0, expression);
    /* In glibc's words, which a death test may look for. */
    fprintf(stderr, "%s: %s:%u: %s: Assertion `%s' failed.\n", program_invocation_short_name, file,
            line, function, expression);
    abort();
}

/* `is_write` takes the context of a fault at an address that is not the instruction's own. */
#if defined(__x86_64__)
static const void *instruction_of(const ucontext_t *context) {
    return (const void *)context->uc_mcontext.gregs[REG_RIP]; // NOLINT(performance-no-int-to-ptr)
}

static bool is_write(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_ERR] & 2;
}
#else
static const void *instruction_of(const ucontext_t *context) {
    return (const void *)context->uc_mcontext.pc; // NOLINT(performance-no-int-to-ptr)
}

/* From the instruction's encoding, since qemu-user's context lacks the exception syndrome. */
static bool is_write(const ucontext_t *context) {
    uint32_t code = *(const uint32_t *)instruction_of(context), operation = code >> 22 & 3;
    if ((code & 0x1e000000) == 0x04000000) /* SVE */
        return code >> 29 == 7;
    if ((code & 0x3f200c00) == 0x38200000) /* an atomic update, or else LDAPR */
        return (code & 0xf000) != 0xc000;
    if ((code & 0x3fa00000) == 0x08a00000) /* compare-and-swap */
        return true;
    if ((code & 0x3e000000) == 0x38000000) /* one integer register, which a load may extend */
        return operation == 0;
    return !(operation & 1);
}
#endif

/* Whether the thread holds none of our locks or the C library's: it is in the user's code, or it
 * has not moved for so long that it must be blocked in a system call. */
static bool can_stop_at(const void *instruction) {
    enum { REPEATS_IF_BLOCKED = 10 };
    self.repeats = instruction == self.interrupted ? self.repeats + 1 : 0;
    self.interrupted = instruction;
    uintptr_t address = (uintptr_t)instruction;
    return !self.depth && !self.is_released &&
           ((address >= gt_backtrace_library.start && address < gt_backtrace_library.end) ||
            self.repeats >= REPEATS_IF_BLOCKED);
}

static void handle_signal(int number, siginfo_t *information, void *context) {
    bool is_timeout = number == DEADLINE_SIGNAL;
    const void *instruction = instruction_of(context);
    gt_ending *ending = claim(GT_ENDING_FAILED, is_timeout ? GT_CAUSE_TIMEOUT : GT_CAUSE_SIGNAL);
    if (ending) {
        ending->signal = number;
        ending->address = information->si_code > 0 && information->si_code != SI_KERNEL
                              ? (uintptr_t)information->si_addr
                              : UINTPTR_MAX;
        ending->is_write = ending->address != UINTPTR_MAX &&
                           ending->address != (uintptr_t)instruction && is_write(context);
        ending->is_clean = gt_backtrace_take(&ending->finding.backtrace, instruction) &&
                           !is_timeout && number != SIGABRT;
    } else if (is_timeout) {
        if (!state.is_abandoned || !can_stop_at(instruction))
            return;
    } else if (getpid() != state.process || !state.thread_id) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    abandon_thread(ending);
}

/* Runs before every job, since the last one may have installed its own handlers. */
static void watch_signals(void) {
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, DEADLINE_SIGNAL};
    struct sigaction action = {.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
}

static void return_from_job(void *unused) {
    (void)unused;
    if (claim(GT_ENDING_RETURNED, 0))
        gt_event_count_notify(&state.ended, 1);
}

static void *run_job(void *unused) {
    static char signal_stack[SIGNAL_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    prctl(PR_SET_NAME, THREAD_NAME);
    self.role = CALL_THREAD;
    state.thread_id = gt_call_thread_id();
    pthread_cleanup_push(return_from_job, NULL);
    state.job(state.context);
    pthread_cleanup_pop(true);
    return unused;
}

/* Whether the job ended in time. A deadline of 0 is none. */
static bool wait_until(double deadline) {
    while (state.ended.count == state.ended_before) {
        double left = deadline ? MIN(deadline - gt_clock_now(), INT32_MAX) : INT32_MAX;
        if (left <= 0)
            return false;
        gt_event_count_sleep(&state.ended, state.ended_before, left);
    }
    return true;
}

bool gt_call_thread_has_others(void) {
    if (self.role == HELPER_THREAD)
        return true;
    DIR *threads = opendir("/proc/self/task");
    bool found = !threads;
    for (struct dirent *entry; !found && (entry = readdir(threads));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "%s/comm", entry->d_name);
        int file = openat(dirfd(threads), path, O_RDONLY);
        found = file >= 0 && strtol(entry->d_name, NULL, 10) != state.thread_id &&
                read(file, name, sizeof name - 1) > 0 && strcmp(name, THREAD_NAME "\n") == 0;
        gt_file_close_if_open(file);
    }
    if (threads)
        closedir(threads);
    return found;
}

static bool is_free(FILE *stream) {
    bool taken = ftrylockfile(stream) == 0;
    if (taken)
        funlockfile(stream);
    return taken;
}

/* If another thread abandoned the job, the call thread is still running. In any case it must leave
 * the signal stack, which the next job will use. */
static bool stop_call_thread(void) {
    double now = gt_clock_now(), deadline = now + SECONDS_TO_STOP;
    for (double signalled = now; gt_call_thread_exists(state.thread_id); sched_yield()) {
        if ((now = gt_clock_now()) > deadline)
            return false;
        if (now > signalled + 0.002) {
            syscall(SYS_tgkill, state.process, state.thread_id, DEADLINE_SIGNAL);
            signalled = now;
        }
    }
    return true;
}

static void await_ending(pthread_t thread, double deadline, gt_ending *ending) {
    bool has_ended = wait_until(deadline);
    while (!has_ended && state.is_deferred && gt_clock_now() < deadline + SECONDS_TO_DEFER)
        has_ended = wait_until(gt_clock_now() + SECONDS_TO_STOP);
    if (!has_ended) {
        pthread_kill(thread, DEADLINE_SIGNAL);
        if (!wait_until(gt_clock_now() + SECONDS_FOR_A_BACKTRACE) &&
            !claim(GT_ENDING_FAILED, GT_CAUSE_TIMEOUT))
            wait_until(0);
    }
    if (ending->kind == GT_ENDING_RETURNED) {
        pthread_join(thread, NULL);
        ending->is_clean = true;
    } else if (ending->is_clean) {
        ending->is_clean = stop_call_thread() && is_free(stdout) && is_free(stderr) &&
                           !gt_call_thread_has_others();
    }
}

static gt_status start_thread(pthread_t *thread, void *(*start)(void *), void *context,
                              gt_error *error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(thread, &attributes, start, context);
    pthread_attr_destroy(&attributes);
    return failure ? GT_FAIL(error, GT_ERROR_BACKEND, "cannot start a thread for host code: %s",
                             strerror(failure))
                   : GT_OK;
}

static void *run_helper(void *serve) {
    self.role = HELPER_THREAD;
    gt_call_thread_lock();
    ((void (*)(void))serve)();
    return NULL;
}

gt_status gt_call_thread_start_helper(void (*serve)(void), gt_error *error) {
    pthread_t thread;
    GT_TRY(start_thread(&thread, run_helper, (void *)serve, error));
    pthread_setname_np(thread, "gputest-helper");
    return GT_OK;
}

gt_status gt_call_thread_run(void (*job)(void *), void *context, double deadline, gt_ending *ending,
                             gt_error *error) {
    if (!state.process) {
        state.process = getpid();
        self.role = MAIN_THREAD;
        pthread_atfork(gt_call_thread_lock, gt_call_thread_unlock, gt_call_thread_unlock);
        gt_backtrace_prepare();
    }
    watch_signals();
    *ending = (gt_ending){.finding = {.is_by_host = true, .memory.buffer = GT_NO_BUFFER}};
    state.ended_before = state.ended.count;
    state.job = job;
    state.context = context;
    state.is_deferred = state.is_abandoned = false;
    gt_call_thread_lock();
    state.ending = ending;
    pthread_cond_broadcast(&state.started);
    gt_call_thread_unlock();
    pthread_t thread;
    if (start_thread(&thread, run_job, NULL, error) != GT_OK) {
        state.ending = NULL;
        return error->status;
    }
    await_ending(thread, deadline, ending);
    if (ending->is_clean)
        state.thread_id = 0;
    return GT_OK;
}
