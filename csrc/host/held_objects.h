/* The objects that Python has handles to. The host code's library owns them. */
#pragma once

#include "host/call_context.h"

typedef struct {
    gputest_owner *owner;
    void *start; /* NULL once the object has been deleted */
    size_t size;
} gt_held_object;

typedef GT_LIST(gt_held_object) gt_held_objects;

const gt_held_objects *gt_held_objects_all(void);

/* The user's code may delete an object that it was given by pointer. Its handle then must not. */
void gt_held_objects_note_deleted(const void *start);
