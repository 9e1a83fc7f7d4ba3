// Allocations and copies.

cudaError_t cudaMalloc(void** start, size_t size) {
  return CHECKED(gputest_memory_allocate(start, size, GPUTEST_MEMORY_DEVICE));
}

cudaError_t cudaMallocAsync(void** start, size_t size, cudaStream_t stream) {
  unsigned flags;
  return cudaStreamGetFlags(stream, &flags) ? last_error : cudaMalloc(start, size);
}

cudaError_t cudaMallocPitch(void** start, size_t* pitch, size_t width, size_t height) {
  enum { ALIGNMENT = 512 };
  size_t size, row = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (row < width || __builtin_mul_overflow(row, height, &size))
    return fail(cudaErrorMemoryAllocation);
  return answer(pitch, row) ? last_error : cudaMalloc(start, size);
}

cudaError_t cudaMallocManaged(void** start, size_t size, unsigned flags) {
  if (start) *start = nullptr;
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
    return fail(cudaErrorInvalidValue);
  return CHECKED(gputest_memory_allocate(start, size, GPUTEST_MEMORY_MANAGED));
}

cudaError_t cudaHostAlloc(void** start, size_t size, unsigned flags) {
  if (has_other_flags(flags,
                      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined))
    return fail(cudaErrorInvalidValue);
  return CHECKED(gputest_memory_allocate(start, size, GPUTEST_MEMORY_PINNED));
}

cudaError_t cudaMallocHost(void** start, size_t size) { return cudaHostAlloc(start, size, 0); }
cudaError_t cudaFree(void* start) {
  return CHECKED(gputest_memory_free(start, GPUTEST_MEMORY_DEVICE));
}
cudaError_t cudaFreeHost(void* start) {
  return CHECKED(gputest_memory_free(start, GPUTEST_MEMORY_PINNED));
}

cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  unsigned flags;
  return cudaStreamGetFlags(stream, &flags) ? last_error : cudaFree(start);
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  LOCKED(gputest_memory_measure(available, total));
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* host, size_t size, unsigned flags) {
  if (!host || !size ||
      has_other_flags(flags, cudaHostRegisterPortable | cudaHostRegisterMapped |
                                 cudaHostRegisterIoMemory | cudaHostRegisterReadOnly))
    return fail(cudaErrorInvalidValue);
  return CHECKED(gputest_memory_register(host, size));
}

cudaError_t cudaHostUnregister(void* host) { return CHECKED(gputest_memory_unregister(host)); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  cudaPointerAttributes known = {};
  gputest_memory kind = LOCKED(gputest_memory_locate(address, &known.devicePointer));
  known.type = (cudaMemoryType)kind;
  known.device = kind == GPUTEST_MEMORY_HOST ? cudaInvalidDeviceId : 0;
  known.hostPointer = kind == GPUTEST_MEMORY_DEVICE ? nullptr : (void*)address;
  return answer(attributes, known);
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned flags) {
  cudaPointerAttributes attributes;
  cudaPointerGetAttributes(&attributes, host);
  return !flags && attributes.hostPointer && attributes.devicePointer
             ? answer(device, attributes.devicePointer)
             : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  if ((unsigned)kind > cudaMemcpyDefault) return fail(cudaErrorInvalidMemcpyDirection);
  return CHECKED(gputest_memory_transfer(stream, {to, from, to_pitch, from_pitch, width, height}));
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
  return CHECKED(
      gputest_memory_transfer(stream, {to, nullptr, pitch, 0, width, height, true, byte}));
}

// A copy or a memset that is not Async waits for the device, unless it stays within device memory.
static cudaError_t finish(const void* to, const void* from, cudaError_t result) {
  if (LOCKED(gputest_memory_locate(to, nullptr)) != GPUTEST_MEMORY_DEVICE ||
      LOCKED(gputest_memory_locate(from, nullptr)) != GPUTEST_MEMORY_DEVICE)
    cudaDeviceSynchronize();
  return result;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return finish(to, from, cudaMemcpyAsync(to, from, size, kind, 0));
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return finish(to, from,
                cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, 0));
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, byte, size, 1, stream);
}

cudaError_t cudaMemset(void* to, int byte, size_t size) {
  return finish(to, to, cudaMemsetAsync(to, byte, size, 0));
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return finish(to, to, cudaMemset2DAsync(to, pitch, byte, width, height, 0));
}

NO_OP(cudaMemAdvise)
NO_OP(cudaMemPrefetchAsync)
