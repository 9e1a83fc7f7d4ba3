/* Finds the host functions that the user's own files define, in preprocessed C or C++, so that one
 * build can wrap them all. Templates, members and operators are left out. The parser is
 * approximate, so the compiler may still reject a name that it finds. */
#pragma once

#include "builder/host/find_classes.h"
#include "builder/host/stateful_functions.h"
#include "compile/source/snapshot.h"

typedef struct {
    const char *name;             /* with its namespaces */
    gt_strings parameters;        /* the declaration of each, with a space before each token */
    const gt_snapshot_file *file; /* NULL if it is not in the snapshot */
    bool is_inline, is_private;   /* either lets the compiler leave it out, if it is not used */
    gt_strings head;              /* the tokens before its body */
    gt_found_member signature;    /* only its parameters */
} gt_found_function;

typedef GT_LIST(gt_found_function) gt_found_functions;

/* What else is learnt from the user's files. */
typedef struct {
    gt_strings tokens;
    bool has_variables; /* perhaps; only those count of which each build has its own copy */
} gt_source_survey;

/* Adds to `survey` and `classes`, and adds every declaration in host code to `state`, in whose
 * arena all lives. */
gt_found_functions gt_find_functions(const gt_snapshot *snapshot, const char *text,
                                     gt_stateful_functions *state, gt_source_survey *survey,
                                     gt_found_classes *classes);
