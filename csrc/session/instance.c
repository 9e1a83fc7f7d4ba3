#include "session/instance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_SHARED_INSTANCES = 256,
    PIECE_BYTES = 512 << 10, /* of an image. A request costs less than new pages of the window */
    MOST_BESIDE_BYTES = 64 << 20, /* of PTX; more is not checked, as it takes long to read */
};

static gt_status send(gt_session *session, const char *bytes, size_t total, gt_request load,
                      gt_error *error) {
    for (size_t sent = 0, size; sent < total; sent += size) {
        size = MIN(total - sent, PIECE_BYTES);
        memcpy(session->client.channel->shared.window, bytes + sent, size);
        GT_TRY(gt_session_request(session, (gt_request){.kind = GT_REQUEST_APPEND, .size = size},
                                  error));
    }
    return gt_session_request(session, load, error);
}

static gt_status load(gt_session *session, const gt_build *build, gt_image_kind kind,
                      gt_error *error) {
    return send(session, build->image, build->image_size,
                (gt_request){.kind = GT_REQUEST_LOAD, .choice = kind}, error);
}

/* On a GPU, the CUDA runtime loads a library's device code. */
static gt_status load_library(gt_session *session, const gt_build *build, gt_error *error) {
    GT_TRY(gt_session_request(session, (gt_request){.kind = GT_REQUEST_CHECK_LIBRARIES}, error));
    if (session->client.channel->reply.size) {
        gt_session_stop_worker(session);
        GT_TRY(gt_session_connect(session, error));
    }
    gt_request request = {.kind = GT_REQUEST_LOAD_LIBRARY};
    if (build->image_size && !session->device.capability) {
        GT_TRY(load(session, build, GT_IMAGE_PLAIN, error));
        request.handle = session->client.channel->reply.handle;
    }
    return send(session, build->library, build->library_size, request, error);
}

static gt_status load_beside(gt_session *session, const gt_build *build, gt_error *error) {
    return send(session, build->bundle,
                build->bundle_size <= MOST_BESIDE_BYTES ? build->bundle_size : 0,
                (gt_request){.kind = GT_REQUEST_LOAD_BESIDE}, error);
}

gt_status gt_instance_load_support(gt_session *session, gt_error *error) {
    if (session->support && !session->worker.support_loaded)
        GT_TRY(load(session, session->support, GT_IMAGE_SUPPORT, error));
    session->worker.support_loaded = session->support;
    return GT_OK;
}

gt_status gt_instance_try_image(gt_session *session, const gt_build *build, gt_error *error) {
    GT_TRY(gt_session_connect(session, error));
    return send(session, build->image, build->image_size,
                (gt_request){.kind = GT_REQUEST_TRY_IMAGE}, error);
}

static void destroy(gt_session *session, gt_instance *instance) {
    static const gt_request_kind unloads[] = {[GT_INSTANCE_DEVICE_CODE] = GT_REQUEST_UNLOAD,
                                              [GT_INSTANCE_HOST_LIBRARY] =
                                                  GT_REQUEST_UNLOAD_LIBRARY,
                                              [GT_INSTANCE_BESIDE] = GT_REQUEST_UNLOAD_BESIDE};
    if (instance->handle)
        gt_session_release(session, unloads[instance->kind], instance->handle);
    gt_build_release(instance->build);
    free(instance);
}

void gt_instance_drop(gt_session *session, const void *owner, size_t kept) {
    for (gt_instance **link = &session->worker.instances, *instance; (instance = *link);) {
        if (instance->owner == owner && kept == 0) {
            *link = instance->next;
            destroy(session, instance);
        } else {
            kept -= instance->owner == owner;
            link = &instance->next;
        }
    }
}

