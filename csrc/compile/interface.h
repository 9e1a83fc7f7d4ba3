/* What a compiled source offers: its kernels with their signatures, and its variables.
 * Sizes come from the PTX that runs, and names and types from the debug information of a second,
 * -G compilation. An interface lives in the caller's arena. */
#ifndef GT_COMPILE_INTERFACE_H
#define GT_COMPILE_INTERFACE_H

#include "compile/types.h"

/* A kernel that we append to a source, to make the compiler name a template instance or a type. */
#define GT_PROBE_NAME "gputest_probe"

typedef struct {
    const char *symbol;
    const char *name;     /* "" if the user cannot name it */
    const char *identity; /* the same in every build of the source, and unique within one */
    const gt_type *type;
    uint64_t size;
    bool in_constant_memory;
} gt_variable;

typedef struct {
    const char *name; /* "" if it has none */
    const gt_type *type;
    uint32_t offset; /* among the bytes of all parameters, laid end to end */
} gt_parameter;

typedef struct {
    const char *symbol, *name;
    const char *unusable; /* why it cannot be launched, or NULL */
    GT_LIST(gt_parameter) parameters;
    uint32_t parameters_size;
    GT_LIST(size_t) variables; /* those it can reach and that can change, by index */
    bool needs_probe;          /* a parameter points at a struct that only a probe would describe */
    bool prints;
    bool uses_heap;              /* malloc or free */
    bool synchronises_grid;      /* needs a cooperative launch */
    bool follows_pointers;       /* finds pointers in structs, arrays or variables */
    bool uses_function_pointers; /* virtual functions count */
} gt_kernel;

typedef struct {
    GT_LIST(gt_kernel) kernels;
    GT_LIST(gt_variable) variables;
    bool has_state; /* some variable can change */
    bool prints;
    const gt_kernel *probed_kernel; /* the one whose address the probe took, if any */
    const gt_type *probed_type;     /* what the probe's parameter points at */
} gt_interface;

/* Each list has one text for each source file that was linked. */
gt_status gt_interface_read(gt_interface *interface, gt_arena *arena, const gt_strings *ptx,
                            const gt_strings *debug_ptx, gt_error *error);

/* "scale(float* out, int n)", in the arena. */
const char *gt_interface_signature(const gt_kernel *kernel, gt_arena *arena);

#endif
