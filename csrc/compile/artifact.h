/* All that one compilation produced, as a sequence of tagged parts in a gt_text that the caller
 * owns. The disk cache stores these same bytes. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* Change this when the same build request would give another artifact. */
#define GT_ARTIFACT_FORMAT "gputest artifact 43"

typedef enum {
    GT_PART_IMAGE,      /* what the driver loads */
    GT_PART_PTX,        /* one for each unit with device code */
    GT_PART_DEBUG_PTX,  /* the same, from the -G compilation */
    GT_PART_DEPENDENCY, /* see dependencies.h */
    GT_PART_BY_NVCC,    /* empty; present if nvcc, not NVRTC, compiled it */
    GT_PART_WARNINGS,   /* of the -G compilation whose PTX comes before it */
    GT_PART_LIBRARY,    /* of host code */
    GT_PART_CALLABLE,   /* each wrapped function */
    GT_PART_LABEL,      /* of each unit. Those with device code come first */
    GT_PART_LINKED,     /* empty; present if the device code is relocatable */
    GT_PART_RESOURCES,  /* for the cpu backend: ptxas's log for each unit, or else nvlink's */
    GT_PART_OPTIMISED_WARNINGS, /* of the optimised compilation */
    GT_PART_ERROR_NAMES,        /* if device code asks for any; see builder/error_names.h */
    GT_PART_MISSING_HOOKS,      /* a gt_missing_hooks */
    GT_PART_ARCHITECTURE,       /* "90a"; it may be newer than the request's */
    GT_PART_CHECKS_OPTIMISED,   /* empty; present if the -G PTX only describes the code */
    GT_PART_SYMBOLS,            /* a gt_symbols_header, and names with a space after each */
    GT_PART_FILE, /* in a unit's cache entry: what one of its steps printed or wrote */
} gt_part_kind;

typedef struct {
    gt_part_kind kind;
    const char *bytes; /* followed by a NUL */
    size_t size;
} gt_part;

void gt_artifact_add(gt_text *artifact, gt_part_kind kind, const void *bytes, size_t size);

/* Adds a text as a part, inherits its failure, and frees it. */
void gt_artifact_take(gt_text *artifact, gt_part_kind kind, gt_text *part);

/* Adds a part that is a struct followed by a string. */
void gt_artifact_add_named(gt_text *artifact, gt_part_kind kind, const void *header, size_t size,
                           const char *name);

/* A GT_PART_CALLABLE is this, and then the function's name. */
typedef struct {
    uint32_t unit;
    uint16_t is_c, is_listed;
    uint32_t id; /* in its thunk's name */
} gt_callable_header;

void gt_artifact_add_callable(gt_text *artifact, gt_callable_header header, const char *name);

typedef struct {
    uint32_t source; /* its index among the snapshot's units */
    uint32_t kind;   /* one of gt_elf_symbol_kinds */
} gt_symbols_header;

/* Describes host code that was built without the hooks that a Pinned needs. All false otherwise. */
typedef struct {
    bool are_missing;
    bool has_state;        /* something may last from one call to the next, in this build alone */
    bool is_only_for_main; /* it has state, and a function that could be given a Pinned */
} gt_missing_hooks;

/* Steps `part`, which starts from `{0}`, to the next one. False at the end. */
bool gt_artifact_next(const gt_text *artifact, gt_part *part);
