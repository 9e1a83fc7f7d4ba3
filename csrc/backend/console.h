/* Formats the console, which is the buffer that device printf writes; console_record.h has its
 * layout. A buggy kernel can write anything there, so nothing in it is trusted. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum { GT_LONGEST_OUTPUT = 128 << 20 }; /* bytes that one call may print */

/* The bytes in use, from the start. */
size_t gt_console_used(const uint64_t *console);

void gt_console_clear(uint64_t *console);

/* Appends the text that was printed. False if some of it was lost. */
bool gt_console_format(const uint64_t *console, gt_text *text);

/* Appends the records from word `*next` up to the first incomplete one, and advances `*next`, which
 * starts at 0. */
void gt_console_format_new(const uint64_t *console, size_t *next, gt_text *text);
