// Targets that run a constructor; see wrapper.h. C++ cannot list a class's constructors. So unless
// the user names the parameters, each argument is an object that turns into what the compiler asks
// for, and is marked as it does.
namespace gputest_wrap {

// What a Python value is most like. The letters are those of gputest/_targets.py.
template <class T>
struct letter_of : number<__is_class(T) || __is_union(T) ? 's' : 'i'> {};
template <class T>
struct letter_of<T*> : number<'p'> {};
template <>
struct letter_of<bool> : number<'b'> {};
template <>
struct letter_of<float> : number<'f'> {};
template <>
struct letter_of<double> : number<'f'> {};

// An array, 'a', is first taken for a pointer's, and then for values. A number may be meant for a
// class such as __half, and a DeviceArray for one such as thrust::device_ptr.
GPUTEST_WHERE constexpr bool suits(int given, int wanted, int leniency) {
  return given == wanted || (given == 'a' && wanted == 'p') ||
         (leniency > 0 && wanted != 'p' && wanted != 's' && given != 's' && given != 'p') ||
         leniency > 1;
}

template <class Self, class T, bool = __is_class(Self) && __is_class(T)>
struct copies : number<0> {};
template <class Self, class T>
struct copies<Self, T, true> : same<Self, T> {};

template <class Self, int id, int position, int letter, int leniency>
struct flexible {
  slot place;
  template <class A, class T = typename bare<A>::type,
            typename only_if<suits(letter, letter_of<T>::value, leniency) &&
                             !copies<Self, T>::value>::type = 0>
  GPUTEST_WHERE operator A() const {
    return argument<id, position, T>::get(place);
  }
};

template <class T, class... A>
GPUTEST_WHERE auto construct(int, A&&... a) -> decltype(T((A &&) a...)) {
  return T((A &&) a...);
}

template <class T, class... A>
GPUTEST_WHERE auto construct(long, A&&... a) -> decltype(T{(A &&) a...}) {
  return T{(A &&) a...};
}

template <class T, int... letters>
struct constructor {
  typedef result_of<T> result;
  static const int arity = sizeof...(letters);

  template <int leniency>
  GPUTEST_WHERE static auto fits(int)
      -> decltype(construct<T>(0, flexible<T, 0, 0, letters, leniency>()...), number<1>());
  template <int leniency>
  GPUTEST_WHERE static number<0> fits(long);
  static const int leniency = decltype(fits<0>(0))::value ? 0 : decltype(fits<1>(0))::value ? 1 : 2;
  static_assert(decltype(fits<leniency>(0))::value,
                "no constructor, or more than one, takes such arguments");

  template <int id, int... i>
  GPUTEST_INLINE static typename result::type call(slot_at<i>... slots) {
    return (typename result::type)construct<T>(0,
                                               flexible<T, id, i + 1, letters, leniency>{slots}...);
  }
};

template <class T, class Parameters>
struct chosen_constructor;
template <class T, class... A>
struct chosen_constructor<T, void(A...)> {
  typedef result_of<T> result;
  static const int arity = sizeof...(A);
  template <int id, int... i>
  GPUTEST_INLINE static typename result::type call(slot_at<i>... slots) {
    return (typename result::type)construct<T>(0, argument<id, i + 1, A>::get(slots)...);
  }
};

}  // namespace gputest_wrap
