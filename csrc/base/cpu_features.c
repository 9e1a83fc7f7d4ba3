#include "base/cpu_features.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <stdatomic.h>

static bool has_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

/* The answer is kept, because CPUID takes microseconds in a virtual machine. */
bool gt_cpu_has_avx2(void) {
    enum { UNKNOWN, ABSENT, PRESENT };
    static atomic_int answer;
    if (answer == UNKNOWN)
        answer = __builtin_cpu_supports("avx2") && has_f16c() ? PRESENT : ABSENT;
    return answer == PRESENT;
}

#else

bool gt_cpu_has_avx2(void) {
    return false;
}

#endif
