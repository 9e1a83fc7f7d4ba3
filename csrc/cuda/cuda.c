/* Opens the GPU, and allocates and copies its memory. */
#include "cuda/cuda.h"

#include <stdio.h>
#include <string.h>

enum { SMALLEST_WORTH_PINNING = 128 << 10 };

#define WITHOUT_THE_GPU "To run without the GPU, set GPUTEST_BACKEND=cpu"

void gt_cuda_explain(const gt_cuda *cuda, int result, char *text, size_t size) {
    const char *name = NULL, *meaning = NULL;
    cuda->driver.error_name(result, &name);
    cuda->driver.error_string(result, &meaning);
    if (name && meaning)
        snprintf(text, size, "%s: %s", name, meaning);
    else
        snprintf(text, size, "CUDA error %d", result);
}

gt_status gt_cuda_check(const gt_cuda *cuda, int result, const char *doing, gt_error *error) {
    if (result == 0)
        return GT_OK;
    char reason[512];
    gt_cuda_explain(cuda, result, reason, sizeof reason);
    if (result == GT_CUDA_ERROR_OUT_OF_MEMORY)
        return GT_FAIL(error, GT_ERROR_LAUNCH, "the GPU is out of memory: cannot %s", doing);
    return GT_FAIL(error, GT_ERROR_BACKEND, "the CUDA driver failed to %s (%s)", doing, reason);
}

gt_status gt_cuda_wait(const gt_cuda *cuda, int result, const char *doing, gt_error *error) {
    result = result ? result : cuda->driver.synchronise(cuda->stream);
    return gt_cuda_check(cuda, result, doing, error);
}

/* Does nothing if an earlier query has failed. */
static int query(const gt_cuda *cuda, int attribute, int *result) {
    int value = 0;
    if (*result == 0)
        *result = cuda->driver.device_attribute(&value, attribute, cuda->device);
    return value;
}

static int read_limits(gt_cuda *cuda) {
    gt_device *own = &cuda->limits;
    int result = cuda->driver.device_memory(&own->memory, cuda->device);
    own->capability = 10 * query(cuda, GT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &result);
    own->capability += query(cuda, GT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &result);
    own->kilohertz = query(cuda, GT_CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &result);
    own->is_exclusive = query(cuda, GT_CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, &result) != 0;
    own->max_threads = query(cuda, GT_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &result);
    own->max_shared_bytes =
        query(cuda, GT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &result);
    cuda->multiprocessors = query(cuda, GT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &result);
    for (int axis = 0; axis < 3; axis++) {
        own->max_block[axis] = query(cuda, GT_CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis, &result);
        own->max_grid[axis] = query(cuda, GT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis, &result);
    }
    return result ? result
                  : cuda->driver.device_name(own->name, sizeof own->name - 1, cuda->device);
}

/* These errors are permanent and the same for every process: the driver sees no GPU, is the
 * toolkit's stub, or does not match the kernel module or the GPU. Any other error may only mean
 * that the GPU is busy. */
static bool means_no_gpu(int result) {
    return result == GT_CUDA_ERROR_NO_DEVICE || result == GT_CUDA_ERROR_STUB_LIBRARY ||
           result == GT_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
           result == GT_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
}

static gt_status describe(gt_backend *backend, int index, gt_device *device, gt_error *error) {
    static const char *const symbols[] = {GT_DRIVER_FUNCTIONS(GT_DYNAMIC_LOADER_SYMBOL) NULL};
    gt_cuda *cuda = (gt_cuda *)backend;
    gt_driver *driver = &cuda->driver;
    if (gt_dynamic_loader_load("libcuda.so.1", symbols, driver, error) != GT_OK)
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED,
                       "no NVIDIA driver was found (%s). Install one; in a container, also pass "
                       "the GPU in",
                       error->message);
    int count = 0, result = driver->init(0);
    result = result ? result : driver->count_devices(&count);
    result = result || count ? result : GT_CUDA_ERROR_NO_DEVICE;
    gt_status status = gt_cuda_check(cuda, result, "start", error);
    if (means_no_gpu(result))
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED, "%s. Check nvidia-smi and CUDA_VISIBLE_DEVICES",
                       error->message);
    if (status != GT_OK)
        return GT_FAIL(error, status, "%s. Check nvidia-smi. " WITHOUT_THE_GPU, error->message);
    if (index >= count)
        return GT_FAIL(
            error, GT_ERROR_BACKEND,
            "there is no GPU %d: the driver sees %d, numbered from 0. Change the device setting",
            index, count);
    result = driver->version(&cuda->limits.driver_version);
    GT_TRY(gt_cuda_check(cuda, result, "give its version", error));
    GT_TRY(gt_cuda_check(cuda, driver->get_device(&cuda->device, index), "find the GPU", error));
    GT_TRY(gt_cuda_check(cuda, read_limits(cuda), "describe the GPU", error));
    cuda->limits.count = count;
    *device = cuda->limits;
    return GT_OK;
}

