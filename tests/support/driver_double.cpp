// A stand-in for libcuda.so.1, so that the worker and the cuda backend are tested where there is no
// GPU. Device memory is host memory. Whatever image is loaded, the module is a fresh copy of
// double_kernels.cpp, whose path is in DOUBLE_KERNELS. As on a GPU, a fault fails every later call.
// With DOUBLE_REFUSES_PINNING set, it cannot pin memory that it did not allocate; and with
// DOUBLE_REFUSES_GRAPHS, it cannot instantiate a graph. DOUBLE_GIB is the size of its memory, and
// DOUBLE_STATE names a file that holds a State. A breach of one of the manual's rules aborts.
// DOUBLE_VERSION is the driver's CUDA version, and DOUBLE_GPUS lists each GPU's capability, as in
// "80 80", the default. DOUBLE_EXCLUSIVE names a folder, and puts the GPUs in exclusive compute
// mode: a context locks the file named after its GPU's index there, and adds a line to it.
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "cudart/tensor_map_arguments.h"

#undef cuEventElapsedTime

namespace {

using Clock = std::chrono::steady_clock;
using Graph = std::list<CUDA_KERNEL_NODE_PARAMS>;

// The levels of a CUDA array, each with no gap between its rows.
struct Level {
  size_t row_bytes, height, depth;
  std::vector<char> bytes;
};
struct Array {
  unsigned flags;
  std::vector<Level> levels;
};

// Through which a test sees what is held, and makes a call fail.
struct State {
  long long modules, graphs, executables, events, allocations, pinned, arrays, objects;
  long long countdown;  // the call that brings it to 0 fails
  long long result;     // of that call; a kernel's fault is sticky
  char function[64];    // the only one that counts down, or ""
} unshared, *shared_state = &unshared;

std::vector<int> capabilities;
size_t memory;
CUresult fault;
bool is_busy;  // work has been queued since the last wait
sigjmp_buf before_kernel;
char* heap;
std::map<CUdeviceptr, size_t> allocations;
std::map<unsigned long long, std::pair<char*, size_t>> objects;  // the texels and a row's bytes
std::map<void*, void*> module_of_kernel;
std::map<void*, int> file_of_module;
std::set<void*> pinned;

CUresult failure_of(const char* function) {
  bool counts = !*shared_state->function || strcmp(shared_state->function, function) == 0;
  if (fault || !counts || !shared_state->countdown || --shared_state->countdown) return fault;
  if (shared_state->result >= CUDA_ERROR_ILLEGAL_ADDRESS) fault = CUresult(shared_state->result);
  return CUresult(shared_state->result);
}

// A call that fails has no effect.
#define RETURN_IF_FAILING() \
  if (CUresult failure = failure_of(__func__)) return failure

template <class T>
CUresult give(T* result, T value) {
  *result = value;
  return fault;
}

CUresult move(void* to, const void* from, size_t size) {
  is_busy = true;
  memcpy(to, from, size);
  return CUDA_SUCCESS;
}

// A CUarray is its first Level, and a CUmipmappedArray is the Array.
std::map<void*, Array*> array_of_level;

Array* create_array(const CUDA_ARRAY3D_DESCRIPTOR& d, unsigned count) {
  static const std::map<int, size_t> sizes = {
      {CU_AD_FORMAT_UNSIGNED_INT8, 1},  {CU_AD_FORMAT_SIGNED_INT8, 1},
      {CU_AD_FORMAT_UNSIGNED_INT16, 2}, {CU_AD_FORMAT_SIGNED_INT16, 2},
      {CU_AD_FORMAT_UNSIGNED_INT32, 4}, {CU_AD_FORMAT_SIGNED_INT32, 4},
      {CU_AD_FORMAT_HALF, 2},           {CU_AD_FORMAT_FLOAT, 4}};
  bool has_layers = d.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
  if (!d.Width || (has_layers ? !d.Depth : d.Depth && !d.Height)) abort();
  Array* array = new Array{d.Flags};
  for (unsigned i = 0; i < count; i++) {
    auto halve = [&](size_t size) { return std::max(size >> i, size_t(1)); };
    Level level = {halve(d.Width) * d.NumChannels * sizes.at(d.Format), halve(d.Height),
                   has_layers ? d.Depth : halve(d.Depth)};
    level.bytes.assign(level.row_bytes * level.height * level.depth, 0xa5);
    array->levels.push_back(level);
  }
  shared_state->arrays++;
  return array_of_level[&array->levels[0]] = array;
}

CUresult destroy_array(Array* array) {
  if (is_busy || !array_of_level.erase(&array->levels[0])) abort();
  delete array;
  shared_state->arrays--;
  return fault;
}

// As on a GPU, the handles are the smallest numbers that are free.
CUresult create_object(unsigned long long* handle, const CUDA_RESOURCE_DESC& resource) {
  for (*handle = 1; objects.count(*handle);) ++*handle;
  Level* level = resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
                     ? &((Array*)resource.res.mipmap.hMipmappedArray)->levels[0]
                     : (Level*)resource.res.array.hArray;
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR)
    objects[*handle] = {(char*)resource.res.linear.devPtr, resource.res.linear.sizeInBytes};
  else
    objects[*handle] = {level->bytes.data(), level->row_bytes};
  shared_state->objects++;
  return CUDA_SUCCESS;
}

