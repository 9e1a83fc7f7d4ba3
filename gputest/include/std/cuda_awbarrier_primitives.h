#pragma once
// If the real one sees NVRTC, it defines a uint64_t of its own.
#include <stdint.h>

#include <cassert>
#include <nv/target>
#undef __CUDACC_RTC__
#include_next <cuda_awbarrier_primitives.h>
#define __CUDACC_RTC__ 1
