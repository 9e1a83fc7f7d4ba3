// The names that code built with --default-stream=per-thread calls. All streams share one queue, so
// the functions are the same.

#define ALIAS(name, suffix) extern "C" void name##suffix() __attribute__((alias(#name)));

#define ALIAS_COPY(name) ALIAS(name, _ptds) ALIAS(name##Async, _ptsz)

ALIAS_COPY(cudaMemcpy)
ALIAS_COPY(cudaMemcpy2D)
ALIAS_COPY(cudaMemcpyToSymbol)
ALIAS_COPY(cudaMemcpyFromSymbol)
ALIAS_COPY(cudaMemset)
ALIAS_COPY(cudaMemset2D)
ALIAS(cudaMallocAsync, _ptsz)
ALIAS(cudaFreeAsync, _ptsz)
ALIAS(cudaStreamIsCapturing, _ptsz)
ALIAS(cudaStreamQuery, _ptsz)
ALIAS(cudaStreamGetFlags, _ptsz)
ALIAS(cudaStreamGetPriority, _ptsz)
ALIAS(cudaStreamWaitEvent, _ptsz)
ALIAS(cudaStreamAddCallback, _ptsz)
ALIAS(cudaStreamSynchronize, _ptsz)
ALIAS(cudaEventRecord, _ptsz)
ALIAS(cudaEventRecordWithFlags, _ptsz)
ALIAS(__cudaLaunchKernel, _ptsz)
ALIAS(cudaLaunchKernel, _ptsz)
ALIAS(cudaLaunchKernelExC, _ptsz)
ALIAS(cudaLaunchCooperativeKernel, _ptsz)
ALIAS(cudaLaunchHostFunc, _ptsz)

NO_OP(cudaStreamAttachMemAsync_ptsz)
NO_OP(cudaMemPrefetchAsync_ptsz)
