/* The code that is put round a unit, to ask the compiler about a name or to wrap functions. Each
 * result lives in the caller's arena. */
#ifndef GT_BUILDER_PROBES_H
#define GT_BUILDER_PROBES_H

#include "builder/find_functions.h"
#include "compile/build_request.h"
#include "compile/diagnostics.h"

/* Each program's device code includes this first, once; see that file. */
#define GT_CONSOLE_HEADER "device/console_printf.cuh"
#define GT_PROBE_HEADER "device/kernel_probe.cuh"
#define GT_WRAPPER_HEADER "wrappers/device_wrapper.cuh"

/* A unit's whole text, for device code alone. `unit` is its index in the program. */
const char *gt_probes_device_unit(const gt_snapshot *snapshot, const gt_probe *probe, size_t unit,
                                  bool has_console, gt_arena *arena);

/* Likewise for a library of host code, but for the thunks of a listing. */
const char *gt_probes_host_unit(const gt_snapshot *snapshot, const gt_probe *probe, size_t unit,
                                gt_language language, bool has_console, gt_arena *arena);

const char *gt_probes_thunk(const gt_found_function *function, size_t id, bool is_c,
                            gt_arena *arena);

#endif
