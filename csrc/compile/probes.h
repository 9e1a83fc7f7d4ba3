/* The code that is put round a unit, to ask the compiler about a name or to wrap functions. Each
 * result lives in the caller's arena. */
#ifndef GT_COMPILE_PROBES_H
#define GT_COMPILE_PROBES_H

#include "compile/listing.h"

/* An error in a file of this name means that the name asked about is wrong. */
#define GT_PROBE_LABEL "<name>"

/* Every compilation of device code includes this first; see that file. */
#define GT_CONSOLE_HEADER "console_printf.cuh"
#define GT_PROBE_HEADER "kernel_probe.cuh"
#define GT_WRAPPER_HEADER "device_wrapper.cuh"

/* gputest/_targets.py has the same numbers. */
typedef enum {
    GT_PROBE_NONE,
    GT_PROBE_KERNEL,   /* `expression` is a kernel */
    GT_PROBE_TYPE,     /* or a type */
    GT_PROBE_FUNCTION, /* it declares gputest_target, for the device; see wrapper.h */
    GT_PROBE_HOST,     /* or for the host. If it is "", all of the host's functions are wrapped */
} gt_probe_kind;

/* A question about some C++, as seen from the end of one unit. */
typedef struct {
    gt_probe_kind kind;
    const char *expression;
    const char *name; /* of a target */
    size_t unit;
    bool by_nvcc; /* as the program without a probe was */
} gt_probe;

/* A unit's whole text, for device code alone. */
const char *gt_probes_device_unit(const gt_program *program, const gt_probe *probe, size_t unit,
                                  gt_arena *arena);

/* Likewise for a library of host code, but for the thunks of a listing. */
const char *gt_probes_host_unit(const gt_program *program, const gt_probe *probe, size_t unit,
                                bool has_console, bool is_c, gt_arena *arena);

const char *gt_probes_thunk(const gt_listed *function, size_t id, bool is_c, gt_arena *arena);

#endif
