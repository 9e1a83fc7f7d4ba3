// The targets for a class's members; see wrapper.h. csrc/builder/host/member_thunks.c uses one of
// the macros in a namespace that has `gputest_class`, and each declares `gputest_target`. That is
// void if the member cannot be used, and its thunk is then left out.
//
// A member is called by name, with arguments of its parameters' types. That chooses the overload
// and supplies any defaults.
#pragma GCC system_header
#include "host_objects.h"

namespace gputest_wrap {

struct none;  // nothing can be done with it

template <class T>
using same = T;
template <class T>
using if_object = typename conditional<is_plain_data<T>::value, none, T>::type;

// Assigning one of Thrust's device vectors would add kernels to the build.
template <class T, class = int>
struct can_be_set : is_plain_data<T> {};
template <class T>
struct can_be_set<T,
                  decltype(static_cast<const void*>(declval<T&>().data()), declval<T&>().capacity(),
                           (void)(declval<T&>()[0] = declval<const T&>()[0]), 0)>
    : constant<(kind_of<T>::value < GPUTEST_PASS_OBJECT)> {};
template <class T>
using if_settable = typename conditional<can_be_set<T>::value, T, none>::type;

// The object is never copied, even if it is plain data, since it may be the base of another.
template <int id, class Self>
Self* self_at(slot at, constant<1>) {
  return mark<id, 1, GPUTEST_PASS_REFERENCE, Self>(at.data);
}
template <int id, class Self>
Self* self_at(slot at, constant<0>) {
  return object_at<id, 1, GPUTEST_PASS_OBJECT, Self>(at);
}

template <class Caller, class Self, class Result, class... A>
struct method {
  typedef Result result;
  static const bool constructs = false;
  static const int arity = 1 + sizeof...(A);
  template <int id, int, int... i>
  static typename result::type call(slot self, slot_at<i>... slots) {
    return (typename result::type)Caller::call(self_at<id, Self>(self, is_plain_data<Self>()),
                                               argument<id, i + 1, A>::get(slots)...);
  }
};

template <class Caller, class Self, class Result, class... A>
struct static_method {
  typedef Result result;
  static const bool constructs = false;
  static const int arity = sizeof...(A);
  template <int id, int... i>
  static typename result::type call(slot_at<i>... slots) {
    return (typename result::type)Caller::call((Self*)0, argument<id, i + 1, A>::get(slots)...);
  }
};

// A field is read where it is, so it may be an array.
template <class R>
struct field_of : result_of<R> {
  typedef typename conditional<result_of<R>::passing == GPUTEST_PASS_REFUSED, void, R>::type type;
};
template <class R>
using returned = result_of<R>;

template <template <class...> class Target, template <class> class Result, class Caller, class Self,
          class... A>
auto member_target(void (*)(A...))
    -> Target<Caller, Self, Result<decltype(Caller::call((Self*)0, declval<A>()...))>, A...>;
template <template <class...> class, template <class> class, class, class>
void member_target(...);

template <class T>
auto assign(T& field, const T& value) -> decltype((void)(field = value)) {
  field = value;
}

template <class T, class... A>
auto constructor_target(void (*)(A...))
    -> decltype((void)T(declval<A>()...), chosen_constructor<T, void(A...)>());
template <class>
void constructor_target(...);

}  // namespace gputest_wrap

#define GPUTEST_CALLER(...)                                                                     \
  struct gputest_caller {                                                                       \
    template <class gputest_S, class... gputest_A>                                              \
    static auto call(gputest_S* gputest_s, gputest_A&&... gputest_a) -> decltype(__VA_ARGS__) { \
      return __VA_ARGS__;                                                                       \
    }                                                                                           \
  };
#define GPUTEST_ARGUMENTS static_cast<gputest_A&&>(gputest_a)...
#define GPUTEST_MEMBER(target, result, self, ...)                                          \
  typedef decltype(gputest_wrap::member_target<gputest_wrap::target, gputest_wrap::result, \
                                               gputest_caller, self>(                      \
      (gputest_wrap::same<__VA_ARGS__>*)0)) gputest_target;

#define GPUTEST_CLASS GPUTEST_CALLER(void()) GPUTEST_MEMBER(method, returned, gputest_class, void())
#define GPUTEST_BASE(name)                                          \
  GPUTEST_CALLER(static_cast<typename gputest_S::name*>(gputest_s)) \
  GPUTEST_MEMBER(method, returned, gputest_class, void())
#define GPUTEST_CONSTRUCTOR(self, signature) \
  typedef decltype(gputest_wrap::constructor_target<self>((signature*)0)) gputest_target;
#define GPUTEST_METHOD(name, qualifier, signature)   \
  GPUTEST_CALLER(gputest_s->name(GPUTEST_ARGUMENTS)) \
  GPUTEST_MEMBER(method, returned, qualifier gputest_class, signature)
#define GPUTEST_STATIC(name, ...)         \
  GPUTEST_CALLER(name(GPUTEST_ARGUMENTS)) \
  GPUTEST_MEMBER(static_method, returned, gputest_class, __VA_ARGS__)
#define GPUTEST_GETTER(name, self) \
  GPUTEST_CALLER((gputest_s->name)) GPUTEST_MEMBER(method, field_of, self, void())
#define GPUTEST_SETTER(name, self)                                         \
  GPUTEST_CALLER(gputest_wrap::assign(gputest_s->name, GPUTEST_ARGUMENTS)) \
  GPUTEST_MEMBER(method, returned, self,                                   \
                 void(gputest_wrap::if_settable<decltype(gputest_class::name)>))