CUresult destroy_object(unsigned long long handle) {
  if (is_busy || !objects.erase(handle)) abort();
  shared_state->objects--;
  return fault;
}

char* find_texel(unsigned long long handle, size_t x_bytes, size_t y) {
  auto [texels, row_bytes] = objects.at(handle);
  return x_bytes < row_bytes ? texels + y * row_bytes + x_bytes : nullptr;
}

void run(const CUDA_KERNEL_NODE_PARAMS& n) {
  if (fault) return;
  is_busy = true;
  auto run_grid = (bool (*)(void*, const unsigned*, void**, decltype(find_texel)))dlsym(
      module_of_kernel.at(n.func), "run_grid");
  const unsigned sizes[] = {n.gridDimX,  n.gridDimY,  n.gridDimZ,
                            n.blockDimX, n.blockDimY, n.blockDimZ};
  if (std::count(sizes, sizes + 6, 0)) abort();
  auto previous = signal(SIGSEGV, [](int) { siglongjmp(before_kernel, 1); });
  if (sigsetjmp(before_kernel, 1))
    fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  else if (!run_grid(n.func, sizes, n.kernelParams, find_texel))
    fault = CUDA_ERROR_ASSERT;
  signal(SIGSEGV, previous);
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned) {
  if (const char* path = getenv("DOUBLE_STATE")) {
    int file = open(path, O_RDWR);
    shared_state =
        (State*)mmap(nullptr, sizeof *shared_state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
  }
  RETURN_IF_FAILING();
  std::istringstream listed(getenv("DOUBLE_GPUS") ? getenv("DOUBLE_GPUS") : "80 80");
  for (int capability; listed >> capability;) capabilities.push_back(capability);
  memory = size_t(getenv("DOUBLE_GIB") ? atoi(getenv("DOUBLE_GIB")) : 1) << 30;
  heap = (char*)mmap(nullptr, memory, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  RETURN_IF_FAILING();
  return give(version, getenv("DOUBLE_VERSION") ? atoi(getenv("DOUBLE_VERSION")) : CUDA_VERSION);
}
CUresult cuGetErrorName(CUresult, const char** name) { return give(name, "CUDA_ERROR"); }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "from the double"); }
CUresult cuDeviceGetCount(int* count) {
  RETURN_IF_FAILING();
  return give(count, int(capabilities.size()));
}
CUresult cuDeviceGet(CUdevice* device, int index) {
  RETURN_IF_FAILING();
  return give(device, index);
}
CUresult cuDeviceTotalMem(size_t* size, CUdevice) {
  RETURN_IF_FAILING();
  return give(size, memory);
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  RETURN_IF_FAILING();
  snprintf(name, size, "driver double");
  return fault;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  RETURN_IF_FAILING();
  int capability = capabilities.at(device);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, capability / 10);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, capability % 10);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)
    return give(value, getenv("DOUBLE_EXCLUSIVE") ? int(CU_COMPUTEMODE_EXCLUSIVE_PROCESS) : 0);
  static const std::map<int, int> values = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 2147483647},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1410000},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 163 << 10}};
  return give(value, values.at(which));
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  RETURN_IF_FAILING();
  if (const char* folder = getenv("DOUBLE_EXCLUSIVE")) {
    std::string path = folder + ("/" + std::to_string(device));
    int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (flock(file, LOCK_EX | LOCK_NB) != 0) return CUDA_ERROR_DEVICE_UNAVAILABLE;
    dprintf(file, "%d\n", getpid());  // the lock lasts as long as the process
  }
  return give(context, CUcontext(1));
}
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, CUcontext(1)); }
CUresult cuCtxSetCurrent(CUcontext) { return failure_of(__func__); }
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  RETURN_IF_FAILING();
  return give(stream, CUstream(1));
}
CUresult cuCtxSynchronize() { return fault; }
CUresult cuStreamSynchronize(CUstream) {
  is_busy = false;
  return failure_of(__func__);
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  function(data);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  RETURN_IF_FAILING();
  shared_state->events++;
  return give(event, CUevent(new Clock::time_point));
}
CUresult cuEventRecord(CUevent event, CUstream) {
  RETURN_IF_FAILING();
  return give((Clock::time_point*)event, Clock::now());
}
CUresult cuEventQuery(CUevent) {
  RETURN_IF_FAILING();
  return rand() % 2 ? CUDA_ERROR_NOT_READY : fault;
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  RETURN_IF_FAILING();
  std::chrono::duration<float, std::milli> time =
      *(Clock::time_point*)end - *(Clock::time_point*)start;
  return give(milliseconds, time.count());
}

