/* The worker's side of the channel. */
#ifndef GT_WORKER_SERVE_H
#define GT_WORKER_SERVE_H

#include "channel/channel.h"

/* Answers requests until the backend becomes unusable. If `is_lazy`, the device is opened
 * only when the first request comes. */
void gt_serve(gt_channel *channel, gt_backend *backend, int device, bool is_lazy);

#endif
