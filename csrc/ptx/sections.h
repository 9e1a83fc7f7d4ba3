/* Assembles the debug sections of a -G PTX text, which spells them as .b8 to .b64 directives.
 * The caller frees the result with gt_ptx_sections_free. */
#ifndef GT_PTX_SECTIONS_H
#define GT_PTX_SECTIONS_H

#include "base/error.h"
#include "base/text.h"

typedef struct {
    gt_text info, abbreviations, strings;
} gt_ptx_sections;

/* A label in .debug_str is assembled as its offset there. Any other name is assembled as its own
 * offset in the PTX text if the value has 64 bits, and otherwise as 0. */
gt_status gt_ptx_sections_read(gt_ptx_sections *sections, const char *ptx, gt_error *error);
void gt_ptx_sections_free(gt_ptx_sections *sections);

#endif
