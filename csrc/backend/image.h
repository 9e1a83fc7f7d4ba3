/* Device code for a GPU that is more than one cubin or PTX text:
 *
 *   image = GT_IMAGE_MAGIC { header bytes padding }, up to a header of zeros
 *
 * The padding is at least one NUL, and aligns the next header. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <string.h>

#define GT_IMAGE_MAGIC "gputest sections"

typedef enum {
    GT_SECTION_END,
    GT_SECTION_WHOLE,   /* a unit's cubin or PTX, which is loaded by itself */
    GT_SECTION_PTX,     /* a unit's relocatable PTX, for the driver to compile and link */
    GT_SECTION_ARCHIVE, /* the path of a library to link those with */
} gt_section_kind;

/* Its bytes follow it. */
typedef struct {
    uint64_t kind, size;
} gt_section;

static inline size_t gt_section_padding(size_t size) {
    return sizeof(gt_section) - size % sizeof(gt_section);
}

/* `image` starts empty, and its last section is GT_SECTION_END. */
static inline void gt_image_add(gt_text *image, gt_section_kind kind, const char *bytes,
                                size_t size) {
    gt_text_add(image, image->size ? "" : GT_IMAGE_MAGIC);
    gt_text_append(image, &(gt_section){kind, size}, sizeof(gt_section));
    gt_text_append(image, bytes, size);
    gt_text_append(image, &(gt_section){0}, gt_section_padding(size));
}

/* NULL if it is a plain cubin or PTX text. */
static inline const gt_section *gt_image_first(const char *image) {
    return gt_text_starts_with(image, GT_IMAGE_MAGIC)
               ? (const gt_section *)(image + strlen(GT_IMAGE_MAGIC))
               : NULL;
}

static inline const gt_section *gt_image_next(const gt_section *section) {
    return section + 1 + (section->size + gt_section_padding(section->size)) / sizeof *section;
}
