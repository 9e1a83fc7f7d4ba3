/* Writes a call into the channel's launch, whether it is of a kernel or of host code. The session
 * must be connected, but for the check. */
#ifndef GT_SESSION_MARSHAL_H
#define GT_SESSION_MARSHAL_H

#include "session/call.h"

/* For a backend that stops a late kernel itself: to decode it first, and to say where it was. */
#define GT_SECONDS_TO_STOP 20.0

gt_status gt_marshal_check(const gt_session *session, const gt_call *call, gt_error *error);

/* Starts the window afresh, and describes the operands and the arrays that pointers may lead to.
 * The caller finds room for those in host memory. */
gt_status gt_marshal_buffers(gt_session *session, const gt_call *call, gt_error *error);

/* Returns the offset, or 0 if there is no room. */
uint32_t gt_marshal_allocate(gt_launch *launch, uint64_t size);

/* All the rest but the code and its variables. */
void gt_marshal_parameters(const gt_call *call, gt_launch *launch);

/* host_call.c: gt_call_run for a host function. */
gt_status gt_host_call_run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error);

#endif
