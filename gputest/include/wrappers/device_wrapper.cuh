// The kernel that calls a __device__ function once in each thread; see wrapper.h.
//
// The cpu backend runs the -G build, in which nothing is optimised. So all that leads to the
// function is inlined by force, and no variable's address is taken.
#define GPUTEST_WHERE __device__
#define GPUTEST_INLINE __device__ __forceinline__
#define GPUTEST_KEPT
#define GPUTEST_DATA(place) (place)

namespace gputest_wrap {
typedef char* slot;
}  // namespace gputest_wrap

#include "wrapper.h"

namespace gputest_wrap {

template <class T, int = size_of<T>::value>
struct is_whole : number<0> {};
template <class T>
struct is_whole<T, 1> : number<!__is_polymorphic(T)> {};

template <class T, class>
struct kind_of : number<is_whole<T>::value ? GPUTEST_PASS_VALUE : GPUTEST_PASS_REFUSED> {};

// The bytes from one call's argument to the next one's.
template <int>
using step_at = unsigned;

enum way { ASSIGNS, COPIES, CONSTRUCTS };

template <class Target, class T>
__device__ constexpr way way_for() {
  return same<T, void>::value             ? ASSIGNS
         : Target::constructs             ? CONSTRUCTS
         : __is_class(T) || __is_union(T) ? COPIES
                                          : ASSIGNS;
}

// `call` makes the call whose arguments lie at `slots`, and leaves its result at `to`.
template <class Target, class T, way, int... i>
struct keeper {
  typedef T element;
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    ::new ((storage*)to) T(Target::template call<UNMARKED, i...>(slots...));
  }
};

template <class Target, class T, int... i>
struct keeper<Target, T, ASSIGNS, i...> {
  typedef T element;
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    *to = Target::template call<UNMARKED, i...>(slots...);
  }
};

template <class Target, class T, int... i>
struct keeper<Target, T, CONSTRUCTS, i...> {
  typedef T element;
  GPUTEST_INLINE static void call(T* to, slot_at<i>... slots) {
    Target::template make<UNMARKED, i...>(to, slots...);
  }
};

template <class Target, int... i>
struct keeper<Target, void, ASSIGNS, i...> {
  typedef char element;
  GPUTEST_INLINE static void call(char*, slot_at<i>... slots) {
    Target::template call<UNMARKED, i...>(slots...);
  }
};

}  // namespace gputest_wrap

// `calls` is 0 if every thread makes one, in a launch of any shape.
template <class Target, int... i>
__global__ void gputest_call(gputest_wrap::slot_at<i>... slots, void* results, unsigned calls,
                             gputest_wrap::step_at<i>... steps) {
  unsigned call = blockIdx.x * blockDim.x + threadIdx.x;
  if (call >= calls) {
    if (calls) return;
    call = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    call =
        ((call * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  typedef typename Target::result::type T;
  typedef gputest_wrap::keeper<Target, T, gputest_wrap::way_for<Target, T>(), i...> keeper;
  gputest_wrap::size wide = call;
  keeper::call((typename keeper::element*)results + wide, (slots + wide * steps)...);
}

namespace gputest_wrap {

// Is never run. Only the -G build is asked for the markers.
template <class Target, int... i>
GPUTEST_INLINE void* kernel_for(indices<i...>, char* anything) {
#ifdef __CUDACC_DEBUG__
  mark<0, 0, Target::result::passing, typename Target::result::described>(anything);
  Target::template call<0, i...>((anything + i)...);
#endif
  return (void*)gputest_call<Target, i...>;
}

}  // namespace gputest_wrap

#define GPUTEST_KERNEL_FOR(Target, anything)                                               \
  gputest_wrap::kernel_for<Target>(typename gputest_wrap::count_to<Target::arity>::type(), \
                                   (char*)anything)
