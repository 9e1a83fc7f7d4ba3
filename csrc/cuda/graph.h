/* A short kernel that is launched again and again gets a CUDA graph, of itself between the two
 * guard kernels. Queueing that takes a third of the time that three launches and two events do.
 * Making it takes as long as several launches, so a kernel's first few do without. */
#ifndef GT_CUDA_GRAPH_H
#define GT_CUDA_GRAPH_H

#include "cuda/plan.h"

/* Queues the whole of a run. If it returns false, nothing was queued, and the caller must do that
 * piece by piece. The kernel owns the graph. */
bool gt_cuda_graph_queue(const gt_plan *plan, gt_cuda_kernel *kernel, const gt_kernel_node *node);

/* Of the kernel in the graph that has just run. The guard kernels time it. */
double gt_cuda_graph_seconds(const gt_cuda *cuda);

void gt_cuda_graph_free(const gt_cuda *cuda, gt_cuda_kernel *kernel);

#endif
