/* Runs shared libraries of the user's host code in the worker, on either backend. A library's
 * handle is a pointer, which lasts until gt_host_unload. */
#pragma once

#include "channel/channel.h"

/* Call this first. The functions below use the channel's launch, and fill its report and error. */
void gt_host_start(gt_backend *backend, gt_channel *channel);

/* Whether host code may have damaged this process, which must then exit. */
bool gt_host_is_corrupt(void);

/* Stores the library without running any of it. The library then owns `module`, which may be 0. */
gt_status gt_host_load(const void *bytes, size_t size, uint64_t module, uint64_t *handle);

/* Runs the launch's step. A bug in the code is not an error: the result is GT_OK, with findings. */
gt_status gt_host_run_step(void);

/* The library must be open. Returns 0 if there is no such variable. */
uint64_t gt_host_find_variable(uint64_t library, gt_symbol symbol);

/* An open library is closed first, and any findings in its destructors are ignored. */
void gt_host_unload(uint64_t handle);
