// The kernels and variables that nvcc's generated code registers, and what is done with them.

struct symbol {
  const void* shadow;  // the host's function or variable that stands for it
  size_t unit;
  const char* name;
  size_t size;  // of a variable, or the dynamic shared memory that a kernel is allowed
  void* found;  // in the device; null until it is needed
};

enum { UNSET = -1 };
static list<symbol> kernels, variables;
static size_t units;  // the symbols that follow a registration belong to it

static symbol* find_symbol(const list<symbol>& all, const void* shadow) {
  for (symbol* s = all.items; s < all.items + all.count; s++)
    if (s->shadow == shadow) return s;
  return nullptr;
}

template <class Action>
static cudaError_t with_kernel(const void* shadow, Action action) {
  turn mine;
  symbol* kernel = find_symbol(kernels, shadow);
  if (kernel && !kernel->found)
    kernel->found = gputest_device.find_kernel(kernel->unit, kernel->name);
  return kernel && kernel->found ? action(*kernel) : fail(cudaErrorInvalidDeviceFunction);
}

template <class Action>
static cudaError_t with_variable(const void* shadow, size_t offset, size_t size, Action action) {
  turn mine;
  symbol* variable = find_symbol(variables, shadow);
  if (variable && !variable->found)
    variable->found = gputest_device.find_variable(variable->unit, variable->name, false);
  if (!variable || !variable->found) return fail(cudaErrorInvalidSymbol);
  if (offset > variable->size || size > variable->size - offset) return fail(cudaErrorInvalidValue);
  return action((char*)variable->found + offset, variable->size);
}

static size_t allowed_shared_bytes(const symbol& kernel) {
  return kernel.size != (size_t)UNSET
             ? kernel.size
             : model().per_block.default_shared_bytes -
                   gputest_device.describe(kernel.found).static_shared_bytes;
}

static bool is_within(dim3 sizes, const unsigned limits[3]) {
  return sizes.x - 1 < limits[0] && sizes.y - 1 < limits[1] && sizes.z - 1 < limits[2];
}

// Whether an ordinary launch could have this shape.
static bool is_possible(const symbol& kernel, dim3 grid, dim3 block) {
  gputest_device_model m = model();
  return is_within(grid, m.max_grid) && is_within(block, m.per_block.size) &&
         block.x * block.y * block.z <= gputest_device.describe(kernel.found).max_threads;
}

static cudaError_t launch(const void* shadow, dim3 grid, dim3 block, void** arguments,
                          size_t shared_bytes, cudaStream_t stream, bool is_cooperative) {
  gputest_shape shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes};
  return with_kernel(shadow, [&](symbol& kernel) {
    return in_stream(stream, [&] {
      if (shared_bytes && shared_bytes > allowed_shared_bytes(kernel))
        return fail(cudaErrorInvalidValue);
      if (gputest_device.launch(kernel.found, &shape, arguments, is_cooperative))
        return cudaSuccess;
      return fail(is_cooperative && is_possible(kernel, grid, block)
                      ? cudaErrorCooperativeLaunchTooLarge
                  : CUDART_VERSION >= 13000 ? cudaErrorInvalidValue
                                            : cudaErrorInvalidConfiguration);
    });
  });
}

// The arguments of a launch may themselves launch.
struct configuration {
  unsigned grid[3], block[3];
  size_t shared_bytes;
  cudaStream_t stream;
};

enum { DEEPEST = 16 };
static __thread configuration configurations[DEEPEST];
static __thread unsigned depth;

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  units++;
  return (void**)&kernels;
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return true; }

void __cudaRegisterFunction(void**, const char* shadow, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  kernels.add({shadow, units - 1, name, (size_t)UNSET, nullptr});
}

void __cudaRegisterVar(void**, char* shadow, char*, const char* name, int, size_t size, int, int) {
  variables.add({shadow, units - 1, name, size, nullptr});
}

