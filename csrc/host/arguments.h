/* A host function's arguments and results, in the worker. Host arrays arrive in the argument area,
 * which follows the gt_channel in the channel's file. Each is mapped separately, and ends just
 * before a red zone of inaccessible pages. The mappings last until gt_host_arguments_close.
 * Pinned arrays are the backend's allocations, which both the host and the device can use. */
#pragma once

#include "host/call_context.h"

/* Maps the call's host arrays, and leaves empty buffers in their place for the backend. */
gt_status gt_host_arguments_open(gt_error *error);

/* `addresses` gives the address of each buffer that is on the device. */
gputest_slot *gt_host_arguments_slots(const uint64_t *addresses);

/* Finds the argument that an access starts in, or with `is_near` also one that it just misses. The
 * result's kind is GT_MEMORY_NONE if there is none. */
gt_finding_memory gt_host_arguments_find(uintptr_t address, uint64_t size, bool is_near);
bool gt_host_arguments_is_on_device(int32_t buffer);

/* Call this after a function returns. It reports arrays that were overrun or left unwritten, and
 * appends the results to the argument area. */
gt_status gt_host_arguments_finish(gt_error *error);

void gt_host_arguments_close(void);
