// The device's description. The limits are the interpreter's.

enum { MULTIPROCESSORS = 132, KILOHERTZ = 1000000 };

// X(member of cudaDeviceProp, attribute, value)
#define PROPERTIES(X)                                                        \
  X(major, ComputeCapabilityMajor, GPUTEST_ARCHITECTURE / 10)                \
  X(minor, ComputeCapabilityMinor, GPUTEST_ARCHITECTURE % 10)                \
  X(multiProcessorCount, MultiProcessorCount, MULTIPROCESSORS)               \
  X(warpSize, WarpSize, 32)                                                  \
  X(maxThreadsPerBlock, MaxThreadsPerBlock, 1024)                            \
  X(maxThreadsDim[0], MaxBlockDimX, 1024)                                    \
  X(maxThreadsDim[1], MaxBlockDimY, 1024)                                    \
  X(maxThreadsDim[2], MaxBlockDimZ, 64)                                      \
  X(maxGridSize[0], MaxGridDimX, 0x7fffffff)                                 \
  X(maxGridSize[1], MaxGridDimY, 65535)                                      \
  X(maxGridSize[2], MaxGridDimZ, 65535)                                      \
  X(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2048)          \
  X(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, 32)              \
  X(sharedMemPerBlock, MaxSharedMemoryPerBlock, USUAL_SHARED_BYTES)          \
  X(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, MOST_SHARED_BYTES) \
  X(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, 228 << 10) \
  X(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, 1024)           \
  X(regsPerBlock, MaxRegistersPerBlock, 65536)                               \
  X(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, 65536)             \
  X(totalConstMem, TotalConstantMemory, 65536)                               \
  X(memPitch, MaxPitch, 0x7fffffff)                                          \
  X(textureAlignment, TextureAlignment, 512)                                 \
  X(texturePitchAlignment, TexturePitchAlignment, 32)                        \
  X(l2CacheSize, L2CacheSize, 50 << 20)                                      \
  X(memoryBusWidth, GlobalMemoryBusWidth, 64)                                \
  X(asyncEngineCount, AsyncEngineCount, 1)                                   \
  X(concurrentKernels, ConcurrentKernels, 0)                                 \
  X(integrated, Integrated, 0)                                               \
  X(ECCEnabled, EccEnabled, 0)                                               \
  X(pciBusID, PciBusId, 0)                                                   \
  X(pciDeviceID, PciDeviceId, 0)                                             \
  X(pciDomainID, PciDomainId, 0)                                             \
  X(isMultiGpuBoard, IsMultiGpuBoard, 0)                                     \
  X(canMapHostMemory, CanMapHostMemory, 1)                                   \
  X(unifiedAddressing, UnifiedAddressing, 1)                                 \
  X(managedMemory, ManagedMemory, 1)                                         \
  X(concurrentManagedAccess, ConcurrentManagedAccess, 1)                     \
  X(pageableMemoryAccess, PageableMemoryAccess, 0)                           \
  X(hostRegisterSupported, HostRegisterSupported, 1)                         \
  X(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem, 0) \
  X(streamPrioritiesSupported, StreamPrioritiesSupported, 1)                 \
  X(memoryPoolsSupported, MemoryPoolsSupported, 1)                           \
  X(cooperativeLaunch, CooperativeLaunch, 1)                                 \
  X(clusterLaunch, ClusterLaunch, 0)

static cudaError_t check_device(int device) {
  return device == 0 ? cudaSuccess : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  cudaDeviceProp known = {"gputest's PTX interpreter"};
#define SET(member, attribute, value) known.member = value;
  PROPERTIES(SET)
#if CUDART_VERSION < 13000
  known.clockRate = known.memoryClockRate = KILOHERTZ;
  known.deviceOverlap = 1;
#endif
  cudaMemGetInfo(nullptr, &known.totalGlobalMem);
  return check_device(device) ? last_error : answer(properties, known);
}

cudaError_t cudaDeviceGetAttribute(int* to, cudaDeviceAttr which, int device) {
  if (check_device(device)) return last_error;
  switch (which) {
#define GET(member, attribute, value) \
  case cudaDevAttr##attribute:        \
    return answer(to, value);
    PROPERTIES(GET)
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
      return answer(to, KILOHERTZ);
    case cudaDevAttrComputeMode:
    case cudaDevAttrKernelExecTimeout:
      return answer(to, 0);
    case cudaDevAttrGpuOverlap:  // the older name for having an async engine
      return answer(to, 1);
    default:
      gputest_host.lacks("cudaDeviceGetAttribute for this attribute");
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
  return has_others(flags, cudaDeviceMask) ? fail(cudaErrorInvalidValue)
                                           : answer(&device_flags, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return cudaSuccess;
}

// By cudaLimit. Only the heap's size has an effect, and that is fixed.
static size_t limits[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};

static cudaError_t check_limit(cudaLimit limit) {
  bool exists = (unsigned)limit < sizeof limits / sizeof *limits &&
                (limit != cudaLimitDevRuntimeSyncDepth || GPUTEST_ARCHITECTURE < 90);
  return exists ? cudaSuccess : fail(cudaErrorUnsupportedLimit);
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return check_limit(limit) ? last_error : answer(value, limits[limit]);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  if (check_limit(limit)) return last_error;
  if (limit == cudaLimitMallocHeapSize && value > limits[limit])
    gputest_host.lacks("cudaDeviceSetLimit for a heap above 8 MiB");
  return limit != cudaLimitMallocHeapSize ? answer(&limits[limit], value) : cudaSuccess;
}

HARMLESS(cudaDeviceSetCacheConfig)
HARMLESS(cudaDeviceSetSharedMemConfig)
HARMLESS(cudaProfilerStart)
HARMLESS(cudaProfilerStop)
