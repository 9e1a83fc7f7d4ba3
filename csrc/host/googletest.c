#include "host/googletest.h"

#include "host/allocations.h"
#include "host/call_context.h"
#include "wrappers/googletest_services.h"

#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local bool is_forking;
static bool is_child;
static gt_code_range driver; /* empty on the cpu backend */

void gt_googletest_note_cuda_call(void) {
    if (is_child) {
        gt_call_context_add(GT_CAUSE_UNSUPPORTED_DEATH_TEST, "whose statement uses CUDA");
        _exit(EXIT_FAILURE);
    }
}

static int find_driver(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; strstr(object->dlpi_name, "/libcuda.so") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            driver = (gt_code_range){start / page * page, start + segment->p_memsz};
    }
    return 0;
}

/* Any other fault is the statement's own, and ends the process as usual. */
static void handle_fault(int number, siginfo_t *information, void *context) {
    (void)context;
    uintptr_t address = (uintptr_t)information->si_addr;
    if (information->si_code > 0 && address >= driver.start && address < driver.end)
        gt_googletest_note_cuda_call();
    signal(number, SIG_DFL);
    raise(number);
}

/* The exit handlers that were inherited include the CUDA runtime's and the worker's. */
static void skip_earlier_handlers(int status, void *unused) {
    (void)unused;
    fflush(NULL);
    _exit(status);
}

/* On a GPU, the runtime and every library reach CUDA through the driver. So its code is made to
 * fault. It stays readable, as the unwinder's tables may lie beside it. */
static void enter_child(void) {
    if (!is_forking)
        return;
    is_forking = false;
    is_child = true;
    on_exit(skip_earlier_handlers, NULL);
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    mprotect(gt_pointer_of(driver.start), driver.end - driver.start, PROT_READ);
}

static void enter_parent(void) {
    is_forking = false;
}

static void watch_forks(void) {
    dl_iterate_phdr(find_driver, NULL);
    pthread_atfork(NULL, enter_parent, enter_child);
}

/* A fork has only the calling thread, so the statement might wait for ever on another,
 * where a new process would have started its own. */
void gputest_host_starting_death_test(int wants_new_process) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (wants_new_process && gt_call_thread_has_others()) {
        gt_call_thread_lock();
        gt_call_context_add(GT_CAUSE_UNSUPPORTED_DEATH_TEST,
                            "in the threadsafe style while other threads are running");
        gt_call_thread_stop();
    }
    is_forking = true;
}

/* A thread that is left would crash once its code is unloaded, and the next case would be blamed.
 */
void gputest_host_ending_tests(void) {
    if (gt_call_context.launch->host.is_program && gt_call_thread_has_others()) {
        fflush(NULL);
        gt_call_thread_lock();
        gt_allocations_report_leaks();
        gt_call_thread_give_up();
    }
}
