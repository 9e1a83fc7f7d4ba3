// The wrappers of constructors and functors that a first build has beside its host code; see
// csrc/builder/host/early_wrappers.h. It comes before host_wrapper.h, which defines the templates
// of wrapper.h again, for the host.
#pragma GCC system_header
#define gputest_wrap gputest_device
#include "device_wrapper.cuh"
#undef gputest_wrap
#undef GPUTEST_SPACE
#undef GPUTEST_INLINE
#undef GPUTEST_USED
#undef GPUTEST_DATA
#undef GPUTEST_IS_PLAIN
#undef GPUTEST_IS_OBJECT
#undef GPUTEST_SLOT

namespace gputest_device {

// Derives from the wrapper's target, but only for the device's compiler. The host's has to name the
// kernels, and needs no more than the id for that.
template <int id>
struct early;

template <class Signature, bool is_const>
struct overload_for {
  typedef overload<Signature> type;
};
template <class... A>
struct overload_for<void(A...), true> {
  typedef overload<void(A...) const> type;
};

// Calls operator() by name. A call through a pointer to it would stay indirect under -G, and could
// not be told from a call to a host function; see gt_diagnostics_warn_of_host_calls.
template <class R, class Self, class... A>
struct call_operator {
  typedef result_of<R> result;
  static const bool constructs = false;
  static const int arity = 1 + sizeof...(A);
  template <int id, int, int... i>
  __device__ __forceinline__ static typename result::type call(slot self, slot_at<i>... slots) {
    return (typename result::type)argument<id, 1, Self>::get(self)(
        argument<id, i + 1, A>::get(slots)...);
  }
};

template <class Pointer>
struct functor;
template <class R, class C, class... A>
struct functor<R (C::*)(A...)> : call_operator<R, C&, A...> {};
template <class R, class C, class... A>
struct functor<R (C::*)(A...) const> : call_operator<R, const C&, A...> {};

// Fills the first `count` members of an aggregate, whatever their types.
template <class T, int count>
struct aggregate : constructor_base<aggregate<T, count>, T> {
  static const int arity = count;
  template <int id, int... i, class Place>
  __device__ __forceinline__ static void make(Place* to, slot_at<i>... slots) {
    construct<T>(0, to, converter<T, id, i + 1, 'n', 3>{slots}...);
  }
};

}  // namespace gputest_device

template <int id, int... i>
__global__ void gputest_probe_early(char* anything) {
#ifdef __CUDA_ARCH__
  gputest_device::describe<id, gputest_device::early<id>, i...>(anything);
#endif
}

namespace gputest_device {

template <int id, int... i>
void name_kernels(indices<i...>, void** kernels) {
  kernels[0] = (void*)gputest_call<early<id>, i...>;
  kernels[1] = (void*)gputest_probe_early<id, i...>;
}

template <int id, int arity>
void instantiate(void** kernels) {
  name_kernels<id>(typename make_indices<arity>::type(), kernels);
}

}  // namespace gputest_device