gt_status gt_cuda_map(gt_cuda *cuda, void *shared, size_t size, gt_mapping *mapping,
                      gt_error *error) {
    const gt_driver *driver = &cuda->driver;
    void *host = shared;
    if (driver->pin(shared, size, GT_CU_MEMHOSTREGISTER_DEVICEMAP) != 0 ||
        driver->pinned_address(&mapping->address, shared, 0) != 0) {
        int result = driver->allocate_pinned(&host, size, GT_CU_MEMHOSTALLOC_DEVICEMAP);
        GT_TRY(gt_cuda_check(cuda, result, "pin host memory", error));
        result = driver->pinned_address(&mapping->address, host, 0);
        GT_TRY(gt_cuda_check(cuda, result, "map host memory", error));
        memset(host, 0, size);
    }
    mapping->shared = shared;
    mapping->host = host;
    return GT_OK;
}

int gt_cuda_queue(const gt_cuda *cuda, const gt_kernel_node *node, bool is_cooperative) {
    const unsigned *grid = node->grid, *block = node->block;
    if (!grid[0] || !grid[1] || !grid[2])
        return 0;
    if (is_cooperative)
        return cuda->driver.launch_cooperative(node->function, grid[0], grid[1], grid[2], block[0],
                                               block[1], block[2], node->shared_bytes, cuda->stream,
                                               node->parameters);
    return cuda->driver.launch(node->function, grid[0], grid[1], grid[2], block[0], block[1],
                               block[2], node->shared_bytes, cuda->stream, node->parameters, NULL);
}

/* The primary context, which the user's host code shares. */
static int create_context(gt_cuda *cuda) {
    const gt_driver *driver = &cuda->driver;
    int result = driver->retain_context(&cuda->context, cuda->device);
    result = result ? result : driver->set_context(cuda->context);
    result = result ? result : driver->create_stream(&cuda->stream, GT_CU_STREAM_NON_BLOCKING);
    result = result ? result : driver->create_event(&cuda->kernel_started, 0);
    result = result ? result : driver->create_event(&cuda->kernel_ended, 0);
    for (int slot = 0; !result && slot < GT_RING_SLOTS; slot++)
        result = driver->create_event(&cuda->slot_events[slot], GT_CU_EVENT_DISABLE_TIMING);
    return result;
}

/* A compute mode that forbids the context does not always give CUDA_ERROR_DEVICE_UNAVAILABLE: the
 * manual has CUDA_ERROR_UNKNOWN for the prohibited mode. */
static gt_status open_device(gt_backend *backend, gt_shared *shared, gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    cuda->shared = shared;
    int result = create_context(cuda);
    gt_status status = gt_cuda_check(cuda, result, "create a context", error);
    if (status == GT_OK)
        return gt_cuda_map(cuda, shared->window, GT_WINDOW_SIZE, &cuda->window, error);
    if (result == GT_CUDA_ERROR_OUT_OF_MEMORY)
        return GT_FAIL(error, status,
                       "%s. nvidia-smi lists the processes that use GPU %d, and each xdist worker "
                       "is one. " WITHOUT_THE_GPU,
                       error->message, cuda->device);
    return GT_FAIL(error, status,
                   "GPU %d %s: %s. nvidia-smi shows its compute mode and its processes. In "
                   "exclusive mode it serves one process, so use no more xdist workers than GPUs, "
                   "and no other CUDA library in the tests. " WITHOUT_THE_GPU,
                   cuda->device,
                   result == GT_CUDA_ERROR_DEVICE_UNAVAILABLE ? "is busy" : "is busy or has failed",
                   error->message);
}

static bool is_usable(gt_backend *backend) {
    const gt_cuda *cuda = (gt_cuda *)backend;
    return cuda->driver.synchronise(cuda->stream) == 0;
}

static bool is_unsupported_image(int result) {
    return result == GT_CUDA_ERROR_INVALID_IMAGE || result == GT_CUDA_ERROR_NO_BINARY_FOR_GPU ||
           result == GT_CUDA_ERROR_INVALID_PTX || result == GT_CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
           result == GT_CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
           result == GT_CUDA_ERROR_JIT_COMPILATION_DISABLED;
}

