// The parameters of each kind of node. Every form is translated to a gputest_node by one of the
// functions named read_, and back by one named write_.

// What a node stores for the double.
template <class Stored>
static Stored& stored(const gputest_node& node) {
  static_assert(sizeof(Stored) <= sizeof node.stored);
  return *(Stored*)node.stored;
}

// Kernels

// A launch attribute that is only a hint. None needs more of its cudaLaunchAttributeValue.
struct kernel_hint {
  char bytes[sizeof(cudaAccessPolicyWindow)];
};

// Null for an attribute that a node cannot have.
static kernel_hint* find_hint(const gputest_node& node, int which) {
  enum { CARVEOUT = 14 };  // not every toolkit has a name for it
  const int hints[] = {
      cudaLaunchAttributeAccessPolicyWindow, cudaLaunchAttributeClusterSchedulingPolicyPreference,
      cudaLaunchAttributePriority,           cudaLaunchAttributeMemSyncDomainMap,
      cudaLaunchAttributeMemSyncDomain,      CARVEOUT};
  for (const int& each : hints)
    if (each == which)
      return &stored<kernel_hint[sizeof hints / sizeof *hints]>(node)[&each - hints];
  return nullptr;
}

static void copy_attributes(gputest_launch* to, const gputest_launch& from) {
  to->is_cooperative = from.is_cooperative;
  __builtin_memmove(to->shape.cluster, from.shape.cluster, sizeof from.shape.cluster);
}

// This keeps the attributes that the node has.
template <class Parameters>
static cudaError_t read_kernel(gputest_node* node, const Parameters* p) {
  if (require(p)) return last_error;
  if (p->extra) gputest_host_lacks("a kernel node whose arguments are in `extra`");
  node->kind = GPUTEST_NODE_KERNEL;
  gputest_launch old = node->as.launch;
  node->as.launch =
      describe_launch(p->func, p->gridDim, p->blockDim, p->kernelParams, p->sharedMemBytes, false);
  copy_attributes(&node->as.launch, old);
  return cudaSuccess;
}

template <class Parameters>
static void write_kernel(const gputest_node& node, Parameters* p) {
  const gputest_shape& shape = node.as.launch.shape;
  p->func = (void*)node.as.launch.kernel;
  p->gridDim = dim3(shape.grid[0], shape.grid[1], shape.grid[2]);
  p->blockDim = dim3(shape.block[0], shape.block[1], shape.block[2]);
  p->sharedMemBytes = shape.shared_bytes;
  p->kernelParams = node.as.launch.arguments;
  p->extra = nullptr;
}

// Copies and memsets

static cudaError_t read_copy(gputest_node* node, const cudaMemcpy3DParms* p) {
  node->kind = GPUTEST_NODE_COPY;
  if (to_transfer(p, &node->as.transfer)) return last_error;
  auto is_pageable = [](const gputest_rows& rows) {
    return LOCKED(gputest_memory_is_pageable(rows.start));
  };
  bool is_to_device = p->kind == cudaMemcpyHostToDevice || p->kind == cudaMemcpyDeviceToDevice;
  bool is_from_device = p->kind == cudaMemcpyDeviceToHost || p->kind == cudaMemcpyDeviceToDevice;
  if ((is_to_device && is_pageable(node->as.transfer.to)) ||
      (is_from_device && is_pageable(node->as.transfer.from)))
    return fail(cudaErrorInvalidValue);
  return answer(&stored<cudaMemcpy3DParms>(*node), *p);
}

static cudaError_t read_bytes(gputest_node* node, void* to, const void* from, size_t size,
                              cudaMemcpyKind kind) {
  cudaMemcpy3DParms p = {nullptr, {}, {(void*)from}, nullptr, {}, {to}, {size, 1, 1}, kind};
  return read_copy(node, &p);
}

static cudaError_t read_to_symbol(gputest_node* node, const void* symbol, const void* from,
                                  size_t size, size_t offset, cudaMemcpyKind kind) {
  return with_target(symbol, offset, size, kind,
                     [&](void* to, size_t) { return read_bytes(node, to, from, size, kind); });
}

