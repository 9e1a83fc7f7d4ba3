// Allocations and copies.

static cudaError_t allocate(void** start, size_t size, gputest_memory kind) {
  turn mine;
  if (!start) return fail(cudaErrorInvalidValue);
  *start = size ? gputest_device.allocate(size, kind) : nullptr;
  return size && !*start ? fail(cudaErrorMemoryAllocation) : cudaSuccess;
}

static cudaError_t release(void* start, gputest_memory kind) {
  turn mine;
  if (!start) return cudaSuccess;
  wait_for_all();
  return gputest_device.release(start, kind) ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMalloc(void** start, size_t size) {
  return allocate(start, size, GPUTEST_MEMORY_DEVICE);
}

cudaError_t cudaMallocAsync(void** start, size_t size, cudaStream_t stream) {
  return with_stream(stream, [&](marker&) { return cudaMalloc(start, size); });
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
  return allocate(start, size, GPUTEST_MEMORY_MANAGED);
}

cudaError_t cudaHostAlloc(void** start, size_t size, unsigned flags) {
  if (has_others(flags, cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined))
    return fail(cudaErrorInvalidValue);
  return allocate(start, size, GPUTEST_MEMORY_PINNED);
}

cudaError_t cudaMallocHost(void** start, size_t size) { return cudaHostAlloc(start, size, 0); }
cudaError_t cudaFree(void* start) { return release(start, GPUTEST_MEMORY_DEVICE); }
cudaError_t cudaFreeHost(void* start) { return release(start, GPUTEST_MEMORY_PINNED); }

cudaError_t cudaFreeAsync(void* start, cudaStream_t stream) {
  return with_stream(stream, [&](marker&) { return cudaFree(start); });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  size_t sizes[2];
  gputest_device.measure(&sizes[0], &sizes[1]);
  if (available) *available = sizes[0];
  if (total) *total = sizes[1];
  return cudaSuccess;
}

struct registration {
  char *host, *device;
  size_t size;
};

static list<registration> registrations;

// One that has any of these bytes.
static registration* find_registration(const void* host, size_t size = 1) {
  for (registration* r = registrations.items; r < registrations.items + registrations.count; r++)
    if ((size_t)((const char*)host - r->host) < r->size ||
        (size_t)(r->host - (const char*)host) < size)
      return r;
  return nullptr;
}

cudaError_t cudaHostRegister(void* host, size_t size, unsigned flags) {
  turn mine;
  if (!host || !size ||
      has_others(flags, cudaHostRegisterPortable | cudaHostRegisterMapped |
                            cudaHostRegisterIoMemory | cudaHostRegisterReadOnly))
    return fail(cudaErrorInvalidValue);
  if (find_registration(host, size)) return fail(cudaErrorHostMemoryAlreadyRegistered);
  char* device = (char*)gputest_device.map(host, size);
  return device && registrations.add({(char*)host, device, size}) ? cudaSuccess
                                                                  : fail(cudaErrorMemoryAllocation);
}

cudaError_t cudaHostUnregister(void* host) {
  turn mine;
  wait_for_all();
  registration* found = find_registration(host);
  if (!found || found->host != host) return fail(cudaErrorHostMemoryNotRegistered);
  gputest_device.release(found->device, GPUTEST_MEMORY_HOST);
  *found = registrations.items[--registrations.count];
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  turn mine;
  if (!attributes) return fail(cudaErrorInvalidValue);
  const registration* registered = find_registration(address);
  gputest_memory kind = registered ? GPUTEST_MEMORY_PINNED : gputest_device.classify(address);
  *attributes = {};
  attributes->type = (cudaMemoryType)kind;
  attributes->device = kind == GPUTEST_MEMORY_HOST ? cudaInvalidDeviceId : 0;
  attributes->hostPointer = kind == GPUTEST_MEMORY_DEVICE ? nullptr : (void*)address;
  if (kind != GPUTEST_MEMORY_HOST)
    attributes->devicePointer =
        registered ? registered->device + ((char*)address - registered->host) : (void*)address;
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned flags) {
  cudaPointerAttributes attributes;
  cudaPointerGetAttributes(&attributes, host);
  return !flags && attributes.hostPointer && attributes.devicePointer
             ? answer(device, attributes.devicePointer)
             : fail(cudaErrorInvalidValue);
}

static bool is_pageable(const void* address) {
  return gputest_device.classify(address) == GPUTEST_MEMORY_HOST && !find_registration(address);
}

static bool holds_rows(const void* start, size_t pitch, size_t width, size_t height) {
  size_t size;
  return start && !__builtin_mul_overflow(pitch, height - 1, &size) && size + width >= size &&
         gputest_device.holds(start, size + width);
}

// As with the real runtime, pageable memory is done with when the call returns.
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  turn mine;
  if ((unsigned)kind > cudaMemcpyDefault) return fail(cudaErrorInvalidMemcpyDirection);
  if (!width || !height) return cudaSuccess;
  if (to_pitch < width || from_pitch < width) return fail(cudaErrorInvalidPitchValue);
  if (!holds_rows(to, to_pitch, width, height) || !holds_rows(from, from_pitch, width, height))
    return fail(cudaErrorInvalidValue);
  return in_stream(stream, [&] {
    later([=] {
      for (size_t row = 0; row < height; row++)
        gputest_device.copy((char*)to + row * to_pitch, (const char*)from + row * from_pitch,
                            width);
    });
    if (is_pageable(to) || is_pageable(from)) wait_for_all();
    return cudaSuccess;
  });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
  if (!width || !height) return cudaSuccess;
  return in_stream(stream, [&] {
    if (pitch < width || is_pageable(to) || !holds_rows(to, pitch, width, height))
      return fail(cudaErrorInvalidValue);
    later([=] {
      for (size_t row = 0; row < height; row++)
        gputest_device.fill((char*)to + row * pitch, byte, width);
    });
    return cudaSuccess;
  });
}

// A copy or a memset that is not Async still waits for nothing if it stays within device memory.
static cudaError_t finish(const void* to, const void* from, cudaError_t result) {
  turn mine;
  if (gputest_device.classify(to) != GPUTEST_MEMORY_DEVICE ||
      gputest_device.classify(from) != GPUTEST_MEMORY_DEVICE)
    wait_for_all();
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

HARMLESS(cudaMemAdvise)
HARMLESS(cudaMemPrefetchAsync)
