// How a thunk takes and returns an object that stays in the worker; see host_wrapper.h.
#pragma GCC system_header
#include "wrapper.h"

namespace gputest_wrap {

// While this lasts, the next block of this size gets pages that fault once it has been deleted.
struct watch_block {
  watch_block(size bytes, bool is_object) { gputest_watch_next_block(bytes, is_object); }
  ~watch_block() { gputest_watch_next_block(0, false); }
};

// Smart pointers are recognised by their members, since no header may be included here.
template <class P, class = int>
struct smart_pointer : constant<GPUTEST_PASS_OBJECT> {
  typedef P element;
};
template <class P>
struct smart_pointer<P, decltype(declval<typename P::deleter_type>(), declval<P&>().release(), 0)>
    : constant<GPUTEST_PASS_UNIQUE> {
  typedef typename P::element_type element;
};
template <template <class> class P, class T>
struct smart_pointer<P<T>, decltype(declval<P<T>&>().use_count(), declval<P<T>&>().get(), 0)>
    : constant<GPUTEST_PASS_SHARED> {
  typedef T element;
  typedef P<const void> untyped;
};

template <class A, class T, int kind = smart_pointer<T>::value>
struct object_passing
    : constant<is_writable<A>::value || !__is_class(typename smart_pointer<T>::element)
                   ? GPUTEST_PASS_REFUSED
               : kind == GPUTEST_PASS_SHARED                                 ? kind
               : !__is_constructible(T, typename smart_pointer<T>::element*) ? GPUTEST_PASS_REFUSED
               : is_same<A, const T&>::value                                 ? GPUTEST_PASS_OBJECT
                                                                             : kind> {};
template <class A, class T>
struct object_passing<A, T, GPUTEST_PASS_OBJECT>
    : constant<__is_constructible(A, const T&) ? GPUTEST_PASS_OBJECT : GPUTEST_PASS_MOVED> {};
template <class A, class T>
struct object_passing<A&, T, GPUTEST_PASS_OBJECT> : constant<GPUTEST_PASS_OBJECT> {};
template <class A, class T>
struct object_passing<A&&, T, GPUTEST_PASS_OBJECT> : constant<GPUTEST_PASS_MOVED> {};

template <class A, class T>
struct passing_for<A, T, GPUTEST_PASS_OBJECT> : object_passing<A, T> {};

template <int id, int position, int passing, class T>
T* object_at(slot at) {
  return mark<id, position, passing, T>(((gputest_object*)at.data)->address);
}

template <int id, int position, class A, class T, int = smart_pointer<T>::value>
struct object_argument {
  typedef typename conditional<is_writable<A>::value, T, const T>::type element;
  static element& get(slot at) {
    return *object_at<id, position, GPUTEST_PASS_OBJECT, element>(at);
  }
};

// A const reference to a unique_ptr only borrows the object.
template <int id, int position, class A, class P>
struct object_argument<id, position, A, P, GPUTEST_PASS_UNIQUE> {
  struct loan {
    P pointer;
    ~loan() { (void)pointer.release(); }
  };
  static const P& get(slot at, loan&& own = loan()) {
    own.pointer.reset(object_at<id, position, GPUTEST_PASS_OBJECT, typename P::element_type>(at));
    return own.pointer;
  }
};

template <int id, int position, class A, class T>
struct argument<id, position, A, GPUTEST_PASS_OBJECT, T> : object_argument<id, position, A, T> {};

template <int id, int position, class A, class T>
struct argument<id, position, A, GPUTEST_PASS_MOVED, T> {
  static T&& get(slot at) {
    return static_cast<T&&>(*object_at<id, position, GPUTEST_PASS_MOVED, T>(at));
  }
};

template <int id, int position, class A, class P>
struct argument<id, position, A, GPUTEST_PASS_UNIQUE, P> {
  static P get(slot at) {
    if (gputest_owner* owner = ((gputest_object*)at.data)->owner) {
      owner->end(owner->owned, false);
      owner->end = nullptr;
    }
    return P(object_at<id, position, GPUTEST_PASS_UNIQUE, typename P::element_type>(at));
  }
};

template <class T>
void end_object(void* owned, int destroys) {
  if (destroys) delete (T*)owned;
}

template <class P>
void end_unique(void* owned, int destroys) {
  if (!destroys) (void)((P*)owned)->release();
  delete (P*)owned;
}

// An object becomes shared when it is first passed as a shared_ptr.
template <int id, int position, class A, class P>
struct argument<id, position, A, GPUTEST_PASS_SHARED, P> {
  typedef typename smart_pointer<P>::untyped untyped;
  struct deleter {
    gputest_owner former;
    void operator()(const void*) const { former.end(former.owned, true); }
  };
  static P get(slot at) {
    gputest_owner* owner = ((gputest_object*)at.data)->owner;
    auto* object = object_at<id, position, GPUTEST_PASS_SHARED, typename P::element_type>(at);
    if (owner && !owner->is_shared)
      *owner = {new untyped(P(object, deleter{*owner})), end_object<untyped>, true};
    return owner ? P(*(untyped*)owner->owned, object) : P();
  }
};

template <class T, int = is_complete<T>::value>
struct layout {
  enum : size { is_polymorphic = 0, bytes = 0 };
};
template <class T>
struct layout<T, 1> {
  enum : size { is_polymorphic = __is_polymorphic(T), bytes = sizeof(T) };
};

// With no `owner.end`, the object belongs to something else.
template <int id, class T>
void give_object(T* object, gputest_owner owner) {
  gputest_owner* kept = object && owner.end ? new gputest_owner(owner) : nullptr;
  *(gputest_object*)gputest_host_give(0, sizeof(gputest_object)) = {
      (void*)mark<id, 0, GPUTEST_PASS_OBJECT, T>(object), kept, layout<T>::is_polymorphic,
      (size)owner.is_shared};
  if (kept) gputest_host_hold(kept, (void*)object, layout<T>::bytes);
  if (!object && owner.end) owner.end(owner.owned, true);
}

// `R` is the result's type. The object is made in its place, so it need not be movable.
template <int id, class R, class T = typename remove_cvref<R>::type, int = smart_pointer<T>::value>
struct object_result {
  template <class Target, int... i>
  static void run(slot* slots) {
    watch_block watch(sizeof(T), true);
    T* made = new T(Target::template call<id, i...>(slots[i]...));
    give_object<id>(made, {made, end_object<T>, false});
  }
};

template <int id, class R, class T>
struct object_result<id, R&, T, GPUTEST_PASS_OBJECT> {
  template <class Target, int... i>
  static void run(slot* slots) {
    give_object<id>(__builtin_addressof(Target::template call<id, i...>(slots[i]...)), {});
  }
};

template <int id, class R, class P>
struct object_result<id, R, P, GPUTEST_PASS_UNIQUE> {
  template <class Target, int... i>
  static void run(slot* slots) {
    P* made = new P(Target::template call<id, i...>(slots[i]...));
    give_object<id>(made->get(), {made, end_unique<P>, false});
  }
};

template <int id, class R, class P>
struct object_result<id, R&, P, GPUTEST_PASS_UNIQUE> {
  template <class Target, int... i>
  static void run(slot* slots) {
    give_object<id>(Target::template call<id, i...>(slots[i]...).get(), {});
  }
};

template <int id, class R, class P>
struct object_result<id, R, P, GPUTEST_PASS_SHARED> {
  typedef typename smart_pointer<P>::untyped untyped;
  template <class Target, int... i>
  static void run(slot* slots) {
    P made = Target::template call<id, i...>(slots[i]...);
    give_object<id>(made.get(), {new untyped(made), end_object<untyped>, true});
  }
};

// A constructor's `make` takes this in place of an address. The class's own operator new is used.
template <class T>
struct on_heap {
  T* made;
};

template <class T, class... A>
auto construct(int, on_heap<T>* to, A&&... a) -> decltype((void)T(declval<A>()...)) {
  watch_block watch(sizeof(T), true);
  to->made = new T(static_cast<A&&>(a)...);
}

template <class T, class... A>
auto construct(long, on_heap<T>* to, A&&... a) -> decltype((void)T{declval<A>()...}) {
  watch_block watch(sizeof(T), true);
  to->made = new T{static_cast<A&&>(a)...};
}

}  // namespace gputest_wrap
