// What the wrappers of device and host functions share. It is included before the user's source, so
// their macros do not affect it. The includer defines the GPUTEST_ macros for its execution space.
// A slot says where one argument is in memory.
//
// A target is a class that stands for the function to call. It has `result`, `arity`, and a `call`
// that takes a slot for each parameter. Position 0 is the result's, and the parameters count
// from 1.
#include "wrapper_passing.h"

namespace gputest_wrap {

// The core learns each parameter's type from this function's debug information. The numbers are
// encoded as array sizes, which every compiler describes in the same way.
template <int id, int position, int passing, class T>
GPUTEST_SPACE GPUTEST_USED T* gputest_marker(T* element,
                                             char (*)[id + 1][position + 1][passing + 1]) {
  return element;
}

struct storage;

}  // namespace gputest_wrap

// Not every source has <new>.
GPUTEST_INLINE void* operator new(decltype(sizeof(0)), gputest_wrap::storage* at) { return at; }
GPUTEST_INLINE void operator delete(void*, gputest_wrap::storage*) {}

namespace gputest_wrap {

typedef decltype(sizeof(0)) size;
typedef GPUTEST_SLOT slot;

template <bool, class A, class>
struct conditional {
  typedef A type;
};
template <class A, class B>
struct conditional<false, A, B> {
  typedef B type;
};
template <bool>
struct enable_if {};
template <>
struct enable_if<true> {
  typedef int type;
};
template <int n>
struct constant {
  static const int value = n;
};
template <class, class>
struct is_same : constant<0> {};
template <class T>
struct is_same<T, T> : constant<1> {};
template <class T, class Fallback>
using if_void = conditional<is_same<T, void>::value, Fallback, T>;
template <class T>
GPUTEST_SPACE T&& declval();

template <class T>
struct remove_cvref {
  typedef T type;
};
template <class T>
struct remove_cvref<const T> : remove_cvref<T> {};
template <class T>
struct remove_cvref<volatile T> : remove_cvref<T> {};
template <class T>
struct remove_cvref<const volatile T> : remove_cvref<T> {};
template <class T>
struct remove_cvref<T* __restrict__> : remove_cvref<T*> {};
template <class T>
struct remove_cvref<T&> : remove_cvref<T> {};
template <class T>
struct remove_cvref<T&&> : remove_cvref<T> {};

template <class T>
struct is_writable : constant<0> {};
template <class T>
struct is_writable<T&> : constant<!is_same<T, const T>::value> {};
template <class T>
struct is_temporary : constant<0> {};
template <class T>
struct is_temporary<T&&> : constant<1> {};

// 0 for void, a function, and a type that is only declared.
template <class T, class = int>
struct is_complete : constant<0> {};
template <class T>
struct is_complete<T, typename enable_if<(sizeof(T[1]) > 0)>::type> : constant<1> {
  GPUTEST_SPACE static size need() { return sizeof(T); }
};

template <int... i>
struct indices {};
template <int n, int... i>
struct make_indices : make_indices<n - 1, n - 1, i...> {};
template <int... i>
struct make_indices<0, i...> {
  typedef indices<i...> type;
};
template <int>
using slot_at = slot;

// nvcc describes a struct's fields only if some code needs its size.
template <class T>
GPUTEST_SPACE void need_size(constant<1>) {
  is_complete<T>::need();
}
template <class T>
GPUTEST_SPACE void need_size(constant<0>) {}

template <int id, int position, int passing, class T>
GPUTEST_SPACE T* mark(const void* data) {
  if (!data) need_size<T>(is_complete<T>());
  return gputest_marker<id, position, passing>((T*)data, 0);
}

template <class T, int = is_complete<T>::value>
struct is_plain_data : constant<0> {};
template <class T>
struct is_plain_data<T, 1> : constant<GPUTEST_IS_PLAIN(T)> {};

// How a value of this type is passed. host_wrapper.h adds vectors and strings.
template <class T, class = int>
struct kind_of : constant<is_plain_data<T>::value ? GPUTEST_PASS_VALUE
                          : GPUTEST_IS_OBJECT(T)  ? GPUTEST_PASS_OBJECT
                                                  : GPUTEST_PASS_REFUSED> {};

template <class A, class T, int kind = kind_of<T>::value>
struct passing_for : constant<kind + (kind != GPUTEST_PASS_REFUSED && is_writable<A>::value)> {};

template <class A, class T = typename remove_cvref<A>::type>
struct passing_of : passing_for<A, T> {};
template <class A, class T>
struct passing_of<A, T*>
    : constant<is_writable<A>::value ? GPUTEST_PASS_REFERENCE : GPUTEST_PASS_PLAIN> {};

// The id of a call that emits no markers.
enum { UNMARKED = -1 };

#define GPUTEST_MARK(passing, T) \
  if (id != UNMARKED) mark<id != UNMARKED ? id : 0, position, passing, T>(GPUTEST_DATA(at))

// Makes an argument for a parameter of type A.
template <int id, int position, class A, int passing = passing_of<A>::value,
          class T = typename remove_cvref<A>::type>
struct argument {
  typedef typename conditional<passing == GPUTEST_PASS_VALUE, const T, T>::type element;
  GPUTEST_INLINE static typename conditional<is_temporary<A>::value, T, element&>::type get(
      slot at) {
    GPUTEST_MARK(passing, element);
    return *(element*)GPUTEST_DATA(at);
  }
};

template <int id, int position, class A, class T>
struct argument<id, position, A, GPUTEST_PASS_PLAIN, T*> {
  GPUTEST_INLINE static T* get(slot at) {
    GPUTEST_MARK(GPUTEST_PASS_PLAIN, T);
    return (T*)GPUTEST_DATA(at);
  }
};

// This only has to compile: the core refuses to call a function with such a parameter.
template <int id, int position, class A, class T>
struct argument<id, position, A, GPUTEST_PASS_REFUSED, T> {
  GPUTEST_INLINE static A&& get(slot at) {
    GPUTEST_MARK(GPUTEST_PASS_REFUSED, T);
    return static_cast<A&&>(*(T*)GPUTEST_DATA(at));
  }
};

template <class R, class T = typename remove_cvref<R>::type>
struct result_of {
  static const int passing = kind_of<T>::value;
  typedef T described;
  typedef typename conditional<passing == GPUTEST_PASS_OBJECT, R, T>::type kept;
  typedef typename conditional<passing == GPUTEST_PASS_REFUSED, void, kept>::type type;
};
template <class R>
struct result_of<R, void> {
  static const int passing = GPUTEST_PASS_NOTHING;
  typedef void described, type;
};

// `Object` is the class that a member is called on, if that is not the one that declares it.
template <class F, F f, class Object = void>
struct target;

template <class R, class... A, R (*f)(A...), class Object>
struct target<R (*)(A...), f, Object> {
  typedef result_of<R> result;
  static const bool constructs = false;
  static const int arity = sizeof...(A);
  template <int id, int... i>
  GPUTEST_INLINE static typename result::type call(slot_at<i>... slots) {
    return (typename result::type)f(argument<id, i + 1, A>::get(slots)...);
  }
};

template <class F, F f, class R, class Self, class... A>
struct member {
  typedef result_of<R> result;
  static const bool constructs = false;
  static const int arity = 1 + sizeof...(A);
  template <int id, int, int... i>
  GPUTEST_INLINE static typename result::type call(slot self, slot_at<i>... slots) {
    return (typename result::type)(argument<id, 1, Self>::get(self).*
                                   f)(argument<id, i + 1, A>::get(slots)...);
  }
};

template <class R, class C, class... A, R (C::*f)(A...), class Object>
struct target<R (C::*)(A...), f, Object>
    : member<R (C::*)(A...), f, R, typename if_void<Object, C>::type&, A...> {};

template <class R, class C, class... A, R (C::*f)(A...) const, class Object>
struct target<R (C::*)(A...) const, f, Object>
    : member<R (C::*)(A...) const, f, R, const typename if_void<Object, C>::type&, A...> {};

// These give a function's type without its noexcept. `overload` also chooses among several.
struct any_function {
  template <class R, class... A>
  GPUTEST_SPACE static auto of(R (*)(A...)) -> R (*)(A...);
  template <class R, class C, class... A>
  GPUTEST_SPACE static auto of(R (C::*)(A...)) -> R (C::*)(A...);
  template <class R, class C, class... A>
  GPUTEST_SPACE static auto of(R (C::*)(A...) const) -> R (C::*)(A...) const;
};

template <class Parameters>
struct overload;
template <class... A>
struct overload<void(A...)> {
  template <class R>
  GPUTEST_SPACE static auto of(R (*)(A...), int) -> R (*)(A...);
  template <class R, class C>
  GPUTEST_SPACE static auto of(R (C::*)(A...), int) -> R (C::*)(A...);
  template <class R, class C>
  GPUTEST_SPACE static auto of(R (C::*)(A...) const, long) -> R (C::*)(A...) const;
};
template <class... A>
struct overload<void(A...) const> {
  template <class R, class C>
  GPUTEST_SPACE static auto of(R (C::*)(A...) const, int) -> R (C::*)(A...) const;
};

}  // namespace gputest_wrap

#include "wrapper_constructors.h"

#define GPUTEST_TYPE_OF(...) decltype(gputest_wrap::any_function::of(&__VA_ARGS__))

// Declares gputest_find, whose result is the type of the overload or template instance that has
// certain parameters. A template's is found by calling it.
#define GPUTEST_FINDER(...)                                                                   \
  template <class gputest_O>                                                                  \
  GPUTEST_SPACE auto gputest_find(gputest_O*, int)->decltype(gputest_O::of(&__VA_ARGS__, 0)); \
  template <class... gputest_A>                                                               \
  GPUTEST_SPACE auto gputest_find(gputest_wrap::overload<void(gputest_A...)>*, long)          \
      ->decltype(__VA_ARGS__(gputest_wrap::declval<gputest_A>()...)) (*)(gputest_A...);
