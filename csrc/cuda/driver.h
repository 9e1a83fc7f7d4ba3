/* The CUDA driver API, as far as we use it. It is declared here and loaded at run time, so that
 * building needs no toolkit. A test holds the lists to the real cuda.h. */
#pragma once

#include "base/dynamic_loader.h"

#include <stddef.h>
#include <stdint.h>

#define GT_DRIVER_CONSTANTS(X)                                                                     \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                                                           \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                                                               \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                           \
    X(CUDA_ERROR_INVALID_PTX, 218)                                                                 \
    X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                                                      \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                     \
    X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                                                    \
    X(CUDA_ERROR_NOT_FOUND, 500)                                                                   \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                              \
    X(CUDA_ERROR_ASSERT, 710)                                                                      \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                        \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                                                         \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                                          \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                                                       \
    X(CUDA_ERROR_INVALID_PC, 718)                                                                  \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                               \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                      \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)                                              \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                      \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                       \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)                                                        \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                                          \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                  \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                      \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                                       \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                                               \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, 10)                                              \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 11)                                                \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 12)                                               \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 13)                                                \
    X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)                                     \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                                          \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                    \
    X(CU_JIT_INPUT_PTX, 1)                                                                         \
    X(CU_JIT_INPUT_LIBRARY, 4)                                                                     \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_MEMORYTYPE_ARRAY, 3)                                                                      \
    X(CU_MEMORYTYPE_UNIFIED, 4)                                                                    \
    X(CU_AD_FORMAT_UNSIGNED_INT8, 1)                                                               \
    X(CU_AD_FORMAT_UNSIGNED_INT16, 2)                                                              \
    X(CU_AD_FORMAT_UNSIGNED_INT32, 3)                                                              \
    X(CU_AD_FORMAT_SIGNED_INT8, 8)                                                                 \
    X(CU_AD_FORMAT_SIGNED_INT16, 9)                                                                \
    X(CU_AD_FORMAT_SIGNED_INT32, 10)                                                               \
    X(CU_AD_FORMAT_HALF, 16)                                                                       \
    X(CU_AD_FORMAT_FLOAT, 32)                                                                      \
    X(CUDA_ARRAY3D_LAYERED, 1)                                                                     \
    X(CUDA_ARRAY3D_SURFACE_LDST, 2)                                                                \
    X(CUDA_ARRAY3D_CUBEMAP, 4)                                                                     \
    X(CUDA_ARRAY3D_TEXTURE_GATHER, 8)                                                              \
    X(CU_RESOURCE_TYPE_ARRAY, 0)                                                                   \
    X(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, 1)                                                         \
    X(CU_RESOURCE_TYPE_LINEAR, 2)                                                                  \
    X(CU_TRSF_READ_AS_INTEGER, 1)                                                                  \
    X(CU_TRSF_NORMALIZED_COORDINATES, 2)                                                           \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                                             \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)

/* From CUDA 12.8. */
#define GT_LATER_DRIVER_CONSTANTS(X) X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)

#define GT_DRIVER_CONSTANT(name, value) GT_##name = (value),
enum { GT_DRIVER_CONSTANTS(GT_DRIVER_CONSTANT) GT_LATER_DRIVER_CONSTANTS(GT_DRIVER_CONSTANT) };

/* A context, module, linker, function, stream, event, graph, node or CUDA array. */
typedef struct gt_cuda_object *gt_handle;

/* A launch, as CUDA_KERNEL_NODE_PARAMS_v2 lays it out. */
typedef struct {
    gt_handle function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, *unused[3];
} gt_kernel_node;

/* CUlaunchAttribute */
typedef struct {
    int id;
    union {
        uint64_t reserved[8]; /* first, so that an initializer clears it all */
        unsigned cluster[3];
        int is_cooperative;
    };
} gt_launch_attribute;

/* CUlaunchConfig */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    gt_handle stream;
    gt_launch_attribute *attributes;
    unsigned attribute_count;
} gt_launch_config;

/* CUDA_ARRAY3D_DESCRIPTOR_v2 */
typedef struct {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} gt_array_descriptor;

