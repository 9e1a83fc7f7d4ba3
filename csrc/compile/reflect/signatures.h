/* What a compiled source offers: its kernels with their signatures, and its variables.
 * Sizes come from the PTX that runs, and names and types from the debug information of a second,
 * -G compilation; but see ptx_types.h. The result lives in the caller's arena. */
#pragma once

#include "compile/reflect/types.h"
#include "wrappers/wrapper_passing.h"

/* A kernel that we append to a source, to make the compiler name a template instance or a type. */
#define GT_PROBE_NAME "gputest_probe"

/* What messages call a function's result. */
#define GT_RESULT_NAME "<result>"

typedef struct {
    const char *symbol;
    const char *name;     /* "" if the user cannot name it */
    const char *identity; /* the same in every build of the source, and unique within one */
    const gt_type *type;
    uint64_t size;
    size_t unit; /* that defines it */
    bool in_constant_memory;
} gt_variable;

typedef struct {
    const char *name;
    const char *identity;  /* as for a gt_variable */
    uint64_t offset, size; /* in the library */
    bool holds_pointer;
    bool is_fixed; /* a copy of its bytes would not work in another library */
} gt_host_variable;

typedef struct {
    const char *name; /* "" if it has none */
    const gt_type *type;
    uint32_t offset; /* among the bytes of all parameters, laid end to end */
    /* `type` is a pointer to what the function takes, unless this is GPUTEST_PASS_PLAIN, or
     * GPUTEST_PASS_VALUE for a host function. For an object, it is that pointer and an owner. */
    gputest_passing passing;
    /* For a host function, the qualified name of a value's type, or of what it points at. */
    const char *identity;
} gt_parameter;

typedef enum {
    GT_ROLE_KERNEL,
    GT_ROLE_FUNCTION, /* the kernel that wraps a __device__ function */
    GT_ROLE_HOST,     /* no kernel: the thunk of a host function */
} gt_role;

typedef struct {
    const char *symbol, *name;
    gt_role role;
    char member_kind;    /* a gt_member_kind, or 0 */
    size_t unit;         /* that defines it */
    gt_parameter result; /* of a function; its type is that of a vector's element */
    size_t hidden;       /* how many parameters, at the end, the wrapper added */
    const char *file;    /* where a __device__ function is, or a kernel of several units; or NULL */
    unsigned line;
    const char *unusable; /* why it cannot be launched, or NULL */
    GT_LIST(gt_parameter) parameters;
    uint32_t parameters_size;
    uint64_t required_block[3]; /* from .reqntid in ready-made PTX; 0 for any */
    GT_LIST(size_t) variables;  /* those it can reach and that can change, by index */
    bool needs_probe; /* a parameter points at a struct that only a probe would describe */
    bool prints;
    bool uses_heap;              /* malloc or free */
    bool synchronises_grid;      /* needs a cooperative launch */
    bool follows_pointers;       /* finds pointers in structs, arrays or variables */
    bool uses_function_pointers; /* virtual functions count */
    unsigned fetches;            /* as in gt_ptx_references */
} gt_kernel;

typedef struct {
    gt_strings labels; /* the user's name for each unit */
    GT_LIST(gt_kernel) kernels;
    GT_LIST(gt_variable) variables;
    GT_LIST(gt_host_variable) host_variables;
    bool may_keep_pointers; /* in a variable of either kind; only known for a library */
    bool has_state;         /* some variable can change */
    bool prints;
    const gt_kernel *probed_kernel; /* the one whose address the probe took, if any */
    const gt_type *probed_type;     /* what the probe's parameter points at */
} gt_signatures;

/* A function that has been wrapped. */
typedef struct {
    const char *name; /* "" if its wrapper was left out */
    size_t unit;
    bool is_c;
    bool is_listed; /* the scan of that unit found its definition */
    size_t id;
} gt_callable;

/* What the compilers produced. The units with device code come first. */
typedef struct {
    gt_strings ptx, debug_ptx; /* one for each unit with device code */
    gt_strings labels;
    GT_LIST(gt_callable) callables;
    const char *library; /* or NULL */
    size_t library_size;
    bool is_ptx;            /* the source is ready-made PTX, so there is no `debug_ptx` */
    bool has_empty_kernels; /* in `debug_ptx`; see builder/debug_build.h */
    bool is_linked;         /* the device code is relocatable */
} gt_compiler_output;

gt_status gt_signatures_read(gt_signatures *signatures, gt_arena *arena,
                             const gt_compiler_output *output, gt_error *error);

/* Copies `name`, which may be NULL. A parameter past a limit makes the kernel unusable. */
void gt_signatures_add_parameter(gt_kernel *kernel, const char *name, const gt_type *type,
                                 gputest_passing passing, gt_arena *arena);

/* "scale(float* out, int n)", in the arena. */
const char *gt_signatures_describe(const gt_kernel *kernel, gt_arena *arena);
