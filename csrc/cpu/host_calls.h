/* The cpu backend's part in a call of host code: gt_backend_host, and gputest_device of
 * host_services.h. */
#ifndef GT_CPU_HOST_CALLS_H
#define GT_CPU_HOST_CALLS_H

#include "cpu/device.h"
#include "wrappers/host_services.h"

extern const gt_backend_host gt_cpu_host_calls;

/* runtime_memory.c. These need the guard's lock, and mean what gputest_device's do. */
void *gt_cpu_runtime_allocate(gt_address_space *memory, size_t size, gputest_memory kind);
bool gt_cpu_runtime_release(gt_address_space *memory, void *start, gputest_memory kind);
void *gt_cpu_runtime_map(gt_address_space *memory, void *host, size_t size);
gputest_memory gt_cpu_runtime_classify(const gt_address_space *memory, const void *address);
bool gt_cpu_runtime_holds(const gt_address_space *memory, const void *start, size_t size);
void gt_cpu_runtime_fill(gt_address_space *memory, void *to, int byte, size_t size);

/* Returns whether it gave the host bytes that were never set. */
bool gt_cpu_runtime_copy(gt_address_space *memory, void *to, const void *from, size_t size);

/* The host writes where we cannot see, so what it can reach counts as set. */
void gt_cpu_runtime_trust_shared(gt_address_space *memory);

#endif
