// The kernel that calls a __device__ function once in each thread; see wrapper.h.
#define GPUTEST_WHERE __device__
#define GPUTEST_KEPT

namespace gputest_wrap {
typedef char* slot;
__device__ inline void* data_of(slot place) { return place; }
struct storage {
  void* address;
};
}  // namespace gputest_wrap

__device__ inline void* operator new(decltype(sizeof(0)), gputest_wrap::storage at) {
  return at.address;
}
__device__ inline void operator delete(void*, gputest_wrap::storage) {}

#include "wrapper.h"

namespace gputest_wrap {

template <class T, int = size_of<T>::value>
struct is_whole : number<0> {};
template <class T>
struct is_whole<T, 1> : number<!__is_polymorphic(T)> {};

template <class T, class>
struct kind_of : number<is_whole<T>::value ? GPUTEST_PASS_VALUE : GPUTEST_PASS_REFUSED> {};

// The number of calls, and for each parameter the bytes from one call's argument to the next one's.
template <int arity>
struct plan {
  size words[1 + arity];
};

template <class Target, int... i>
__device__ void keep(void*, size, slot_at<i>... slots) {
  Target::template call<0>(indices<i...>(), slots...);
}

template <class Target, int... i, class T>
__device__ void keep(T* results, size call, slot_at<i>... slots) {
  ::new (storage{results + call}) T(Target::template call<0>(indices<i...>(), slots...));
}

}  // namespace gputest_wrap

template <class Target, int... i>
__global__ void gputest_call(gputest_wrap::slot_at<i>... slots, void* results,
                             gputest_wrap::plan<Target::arity> plan) {
  using namespace gputest_wrap;
  typedef typename Target::result result;
  size block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * (size)blockIdx.z);
  size call = block * (blockDim.x * blockDim.y * blockDim.z) +
              (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  if (call >= plan.words[0]) return;
  keep<Target, i...>(
      (typename result::type*)mark<0, 0, result::passing, typename result::described>(results),
      call, (slots + call * plan.words[1 + i])...);
}

namespace gputest_wrap {

template <class Target, int... i>
__device__ __forceinline__ void* kernel_for(indices<i...>) {
  return (void*)gputest_call<Target, i...>;
}

}  // namespace gputest_wrap

#define GPUTEST_KERNEL_FOR(Target) \
  gputest_wrap::kernel_for<Target>(typename gputest_wrap::count_to<Target::arity>::type())
