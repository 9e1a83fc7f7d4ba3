#include "compile/artifact.h"

#include <string.h>

/* part = header bytes NUL */
typedef struct {
    uint64_t kind, size;
} part_header;

void gt_artifact_add(gt_text *artifact, gt_part_kind kind, const void *bytes, size_t size) {
    gt_text_append(artifact, &(part_header){kind, size}, sizeof(part_header));
    gt_text_append(artifact, bytes, size);
    gt_text_append(artifact, "", 1);
}

void gt_artifact_take(gt_text *artifact, gt_part_kind kind, gt_text *part) {
    gt_artifact_add(artifact, kind, part->data, part->size);
    artifact->failed |= part->failed;
    gt_text_free(part);
}

void gt_artifact_add_named(gt_text *artifact, gt_part_kind kind, const void *header, size_t size,
                           const char *name) {
    gt_text part = {0};
    gt_text_append(&part, header, size);
    gt_text_add(&part, name);
    gt_artifact_take(artifact, kind, &part);
}

void gt_artifact_add_callable(gt_text *artifact, gt_callable_header header, const char *name) {
    gt_artifact_add_named(artifact, GT_PART_CALLABLE, &header, sizeof header, name);
}

bool gt_artifact_next(const gt_text *artifact, gt_part *part) {
    size_t start = part->bytes ? (size_t)(part->bytes - artifact->data) + part->size + 1 : 0;
    part_header header;
    if (artifact->size - start < sizeof header)
        return false;
    memcpy(&header, artifact->data + start, sizeof header);
    start += sizeof header;
    if (header.size >= artifact->size - start || artifact->data[start + header.size] != '\0')
        return false;
    *part = (gt_part){(gt_part_kind)header.kind, artifact->data + start, header.size};
    return true;
}