CUresult cuModuleLoadData(CUmodule* module, const void*) {
  RETURN_IF_FAILING();
  int original = open(getenv("DOUBLE_KERNELS"), O_RDONLY), copy = memfd_create("module", 0);
  while (sendfile(copy, original, nullptr, 1 << 30) > 0) continue;
  close(original);
  char path[64];
  snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  file_of_module[library] = copy;
  shared_state->modules++;
  return library ? give(module, CUmodule(library)) : CUDA_ERROR_INVALID_IMAGE;
}
CUresult cuModuleUnload(CUmodule module) {
  shared_state->modules--;
  dlclose(module);
  close(file_of_module.at(module));
  return fault;
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  RETURN_IF_FAILING();
  void* kernel = dlsym(module, name);
  module_of_kernel[kernel] = module;
  return kernel ? give(function, CUfunction(kernel)) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t*, CUmodule module, const char* name) {
  RETURN_IF_FAILING();
  void* variable = dlsym(module, name);
  return variable ? give(address, CUdeviceptr(variable)) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  RETURN_IF_FAILING();
  if (which == CU_FUNC_ATTRIBUTE_NUM_REGS) return give(value, 16);
  return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return failure_of(__func__); }
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
  return give(blocks, 1);
}

// A linker only joins its inputs, since no image is read. It owns the image that it gives.
CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* linker) {
  RETURN_IF_FAILING();
  return give(linker, CUlinkState(new std::string));
}
CUresult cuLinkAddData(CUlinkState linker, CUjitInputType type, void* data, size_t size,
                       const char*, unsigned, CUjit_option*, void**) {
  RETURN_IF_FAILING();
  if (!size) return CUDA_ERROR_INVALID_VALUE;
  if (type == CU_JIT_INPUT_PTX && !memchr(data, 0, size)) abort();  // PTX must end in a null
  ((std::string*)linker)->append((char*)data, size);
  return CUDA_SUCCESS;
}
CUresult cuLinkAddFile(CUlinkState linker, CUjitInputType, const char* path, unsigned,
                       CUjit_option*, void**) {
  RETURN_IF_FAILING();
  if (access(path, R_OK) != 0) return CUDA_ERROR_FILE_NOT_FOUND;
  ((std::string*)linker)->append(path);
  return CUDA_SUCCESS;
}
CUresult cuLinkComplete(CUlinkState linker, void** image, size_t* size) {
  RETURN_IF_FAILING();
  std::string& joined = *(std::string*)linker;
  *size = joined.size();
  return give(image, (void*)joined.data());
}
CUresult cuLinkDestroy(CUlinkState linker) {
  delete (std::string*)linker;
  return fault;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned, CUstream, void** values, void**) {
  RETURN_IF_FAILING();
  run({kernel, gx, gy, gz, bx, by, bz, 0, values});
  return CUDA_SUCCESS;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig*, CUfunction, void**, void**) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuLaunchCooperativeKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                   unsigned, unsigned, CUstream, void**) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

