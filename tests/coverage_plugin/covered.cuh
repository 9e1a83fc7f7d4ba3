#pragma once

#define BOTH __host__ __device__
#define INLINE BOTH inline

INLINE int twice(int x) {
  return 2 * x;  // ran
}

INLINE int thrice(int x) {
  return 3 * x;  // missed
}
