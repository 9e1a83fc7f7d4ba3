/* Runs libraries of the user's host code in the worker, on either backend. A handle is a pointer.
 */
#ifndef GT_HOST_HOST_H
#define GT_HOST_HOST_H

#include "backend/backend.h"

/* Start from the first five members, which it borrows. */
typedef struct {
    gt_backend *backend;
    const gt_device *device;
    gt_shared *shared;
    gt_launch *launch;
    int argument_area_file;
    bool is_corrupt; /* only a new process will do */
} gt_host;

/* Runs none of the library yet. It takes over `module`, which may be 0. */
gt_status gt_host_load(gt_host *host, const void *bytes, size_t size, uint64_t module,
                       uint64_t *handle, gt_error *error);

/* Takes the launch's step. Code that misbehaves is no failure: it yields GT_OK and findings. */
gt_status gt_host_run_step(gt_host *host, gt_report *report, gt_error *error);

/* Of a library that has been opened. The address is 0 if there is no such variable. */
uint64_t gt_host_find_variable(uint64_t library, gt_symbol symbol);

/* If the library is open, closes it first, and heeds nothing that it does. */
void gt_host_unload(gt_host *host, uint64_t handle, gt_report *scratch, gt_error *error);

#endif
