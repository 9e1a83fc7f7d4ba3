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
#include <sstream>
#include <string>
#include <vector>

#undef cuEventElapsedTime

namespace {

using Clock = std::chrono::steady_clock;
using Graph = std::list<CUDA_KERNEL_NODE_PARAMS>;

// Through which a test sees what is held, and makes a call fail.
struct State {
  long long modules, graphs, executables, events, allocations;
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
std::map<void*, void*> module_of_kernel;
std::map<void*, int> file_of_module;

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

void run(const CUDA_KERNEL_NODE_PARAMS& n) {
  if (fault) return;
  is_busy = true;
  auto run_grid =
      (bool (*)(void*, const unsigned*, void**))dlsym(module_of_kernel.at(n.func), "run_grid");
  const unsigned sizes[] = {n.gridDimX,  n.gridDimY,  n.gridDimZ,
                            n.blockDimX, n.blockDimY, n.blockDimZ};
  if (std::count(sizes, sizes + 6, 0)) abort();
  auto previous = signal(SIGSEGV, [](int) { siglongjmp(before_kernel, 1); });
  if (sigsetjmp(before_kernel, 1))
    fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  else if (!run_grid(n.func, sizes, n.kernelParams))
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
CUresult cuMemFreeHost(void*) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuMemHostRegister(void*, size_t, unsigned) {
  RETURN_IF_FAILING();
  return getenv("DOUBLE_REFUSES_PINNING") ? CUDA_ERROR_NOT_SUPPORTED : fault;
}
CUresult cuMemHostAlloc(void** start, size_t size, unsigned) {
  RETURN_IF_FAILING();
  return give(start, aligned_alloc(4096, size));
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

}  // extern "C"
