/* Undoes what editors do to a source file. */
#ifndef GT_COMPILE_SOURCE_ENCODING_H
#define GT_COMPILE_SOURCE_ENCODING_H

#include "base/text.h"

/* Drops a byte order mark and a closing Ctrl-Z, turns UTF-16 into UTF-8, and ends lines with "\n".
 * Other bytes stay, so Latin-1 passes through. False if the result holds a NUL, and so is
 * no text. */
bool gt_encoding_normalise(gt_text *source);

#endif
