#include "session/operands.h"

#include "channel/staging.h"

#include <string.h>

gt_status gt_operand_upload(gt_session *session, gt_operand *operand, gt_error *error) {
    gt_contents contents = operand->is_pinned ? GT_CONTENTS_PINNED : GT_CONTENTS_ANY;
    GT_TRY(gt_array_create(session, operand->size, contents, &operand->temporary, error));
    if (operand->is_output)
        return GT_OK;
    return gt_staging_upload(&session->client, operand->temporary->allocation.address,
                             &operand->source, operand->size,
                             operand->is_const ? operand->sink : NULL, error);
}

gt_status gt_operand_download(const gt_operand *operand, gt_error *error) {
    if (!operand->sink || operand->is_const)
        return GT_OK;
    return gt_array_read(operand->temporary, 0, operand->sink, operand->size, error);
}

static gt_status write_handle(const gt_handle_use *use, const gt_operand *operand,
                              gt_error *error) {
    gt_array *array = operand->array ? operand->array : operand->temporary;
    if (use->tensor_map)
        return gt_array_encode_tensor_map(array, operand->offset, use->tensor_map, use->target,
                                          error);
    uint64_t value =
        operand->texture ? array->texture.address : array->allocation.address + operand->offset;
    memcpy(use->target, &value, sizeof value);
    return GT_OK;
}

gt_status gt_operands_prepare(gt_session *session, gt_call *call, gt_error *error) {
    GT_EACH_ITEM (gt_operand, operand, call->operands) {
        bool needs_array = operand->texture || (operand->needs_address && !operand->array);
        /* The worker checks a host function's outputs itself, so it must be able to read them. */
        operand->is_pinned |=
            needs_array && operand->is_output && call->kernel->role == GT_ROLE_HOST;
        if (operand->is_pinned || needs_array)
            GT_TRY(gt_operand_upload(session, operand, error));
        if (operand->texture)
            GT_TRY(gt_array_make_texture(operand->temporary, operand->texture, error));
    }
    GT_EACH_ITEM (const gt_handle_use, use, call->handle_uses)
        GT_TRY(write_handle(use, &call->operands.items[use->operand], error));
    return GT_OK;
}

void gt_operands_release(gt_call *call) {
    GT_EACH_ITEM (const gt_operand, operand, call->operands)
        if (operand->temporary)
            gt_array_discard(operand->temporary);
}
