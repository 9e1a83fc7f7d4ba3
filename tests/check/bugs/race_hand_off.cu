// Data handed over by a flag, a counter or a lock, with part of the ordering missing.

__device__ int flag;
__device__ float message;

__device__ int peek(int* at) { return *(volatile int*)at; }

__device__ void wait_for(int* at, int value) {
  while (peek(at) != value) {
  }
}

__device__ int load_acquire(int* at) {
  int value;
  asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
  return value;
}

__device__ void store_release(int* at, int value) {
  asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(at), "r"(value) : "memory");
}

//// no-fence-before-the-flag kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    if (FIXED) __threadfence();
    atomicExch(&flag, 1);
  } else {
    wait_for(&flag, 1);
    __threadfence();
    *out = message;  // HERE
  }
}

//// a-reduction-acquires-nothing kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    __threadfence();
    atomicExch(&flag, 1);
  } else {
    if (FIXED) wait_for(&flag, 1);
    asm volatile("red.gpu.add.u32 [%0], 0;" ::"l"(&flag) : "memory");
    __threadfence();
    *out = message;  // HERE
  }
}

//// no-fence-after-the-flag kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 1) {
    message = *in;  // HERE
    __threadfence();
    atomicExch(&flag, 1);
  } else {
    wait_for(&flag, 1);
    if (FIXED) __threadfence();
    *out = message;  // HERE
  }
}

//// fence-on-the-wrong-side-of-the-flag kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    store_release(&flag, 1);
  } else {
    if (!FIXED) __threadfence();
    wait_for(&flag, 1);
    if (FIXED) __threadfence();
    *out = message;  // HERE
  }
}

//// data-written-after-the-fence kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    if (!FIXED) __threadfence();
    message = *in;  // HERE
    if (FIXED) __threadfence();
    atomicExch(&flag, 1);
  } else {
    while (!load_acquire(&flag)) {
    }
    *out = message;  // HERE
  }
}

//// writer-fences-only-its-block kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    FIXED ? __threadfence() : __threadfence_block();
    atomicExch(&flag, 1);
  } else {
    while (!load_acquire(&flag)) {
    }
    *out = message;  // HERE
  }
}

//// reader-fences-only-its-block kind=race grid=2 block=1 n=1 buffer=message
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    store_release(&flag, 1);
  } else {
    wait_for(&flag, 1);
    FIXED ? __threadfence_system() : __threadfence_block();
    *out = message;  // HERE
  }
}

//// flag-raised-at-block-scope kind=race grid=2 block=1 n=1 findings=2
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    __threadfence();
    FIXED ? atomicExch(&flag, 1) : atomicExch_block(&flag, 1);  // HERE
  } else {
    while (!*(volatile int*)&flag) {  // HERE
    }
    __threadfence();
    *out = message;  // HERE
  }
}

//// flag-raised-by-a-plain-store kind=race grid=2 block=1 n=1 findings=2
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    __threadfence();
    FIXED ? atomicExch(&flag, 1) : flag = 1;  // HERE
  } else {
    while (!*(volatile int*)&flag) {  // HERE
    }
    __threadfence();
    *out = message;  // HERE
  }
}

//// volatile-flag-between-warps-with-no-fences kind=race n=1 buffer=slot
__global__ void k(float* out, const float* in, int n) {
  __shared__ float slot;
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    slot = *in;  // HERE
    if (FIXED) __threadfence_block();
    ready = 1;
  } else if (threadIdx.x == 0) {
    while (!ready) {
    }
    if (FIXED) __threadfence_block();
    *out = slot;  // HERE
  }
}

//// release-of-another-flag kind=race grid=2 block=1 n=1 buffer=message
__device__ int progress;
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    store_release(FIXED ? &flag : &progress, 1);
    atomicExch(FIXED ? &progress : &flag, 1);
  } else {
    while (!load_acquire(&flag)) {
    }
    *out = message;  // HERE
  }
}

//// leader-publishes-before-its-block-is-done kind=race grid=2 n=64 buffer=staged
__device__ float staged[64];
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (blockIdx.x == 0) {
    staged[t] = in[t];  // HERE
    if (FIXED) __syncthreads();
    if (t == 0) store_release(&flag, 1);
  } else {
    while (!load_acquire(&flag)) {
    }
    out[t] = staged[t];  // HERE
  }
}

