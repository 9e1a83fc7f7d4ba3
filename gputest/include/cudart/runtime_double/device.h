// Queries and settings of the device.

// X(member of cudaDeviceProp, attribute, value). `m` is the device model. The literal values are
// the same for every model, and most of them say what the double implements.
#define PROPERTIES(X)                                                                           \
  X(major, ComputeCapabilityMajor, m.architecture / 10)                                         \
  X(minor, ComputeCapabilityMinor, m.architecture % 10)                                         \
  X(multiProcessorCount, MultiProcessorCount, m.multiprocessors)                                \
  X(warpSize, WarpSize, 32)                                                                     \
  X(maxThreadsPerBlock, MaxThreadsPerBlock, m.per_block.threads)                                \
  X(maxThreadsDim[0], MaxBlockDimX, m.per_block.size[0])                                        \
  X(maxThreadsDim[1], MaxBlockDimY, m.per_block.size[1])                                        \
  X(maxThreadsDim[2], MaxBlockDimZ, m.per_block.size[2])                                        \
  X(maxGridSize[0], MaxGridDimX, m.max_grid[0])                                                 \
  X(maxGridSize[1], MaxGridDimY, m.max_grid[1])                                                 \
  X(maxGridSize[2], MaxGridDimZ, m.max_grid[2])                                                 \
  X(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 32 * m.per_multiprocessor.warps)  \
  X(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, m.per_multiprocessor.blocks)        \
  X(sharedMemPerBlock, MaxSharedMemoryPerBlock, m.per_block.default_shared_bytes)               \
  X(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, m.per_block.shared_bytes)             \
  X(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor,                               \
    m.per_multiprocessor.shared_bytes)                                                          \
  X(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, m.per_block.reserved_shared_bytes) \
  X(regsPerBlock, MaxRegistersPerBlock, m.per_block.registers)                                  \
  X(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, m.per_multiprocessor.registers)       \
  X(totalConstMem, TotalConstantMemory, m.constant_bytes)                                       \
  X(memPitch, MaxPitch, 0x7fffffff)                                                             \
  X(textureAlignment, TextureAlignment, 512)                                                    \
  X(texturePitchAlignment, TexturePitchAlignment, 32)                                           \
  X(l2CacheSize, L2CacheSize, m.l2_bytes)                                                       \
  X(memoryBusWidth, GlobalMemoryBusWidth, m.bus_bits)                                           \
  X(asyncEngineCount, AsyncEngineCount, 1)                                                      \
  X(concurrentKernels, ConcurrentKernels, 0)                                                    \
  X(integrated, Integrated, 0)                                                                  \
  X(ECCEnabled, EccEnabled, 0)                                                                  \
  X(pciBusID, PciBusId, 0)                                                                      \
  X(pciDeviceID, PciDeviceId, 0)                                                                \
  X(pciDomainID, PciDomainId, 0)                                                                \
  X(isMultiGpuBoard, IsMultiGpuBoard, 0)                                                        \
  X(canMapHostMemory, CanMapHostMemory, 1)                                                      \
  X(unifiedAddressing, UnifiedAddressing, 1)                                                    \
  X(managedMemory, ManagedMemory, 1)                                                            \
  X(concurrentManagedAccess, ConcurrentManagedAccess, 1)                                        \
  X(pageableMemoryAccess, PageableMemoryAccess, 0)                                              \
  X(hostRegisterSupported, HostRegisterSupported, 1)                                            \
  X(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem, 0)                    \
  X(streamPrioritiesSupported, StreamPrioritiesSupported, 1)                                    \
  X(memoryPoolsSupported, MemoryPoolsSupported, 1)                                              \
  X(cooperativeLaunch, CooperativeLaunch, 1)                                                    \
  X(clusterLaunch, ClusterLaunch, 0)

static gputest_device_model model() { return LOCKED(gputest_runtime_model()); }

static cudaError_t check_device(int device) {
  return device == 0 ? cudaSuccess : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  gputest_device_model m = model();
  cudaDeviceProp known = {"gputest's PTX interpreter"};
#define SET(member, attribute, value) known.member = value;
  PROPERTIES(SET)
#if CUDART_VERSION < 13000
  known.clockRate = known.memoryClockRate = m.kilohertz;
  known.deviceOverlap = 1;
#endif
  cudaMemGetInfo(nullptr, &known.totalGlobalMem);
  return check_device(device) ? last_error : answer(properties, known);
}

cudaError_t cudaDeviceGetAttribute(int* to, cudaDeviceAttr which, int device) {
  if (check_device(device)) return last_error;
  gputest_device_model m = model();
  switch (which) {
#define GET(member, attribute, value) \
  case cudaDevAttr##attribute:        \
    return answer(to, value);
    PROPERTIES(GET)
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
      return answer(to, m.kilohertz);
    case cudaDevAttrComputeMode:
    case cudaDevAttrKernelExecTimeout:
      return answer(to, 0);
    case cudaDevAttrGpuOverlap:  // the older name for having an async engine
      return answer(to, 1);
    default:
      gputest_host_lacks("cudaDeviceGetAttribute for this attribute");
      return fail(cudaErrorInvalidValue);
  }
}

cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int* device) { return answer(device, 0); }
cudaError_t cudaSetDevice(int device) { return check_device(device); }
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return check_device(device); }
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) { return answer(device, 0); }
cudaError_t cudaDriverGetVersion(int* version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return answer(version, CUDART_VERSION); }

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return check_device(device) || check_device(peer) ? last_error : answer(can, 0);
}

static unsigned device_flags;

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return answer(flags, device_flags | cudaDeviceMapHost);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return has_other_flags(flags, cudaDeviceMask) ? fail(cudaErrorInvalidValue)
                                                : answer(&device_flags, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return cudaSuccess;
}

// Indexed by cudaLimit. These have no effect. The heap's size is the model's, and cannot be
// changed.
static size_t limits[] = {1024, 1 << 20, 0, 2, 2048, 64, 0};

static cudaError_t check_limit(cudaLimit limit) {
  bool exists = (unsigned)limit < sizeof limits / sizeof *limits &&
                (limit != cudaLimitDevRuntimeSyncDepth || GPUTEST_ARCHITECTURE < 90);
  return exists ? cudaSuccess : fail(cudaErrorUnsupportedLimit);
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  if (check_limit(limit)) return last_error;
  return answer(value, limit == cudaLimitMallocHeapSize ? model().heap_bytes : limits[limit]);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  if (check_limit(limit)) return last_error;
  if (limit == cudaLimitMallocHeapSize && value > model().heap_bytes)
    gputest_host_lacks("cudaDeviceSetLimit for a heap above 8 MiB");
  return answer(&limits[limit], value);
}

NO_OP(cudaDeviceSetCacheConfig)
NO_OP(cudaDeviceSetSharedMemConfig)
NO_OP(cudaProfilerStart)
NO_OP(cudaProfilerStop)
