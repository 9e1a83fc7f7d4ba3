/* Writes the code that surrounds a user's source: gputest's headers before it, and after it any
 * probe, which makes the compiler resolve a name and describe it in the debug information. */
#ifndef GT_BUILDER_PROBES_H
#define GT_BUILDER_PROBES_H

#include "builder/compiler.h"

/* These are in gputest/include. */
#define GT_CONSOLE_HEADER "device/console_printf.cuh"
#define GT_PROBE_HEADER "device/kernel_probe.cuh"
#define GT_WRAPPER_HEADER "wrappers/device_wrapper.cuh"

/* The text of the next unit to be added to `compilation`, in the caller's arena. It lacks only the
 * thunks of wrapper_list.h. `source` is an index among the snapshot's units. */
const char *gt_probes_unit_text(const gt_compilation *compilation, size_t source,
                                gt_language language, gt_arena *arena);

#endif
