// The device's description, and errors. The limits are the interpreter's.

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
    case cudaDevAttrGpuOverlap:
      return answer(to, 0);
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
cudaError_t cudaGetDeviceFlags(unsigned* flags) { return answer(flags, cudaDeviceMapHost); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return answer(can, 0); }
cudaError_t cudaDriverGetVersion(int* version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return answer(version, CUDART_VERSION); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -1;
  return cudaSuccess;
}

// Only the heap's size has an effect, and that is fixed.
static size_t limits[] = {1024, 1 << 20, 8 << 20};

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return limit <= cudaLimitMallocHeapSize ? answer(value, limits[limit])
                                          : fail(cudaErrorUnsupportedLimit);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  if (limit == cudaLimitMallocHeapSize && value > limits[limit])
    gputest_host.lacks("cudaDeviceSetLimit for a heap above 8 MiB");
  return limit < cudaLimitMallocHeapSize ? answer(&limits[limit], value) : cudaSuccess;
}

HARMLESS(cudaSetDeviceFlags)
HARMLESS(cudaDeviceSetCacheConfig)
HARMLESS(cudaDeviceSetSharedMemConfig)
HARMLESS(cudaProfilerStart)
HARMLESS(cudaProfilerStop)

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

#define ERRORS(X)                                                             \
  X(cudaSuccess, "no error")                                                  \
  X(cudaErrorInvalidValue, "invalid argument")                                \
  X(cudaErrorMemoryAllocation, "out of memory")                               \
  X(cudaErrorInvalidConfiguration, "invalid configuration argument")          \
  X(cudaErrorInvalidPitchValue, "invalid pitch argument")                     \
  X(cudaErrorInvalidSymbol, "invalid device symbol")                          \
  X(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy")     \
  X(cudaErrorMissingConfiguration, "the kernel was called without <<<>>>")    \
  X(cudaErrorInvalidDeviceFunction, "invalid device function")                \
  X(cudaErrorInvalidDevice, "invalid device ordinal")                         \
  X(cudaErrorUnsupportedLimit, "unsupported limit")                           \
  X(cudaErrorInvalidResourceHandle, "invalid resource handle")                \
  X(cudaErrorNotReady, "device not ready")                                    \
  X(cudaErrorHostMemoryAlreadyRegistered, "the memory is already registered") \
  X(cudaErrorHostMemoryNotRegistered, "the memory is not registered")         \
  X(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch")

const char* cudaGetErrorName(cudaError_t error) {
#define NAME(code, text) error == code ? #code:
  return ERRORS(NAME) "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
#define TEXT(code, text) error == code ? text:
  return ERRORS(TEXT) "unrecognized error code";
}
