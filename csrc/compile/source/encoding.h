/* Turns the bytes of a source file into text, however an editor saved it. Python has this as
 * `_core.read_source`. */
#pragma once

#include "base/text.h"

/* Converts UTF-16 that has a byte order mark to UTF-8, drops the mark and a final Ctrl-Z, and makes
 * every line end "\n". Other bytes stay as they are, so Latin-1 passes through. Returns false if
 * the result holds a NUL, as binary data and malformed UTF-16 do. */
bool gt_encoding_normalise(gt_text *source);
