/* Dependencies on headers that do not exist, for a source with a computed #include, whose headers
 * nvcc reads from the disk. nvcc lists only the headers that it read, but a build is also stale
 * once a new file would hide one of those, or would be found by __has_include. */
#ifndef GT_BUILDER_INCLUDES_H
#define GT_BUILDER_INCLUDES_H

#include "builder/compiler.h"

/* Adds the paths where such a file would be to the artifact's dependencies. `headers` are the paths
 * that nvcc reported, with the build folder's links replaced by the user's folders. */
void gt_includes_note_absent(const gt_compilation *compilation, size_t unit,
                             const gt_strings *headers, int64_t started, gt_text *artifact);

#endif
