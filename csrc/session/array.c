#include "session/array.h"

#include "channel/staging.h"

#include <stdlib.h>

static const char SUBJECT[] = "the DeviceArray";

static void dispose(gt_session *session, gt_garbage *garbage) {
    (void)session;
    gt_array_free((gt_array *)garbage);
    free(garbage);
}

gt_status gt_array_create(gt_session *session, uint64_t size, gt_contents contents,
                          gt_array **created, gt_error *error) {
    GT_TRY(gt_session_connect(session, error));
    GT_TRY(gt_session_request(
        session, (gt_request){.kind = GT_REQUEST_ALLOCATE, .choice = contents, .size = size},
        error));
    const gt_reply *reply = &session->client.channel->reply;
    if (!(*created = malloc(sizeof **created))) {
        gt_session_release(session, GT_REQUEST_RELEASE, reply->handle);
        return GT_FAIL_MEMORY(error);
    }
    **created = (gt_array){.garbage = {.dispose = dispose},
                           .session = session,
                           .generation = session->generation,
                           .size = size,
                           .allocation = {reply->handle, reply->address}};
    return GT_OK;
}

void gt_array_free(gt_array *array) {
    if (array->allocation.handle && array->generation == array->session->generation) {
        if (array->link_to_exposed && (*array->link_to_exposed = array->next_exposed))
            array->next_exposed->link_to_exposed = array->link_to_exposed;
        gt_session_release(array->session, GT_REQUEST_RELEASE, array->allocation.handle);
    }
    array->allocation.handle = 0;
}

void gt_array_discard(gt_array *array) {
    gt_session_discard(array->session, &array->garbage);
}

gt_status gt_array_check(const gt_array *array, const char *subject, gt_error *error) {
    if (!array->allocation.handle)
        return GT_FAIL(error, GT_ERROR_ARGUMENT, "%s has been freed: make a new one", subject);
    if (array->generation != array->session->generation)
        return GT_FAIL(error, GT_ERROR_BACKEND,
                       "%s was lost " GT_LOST_BECAUSE ". Make it again with to_device", subject);
    return GT_OK;
}

gt_status gt_array_expose(gt_array *array, gt_error *error) {
    GT_TRY(gt_array_check(array, SUBJECT, error));
    if (!array->link_to_exposed) {
        array->link_to_exposed = &array->session->worker.exposed;
        if ((array->next_exposed = *array->link_to_exposed))
            array->next_exposed->link_to_exposed = &array->next_exposed;
        *array->link_to_exposed = array;
    }
    return GT_OK;
}

gt_status gt_array_write(gt_array *array, uint64_t offset, const gt_strided *source, uint64_t size,
                         gt_error *error) {
    GT_TRY(gt_array_check(array, SUBJECT, error));
    return gt_staging_upload(&array->session->client, array->allocation.address + offset, source,
                             size, NULL, error);
}

gt_status gt_array_read(gt_array *array, uint64_t offset, char *target, uint64_t size,
                        gt_error *error) {
    GT_TRY(gt_array_check(array, SUBJECT, error));
    return gt_staging_download(&array->session->client, target, array->allocation.address + offset,
                               size, error);
}

gt_status gt_array_copy(gt_array *to, uint64_t to_offset, gt_array *from, uint64_t from_offset,
                        uint64_t size, gt_error *error) {
    GT_TRY(gt_array_check(to, SUBJECT, error));
    GT_TRY(gt_array_check(from, "the DeviceArray to copy from", error));
    if (to != from || to_offset >= from_offset + size || from_offset >= to_offset + size)
        return gt_session_request(to->session,
                                  (gt_request){.kind = GT_REQUEST_COPY,
                                               .address = to->allocation.address + to_offset,
                                               .source = from->allocation.address + from_offset,
                                               .size = size},
                                  error);
    gt_array *between;
    GT_TRY(gt_array_create(to->session, size, GT_CONTENTS_ANY, &between, error));
    gt_status status = gt_array_copy(between, 0, from, from_offset, size, error);
    if (status == GT_OK)
        status = gt_array_copy(to, to_offset, between, 0, size, error);
    dispose(to->session, &between->garbage);
    return status;
}