// A graph is a chain of launches, and is its own executable. Their parameters are not copied.
CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  RETURN_IF_FAILING();
  shared_state->graphs++;
  return give(graph, CUgraph(new Graph));
}
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  RETURN_IF_FAILING();
  Graph& chain = *(Graph*)graph;
  if (count != !chain.empty() || (count && *after != CUgraphNode(&chain.back()))) abort();
  return give(node, CUgraphNode(&chain.emplace_back(*launch)));
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  RETURN_IF_FAILING();
  if (getenv("DOUBLE_REFUSES_GRAPHS")) return CUDA_ERROR_NOT_SUPPORTED;
  shared_state->executables++;
  return give(executable, CUgraphExec(graph));
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  RETURN_IF_FAILING();
  return give((CUDA_KERNEL_NODE_PARAMS*)node, *launch);
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  RETURN_IF_FAILING();
  for (auto& node : *(Graph*)executable) run(node);
  return CUDA_SUCCESS;
}
CUresult cuGraphExecDestroy(CUgraphExec) {
  shared_state->executables--;
  return fault;
}
CUresult cuGraphDestroy(CUgraph graph) {
  shared_state->graphs--;
  delete (Graph*)graph;
  return fault;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *available = *total = memory;
  for (auto [address, size] : allocations) *available -= size;
  return fault;
}
// First fit, and side by side, so that an overrun lands in a neighbour as it does on a GPU. The
// memory is not cleared.
CUresult cuMemAlloc(CUdeviceptr* result, size_t size) {
  RETURN_IF_FAILING();
  size = (size + 255) / 256 * 256;
  CUdeviceptr start = CUdeviceptr(heap);
  for (auto [address, taken] : allocations) {
    if (address - start >= size) break;
    start = address + taken;
  }
  if (start + size > CUdeviceptr(heap) + memory) return CUDA_ERROR_OUT_OF_MEMORY;
  allocations[start] = size;
  shared_state->allocations++;
  memset((void*)start, 0xa5, std::min(size, size_t(64) << 10));
  return give(result, start);
}
// It need not wait for work that uses the memory.
CUresult cuMemFree(CUdeviceptr address) {
  if (is_busy || !allocations.erase(address)) abort();
  shared_state->allocations--;
  return fault;
}
CUresult cuMemFreeHost(void* start) {
  if (!pinned.erase(start)) return CUDA_ERROR_INVALID_VALUE;
  if (is_busy) abort();
  free(start);
  shared_state->pinned--;
  return fault;
}
CUresult cuMemHostRegister(void*, size_t, unsigned) {
  RETURN_IF_FAILING();
  return getenv("DOUBLE_REFUSES_PINNING") ? CUDA_ERROR_NOT_SUPPORTED : fault;
}
CUresult cuMemHostAlloc(void** start, size_t size, unsigned) {
  RETURN_IF_FAILING();
  shared_state->pinned++;
  return give(start, *pinned.insert(aligned_alloc(4096, size)).first);
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
  RETURN_IF_FAILING();
  return give(address, CUdeviceptr(host));
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream) {
  RETURN_IF_FAILING();
  return move((void*)to, from, size);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream) {
  RETURN_IF_FAILING();
  return move(to, (void*)from, size);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  RETURN_IF_FAILING();
  if (to < from + size && from < to + size) abort();
  return move((void*)to, (void*)from, size);
}
// Whole pages of zeros are dropped, so that a huge array of them costs nothing.
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream) {
  RETURN_IF_FAILING();
  if (to % 4) abort();
  is_busy = true;
  const size_t page = getpagesize(), lead = -to % page, size = 4 * count;
  size_t dropped = !value && size > lead ? (size - lead) / page * page : 0;
  madvise((void*)(to + lead), dropped, MADV_DONTNEED);
  std::fill_n((unsigned*)to, std::min(lead, size) / 4, value);
  if (size > lead) std::fill((unsigned*)(to + lead + dropped), (unsigned*)(to + size), value);
  return fault;
}

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
  RETURN_IF_FAILING();
  return give(array, CUarray(&create_array(*descriptor, 1)->levels[0]));
}
CUresult cuArrayDestroy(CUarray array) { return destroy_array(array_of_level.at(array)); }
CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor,
                                unsigned levels) {
  RETURN_IF_FAILING();
  return give(array, CUmipmappedArray(create_array(*descriptor, levels)));
}
CUresult cuMipmappedArrayGetLevel(CUarray* level, CUmipmappedArray array, unsigned index) {
  RETURN_IF_FAILING();
  return give(level, CUarray(&((Array*)array)->levels.at(index)));
}
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return destroy_array((Array*)array); }
// Only a whole level, to or from memory that has no gaps.
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* copy, CUstream) {
  RETURN_IF_FAILING();
  bool to_array = copy->dstMemoryType == CU_MEMORYTYPE_ARRAY;
  Level& level = *(Level*)(to_array ? copy->dstArray : copy->srcArray);
  if (copy->WidthInBytes != level.row_bytes || copy->Height != level.height ||
      copy->Depth != level.depth ||
      (to_array ? copy->srcPitch : copy->dstPitch) != level.row_bytes ||
      (to_array ? copy->srcHeight : copy->dstHeight) != level.height)
    abort();
  return to_array ? move(level.bytes.data(), (void*)copy->srcDevice, level.bytes.size())
                  : move((void*)copy->dstDevice, level.bytes.data(), level.bytes.size());
}
CUresult cuTexObjectCreate(CUtexObject* object, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC*, const CUDA_RESOURCE_VIEW_DESC*) {
  RETURN_IF_FAILING();
  return create_object(object, *resource);
}
CUresult cuTexObjectDestroy(CUtexObject object) { return destroy_object(object); }
CUresult cuSurfObjectCreate(CUsurfObject* object, const CUDA_RESOURCE_DESC* resource) {
  RETURN_IF_FAILING();
  if (!(array_of_level.at(resource->res.array.hArray)->flags & CUDA_ARRAY3D_SURFACE_LDST)) abort();
  return create_object(object, *resource);
}
CUresult cuSurfObjectDestroy(CUsurfObject object) { return destroy_object(object); }

// A map is its address and then the description's other bytes, inverted so that they are opaque.
static CUresult encode(CUtensorMap* map, gputest_tensor_map description) {
  memcpy(map, &description, sizeof description);
  for (int i = 1; i < 16; i++) map->opaque[i] = ~map->opaque[i];
  return gputest_tensor_map_problem(&description) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, TILED_PARAMETERS) {
  return encode(map, describe_tiled(TILED_ARGUMENTS));
}
CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, IM2COL_PARAMETERS) {
  return encode(map, describe_im2col(IM2COL_ARGUMENTS));
}

}  // extern "C"
