/* The texture and surface objects of host code. Host code and kernels know one by the handle from
 * sim/texture/texture.h. The runtime's own handle for it only ties it to its library. */
#include "cudart/texture_services.h"
#include "runtime/handles.h"
#include "runtime/queue.h"
#include "runtime/runtime.h"
#include "sim/texture/texture.h"

#include <stdlib.h>

typedef struct {
    uint64_t handle;
    size_t size;
    char arguments[];
} record;

static void free_record(void *object) {
    gt_texture_destroy(gt_runtime_memory(), ((const record *)object)->handle);
    free(object);
}

static const gt_handle_type types[] = {{"texture object", free_record},
                                       {"surface object", free_record}}; /* by `is_surface` */

/* The runtime's handles for the objects that were destroyed last, which know where that was. */
enum { REMEMBERED = 256 };
static struct {
    uint64_t object;
    const void *owner;
} destroyed[REMEMBERED];

gputest_status gputest_object_create(const gputest_texture *description, const void *arguments,
                                     size_t size, unsigned long long *object) {
    record *made = malloc(sizeof *made + size);
    gt_call_context_need_memory(made);
    *made = (record){.size = size};
    memcpy(made->arguments, arguments, size);
    gputest_texture own = *description;
    const gt_handle_type *type = &types[own.is_surface];
    own.owner = gt_handle_add(type, made);
    if (gt_texture_create(gt_runtime_memory(), &own, &made->handle, &(gt_error){0}) != GT_OK) {
        gt_handle_remove(type, own.owner);
        return GPUTEST_NO_MEMORY;
    }
    *object = made->handle;
    return GPUTEST_SUCCESS;
}

/* NULL for a null handle. */
static const gputest_texture *find(uint64_t object, bool is_surface) {
    const gputest_texture *found = gt_texture_find(gt_runtime_memory(), object);
    if (!object || (found && !found->is_surface == !is_surface))
        return found;
    if (destroyed[object % REMEMBERED].object == object)
        gt_handle_find(&types[is_surface], destroyed[object % REMEMBERED].owner);
    gt_call_context_add(gt_texture_was_destroyed(gt_runtime_memory(), object, is_surface)
                            ? GT_CAUSE_DESTROYED_HANDLE
                            : GT_CAUSE_UNKNOWN_HANDLE,
                        types[is_surface].name);
    gt_call_thread_stop();
}

gputest_status gputest_object_recall(unsigned long long object, int is_surface, void *arguments) {
    const gputest_texture *found = find(object, is_surface);
    if (!found)
        return GPUTEST_INVALID_VALUE;
    if (!found->owner)
        gputest_host_lacks("the descriptors of a Texture or a Surface that Python has passed");
    const record *kept = gt_handle_find(&types[is_surface], found->owner);
    memcpy(arguments, kept->arguments, kept->size);
    return GPUTEST_SUCCESS;
}

/* On a GPU, a kernel that was launched earlier can still use the object. */
gputest_status gputest_object_destroy(unsigned long long object, int is_surface) {
    if (!find(object, is_surface))
        return GPUTEST_SUCCESS;
    gt_queue_run_to(NULL);
    gt_repeats_forget(&gt_runtime_cpu()->repeats);
    const void *owner = find(object, is_surface)->owner;
    destroyed[object % REMEMBERED].object = object;
    destroyed[object % REMEMBERED].owner = owner;
    if (!gt_handle_remove(&types[is_surface], owner))
        gt_texture_destroy(gt_runtime_memory(), object);
    return GPUTEST_SUCCESS;
}
