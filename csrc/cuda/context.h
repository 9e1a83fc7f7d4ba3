/* The cuda backend's state, which its files share. It is freed only by the worker's exit. All work
 * goes to one stream, and so runs in order. Handles are pointers. */
#ifndef GT_CUDA_CONTEXT_H
#define GT_CUDA_CONTEXT_H

#include "backend/backend.h"
#include "base/poison.h"
#include "cuda/driver.h"
#include "device/check_jobs.h"

enum { GT_POOL_CLASSES = 8 * 64 };

/* An area of gt_shared, mapped for the device. If it could not be pinned, `host` is a separate
 * pinned buffer, and its user copies between the two. */
typedef struct {
    void *shared, *host;
    uint64_t address;
} gt_mapping;

typedef struct gt_cuda_kernel {
    gt_handle function;
    int max_threads, registers, local_bytes, static_shared_bytes, max_dynamic_shared_bytes;
    double seconds;              /* that its latest run took */
    unsigned launches;           /* while it has no graph */
    struct gt_cuda_graph *graph; /* see graph.h */
    struct gt_cuda_kernel *next; /* in its module */
} gt_cuda_kernel;

typedef struct {
    gt_backend backend; /* first, so that pointers to the two convert */
    gt_driver driver;
    int device, multiprocessors;
    gt_device limits;
    gt_handle context, stream, kernel_started, kernel_ended, slot_events[GT_RING_SLOTS];
    gt_shared *shared;
    gt_mapping window, console;
    bool tried_pinning_ring;
    uint64_t console_counter, counters, clock;
    gt_handle before, after; /* the kernels of check_kernels.cu */
    struct gt_pool_block *idle[GT_POOL_CLASSES], *allocations;
    uint64_t idle_bytes;
} gt_cuda;

static inline volatile gt_check_signals *gt_cuda_signals(const gt_cuda *cuda) {
    return cuda->window.host;
}

/* GT_OK if `result` is 0. `doing` completes "the CUDA driver failed to ...". */
gt_status gt_cuda_check(const gt_cuda *cuda, int result, const char *doing, gt_error *error);

/* The same, but if `result` is 0, it waits for the stream and checks that. */
gt_status gt_cuda_wait(const gt_cuda *cuda, int result, const char *doing, gt_error *error);

/* "CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected" */
void gt_cuda_explain(const gt_cuda *cuda, int result, char *text, size_t size);

gt_status gt_cuda_map(gt_cuda *cuda, void *shared, size_t size, gt_mapping *mapping,
                      gt_error *error);

/* Returns the driver's result. An empty grid queues nothing. */
int gt_cuda_queue(const gt_cuda *cuda, const gt_kernel_node *node, bool is_cooperative);

/* The rest implement gt_backend; see backend/backend.h. */

/* memory.c */
gt_status gt_cuda_allocate(gt_backend *backend, uint64_t size, gt_contents contents,
                           gt_allocation *allocation, gt_error *error);
void gt_cuda_release(gt_backend *backend, uint64_t allocation);
gt_status gt_cuda_copy(gt_backend *backend, uint64_t to, uint64_t from, uint64_t size,
                       gt_error *error);
gt_status gt_cuda_start_transfer(gt_backend *backend, bool to_device, uint64_t address,
                                 unsigned slot, size_t size, gt_error *error);
gt_status gt_cuda_poll_transfer(gt_backend *backend, unsigned slot, bool *finished,
                                gt_error *error);

/* modules.c */
gt_status gt_cuda_load(gt_backend *backend, const void *image, gt_image_kind kind, uint64_t *module,
                       gt_error *error);
void gt_cuda_unload(gt_backend *backend, uint64_t module);
gt_status gt_cuda_find_kernel(gt_backend *backend, uint64_t module, gt_symbol symbol,
                              uint64_t *kernel, gt_error *error);
gt_status gt_cuda_describe_kernel(gt_backend *backend, uint64_t kernel, gt_resources *used,
                                  gt_error *error);
gt_status gt_cuda_find_variable(gt_backend *backend, uint64_t module, gt_symbol symbol,
                                uint64_t *address, gt_error *error);

/* `address` is that of a module's console variable. */
gt_status gt_cuda_link_console(gt_cuda *cuda, uint64_t address, gt_error *error);

/* launch.c */
gt_status gt_cuda_launch(gt_backend *backend, gt_launch *launch, gt_report *report,
                         gt_error *error);

/* host_calls.c */
extern const gt_backend_host gt_cuda_host_calls;

#endif
