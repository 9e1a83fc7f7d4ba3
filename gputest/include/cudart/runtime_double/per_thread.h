// The twins that code built with --default-stream=per-thread calls. In them, a null stream is the
// calling thread's own.

template <class Signature, Signature* function>
struct twin;
template <class... Parameters, cudaError_t (*function)(Parameters...)>
struct twin<cudaError_t(Parameters...), function> {
  static cudaError_t call(Parameters... arguments) {
    is_per_thread = true;
    cudaError_t result = function(arguments...);
    is_per_thread = false;
    return result;
  }
};

// Defines a twin with its function's parameters, whatever those are in this toolkit. An indirect
// function gives the template's instance a C name; g++ 8 crashes on a friend that has one.
#define PER_THREAD(name, suffix)                                                        \
  extern "C" void* twin_of_##name() { return (void*)twin<decltype(name), name>::call; } \
  extern "C" decltype(name) name##suffix __attribute__((ifunc("twin_of_" #name)));

#define PER_THREAD_COPY(name) PER_THREAD(name, _ptds) PER_THREAD(name##Async, _ptsz)

PER_THREAD_COPY(cudaMemcpy)
PER_THREAD_COPY(cudaMemcpy2D)
PER_THREAD_COPY(cudaMemcpyToSymbol)
PER_THREAD_COPY(cudaMemcpyFromSymbol)
PER_THREAD_COPY(cudaMemset)
PER_THREAD_COPY(cudaMemset2D)
PER_THREAD_COPY(cudaMemset3D)
PER_THREAD_COPY(cudaMemcpy3D)
PER_THREAD_COPY(cudaMemcpy3DPeer)
PER_THREAD_COPY(cudaMemcpy2DToArray)
PER_THREAD_COPY(cudaMemcpy2DFromArray)
PER_THREAD_COPY(cudaMemcpyToArray)
PER_THREAD_COPY(cudaMemcpyFromArray)
PER_THREAD(cudaMemcpy2DArrayToArray, _ptds)
PER_THREAD(cudaMemcpyArrayToArray, _ptds)
PER_THREAD(cudaMallocAsync, _ptsz)
PER_THREAD(cudaFreeAsync, _ptsz)
PER_THREAD(cudaMallocFromPoolAsync, _ptsz)
PER_THREAD(cudaGraphInstantiateWithParams, _ptsz)
PER_THREAD(cudaGraphUpload, _ptsz)
PER_THREAD(cudaGraphLaunch, _ptsz)
PER_THREAD(cudaStreamBeginCapture, _ptsz)
PER_THREAD(cudaStreamBeginCaptureToGraph, _ptsz)
PER_THREAD(cudaStreamEndCapture, _ptsz)
PER_THREAD(cudaStreamUpdateCaptureDependencies, _ptsz)
PER_THREAD(cudaStreamIsCapturing, _ptsz)
PER_THREAD(cudaStreamQuery, _ptsz)
PER_THREAD(cudaStreamGetFlags, _ptsz)
PER_THREAD(cudaStreamGetPriority, _ptsz)
PER_THREAD(cudaStreamGetId, _ptsz)
PER_THREAD(cudaStreamGetAttribute, _ptsz)
PER_THREAD(cudaStreamSetAttribute, _ptsz)
PER_THREAD(cudaStreamCopyAttributes, _ptsz)
PER_THREAD(cudaStreamAttachMemAsync, _ptsz)
PER_THREAD(cudaStreamWaitEvent, _ptsz)
PER_THREAD(cudaStreamAddCallback, _ptsz)
PER_THREAD(cudaStreamSynchronize, _ptsz)
PER_THREAD(cudaEventRecord, _ptsz)
PER_THREAD(cudaEventRecordWithFlags, _ptsz)
PER_THREAD(__cudaLaunchKernel, _ptsz)
PER_THREAD(cudaLaunchKernel, _ptsz)
PER_THREAD(cudaLaunchKernelExC, _ptsz)
PER_THREAD(cudaLaunchCooperativeKernel, _ptsz)
PER_THREAD(cudaLaunchHostFunc, _ptsz)
PER_THREAD(cudaLaunchHostFunc_v2, _ptsz)
PER_THREAD(cudaStreamGetDevice, _ptsz)
PER_THREAD(cudaMemPrefetchAsync, _ptsz)
PER_THREAD(cudaGetDriverEntryPoint, _ptsz)
PER_THREAD(cudaGetDriverEntryPointByVersion, _ptsz)
#if CUDART_VERSION >= 12080
PER_THREAD(cudaMemcpyBatchAsync, _ptsz)
PER_THREAD(cudaMemcpy3DBatchAsync, _ptsz)
#endif
#if CUDART_VERSION >= 13000
PER_THREAD(cudaMemcpyWithAttributesAsync, _ptsz)
PER_THREAD(cudaMemcpy3DWithAttributesAsync, _ptsz)
PER_THREAD(cudaStreamGetCaptureInfo, _ptsz)
PER_THREAD(cudaMemPrefetchBatchAsync, _ptsz)
PER_THREAD(cudaMemDiscardBatchAsync, _ptsz)
PER_THREAD(cudaMemDiscardAndPrefetchBatchAsync, _ptsz)
#else
PER_THREAD(cudaMemPrefetchAsync_v2, _ptsz)
PER_THREAD(cudaStreamGetCaptureInfo_v2, _ptsz)
PER_THREAD(cudaStreamGetCaptureInfo_v3, _ptsz)
PER_THREAD(cudaStreamUpdateCaptureDependencies_v2, _ptsz)
#endif
