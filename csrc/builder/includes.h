/* For a program whose headers nvcc finds on the disk, since it computes the name of one. A compiler
 * lists only the headers that it read. A build is stale too once a new file would hide one of
 * those, or be found by __has_include. */
#ifndef GT_BUILDER_INCLUDES_H
#define GT_BUILDER_INCLUDES_H

#include "builder/compiler.h"

/* Adds the places where such a file would be to the artifact's dependencies. `headers` are the
 * paths that the compiler read, as it spelt them, with the user's folders put back. */
void gt_includes_note_absent(const gt_compilation *compilation, size_t unit,
                             const gt_strings *headers, int64_t started, gt_text *artifact);

#endif
