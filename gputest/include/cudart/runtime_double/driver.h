// The part of the driver API that encodes tensor maps, with the queries that programs make along
// the way. None of these changes the runtime's last error.

static CUresult check(bool is_valid) { return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

template <class T, class Value>
static CUresult give(T* to, Value value) {
  if (to) *to = (T)value;
  return check(to);
}

// Tensor maps

// The driver does not insist on the alignment that its manual asks for.
static CUresult encode(CUtensorMap* to, gputest_tensor_map map) {
  if (!to || gputest_tensor_map_problem(&map)) return CUDA_ERROR_INVALID_VALUE;
  map.checksum = gputest_tensor_map_checksum(&map);
  memcpy((void*)to, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, TILED_PARAMETERS) {
  return encode(map, describe_tiled(TILED_ARGUMENTS));
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, IM2COL_PARAMETERS) {
  return encode(map, describe_im2col(IM2COL_ARGUMENTS));
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  if (!map || !address || !gputest_tensor_may_start_at((uintptr_t)address, 16))
    return CUDA_ERROR_INVALID_VALUE;
  memcpy((void*)map, &address, sizeof address);
  return CUDA_SUCCESS;
}

// The device and its primary context

// The two APIs have the same codes for the errors that these calls can give.
#define BY_RUNTIME(call)              \
  cudaError_t earlier = last_error;   \
  CUresult result = (CUresult)(call); \
  last_error = earlier;               \
  return result

static CUresult find_device(CUdevice device) {
  return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUcontext primary_context() { return (CUcontext)&runtime; }

CUresult cuInit(unsigned flags) { return check(!flags); }
CUresult cuDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ordinal ? find_device(ordinal) : give(device, 0);
}

CUresult cuDeviceGetAttribute(int* to, CUdevice_attribute which, CUdevice device) {
  BY_RUNTIME(cudaDeviceGetAttribute(to, (cudaDeviceAttr)which, device));
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  if (name && size > 0) snprintf(name, size, "%s", DEVICE_NAME);
  return device ? find_device(device) : check(name && size > 0);
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  if (device || !bytes) return device ? find_device(device) : check(bytes);
  BY_RUNTIME(cudaMemGetInfo(nullptr, bytes));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return device ? find_device(device) : give(context, primary_context());
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return find_device(device); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, primary_context()); }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, 0); }

CUresult cuCtxSetCurrent(CUcontext context) {
  return !context || context == primary_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

// Errors

// The builder gets these from the toolkit's cuda.h: see csrc/builder/host/driver_names.h.
#ifndef GPUTEST_DRIVER_ERRORS
#define GPUTEST_DRIVER_ERRORS
#define GPUTEST_DRIVER_FUNCTIONS
#endif

static const char* name_of(CUresult error) {
#define X(code) \
  if (error == code) return #code;
  X(CUDA_SUCCESS)
  GPUTEST_DRIVER_ERRORS
#undef X
  return nullptr;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  return check(!give(name, name_of(error)) && *name);
}

// The runtime's description of the same code stands in for the driver's.
CUresult cuGetErrorString(CUresult error, const char** description) {
  const char* text = name_of(error) ? cudaGetErrorString((cudaError_t)error) : nullptr;
  return check(!give(description, text) && text);
}

// Entry points

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
#define ENTRY(name, since) \
  { #name, (void*)name, since }
  static const struct {
    const char* symbol;
    void* function;
    int since;
  } entries[] = {ENTRY(cuTensorMapEncodeTiled, 12000),
                 ENTRY(cuTensorMapEncodeIm2col, 12000),
                 ENTRY(cuTensorMapReplaceAddress, 12000),
                 ENTRY(cuInit, 2000),
                 ENTRY(cuDriverGetVersion, 2020),
                 ENTRY(cuDeviceGetCount, 2000),
                 ENTRY(cuDeviceGet, 2000),
                 ENTRY(cuDeviceGetAttribute, 2000),
                 ENTRY(cuDeviceGetName, 2000),
                 ENTRY(cuDeviceTotalMem, 3020),
                 ENTRY(cuDevicePrimaryCtxRetain, 7000),
                 ENTRY(cuDevicePrimaryCtxRelease, 7000),
                 ENTRY(cuCtxGetCurrent, 4000),
                 ENTRY(cuCtxGetDevice, 2000),
                 ENTRY(cuCtxSetCurrent, 4000),
                 ENTRY(cuGetErrorName, 6000),
                 ENTRY(cuGetErrorString, 6000),
                 ENTRY(cuGetProcAddress, 12000)};
  if (!symbol || !function || flags > 3 || version > CUDART_VERSION)
    return CUDA_ERROR_INVALID_VALUE;
  for (const auto& entry : entries) {
    if (strcmp(entry.symbol, symbol) != 0) continue;
    bool is_available = version >= entry.since;
    give(status,
         is_available ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    return give(function, is_available ? entry.function : nullptr);
  }
#define X(name) #name " "
  char text[160];
  snprintf(text, sizeof text, " %.100s ", symbol);
  if (strstr(" " GPUTEST_DRIVER_FUNCTIONS, text)) {
    snprintf(text, sizeof text, "%s, which is part of the driver API", symbol);
    gputest_host_lacks(text);
  }
#undef X
  give(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  return give(function, nullptr);
}

extern "C" cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                                        unsigned version, unsigned long long flags,
                                                        cudaDriverEntryPointQueryResult* status) {
  return require(
      !cuGetProcAddress(symbol, function, version, flags, (CUdriverProcAddressQueryResult*)status));
}

cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(symbol, function, CUDART_VERSION, flags, status);
}
