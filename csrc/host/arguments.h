/* A host function's arguments and results. Its host arrays come in the argument area: the part of
 * the channel's file that follows the channel. Each is mapped apart, to end just before pages that
 * cannot be touched. There is one argument area in a process. */
#ifndef GT_HOST_ARGUMENTS_H
#define GT_HOST_ARGUMENTS_H

#include "host/call_context.h"
#include "wrappers/host_services.h"

/* Maps the call's host arrays, and leaves empty buffers in their place for the backend. */
gt_status gt_host_arguments_open(gt_error *error);

/* `addresses` has that of each buffer on the device. The slots last until the argument area is
 * closed. */
gputest_slot *gt_host_arguments_slots(const uint64_t *addresses);

/* Describes an access to the argument that it starts in, or with `is_near` next to. The kind is
 * GT_MEMORY_NONE if there is no such argument. */
gt_finding_memory gt_host_arguments_find(uintptr_t address, uint64_t size, bool is_near);
bool gt_host_arguments_is_on_device(int32_t buffer);

void *gt_host_arguments_add_result(int position, size_t size);

/* After a function has returned: reports arrays that it overran or left unwritten, and adds its
 * results to the argument area.  */
gt_status gt_host_arguments_finish(gt_error *error);

void gt_host_arguments_close(void);

#endif
