// The kernel that calls a __device__ function once in each thread; see wrapper.h.
//
// The cpu backend runs the -G build, in which nothing is optimised. So all that leads to the
// function is inlined by force, and no variable's address is taken.
#define GPUTEST_SPACE __device__
#define GPUTEST_INLINE __device__ __forceinline__
#define GPUTEST_USED
#define GPUTEST_DATA(at) (at)
#define GPUTEST_IS_PLAIN(T) !__is_polymorphic(T)
#define GPUTEST_IS_OBJECT(T) false
#define GPUTEST_SLOT char*
#include "wrapper.h"

namespace gputest_wrap {

// The bytes from one call's argument to the next one's.
template <int>
using step_at = unsigned;

enum store_method { ASSIGNS, COPIES, CONSTRUCTS };

template <class Target, class T>
__device__ constexpr store_method store_method_for() {
  return is_same<T, void>::value          ? ASSIGNS
         : Target::constructs             ? CONSTRUCTS
         : __is_class(T) || __is_union(T) ? COPIES
                                          : ASSIGNS;
}

// `call` calls the target with the arguments at `slots`, and stores its result at `to`.
template <class Target, class T, store_method, int... i>
struct result_writer {
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    ::new ((storage*)to) T(Target::template call<UNMARKED, i...>(slots...));
  }
};

template <class Target, class T, int... i>
struct result_writer<Target, T, ASSIGNS, i...> {
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    *to = Target::template call<UNMARKED, i...>(slots...);
  }
};

template <class Target, class T, int... i>
struct result_writer<Target, T, CONSTRUCTS, i...> {
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    Target::template make<UNMARKED, i...>(to, slots...);
  }
};

template <class Target, int... i>
struct result_writer<Target, void, ASSIGNS, i...> {
  GPUTEST_INLINE static void call(char*, slot_at<i>... slots) {
    Target::template call<UNMARKED, i...>(slots...);
  }
};

}  // namespace gputest_wrap

// `calls` is the number of calls in a 1-D launch, or 0 for one call per thread in any shape.
template <class Target, int... i>
__global__ void gputest_call(gputest_wrap::slot_at<i>... slots, void* results, unsigned calls,
                             gputest_wrap::step_at<i>... steps) {
#ifdef __CUDA_ARCH__
  unsigned call = blockIdx.x * blockDim.x + threadIdx.x;
  if (call >= calls) {
    if (calls) return;
    call = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    call =
        ((call * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  typedef typename Target::result::type T;
  typedef gputest_wrap::result_writer<Target, T, gputest_wrap::store_method_for<Target, T>(), i...>
      result_writer;
  typedef typename gputest_wrap::if_void<T, char>::type element;
  gputest_wrap::size wide = call;
  result_writer::call((element*)results + wide, (slots + wide * steps)...);
#endif
}

namespace gputest_wrap {

// A class with a destructor may be one that the host should make.
template <class Target, bool = Target::constructs>
struct result_passing : constant<Target::result::passing> {};
template <class Target>
struct result_passing<Target, true>
    : constant<Target::result::passing == GPUTEST_PASS_VALUE &&
                       !__has_trivial_destructor(typename Target::made)
                   ? GPUTEST_PASS_OBJECT
                   : Target::result::passing> {};

// Compiled but never run. The markers are read only from the -G build.
template <int id, class Target, int... i>
GPUTEST_INLINE void describe(char* anything) {
#ifdef __CUDACC_DEBUG__
  mark<id, 0, result_passing<Target>::value, typename Target::result::described>(anything);
  Target::template call<id, i...>((anything + i)...);
#endif
}

template <class Target, int... i>
GPUTEST_INLINE void* kernel_for(indices<i...>, char* anything) {
  describe<0, Target, i...>(anything);
  return (void*)gputest_call<Target, i...>;
}

}  // namespace gputest_wrap

#define GPUTEST_KERNEL_FOR(Target, anything)                                                   \
  gputest_wrap::kernel_for<Target>(typename gputest_wrap::make_indices<Target::arity>::type(), \
                                   (char*)anything)
