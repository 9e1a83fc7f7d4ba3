#include "host/held_objects.h"

static gt_arena arena;
static gt_held_objects held;

const gt_held_objects *gt_held_objects_all(void) {
    return &held;
}

void gt_held_objects_note_deleted(const void *start) {
    GT_EACH_ITEM (gt_held_object, object, held) {
        if (object->owner->owned == start)
            object->owner->end = NULL;
        if (object->start == start)
            object->start = NULL;
    }
}

void gputest_host_hold(gputest_owner *owner, void *start, size_t size) {
    gt_call_thread_lock();
    gt_call_context_need_memory(GT_LIST_ADD(&arena, held, (gt_held_object){owner, start, size}));
    gt_call_thread_unlock();
}

void gputest_host_let_go(gputest_owner *owner) {
    gt_call_thread_lock();
    for (size_t i = held.count; i--;)
        if (held.items[i].owner == owner)
            held.items[i] = held.items[--held.count];
    gt_call_thread_unlock();
}