//// block-reads-before-its-leader-has-acquired kind=race grid=2 n=1 size=64 buffer=message
//// expect=x.repeat(64)
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (blockIdx.x == 0 && t == 0) {
    message = *in;  // HERE
    store_release(&flag, 1);
  } else if (blockIdx.x == 1) {
    while (t == 0 && !load_acquire(&flag)) {
    }
    if (FIXED) __syncthreads();
    out[t] = message;  // HERE
  }
}

//// store-ends-the-release-chain kind=race grid=3 block=1 n=1 buffer=message
__device__ int relayed;
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    store_release(&flag, 1);
  } else if (blockIdx.x == 1) {
    wait_for(&flag, 1);
    if (FIXED) atomicAdd(&flag, 1);
    if (!FIXED) *(volatile int*)&flag = 2;
    atomicExch(&relayed, 1);
  } else {
    wait_for(&relayed, 1);
    while (load_acquire(&flag) != 2) {
    }
    *out = message;  // HERE
  }
}

//// mailbox-refilled-before-it-is-read kind=race grid=2 block=1 n=4 buffer=message
__global__ void k(float* out, const float* in, int n) {
  for (int i = 0; i < n; i++) {
    while (load_acquire(&flag) != 2 * i + blockIdx.x) {
    }
    if (blockIdx.x == 0) {
      message = in[i];  // HERE
      store_release(&flag, 2 * i + 1);
    } else {
      out[i] = message;  // HERE
      if (FIXED) __threadfence();
      atomicExch(&flag, 2 * i + 2);
    }
  }
}

//// last-block-sums-without-a-fence kind=race grid=8 block=1 size=1 buffer=partial expect=[x.sum()]
__device__ float partial[8];
__global__ void k(float* out, const float* in, int n) {
  partial[blockIdx.x] = in[blockIdx.x];  // HERE
  __threadfence();
  if (atomicAdd(&flag, 1) != n - 1) return;
  if (FIXED) __threadfence();
  for (int i = 0; i < n; i++) *out += partial[i];  // HERE
}

//// lock-without-fences kind=race grid=4 block=2 size=1 buffer=out expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  while (atomicCAS(&flag, 0, 1)) {
  }
  if (FIXED) __threadfence();
  *out += in[blockIdx.x * blockDim.x + threadIdx.x];  // HERE
  if (FIXED) __threadfence();
  atomicExch(&flag, 0);
}

//// lock-with-block-fences kind=race grid=4 block=2 size=1 buffer=out expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  while (atomicCAS(&flag, 0, 1)) {
  }
  FIXED ? __threadfence() : __threadfence_block();
  *out += in[blockIdx.x * blockDim.x + threadIdx.x];  // HERE
  FIXED ? __threadfence() : __threadfence_block();
  atomicExch(&flag, 0);
}

//// each-block-takes-its-own-lock kind=race grid=2 block=4 size=1 buffer=out expect=[x.sum()]
__device__ int locks[2];
__global__ void k(float* out, const float* in, int n) {
  int* lock = &locks[FIXED ? 0 : blockIdx.x];
  while (atomicCAS(lock, 0, 1)) {
  }
  __threadfence();
  *out += in[blockIdx.x * blockDim.x + threadIdx.x];  // HERE
  store_release(lock, 0);
}

//// unlocked-before-the-update kind=race grid=4 block=1 size=1 buffer=out expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  while (atomicCAS(&flag, 0, 1)) {
  }
  __threadfence();
  if (!FIXED) store_release(&flag, 0);
  *out += in[blockIdx.x];  // HERE
  if (FIXED) store_release(&flag, 0);
}

//// home-made-grid-barrier-without-fences kind=race grid=4 buffer=staged expect=x[::-1]
__device__ float staged[256];
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[i] = in[i];  // HERE
  __syncthreads();
  if (threadIdx.x == 0) {
    if (FIXED) __threadfence();
    atomicAdd(&flag, 1);
    wait_for(&flag, gridDim.x);
    if (FIXED) __threadfence();
  }
  __syncthreads();
  out[i] = staged[n - 1 - i];  // HERE
}

//// relaxed-order-in-libcu++ kind=race grid=2 block=1 n=1 buffer=message
#include <cuda/atomic>
__global__ void k(float* out, const float* in, int n) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(flag);
  if (blockIdx.x == 0) {
    message = *in;  // HERE
    ready.store(1, FIXED ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else {
    while (!ready.load(cuda::memory_order_acquire)) {
    }
    *out = message;  // HERE
  }
}
