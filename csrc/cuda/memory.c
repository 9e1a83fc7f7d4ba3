/* Allocations and copies. An allocation's handle is its gt_pool_block. */
#include "cuda/pool.h"

enum { SMALLEST_WORTH_PINNING = 128 << 10 };

gt_status gt_cuda_allocate(gt_backend *backend, uint64_t size, gt_contents contents,
                           gt_allocation *allocation, gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    gt_pool_block *block;
    GT_TRY(gt_pool_allocate(cuda, size, &block, error));
    /* Unset memory is poisoned: the pool may hold the right answer from an earlier test. */
    unsigned pattern = contents == GT_CONTENTS_ZERO ? 0 : GT_POISON;
    int result =
        contents == GT_CONTENTS_ANY || size == 0
            ? 0
            : cuda->driver.fill_words(block->address, pattern, (size + 3) / 4, cuda->stream);
    if (result != 0) {
        gt_pool_release(cuda, block);
        return gt_cuda_check(cuda, result, "fill memory", error);
    }
    block->next = cuda->allocations;
    if (block->next)
        block->next->previous = block;
    cuda->allocations = block;
    *allocation = (gt_allocation){(uintptr_t)block, block->address};
    return GT_OK;
}

void gt_cuda_release(gt_backend *backend, uint64_t allocation) {
    gt_cuda *cuda = (gt_cuda *)backend;
    gt_pool_block *block = gt_pointer_of(allocation);
    *(block->previous ? &block->previous->next : &cuda->allocations) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    gt_pool_release(cuda, block);
}

gt_status gt_cuda_copy(gt_backend *backend, uint64_t to, uint64_t from, uint64_t size,
                       gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    int result = size ? cuda->driver.copy(to, from, size, cuda->stream) : 0;
    return gt_cuda_check(cuda, result, "copy on the device", error);
}

gt_status gt_cuda_start_transfer(gt_backend *backend, bool to_device, uint64_t address,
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

gt_status gt_cuda_poll_transfer(gt_backend *backend, unsigned slot, bool *finished,
                                gt_error *error) {
    gt_cuda *cuda = (gt_cuda *)backend;
    int result = cuda->driver.query_event(cuda->slot_events[slot]);
    *finished = result == 0;
    return gt_cuda_check(cuda, result == GT_CUDA_ERROR_NOT_READY ? 0 : result, "copy an array",
                         error);
}
