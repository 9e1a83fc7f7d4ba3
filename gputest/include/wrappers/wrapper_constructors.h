// Targets that run a constructor; see wrapper.h. C++ cannot list a class's constructors. So unless
// the user names the parameters, each argument is an object that converts to the type that overload
// resolution asks for. The conversion emits the marker for that type.
//
// The object is made in place by `make`, so that members that it does not set stay zero.
// `call` exists only to emit the markers.
namespace gputest_wrap {

// The codes match type_code in gputest/_compile/_wrapper_targets.py. 'n' is any other integer, 's'
// a struct, and 'a' an array.
template <class T>
struct type_code_of : constant<__is_class(T) || __is_union(T) ? 's' : 'n'> {};
template <class T>
struct type_code_of<T*> : constant<'p'> {};
template <>
struct type_code_of<bool> : constant<'b'> {};
template <>
struct type_code_of<int> : constant<'i'> {};
template <>
struct type_code_of<float> : constant<'f'> {};
template <>
struct type_code_of<double> : constant<'d'> {};

GPUTEST_SPACE constexpr int family_of(int type_code) {
  return type_code == 'i' ? 'n' : type_code == 'd' ? 'f' : type_code == 'a' ? 'p' : type_code;
}

// Leniency 0 accepts the exact type, 1 its family, 2 any number, and 3 anything: a number may be
// meant for a class such as __half, and a DeviceArray for one such as thrust::device_ptr. An array
// is first tried as a pointer, and then as one value for each call.
GPUTEST_SPACE constexpr bool matches(int given, int wanted, int leniency) {
  return given == wanted || (given == 'a' && wanted == 'p') ||
         (leniency > 0 && family_of(given) == family_of(wanted)) ||
         (leniency > 1 && wanted != 'p' && wanted != 's' && given != 's' && given != 'p') ||
         (leniency > 2 && given != 's');
}

template <class Self, int id, int position, int type_code, int leniency>
struct converter {
  slot at;
  template <class A, class T = typename remove_cvref<A>::type,
            typename enable_if<matches(type_code, type_code_of<T>::value, leniency) &&
                               !is_same<Self, T>::value>::type = 0>
  GPUTEST_SPACE operator A() const {
    return argument<id, position, T>::get(at);
  }
};

template <class T, class... A>
GPUTEST_SPACE auto construct(int, void* to, A&&... a) -> decltype((void)T(declval<A>()...)) {
  ::new ((storage*)to) T(static_cast<A&&>(a)...);
}

template <class T, class... A>
GPUTEST_SPACE auto construct(long, void* to, A&&... a) -> decltype((void)T{declval<A>()...}) {
  ::new ((storage*)to) T{static_cast<A&&>(a)...};
}

template <class Self, class T>
struct constructor_base {
  typedef result_of<T> result;
  typedef T made;
  static const bool constructs = true;
  template <int id, int... i>
  GPUTEST_SPACE static void call(slot_at<i>... slots) {
    void* volatile anywhere = nullptr;
    Self::template make<id, i...>(anywhere, slots...);
  }
};

template <class T, int... type_codes>
struct constructor : constructor_base<constructor<T, type_codes...>, T> {
  static const int arity = sizeof...(type_codes);

  template <int leniency>
  GPUTEST_SPACE static auto fits(int)
      -> decltype(construct<T>(0, (void*)0, converter<T, 0, 0, type_codes, leniency>()...),
                  constant<1>());
  template <int leniency>
  GPUTEST_SPACE static constant<0> fits(long);
  static const int leniency = decltype(fits<0>(0))::value   ? 0
                              : decltype(fits<1>(0))::value ? 1
                              : decltype(fits<2>(0))::value ? 2
                                                            : 3;
  static_assert(decltype(fits<leniency>(0))::value,
                "no constructor, or more than one, takes such arguments");

  template <int id, int... i, class Place>
  GPUTEST_INLINE static void make(Place* to, slot_at<i>... slots) {
    construct<T>(0, to, converter<T, id, i + 1, type_codes, leniency>{slots}...);
  }
};

template <class T, class Parameters>
struct chosen_constructor;
template <class T, class... A>
struct chosen_constructor<T, void(A...)> : constructor_base<chosen_constructor<T, void(A...)>, T> {
  static const int arity = sizeof...(A);
  template <int id, int... i, class Place>
  GPUTEST_INLINE static void make(Place* to, slot_at<i>... slots) {
    construct<T>(0, to, argument<id, i + 1, A>::get(slots)...);
  }
};

}  // namespace gputest_wrap
