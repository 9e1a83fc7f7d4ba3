#include "builder/host/cuda_features.h"

#include <fnmatch.h>
#include <stddef.h>

/* The first match counts. The patterns are extended ones, in which @(a|b) is either a or b. */
static const struct {
    const char *feature, *pattern;
} features[] = {
    {"graphics interop", "cuda@(Graphics|GL|EGL|VDPAU|EventCreateFromEGL)*"},
    {"external memory and semaphores", "cuda*@(ExternalMemory|ExternalSemaphore|NvSci)*"},
    {"sharing between processes", "cuda@(Ipc|MemPoolExport|MemPoolImport)*"},
    {"the use of several devices", "cuda*MultiDevice*"},
    {"green contexts", "cuda*@(GreenCtx|ExecutionCtx|DevResource|DevSmResource)*"},
    {"conditional graph nodes", "cudaGraphConditional*"},
    {"capturing over an existing graph's nodes", "cudaStreamBeginRecapture*"},
    {"the tracking of where managed pages reside", "cudaMemGetLocationInfo"},
    {"the loading of compiled device code", "cudaLibrary*"},
    {"the driver API", "cudaGetExportTable"},
    {"the CUDA runtime", "@(cuda[A-Z]|__cuda)*"},
    {"cuFile", "cuFile*"},
    {"the driver API", "cu[A-Z]*"},
    {"cuBLAS", "cublas*"},
    {"cuDNN", "cudnn*"},
    {"cuDSS", "cudss[A-Z]*"},
    {"cuFFT", "cufft*"},
    {"CUPTI", "cupti[A-Z]*"},
    {"cuRAND's host API", "curand*"},
    {"cuSOLVER", "cusolver*"},
    {"cuSPARSE", "cusparse*"},
    {"cuTENSOR", "cutensor*"},
    {"NCCL", "nccl*"},
    {"NPP", "npp[A-Zis]*"},
    {"nvJitLink", "?(__)nvJitLink*"},
    {"nvJPEG", "nvjpeg*"},
    {"NVML", "nvml*"},
    {"NVRTC", "nvrtc*"},
};

const char *gt_cuda_feature_of(const char *symbol) {
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (fnmatch(features[i].pattern, symbol, FNM_EXTMATCH) == 0)
            return features[i].feature;
    return NULL;
}
