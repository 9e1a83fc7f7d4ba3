/* A source's PTX, as the cpu backend loads it:
 *
 *   bundle = { tag text NUL } NUL */
#ifndef GT_PTX_BUNDLE_H
#define GT_PTX_BUNDLE_H

#include "base/text.h"

#include <string.h>

typedef enum {
    GT_BUNDLE_OPTIMISED = 'O', /* one for each unit */
    GT_BUNDLE_DEBUG = 'G',     /* likewise */
    GT_BUNDLE_LINKED = 'K',    /* empty; present if the units share their public names */
    GT_BUNDLE_LIBRARY = 'L',   /* a folder whose files are not the user's */
    GT_BUNDLE_SUPPORT = 'S',   /* likewise, gputest's own */
    GT_BUNDLE_RACY = 'R',      /* "line:file", where a comment allows a race */
    GT_BUNDLE_UNSET = 'U',     /* "line:variable:file", where it is used before it is assigned */
} gt_bundle_tag;

static inline void gt_bundle_add(gt_text *bundle, gt_bundle_tag tag, const char *text) {
    gt_text_append(bundle, &(char){(char)tag}, 1);
    gt_text_append(bundle, text, strlen(text) + 1);
}

#endif
