// Small building blocks. None needs a kernel to be tested.
#pragma once

#include <cstdint>

template <class T>
__device__ T clamp(T x, T low, T high) {
  return x < low ? low : x > high ? high : x;
}

// Gives exactly a at t = 0 and exactly b at t = 1, which a + t * (b - a) does not.
__device__ inline float mix(float a, float b, float t) { return fmaf(t, b, fmaf(-t, a, a)); }

__device__ inline float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// Rounds down, as Python does, where C rounds toward zero. `period` is positive.
__device__ inline int floor_divide(int index, int period, int& remainder) {
  bool is_below = index % period < 0;
  remainder = index % period + (is_below ? period : 0);
  return index / period - is_below;
}

// Moves bit i to bit 2i.
__device__ inline uint32_t spread_bits(uint32_t x) {
  x = (x | x << 8) & 0x00ff00ff;
  x = (x | x << 4) & 0x0f0f0f0f;
  x = (x | x << 2) & 0x33333333;
  return (x | x << 1) & 0x55555555;
}

// A point's place on the Z-order curve, where points that are near each other tend to stay near.
__device__ inline uint32_t morton_code(uint16_t x, uint16_t y) {
  return spread_bits(x) | spread_bits(y) << 1;
}

// Kahan's sum: what each addition rounds away is carried into the next.
__device__ inline float compensated_sum(const float* values, int n) {
  float sum = 0, excess = 0;
  for (int i = 0; i < n; i++) {
    float term = values[i] - excess;
    float next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  return sum;
}
