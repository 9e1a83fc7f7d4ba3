// Stands in for PyTorch's accessors, with their names and their layout. NEW_LAYOUT gives the form
// with helper classes among its template parameters, and the default is the older one.
#include <cstddef>
#include <cstdint>

namespace c10 {
struct alignas(2) Half {
    unsigned short x;
};
struct alignas(2) BFloat16 {
    uint16_t x;
};
template <class T> struct alignas(2 * sizeof(T)) complex { T real_, imag_; };
} // namespace c10

namespace at {
template <class T> struct DefaultPtrTraits { typedef T *PtrType; };
template <class T> struct RestrictPtrTraits { typedef T *__restrict__ PtrType; };

// Indexing gives a view of the later axes, and at last an element.
template <class T, size_t N, class Index> struct View {
    T *first;
    const Index *strides;
    __device__ decltype(auto) operator[](Index i) const {
        if constexpr (N == 1)
            return first[i * *strides];
        else
            return View<T, N - 1, Index>{first + i * *strides, strides + 1};
    }
};

template <class T, size_t N, template <class> class Traits, class Index>
class GenericPackedTensorAccessorBase {
  public:
    __device__ Index size(int axis) const {
        return sizes_[axis];
    }
    __device__ Index stride(int axis) const {
        return strides_[axis];
    }
    __device__ T *data() const {
        return data_;
    }
    __device__ decltype(auto) operator[](Index i) const {
        return View<T, N, Index>{data_, strides_}[i];
    }

  protected:
    typename Traits<T>::PtrType data_;
    Index sizes_[N];
    Index strides_[N];
};

#ifdef NEW_LAYOUT
namespace detail {
template <class Item, class T, size_t N, template <class> class Traits, class Index>
class GenericPackedTensorAccessor : public GenericPackedTensorAccessorBase<T, N, Traits, Index> {};
} // namespace detail
template <class T, size_t N, template <class> class Traits, class Index>
using GenericPackedTensorAccessor =
    detail::GenericPackedTensorAccessor<View<T, N - 1, Index>, T, N, Traits, Index>;
#else
template <class T, size_t N, template <class> class Traits, class Index>
class GenericPackedTensorAccessor : public GenericPackedTensorAccessorBase<T, N, Traits, Index> {};
#endif

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
} // namespace at