typedef struct {
    size_t origin[4];
    int type;
    void *host;
    uint64_t device;
    gt_handle array;
    void *reserved;
    size_t pitch, height;
} gt_copy_end;

/* CUDA_MEMCPY3D_v2 */
typedef struct {
    gt_copy_end from, to;
    size_t row_bytes, height, depth;
} gt_copy_3d;

typedef struct {
    uint64_t address;
    int format;
    unsigned channels;
    size_t size;
} gt_linear_resource;

/* CUDA_RESOURCE_DESC_v1 */
typedef struct {
    int type;
    union {
        int reserved[32]; /* first, so that an initializer clears it all */
        gt_handle array;
        gt_linear_resource linear;
    };
    unsigned flags;
} gt_resource_descriptor;

/* CUDA_TEXTURE_DESC_v1. Its modes have the values of the runtime's. */
typedef struct {
    int address[3], filter;
    unsigned flags, max_anisotropy;
    int mipmap_filter;
    float level_bias, min_level, max_level, border[4];
    int reserved[12];
} gt_texture_descriptor;

/* Each returns 0 or a CUDA_ERROR. Where a function has several versions, this is the oldest that
 * takes 64-bit sizes and that CUDA 12's header declares. */
#define GT_DRIVER_FUNCTIONS(X)                                                                     \
    X(init, cuInit, int, (unsigned))                                                               \
    X(version, cuDriverGetVersion, int, (int *))                                                   \
    X(error_name, cuGetErrorName, int, (int, const char **))                                       \
    X(error_string, cuGetErrorString, int, (int, const char **))                                   \
    X(count_devices, cuDeviceGetCount, int, (int *))                                               \
    X(get_device, cuDeviceGet, int, (int *, int))                                                  \
    X(device_name, cuDeviceGetName, int, (char *, int, int))                                       \
    X(device_attribute, cuDeviceGetAttribute, int, (int *, int, int))                              \
    X(device_memory, cuDeviceTotalMem_v2, int, (size_t *, int))                                    \
    X(retain_context, cuDevicePrimaryCtxRetain, int, (gt_handle *, int))                           \
    X(get_context, cuCtxGetCurrent, int, (gt_handle *))                                            \
    X(set_context, cuCtxSetCurrent, int, (gt_handle))                                              \
    X(create_stream, cuStreamCreate, int, (gt_handle *, unsigned))                                 \
    X(synchronise, cuStreamSynchronize, int, (gt_handle))                                          \
    X(synchronise_context, cuCtxSynchronize, int, (void))                                          \
    X(create_event, cuEventCreate, int, (gt_handle *, unsigned))                                   \
    X(record_event, cuEventRecord, int, (gt_handle, gt_handle))                                    \
    X(query_event, cuEventQuery, int, (gt_handle))                                                 \
    X(elapsed_time, cuEventElapsedTime, int, (float *, gt_handle, gt_handle))                      \
    X(load_module, cuModuleLoadData, int, (gt_handle *, const void *))                             \
    X(start_link, cuLinkCreate_v2, int, (unsigned, int *, void **, gt_handle *))                   \
    X(link_bytes, cuLinkAddData_v2, int,                                                           \
      (gt_handle, int, void *, size_t, const char *, unsigned, int *, void **))                    \
    X(link_file, cuLinkAddFile_v2, int, (gt_handle, int, const char *, unsigned, int *, void **))  \
    X(finish_link, cuLinkComplete, int, (gt_handle, void **, size_t *))                            \
    X(destroy_link, cuLinkDestroy, int, (gt_handle))                                               \
    X(unload_module, cuModuleUnload, int, (gt_handle))                                             \
    X(get_function, cuModuleGetFunction, int, (gt_handle *, gt_handle, const char *))              \
    X(get_variable, cuModuleGetGlobal_v2, int, (uint64_t *, size_t *, gt_handle, const char *))    \
    X(function_attribute, cuFuncGetAttribute, int, (int *, int, gt_handle))                        \
    X(set_function_attribute, cuFuncSetAttribute, int, (gt_handle, int, int))                      \
    X(resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, int,                           \
      (int *, gt_handle, int, size_t))                                                             \
    X(launch, cuLaunchKernel, int,                                                                 \
      (gt_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, gt_handle, \
       void **, void **))                                                                          \
    X(launch_cooperative, cuLaunchCooperativeKernel, int,                                          \
      (gt_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, gt_handle, \
       void **))                                                                                   \
    X(launch_configured, cuLaunchKernelEx, int,                                                    \
      (const gt_launch_config *, gt_handle, void **, void **))                                     \
    X(create_graph, cuGraphCreate, int, (gt_handle *, unsigned))                                   \
    X(add_node, cuGraphAddKernelNode_v2, int,                                                      \
      (gt_handle *, gt_handle, const gt_handle *, size_t, const gt_kernel_node *))                 \
    X(instantiate, cuGraphInstantiateWithFlags, int, (gt_handle *, gt_handle, unsigned long long)) \
    X(set_node, cuGraphExecKernelNodeSetParams_v2, int,                                            \
      (gt_handle, gt_handle, const gt_kernel_node *))                                              \
    X(launch_graph, cuGraphLaunch, int, (gt_handle, gt_handle))                                    \
    X(call_back, cuLaunchHostFunc, int, (gt_handle, void (*)(void *), void *))                     \
    X(destroy_executable, cuGraphExecDestroy, int, (gt_handle))                                    \
    X(destroy_graph, cuGraphDestroy, int, (gt_handle))                                             \
    X(free_memory, cuMemGetInfo_v2, int, (size_t *, size_t *))                                     \
    X(allocate, cuMemAlloc_v2, int, (uint64_t *, size_t))                                          \
    X(release, cuMemFree_v2, int, (uint64_t))                                                      \
    X(pin, cuMemHostRegister_v2, int, (void *, size_t, unsigned))                                  \
    X(allocate_pinned, cuMemHostAlloc, int, (void **, size_t, unsigned))                           \
    X(release_pinned, cuMemFreeHost, int, (void *))                                                \
    X(pinned_address, cuMemHostGetDevicePointer_v2, int, (uint64_t *, void *, unsigned))           \
    X(upload, cuMemcpyHtoDAsync_v2, int, (uint64_t, const void *, size_t, gt_handle))              \
    X(download, cuMemcpyDtoHAsync_v2, int, (void *, uint64_t, size_t, gt_handle))                  \
    X(copy, cuMemcpyDtoDAsync_v2, int, (uint64_t, uint64_t, size_t, gt_handle))                    \
    X(copy_3d, cuMemcpy3DAsync_v2, int, (const gt_copy_3d *, gt_handle))                           \
    X(create_array, cuArray3DCreate_v2, int, (gt_handle *, const gt_array_descriptor *))           \
    X(destroy_array, cuArrayDestroy, int, (gt_handle))                                             \
    X(create_mipmaps, cuMipmappedArrayCreate, int,                                                 \
      (gt_handle *, const gt_array_descriptor *, unsigned))                                        \
    X(mipmap_level, cuMipmappedArrayGetLevel, int, (gt_handle *, gt_handle, unsigned))             \
    X(destroy_mipmaps, cuMipmappedArrayDestroy, int, (gt_handle))                                  \
    X(create_texture, cuTexObjectCreate, int,                                                      \
      (uint64_t *, const gt_resource_descriptor *, const gt_texture_descriptor *, const void *))   \
    X(destroy_texture, cuTexObjectDestroy, int, (uint64_t))                                        \
    X(create_surface, cuSurfObjectCreate, int, (uint64_t *, const gt_resource_descriptor *))       \
    X(destroy_surface, cuSurfObjectDestroy, int, (uint64_t))                                       \
    X(encode_tiled, cuTensorMapEncodeTiled, int,                                                   \
      (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *,        \
       const uint32_t *, int, int, int, int))                                                      \
    X(encode_im2col, cuTensorMapEncodeIm2col, int,                                                 \
      (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const int *,             \
       const int *, uint32_t, uint32_t, const uint32_t *, int, int, int, int))                     \
    X(fill_words, cuMemsetD32Async, int, (uint64_t, unsigned, size_t, gt_handle))

typedef struct {
    GT_DRIVER_FUNCTIONS(GT_DYNAMIC_LOADER_MEMBER)
} gt_driver;