static gt_status create(gt_session *session, gt_build *build, const void *owner,
                        gt_instance_kind kind, gt_instance **created, gt_error *error) {
    const gt_signatures *signatures = &build->signatures;
    size_t variables = signatures->variables.count * sizeof(gt_instance_variable);
    gt_instance *instance =
        calloc(1, sizeof *instance + variables + signatures->kernels.count * sizeof(uint64_t));
    if (!instance)
        return GT_FAIL_MEMORY(error);
    *instance = (gt_instance){gt_build_hold(build), owner, .kind = kind};
    instance->kernels = (uint64_t *)&instance->variables[signatures->variables.count];
    gt_image_kind image = signatures->prints ? GT_IMAGE_PRINTS : GT_IMAGE_PLAIN;
    gt_status status = kind == GT_INSTANCE_HOST_LIBRARY ? load_library(session, build, error)
                       : kind == GT_INSTANCE_BESIDE     ? load_beside(session, build, error)
                                                        : load(session, build, image, error);
    if (status != GT_OK) {
        destroy(session, instance);
        return status;
    }
    instance->handle = session->client.channel->reply.handle;
    gt_instance_drop(session, NULL, MOST_SHARED_INSTANCES - 1);
    *created = instance;
    return GT_OK;
}

gt_status gt_instance_get(gt_session *session, gt_build *build, const void *owner,
                          gt_instance_kind kind, gt_instance **found, gt_error *error) {
    GT_TRY(gt_session_connect(session, error));
    if (kind == GT_INSTANCE_DEVICE_CODE && !build->signatures.has_state)
        owner = NULL;
    gt_instance **link = &session->worker.instances, *instance;
    while ((instance = *link) &&
           (instance->build != build || instance->owner != owner || instance->kind != kind))
        link = &instance->next;
    if (instance)
        *link = instance->next;
    else
        GT_TRY(create(session, build, owner, kind, &instance, error));
    instance->next = session->worker.instances;
    *found = session->worker.instances = instance;
    return GT_OK;
}

static gt_status find(gt_session *session, const gt_instance *instance, gt_request_kind kind,
                      gt_symbol symbol, gt_error *error) {
    snprintf(session->client.channel->shared.window, GT_WINDOW_SIZE, "%s", symbol.name);
    return gt_session_request(
        session, (gt_request){kind, (int)symbol.unit, .handle = instance->handle}, error);
}

gt_status gt_instance_find_kernel(gt_session *session, gt_instance *instance, size_t index,
                                  gt_error *error) {
    if (instance->kernels[index])
        return GT_OK;
    const gt_kernel *kernel = &instance->build->signatures.kernels.items[index];
    gt_symbol symbol = {kernel->symbol, kernel->unit};
    gt_request_kind kind = instance->kind == GT_INSTANCE_BESIDE ? GT_REQUEST_FIND_BESIDE_KERNEL
                                                                : GT_REQUEST_FIND_KERNEL;
    GT_TRY(find(session, instance, kind, symbol, error));
    instance->kernels[index] = session->client.channel->reply.handle;
    return GT_OK;
}

gt_status gt_instance_describe_kernel(gt_session *session, gt_build *build, const void *owner,
                                      size_t index, gt_resources *used, gt_error *error) {
    gt_instance *instance;
    GT_TRY(gt_instance_get(session, build, owner, GT_INSTANCE_DEVICE_CODE, &instance, error));
    GT_TRY(gt_instance_find_kernel(session, instance, index, error));
    gt_request request = {.kind = GT_REQUEST_DESCRIBE_KERNEL, .handle = instance->kernels[index]};
    GT_TRY(gt_session_request(session, request, error));
    memcpy(used, session->client.channel->shared.window, sizeof *used);
    return GT_OK;
}

gt_status gt_instance_find_variable(gt_session *session, gt_instance *instance, size_t index,
                                    gt_error *error) {
    if (instance->variables[index].address)
        return GT_OK;
    const gt_variable *variable = &instance->build->signatures.variables.items[index];
    gt_symbol symbol = {variable->symbol, variable->unit};
    gt_request_kind kind = instance->kind == GT_INSTANCE_HOST_LIBRARY
                               ? GT_REQUEST_FIND_LIBRARY_VARIABLE
                               : GT_REQUEST_FIND_VARIABLE;
    GT_TRY(find(session, instance, kind, symbol, error));
    instance->variables[index].address = session->client.channel->reply.address;
    return GT_OK;
}
