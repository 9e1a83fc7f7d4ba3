/* A short kernel that is launched repeatedly gets a CUDA graph, which runs it between the two check
 * kernels. Launching the graph takes a third of the time of three launches and two events. Building
 * it costs several launches, so a kernel's first few launches do not use one. */
#ifndef GT_CUDA_GRAPH_H
#define GT_CUDA_GRAPH_H

#include "cuda/plan.h"

/* Queues a whole run. If it returns false, nothing was queued, and the caller must launch without a
 * graph. The kernel owns the graph. */
bool gt_cuda_graph_queue(const gt_plan *plan, gt_cuda_kernel *kernel, const gt_kernel_node *node);

/* The kernel's time in the graph that has just run, as the check kernels measured it. */
double gt_cuda_graph_seconds(const gt_cuda *cuda);

void gt_cuda_graph_free(const gt_cuda *cuda, gt_cuda_kernel *kernel);

#endif
