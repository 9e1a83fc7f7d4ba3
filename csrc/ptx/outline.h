/* What a PTX text declares, and which of those names each one mentions. Instructions are not
 * parsed. An outline lives in the caller's arena and does not point into the text. */
#ifndef GT_PTX_OUTLINE_H
#define GT_PTX_OUTLINE_H

#include "base/error.h"
#include "base/table.h"

#include <stdint.h>

typedef enum {
    GT_PTX_KERNEL,
    GT_PTX_FUNCTION,
    GT_PTX_GLOBAL,   /* a .global variable */
    GT_PTX_CONSTANT, /* a .const variable */
} gt_ptx_kind;

typedef struct {
    uint64_t size, alignment;
} gt_ptx_extent;

typedef struct gt_ptx_symbol {
    const char *name;
    gt_ptx_kind kind;
    bool defined;         /* not just declared */
    bool is_shared;       /* among linked texts */
    size_t unit;          /* the number of the first text that defines it */
    gt_ptx_extent extent; /* of a variable */
    GT_LIST(gt_ptx_extent) parameters;
    GT_LIST(struct gt_ptx_symbol *) mentions; /* in its body or its initial value */
    bool reads_environment;                   /* %envreg, which a grid-wide barrier needs */
    bool uses_function_pointers;              /* takes a function's address, or calls through one */
    const void *mark;                         /* for whoever walks the mentions */
} gt_ptx_symbol;

typedef struct {
    GT_LIST(gt_ptx_symbol *) symbols;
    gt_table by_name;
    size_t units;   /* the texts so far */
    bool is_linked; /* set by the caller. Otherwise each text keeps all its names to itself */
} gt_ptx_outline;

/* Adds a text to `outline`, which starts from `{0}`. The texts of one build share an outline. */
gt_status gt_ptx_outline_add(gt_ptx_outline *outline, gt_arena *arena, const char *ptx,
                             gt_error *error);

/* Of several with this name, the shared one or else the first. */
gt_ptx_symbol *gt_ptx_outline_find(const gt_ptx_outline *outline, const char *name);

#endif