static cudaError_t read_from_symbol(gputest_node* node, void* to, const void* symbol, size_t size,
                                    size_t offset, cudaMemcpyKind kind) {
  return with_source(symbol, offset, size, kind,
                     [&](void* from, size_t) { return read_bytes(node, to, from, size, kind); });
}

// A captured copy is described by its addresses, even if it was given an array.
static void write_copy(const gputest_node& node, cudaMemcpy3DParms* p) {
  const gputest_transfer& t = node.as.transfer;
  auto pitched = [&](const gputest_rows& rows) {
    if (t.height == 1 && t.depth == 1) return cudaPitchedPtr{(void*)rows.start};
    return cudaPitchedPtr{(void*)rows.start, rows.pitch, t.width,
                          t.depth > 1 ? rows.slice_pitch / rows.pitch : t.height};
  };
  *p = stored<cudaMemcpy3DParms>(node);
  if (!p->extent.width)
    *p = {nullptr,
          {},
          pitched(t.from),
          nullptr,
          {},
          pitched(t.to),
          {t.width, t.height, t.depth},
          cudaMemcpyDefault};
}

template <class Parameters>
static cudaError_t read_memset(gputest_node* node, const Parameters* p) {
  if (require(p)) return last_error;
  size_t unit = p->elementSize, width = p->width * unit, pitch = p->height > 1 ? p->pitch : width;
  node->kind = GPUTEST_NODE_MEMSET;
  node->as.transfer = {{p->dst, pitch}, {}, width, p->height, 1, true, p->elementSize, p->value};
  stored<size_t>(*node) = p->pitch;
  return require((unit == 1 || unit == 2 || unit == 4) && width / unit == p->width &&
                 ((size_t)p->dst | pitch) % unit == 0);
}

template <class Parameters>
static void write_memset(const gputest_node& node, Parameters* p) {
  const gputest_transfer& t = node.as.transfer;
  size_t pitch = t.height > 1 ? t.to.pitch : stored<size_t>(node);
  *p = {(void*)t.to.start, pitch, t.value, t.value_size, t.width / t.value_size,
        t.height * t.depth};
}

// The other kinds

template <class Parameters>
static cudaError_t read_host(gputest_node* node, const Parameters* p) {
  return require(p)
             ? last_error
             : answer(node, gputest_node{GPUTEST_NODE_HOST, {.callback = {p->fn, p->userData}}});
}

template <class Parameters>
static void write_host(const gputest_node& node, Parameters* p) {
  *p = {node.as.callback.function, node.as.callback.data};
}

static cudaError_t read_child(gputest_node* node, cudaGraph_t graph, bool is_moved = false) {
  return answer(node, gputest_node{GPUTEST_NODE_CHILD, {.child = {graph, is_moved}}});
}

static cudaError_t read_event(gputest_node* node, gputest_node_kind kind, cudaEvent_t event) {
  return answer(node, gputest_node{kind, {.event = event}});
}

template <class Parameters>
static cudaError_t read_allocation(gputest_node* node, const Parameters* p) {
  gputest_pool pool;
  if (require(p) || describe_pool(p->poolProps.location, p->poolProps.allocType, &pool) ||
      require(pool.kind == GPUTEST_MEMORY_DEVICE && !p->poolProps.handleTypes &&
              (p->accessDescs || !p->accessDescCount)))
    return last_error;
  *node = gputest_node{GPUTEST_NODE_ALLOCATION, {.memory = {nullptr, p->bytesize}}};
  return for_each(p->accessDescCount, [&](size_t i) {
    return CHECK_PEER(cudaGraphAddMemAllocNode, p->accessDescs[i].location.id);
  });
}

template <class Parameters>
static void write_allocation(const gputest_node& node, Parameters* p) {
  *p = {{cudaMemAllocationTypePinned, cudaMemHandleTypeNone, the_device},
        nullptr,
        0,
        node.as.memory.size,
        node.as.memory.start};
}

static cudaError_t read_free(gputest_node* node, void* start) {
  return answer(node, gputest_node{GPUTEST_NODE_FREE, {.memory = {start}}});
}

// Any kind