void __cudaRegisterManagedVar(void**, void** pointer, char*, const char* name, int, size_t size,
                              int, int) {
  *pointer = gputest_device.find_variable(units - 1, name, true);
  variables.add({*pointer, units - 1, name, size, *pointer});
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations[depth++ % DEEPEST] = {
      {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (depth == 0) return fail(cudaErrorMissingConfiguration);
  const configuration& c = configurations[--depth % DEEPEST];
  *grid = dim3(c.grid[0], c.grid[1], c.grid[2]);
  *block = dim3(c.block[0], c.block[1], c.block[2]);
  *shared_bytes = c.shared_bytes;
  *(cudaStream_t*)stream = c.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* shadow) {
  return answer(kernel, shadow);
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, false);
}
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return launch(kernel, grid, block, arguments, shared_bytes, stream, true);
}

// The other attributes are hints, or let kernels overlap.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* kernel, void** arguments) {
  bool is_cooperative = false;
  for (const cudaLaunchAttribute* a = c->attrs; a < c->attrs + c->numAttrs; a++) {
    is_cooperative |= a->id == cudaLaunchAttributeCooperative && a->val.cooperative;
    if (a->id == cudaLaunchAttributeClusterDimension &&
        a->val.clusterDim.x * a->val.clusterDim.y * a->val.clusterDim.z > 1)
      gputest_host.lacks("cudaLaunchKernelEx with clusters of blocks");
  }
  return launch(kernel, c->gridDim, c->blockDim, arguments, c->dynamicSmemBytes, c->stream,
                is_cooperative);
}

// Thrust and CUB choose their tuning by ptxVersion, so it must be what was built.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* shadow) {
  return with_kernel(shadow, [&](symbol& kernel) {
    gputest_kernel_limits limits = gputest_device.describe(kernel.found);
    cudaFuncAttributes known = {};
    known.sharedSizeBytes = limits.static_shared_bytes;
    known.maxThreadsPerBlock = limits.max_threads;
    known.maxDynamicSharedSizeBytes = allowed_shared_bytes(kernel);
    known.numRegs = 32;
    known.ptxVersion = known.binaryVersion = GPUTEST_ARCHITECTURE;
    known.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return answer(attributes, known);
  });
}

cudaError_t cudaFuncSetAttribute(const void* shadow, cudaFuncAttribute attribute, int value) {
  return with_kernel(shadow, [&](symbol& kernel) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout &&
        (value < cudaSharedmemCarveoutDefault || value > cudaSharedmemCarveoutMaxShared))
      return fail(cudaErrorInvalidValue);
    if (attribute >= cudaFuncAttributeRequiredClusterWidth &&
        attribute <= cudaFuncAttributeRequiredClusterDepth && value > 1)
      gputest_host.lacks("cudaFuncSetAttribute for clusters of blocks");
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
    if (value < 0 || value + gputest_device.describe(kernel.found).static_shared_bytes >
                         model().per_block.shared_bytes)
      return fail(cudaErrorInvalidValue);
    return answer(&kernel.size, value);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* shadow,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return with_kernel(shadow, [&](symbol& kernel) {
    if (threads <= 0) return fail(cudaErrorInvalidValue);
    return answer(blocks, gputest_device.occupancy(kernel.found, threads, shared_bytes));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* shadow,
                                                          int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, shadow, threads,
                                                                shared_bytes, 0);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* shadow) {
  return with_variable(shadow, 0, 0, [&](void* start, size_t) { return answer(address, start); });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* shadow) {
  return with_variable(shadow, 0, 0, [&](void*, size_t whole) { return answer(size, whole); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* shadow, const void* from, size_t size,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost)
    return fail(cudaErrorInvalidMemcpyDirection);
  return with_variable(shadow, offset, size, [&](void* to, size_t) {
    return cudaMemcpyAsync(to, from, size, kind, stream);
  });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* shadow, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice)
    return fail(cudaErrorInvalidMemcpyDirection);
  return with_variable(shadow, offset, size, [&](void* from, size_t) {
    return cudaMemcpyAsync(to, from, size, kind, stream);
  });
}

cudaError_t cudaMemcpyToSymbol(const void* shadow, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return finish(shadow, from, cudaMemcpyToSymbolAsync(shadow, from, size, offset, kind, 0));
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* shadow, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return finish(to, shadow, cudaMemcpyFromSymbolAsync(to, shadow, size, offset, kind, 0));
}

HARMLESS(cudaFuncSetCacheConfig)
HARMLESS(cudaFuncSetSharedMemConfig)
