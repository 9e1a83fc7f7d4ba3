/* Reads the logs of NVRTC, nvcc, ptxas, nvlink, g++ and ld. This is the only module that knows
 * their wording: the rest of gputest asks it what a log means.
 *
 * A log is a string that the caller owns, and results live in the caller's arena. Every answer
 * depends on the log alone, so it is the same in the builder and in the Python process. */
#pragma once

#include "base/arena.h"

/* The file names under which a log refers to generated code. */
#define GT_PROBE_LABEL "<name>"              /* the code that spells the name being looked up */
#define GT_THUNK_LABEL "<name %zu>"          /* the thunk of the host function with this id */
#define GT_NVRTC_UNIT_NAME "gputest-unit.cu" /* the text that NVRTC is given */

/* Why a build failed. All but the first are errors in the code that gputest generated round a
 * name, so the name is at fault and the user's source is not. */
typedef enum {
    GT_COMPILE_SOURCE_ERROR,
    GT_COMPILE_WRONG_EXECUTION_SPACE, /* a host function was taken for a device one, or vice versa
                                       */
    GT_COMPILE_UNKNOWN_NAME,
    GT_COMPILE_PRIVATE_MEMBER,
    GT_COMPILE_NO_SINGLE_OVERLOAD, /* the name fits several overloads or instances, or none */
    GT_COMPILE_NOT_CALLABLE,       /* for any other reason */
} gt_compile_outcome;

/* What the log of a failed build says. A string is "" if the log has no such part. */
typedef struct {
    gt_compile_outcome outcome;
    bool starts_at_name;    /* the first line is about GT_PROBE_LABEL */
    const char *first_line; /* without its position, if that is in the name */
    const char *message;    /* of the first error, without its position and severity */
    const char *identifier; /* the one that this message calls undeclared */
    const char *user_log;   /* the log without the notes on generated code */
    gt_strings overloads;   /* the declarations that the compiler lists as candidates for a call */
} gt_compile_failure;

/* `support_folder` is gputest/include, whose headers count as generated code. */
gt_compile_failure gt_diagnostics_read_failure(const char *log, const char *support_folder,
                                               gt_arena *arena);

/* The rest is for the builder, which chooses its next attempt by a log and tidies the final one. */

typedef enum {
    GT_LOG_ANY_ERROR,       /* from any tool, as opposed to a tool that could not run at all */
    GT_LOG_FRONT_END_ERROR, /* from CUDA's C++ front end, as opposed to ptxas, g++ or a linker */
    GT_LOG_THUNK_ERROR,     /* in the thunk of a listed host function */
    GT_LOG_PTX_LINE,        /* ptxas names a line of PTX */
    GT_LOG_PCH_TROUBLE,     /* NVRTC could not make or use a precompiled header */
    GT_LOG_PREAMBLE_LINE,   /* NVRTC names a line that gputest put ahead of the user's source */
    GT_LOG_AMBIGUOUS_POW,   /* see pow in include/device/nvrtc_prelude.h */
    GT_LOG_DEVICE_RUNTIME,  /* device code launches a kernel, or makes another call that needs -rdc
                             */
    GT_LOG_NEEDS_SM_90,     /* an error that a newer target may cure */
    GT_LOG_NEEDS_SM_90A,    /* likewise, where sm_90 would not do */
    GT_LOG_NEEDS_SM_100A,
} gt_log_content;

bool gt_diagnostics_has(const char *log, gt_log_content content);

/* Whether the log's first line is about this file, or about a file in this folder. */
bool gt_diagnostics_starts_in(const char *log, const char *path);

/* Whether the log has a message about this thunk, or one from inside a function of this name. */
bool gt_diagnostics_names_thunk(const char *log, size_t id);
bool gt_diagnostics_names_function(const char *log, const char *unqualified_name);

/* If a log's line is from ptxas and names a line of PTX, returns the rest as "error: text". */
const char *gt_diagnostics_read_ptxas_message(const char *line, unsigned long *ptx_line,
                                              gt_arena *arena);

/* If ptxas has refused a PTX version as too new, the newest that it takes; or else NULL. */
const char *gt_diagnostics_read_newest_ptx(const char *log, gt_arena *arena);

/* Drops what precedes the front end's first error, if it reported one. */
void gt_diagnostics_start_at_first_error(gt_text *log);

/* Drops the "In file included from" lines that name generated files, and the prefix that nvcc gives
 * its temporary copies of those files. */
void gt_diagnostics_drop_generated_paths(gt_text *log);

/* Drops the lines in which ptxas and nvlink report on resources. */
void gt_diagnostics_drop_resources(gt_text *log);

/* What ptxas or nvlink says that a kernel needs. The name points into the log. */
typedef struct {
    const char *kernel;
    int kernel_size;
    unsigned long registers, shared_bytes, local_bytes;
} gt_resource_report;

/* Steps `report`, which starts from `{0}`, to the next kernel. False at the end. */
bool gt_diagnostics_next_resources(const char *log, gt_resource_report *report);

/* Drops the linker's --trace output, and puts advice before its errors. */
void gt_diagnostics_explain_link_failure(gt_text *log);

/* Adds the error that the front end gives for an undeclared name. */
void gt_diagnostics_add_unknown_name(gt_text *log, const char *name);

/* If device code lacks a definition, adds its name and the fix to the log. */
void gt_diagnostics_explain_undefined(gt_text *log);

/* Appends the mangled symbols that device code lacks, with a space after each. */
void gt_diagnostics_list_undefined(const char *log, gt_text *symbols);

/* These two read the warnings of a build that succeeded. */

/* Writes a warning if the artifact's device code calls a host function; otherwise nothing. */
void gt_diagnostics_warn_of_host_calls(gt_text *warning, const gt_text *artifact);

/* A warning that a variable is used before it is set, or that a divisor is 0. The strings point
 * into the log. */
typedef struct {
    const char *file, *variable;
    int file_size, variable_size;
    unsigned long line;
    bool is_division, is_in_template;
} gt_unset_warning;

/* Steps `warning`, which starts from `{0}`, to the next one. False at the end. */
bool gt_diagnostics_next_unset_warning(const char *log, gt_unset_warning *warning);