static cudaError_t read_any(gputest_node* node, const cudaGraphNodeParams* p) {
  enum { BATCH = 14, EXTERNAL_ENGINE = 17 };  // not every toolkit has a name for these
  switch (p ? (int)p->type : -1) {
    case cudaGraphNodeTypeKernel:
      return read_kernel(node, &p->kernel);
    case cudaGraphNodeTypeMemcpy:
      return require(!p->memcpy.flags) ? last_error : read_copy(node, &p->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return read_memset(node, &p->memset);
    case cudaGraphNodeTypeHost:
      return read_host(node, &p->host);
    case cudaGraphNodeTypeGraph:
#if CUDART_VERSION >= 12090
      return read_child(node, p->graph.graph,
                        p->graph.ownership == cudaGraphChildGraphOwnershipMove);
#else
      return read_child(node, p->graph.graph);
#endif
    case cudaGraphNodeTypeEmpty:
      return answer(&node->kind, GPUTEST_NODE_EMPTY);
    case cudaGraphNodeTypeWaitEvent:
      return read_event(node, GPUTEST_NODE_WAIT, p->eventWait.event);
    case cudaGraphNodeTypeEventRecord:
      return read_event(node, GPUTEST_NODE_RECORD, p->eventRecord.event);
    case cudaGraphNodeTypeMemAlloc:
      return read_allocation(node, &p->alloc);
    case cudaGraphNodeTypeMemFree:
      return read_free(node, p->free.dptr);
    case cudaGraphNodeTypeConditional:
      gputest_host_lacks("conditional graph nodes");
    case cudaGraphNodeTypeExtSemaphoreSignal:
    case cudaGraphNodeTypeExtSemaphoreWait:
    case EXTERNAL_ENGINE:
      gputest_host_lacks("this kind of node, which is part of external memory and semaphores");
    case BATCH:
      gputest_host_lacks("graph nodes for batches of copies");
    default:
      return fail(cudaErrorInvalidValue);
  }
}

// Null after an error.
static gputest_node* parameters_of(cudaGraphNode_t handle) {
  gputest_node_info info;
  return CHECKED(gputest_node_describe(handle, &info)) ? nullptr : info.parameters;
}

static gputest_node* parameters_of(cudaGraphNode_t handle, gputest_node_kind kind) {
  gputest_node* node = parameters_of(handle);
  return node && !require(node->kind == kind) ? node : nullptr;
}

extern "C" cudaError_t cudaGraphNodeGetParams(cudaGraphNode_t handle, cudaGraphNodeParams* p) {
  const gputest_node* node = parameters_of(handle);
  if (!node || require(p)) return last_error;
  __builtin_memset(p, 0, sizeof *p);
  p->type = (cudaGraphNodeType)node->kind;
  if (node->kind == GPUTEST_NODE_KERNEL) write_kernel(*node, &p->kernel);
  if (node->kind == GPUTEST_NODE_COPY) write_copy(*node, &p->memcpy.copyParams);
  if (node->kind == GPUTEST_NODE_MEMSET) write_memset(*node, &p->memset);
  if (node->kind == GPUTEST_NODE_HOST) write_host(*node, &p->host);
  if (node->kind == GPUTEST_NODE_CHILD) p->graph.graph = (cudaGraph_t)node->as.child.graph;
  if (node->kind == GPUTEST_NODE_WAIT) p->eventWait.event = (cudaEvent_t)node->as.event;
  if (node->kind == GPUTEST_NODE_RECORD) p->eventRecord.event = (cudaEvent_t)node->as.event;
  if (node->kind == GPUTEST_NODE_ALLOCATION) write_allocation(*node, &p->alloc);
  if (node->kind == GPUTEST_NODE_FREE) p->free.dptr = node->as.memory.start;
  return cudaSuccess;
}

// The functions for each form. In these macros, `read` fills in `node` from the parameters, and
// `write` fills in `*to` from `node`.

#define ADDER(name, parameters, read)                                                       \
  cudaError_t name(cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* after, \
                   size_t count, SPREAD parameters) {                                       \
    gputest_node node = {};                                                                 \
    return read ? last_error                                                                \
                : add_node(added, graph, edges_of(after, nullptr, nullptr, count), &node);  \
  }

#define EXECUTABLE_SETTER(name, parameters, read)                                           \
  cudaError_t name(cudaGraphExec_t executable, cudaGraphNode_t handle, SPREAD parameters) { \
    gputest_node node;                                                                      \
    return copy_node(handle, &node) ? last_error                                            \
           : read                   ? last_error                                            \
                                    : CHECKED(gputest_executable_set(executable, handle, &node));             \
  }

// Defines cudaGraph<name> and cudaGraphExec<name>.
#define SETTERS(name, parameters, read)                                    \
  cudaError_t cudaGraph##name(cudaGraphNode_t handle, SPREAD parameters) { \
    gputest_node node;                                                     \
    return copy_node(handle, &node) ? last_error                           \
           : read                   ? last_error                           \
                                    : CHECKED(gputest_node_set(handle, &node));              \
  }                                                                        \
  EXECUTABLE_SETTER(cudaGraphExec##name, parameters, read)

#define FORM(adder, setter, parameters, read) \
  ADDER(cudaGraphAdd##adder, parameters, read) SETTERS(setter, parameters, read)

#define GETTER(name, kind, Type, write)                                    \
  cudaError_t name(cudaGraphNode_t handle, Type* to) {                     \
    const gputest_node* node = parameters_of(handle, GPUTEST_NODE_##kind); \
    return !node || require(to) ? last_error : (write, cudaSuccess);       \
  }

static cudaError_t add_node(cudaGraphNode_t* added, cudaGraph_t graph, gputest_edges after,
                            gputest_node* node) {
  return CHECKED(gputest_node_add(graph, after, node, (void**)added));
}

static cudaError_t copy_node(cudaGraphNode_t handle, gputest_node* copy) {
  const gputest_node* node = parameters_of(handle);
  return node ? answer(copy, *node) : last_error;
}

// clang-format off
FORM(KernelNode, KernelNodeSetParams, (const cudaKernelNodeParams* p), read_kernel(&node, p))
FORM(MemcpyNode, MemcpyNodeSetParams, (const cudaMemcpy3DParms* p), read_copy(&node, p))
FORM(MemcpyNode1D, MemcpyNodeSetParams1D,
     (void* to, const void* from, size_t size, cudaMemcpyKind kind),
     read_bytes(&node, to, from, size, kind))
FORM(MemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol,
     (const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind),
     read_to_symbol(&node, symbol, from, size, offset, kind))
FORM(MemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol,
     (void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind),
     read_from_symbol(&node, to, symbol, size, offset, kind))
FORM(MemsetNode, MemsetNodeSetParams, (const cudaMemsetParams* p), read_memset(&node, p))
FORM(HostNode, HostNodeSetParams, (const cudaHostNodeParams* p), read_host(&node, p))
FORM(EventWaitNode, EventWaitNodeSetEvent, (cudaEvent_t event),
     read_event(&node, GPUTEST_NODE_WAIT, event))
FORM(EventRecordNode, EventRecordNodeSetEvent, (cudaEvent_t event),
     read_event(&node, GPUTEST_NODE_RECORD, event))
ADDER(cudaGraphAddChildGraphNode, (cudaGraph_t child), read_child(&node, child))
ADDER(cudaGraphAddMemFreeNode, (void* start), read_free(&node, start))
SETTERS(NodeSetParams, (cudaGraphNodeParams* p), read_any(&node, p))
EXECUTABLE_SETTER(cudaGraphExecChildGraphNodeSetParams, (cudaGraph_t child),
                  read_child(&node, child))

GETTER(cudaGraphKernelNodeGetParams, KERNEL, cudaKernelNodeParams, write_kernel(*node, to))
GETTER(cudaGraphMemcpyNodeGetParams, COPY, cudaMemcpy3DParms, write_copy(*node, to))
GETTER(cudaGraphMemsetNodeGetParams, MEMSET, cudaMemsetParams, write_memset(*node, to))
GETTER(cudaGraphHostNodeGetParams, HOST, cudaHostNodeParams, write_host(*node, to))
GETTER(cudaGraphChildGraphNodeGetGraph, CHILD, cudaGraph_t, answer(to, node->as.child.graph))
GETTER(cudaGraphEventWaitNodeGetEvent, WAIT, cudaEvent_t, answer(to, node->as.event))
GETTER(cudaGraphEventRecordNodeGetEvent, RECORD, cudaEvent_t, answer(to, node->as.event))
GETTER(cudaGraphMemAllocNodeGetParams, ALLOCATION, cudaMemAllocNodeParams,
       write_allocation(*node, to))
GETTER(cudaGraphMemFreeNodeGetParams, FREE, void, answer((void**)to, node->as.memory.start))
// clang-format on

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* added, cudaGraph_t graph,
                                  const cudaGraphNode_t* after, size_t count) {
  gputest_node node = {GPUTEST_NODE_EMPTY};
  return add_node(added, graph, edges_of(after, nullptr, nullptr, count), &node);
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* added, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count,
                                     cudaMemAllocNodeParams* p) {
  gputest_node node;
  if (read_allocation(&node, p) ||
      add_node(added, graph, edges_of(after, nullptr, nullptr, count), &node))
    return last_error;
  return answer(&p->dptr, node.as.memory.start);
}

cudaError_t WITH_EDGE_DATA(cudaGraphAddNode)(cudaGraphNode_t* added, cudaGraph_t graph,
                                             const cudaGraphNode_t* after,
                                             const cudaGraphEdgeData* data, size_t count,
                                             cudaGraphNodeParams* p) {
  gputest_node node = {};
  if (read_any(&node, p) || add_node(added, graph, edges_of(after, nullptr, data, count), &node))
    return last_error;
  if (node.kind == GPUTEST_NODE_ALLOCATION) p->alloc.dptr = node.as.memory.start;
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t cudaGraphAddNode(cudaGraphNode_t* added, cudaGraph_t graph,
                             const cudaGraphNode_t* after, size_t count, cudaGraphNodeParams* p) {
  return cudaGraphAddNode_v2(added, graph, after, nullptr, count, p);
}
#endif

// A kernel node's attributes

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t handle, cudaKernelNodeAttrID which,
                                            cudaKernelNodeAttrValue* value) {
  const gputest_node* node = parameters_of(handle, GPUTEST_NODE_KERNEL);
  if (!node || answer(value, cudaKernelNodeAttrValue{})) return last_error;
  if (which == cudaLaunchAttributeCooperative)
    return answer(&value->cooperative, node->as.launch.is_cooperative);
  if (which == cudaLaunchAttributeClusterDimension) {
    gputest_kernel_limits limits;
    if (CHECKED(gputest_kernel_describe(node->as.launch.kernel, &limits))) return last_error;
    const unsigned* given = node->as.launch.shape.cluster;
    __builtin_memcpy(&value->clusterDim, given[0] ? given : (unsigned*)limits.clusters.required,
                     sizeof value->clusterDim);
    return cudaSuccess;
  }
  const kernel_hint* hint = find_hint(*node, which);
  return hint ? answer((kernel_hint*)value, *hint)
              : require(which == cudaLaunchAttributeDeviceUpdatableKernelNode);
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t handle, cudaKernelNodeAttrID which,
                                            const cudaKernelNodeAttrValue* value) {
  const gputest_node* node = parameters_of(handle, GPUTEST_NODE_KERNEL);
  if (!node || require(value)) return last_error;
  gputest_node changed = *node;
  if (apply_attribute(&changed.as.launch, which, *value))
    return CHECKED(gputest_node_set(handle, &changed));
  return which == cudaLaunchAttributeDeviceUpdatableKernelNode
             ? cudaSuccess
             : answer(find_hint(*node, which), *(const kernel_hint*)value);
}

cudaError_t cudaGraphKernelNodeCopyAttributes(cudaGraphNode_t to, cudaGraphNode_t from) {
  gputest_node* target = parameters_of(to, GPUTEST_NODE_KERNEL);
  const gputest_node* source = parameters_of(from, GPUTEST_NODE_KERNEL);
  if (!target || !source) return last_error;
  __builtin_memmove(target->stored, source->stored, sizeof target->stored);
  gputest_node changed = *target;
  copy_attributes(&changed.as.launch, source->as.launch);
  return CHECKED(gputest_node_set(to, &changed));
}
