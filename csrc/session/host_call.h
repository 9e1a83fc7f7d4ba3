/* One call of a host function: gt_call_run's part for a kernel whose role is the host's. */
#ifndef GT_SESSION_HOST_CALL_H
#define GT_SESSION_HOST_CALL_H

#include "session/call.h"

gt_status gt_host_call_run(gt_module *module, gt_call *call, gt_outcome *outcome, gt_error *error);

#endif
