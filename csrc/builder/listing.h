/* Finds the host functions that the user's own files define, in preprocessed C or C++, so that one
 * build can wrap them all. Templates, members and operators are left out. It only reads the shape
 * of the text: the compiler has the last word on each name. */
#ifndef GT_BUILDER_LISTING_H
#define GT_BUILDER_LISTING_H

#include "compile/program.h"

typedef struct {
    const char *name;            /* with its namespaces */
    gt_strings parameters;       /* the declaration of each, with a space before each token */
    const gt_program_file *file; /* NULL if it is not in the snapshot */
    bool is_discardable; /* inline or private, so the compiler leaves it out if it is not used */
    bool has_state;      /* it may use a variable of the host's that outlasts a call */
} gt_listed;

typedef GT_LIST(gt_listed) gt_listing;

/* The listing lives in the arena. */
gt_listing gt_listing_read(const gt_program *program, const char *text, gt_arena *arena);

#endif