static gt_status try_image(gt_backend *backend, const void *image, gt_error *error) {
    const gt_cuda *cuda = (gt_cuda *)backend;
    gt_handle module;
    int result = cuda->driver.load_module(&module, image);
    result = result ? result : cuda->driver.unload_module(module);
    gt_status status = gt_cuda_check(cuda, result, "load gputest's own kernels", error);
    return is_unsupported_image(result) ? (error->status = GT_ERROR_UNSUPPORTED) : status;
}

/* An allocation's handle is its gt_pool_block. */
static gt_status allocate(gt_backend *backend, uint64_t size, gt_contents contents,
                          gt_allocation *allocation, gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    gt_pool_block *block;
    GT_TRY(contents == GT_CONTENTS_PINNED ? gt_pool_allocate_pinned(cuda, size, &block, error)
                                          : gt_pool_allocate(cuda, size, &block, error));
    /* Unset memory is poisoned: the pool may hold the right answer from an earlier test. */
    unsigned pattern = contents == GT_CONTENTS_ZERO ? 0 : GT_POISON;
    int result = 0;
    if ((contents == GT_CONTENTS_ZERO || contents == GT_CONTENTS_UNSET) && size)
        result = cuda->driver.fill_words(block->address, pattern, (size + 3) / 4, cuda->stream);
    if (result != 0) {
        gt_pool_release(cuda, block);
        return gt_cuda_check(cuda, result, "fill memory", error);
    }
    block->is_poisoned = contents == GT_CONTENTS_UNSET;
    LIST_INSERT_HEAD(&cuda->allocations, block, link);
    *allocation = (gt_allocation){(uintptr_t)block, block->address};
    return GT_OK;
}

static void release(gt_backend *backend, uint64_t allocation) {
    gt_pool_block *block = gt_pointer_of(allocation);
    LIST_REMOVE(block, link);
    gt_pool_release((gt_cuda *)backend, block);
}

static gt_status copy(gt_backend *backend, uint64_t to, uint64_t from, uint64_t size,
                      gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    int result = size ? cuda->driver.copy(to, from, size, cuda->stream) : 0;
    return gt_cuda_check(cuda, result, "copy on the device", error);
}

static gt_status start_transfer(gt_backend *backend, bool to_device, uint64_t address,
                                unsigned slot, size_t size, gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    const gt_driver *driver = &cuda->driver;
    /* Pinning takes 15 ms, so wait until it pays. If it fails, the copies are only slower. */
    if (size >= SMALLEST_WORTH_PINNING && !cuda->tried_pinning_ring) {
        cuda->tried_pinning_ring = true;
        driver->pin(cuda->shared->ring, sizeof cuda->shared->ring, 0);
    }
    char *host = cuda->shared->ring[slot];
    int result = to_device ? driver->upload(address, host, size, cuda->stream)
                           : driver->download(host, address, size, cuda->stream);
    result = result ? result : driver->record_event(cuda->slot_events[slot], cuda->stream);
    return gt_cuda_check(cuda, result, "copy an array", error);
}

static gt_status poll_transfer(gt_backend *backend, unsigned slot, bool *finished,
                               gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    int result = cuda->driver.query_event(cuda->slot_events[slot]);
    *finished = result == 0;
    result = result == GT_CUDA_ERROR_NOT_READY ? 0 : result;
    return gt_cuda_check(cuda, result, "copy an array", error);
}

gt_backend *gt_cuda_backend(void) {
    static gt_cuda cuda = {.backend = {
                               .describe = describe,
                               .open = open_device,
                               .is_usable = is_usable,
                               .try_image = try_image,
                               .load = gt_cuda_load,
                               .unload = gt_cuda_unload,
                               .find_kernel = gt_cuda_find_kernel,
                               .describe_kernel = gt_cuda_describe_kernel,
                               .find_variable = gt_cuda_find_variable,
                               .allocate = allocate,
                               .release = release,
                               .copy = copy,
                               .create_texture = gt_cuda_create_texture,
                               .destroy_texture = gt_cuda_destroy_texture,
                               .encode_tensor_map = gt_cuda_encode_tensor_map,
                               .start_transfer = start_transfer,
                               .poll_transfer = poll_transfer,
                               .launch = gt_cuda_launch,
                               .host = &gt_cuda_host_calls,
                           }};
    return &cuda.backend;
}
