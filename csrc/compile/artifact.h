/* All that one compilation produced, as a run of tagged parts in a gt_text that the caller owns.
 * The disk cache stores these same bytes. */
#ifndef GT_COMPILE_ARTIFACT_H
#define GT_COMPILE_ARTIFACT_H

#include "base/text.h"

/* Change this when the same recipe would give another artifact. */
#define GT_ARTIFACT_FORMAT "gputest artifact 7"

typedef enum {
    GT_PART_IMAGE,      /* what the driver loads */
    GT_PART_PTX,        /* one for each unit */
    GT_PART_DEBUG_PTX,  /* one for each unit */
    GT_PART_DEPENDENCY, /* see dependencies.h */
    GT_PART_BY_NVCC,    /* empty; present if nvcc, not NVRTC, compiled it */
    GT_PART_WARNINGS,   /* of the -G compilation whose PTX comes before it */
    GT_PART_LIBRARY,    /* of host code */
    GT_PART_CALLABLE,   /* the name of each wrapped function, in the order of their ids */
    GT_PART_IN_C,       /* empty; present if the library's source was C */
} gt_part_kind;

typedef struct {
    gt_part_kind kind;
    const char *bytes; /* followed by a NUL */
    size_t size;
} gt_part;

void gt_artifact_add(gt_text *artifact, gt_part_kind kind, const void *bytes, size_t size);

/* Steps `part`, which starts from `{0}`, to the next one. False at the end. */
bool gt_artifact_next(const gt_text *artifact, gt_part *part);

#endif
