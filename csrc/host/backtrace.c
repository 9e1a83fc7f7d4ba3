#include "host/backtrace.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <string.h>

enum { DEEPEST = 128, CANNOT_UNWIND = 3 /* _URC_FATAL_PHASE1_ERROR */ };

gt_code_range gt_backtrace_library;
_Thread_local gt_backtrace gt_backtrace_of_throw;
static gt_code_range c_library;
static int (*raise_exception)(void *);

static bool holds(gt_code_range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

static int find_c_library(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "/libc.so") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            c_library = (gt_code_range){start, start + segment->p_memsz};
    }
    return 0;
}

void gt_backtrace_prepare(void) {
    void *frame, *unwinder = dlopen("libgcc_s.so.1", RTLD_NOW);
    backtrace(&frame, 1);
    dl_iterate_phdr(find_c_library, NULL);
    *(void **)&raise_exception = unwinder ? dlsym(unwinder, "_Unwind_RaiseException") : NULL;
}

bool gt_backtrace_take(gt_backtrace *trace, const void *interrupted) {
    void *frames[DEEPEST];
    int count = backtrace(frames, DEEPEST), first = 0;
    while (interrupted && first < count && frames[first] != interrupted)
        first++;
    trace->count = 0;
    for (int i = first; i < count && trace->count < GT_MAX_BACKTRACE; i++) {
        /* A return address may belong to the line after the call. */
        uintptr_t address = (uintptr_t)frames[i] - (frames[i] != interrupted);
        if (holds(gt_backtrace_library, address))
            trace->offsets[trace->count++] = (uint32_t)(address - gt_backtrace_library.start);
    }
    while (first < count && holds(c_library, (uintptr_t)frames[first]))
        first++;
    return first < count && holds(gt_backtrace_library, (uintptr_t)frames[first]);
}

/* Intercepts every C++ throw in the process to record its backtrace, because the stack has been
 * unwound by the time that the exception is caught. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it is the ABI's name
GPUTEST_PUBLIC int _Unwind_RaiseException(void *exception) {
    if (!raise_exception)
        gt_backtrace_prepare();
    gt_backtrace_take(&gt_backtrace_of_throw, NULL);
    return raise_exception ? raise_exception(exception) : CANNOT_UNWIND;
}
