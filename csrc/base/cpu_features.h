/* What the processor can do. Code for an instruction set is compiled with a target attribute, and
 * called only if this module says so. */
#pragma once

#include <stdbool.h>

/* AVX2 together with F16C. Always false on other architectures than x86-64. */
bool gt_cpu_has_avx2(void);
