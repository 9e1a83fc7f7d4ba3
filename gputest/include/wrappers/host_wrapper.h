// The thunk that calls a host function; see wrapper.h.
#pragma GCC system_header  // the user's warnings are not for this
#include "host_services.h"

#define GPUTEST_SPACE
#define GPUTEST_INLINE inline
#define GPUTEST_USED __attribute__((used))
#define GPUTEST_DATA(at) (at).data
#define GPUTEST_IS_PLAIN(T) __has_trivial_destructor(T) && !__is_polymorphic(T)
#define GPUTEST_IS_OBJECT(T) __is_class(T)
#define GPUTEST_SLOT gputest_slot
#include "host_members.h"

namespace gputest_wrap {

template <class V>
auto is_text(int) -> decltype(declval<V>().c_str(), is_same<typename V::value_type, char>());
template <class V>
constant<0> is_text(long);

// The vectors of Thrust and of the standard library, and strings.
template <class V>
struct kind_of<V, decltype(declval<typename V::allocator_type>(), declval<V&>().capacity(),
                           declval<V&>().resize(0), 0)>
    : constant<!is_plain_data<typename V::value_type>::value ? GPUTEST_PASS_REFUSED
               : decltype(is_text<V>(0))::value              ? GPUTEST_PASS_TEXT
                                                             : GPUTEST_PASS_VECTOR> {};

template <class V, class T>
auto copy_out(const V& vector, T* to, int) -> decltype((void)vector.data().get()) {
  gputest_fetch(to, vector.data().get(), vector.size() * sizeof(T));
}

template <class V, class T>
auto copy_out(const V& vector, T* to, int) -> decltype((void)static_cast<const T*>(vector.data())) {
  __builtin_memcpy((void*)to, vector.data(), vector.size() * sizeof(T));
}

template <class V>
void copy_out(const V& vector, bool* to, long) {
  for (size i = 0; i < vector.size(); i++) to[i] = vector[i];
}

template <class V>
void give_vector(int position, const V& vector) {
  typedef typename V::value_type T;
  T* to = (T*)gputest_host_give(position, vector.size() * sizeof(T));
  if (vector.size()) copy_out(vector, to, 0);
}

// libstdc++ allocates a string's text out of our sight. So a const string is pointed at a copy.
struct text_copy {
  char **field = nullptr, *original;
  template <class V>
  void make(V& text, constant<1>) {
    original = (char*)text.c_str();
    bool is_inside = (size)original - (size)&text < sizeof text;
    if (is_inside || sizeof text == sizeof original || *(char**)&text != original) return;
    watch_block watch(text.size() + 1, false);
    field = (char**)&text;
    *field = (char*)__builtin_memcpy(gputest_new(text.size() + 1), original, text.size() + 1);
  }
  template <class V>
  void make(V&, constant<0>) {}
  void undo() {
    if (!field) return;
    gputest_delete(*field);
    *field = original;
  }
};

template <int id, int position, class A, int passing, class V>
struct vector_argument {
  typedef const typename V::value_type T;

  // In the slot, a reference that an object has kept leads to a finding in a later call.
  static const bool fits = sizeof(V) <= GPUTEST_SLOT_ROOM;

  // It is a default argument of `get`, so it lives until the wrapped function has returned.
  struct holder {
    V* made = nullptr;
    text_copy text;
    ~holder() {
      text.undo();
      if (is_writable<A>::value && made) give_vector(position, *made);
      if (made && fits) made->~V();
      if (!fits) delete made;
    }
  };

  static A&& get(slot at, holder&& own = holder()) {
    T* first = mark<id, position, passing, T>(at.data);
    T* last = first + at.size / sizeof(T);
    watch_block watch(passing >= GPUTEST_PASS_TEXT ? 0 : at.size, false);
    own.made = fits ? ::new ((storage*)at.room) V(first, last) : new V(first, last);
    own.text.make(*own.made,
                  constant<(passing == GPUTEST_PASS_TEXT && is_same<A, const V&>::value)>());
    return static_cast<A&&>(*own.made);
  }
};

#define GPUTEST_AS_VECTOR(passing)                  \
  template <int id, int position, class A, class V> \
  struct argument<id, position, A, passing, V> : vector_argument<id, position, A, passing, V> {};
GPUTEST_AS_VECTOR(GPUTEST_PASS_VECTOR)
GPUTEST_AS_VECTOR(GPUTEST_PASS_VECTOR_REFERENCE)
GPUTEST_AS_VECTOR(GPUTEST_PASS_TEXT)
GPUTEST_AS_VECTOR(GPUTEST_PASS_TEXT_REFERENCE)

template <int id, int passing, class T>
void give(constant<passing>, const T& value) {
  mark<id, 0, passing, typename T::value_type>(&value);
  give_vector(0, value);
}

template <int id, class T>
void give(constant<GPUTEST_PASS_VALUE>, const T& value) {
  void* to = mark<id, 0, GPUTEST_PASS_VALUE, T>(gputest_host_give(0, sizeof(T)));
  __builtin_memcpy(to, __builtin_addressof(value), sizeof(T));
}

template <int id>
void give(constant<GPUTEST_PASS_VALUE>, const char* const& text) {
  if (!mark<id, 0, GPUTEST_PASS_TEXT, const char>(text)) return;
  size length = __builtin_strlen(text);
  __builtin_memcpy(gputest_host_give(0, length), text, length);
}

enum result_kind { IS_VOID, IS_RETURNED, IS_CONSTRUCTED, IS_OBJECT, IS_NEW_OBJECT };

template <int id, class Target, int... i>
void run(constant<IS_VOID>, indices<i...>, slot* slots) {
  mark<id, 0, Target::result::passing, typename Target::result::described>(slots);
  Target::template call<id, i...>(slots[i]...);
}

template <int id, class Target, int... i>
void run(constant<IS_RETURNED>, indices<i...>, slot* slots) {
  give<id>(constant<Target::result::passing>(), Target::template call<id, i...>(slots[i]...));
}

template <int id, class Target, int... i>
void run(constant<IS_CONSTRUCTED>, indices<i...>, slot* slots) {
  typedef typename Target::result::type T;
  T* to = mark<id, 0, GPUTEST_PASS_VALUE, T>(gputest_host_give(0, sizeof(T)));
  Target::template make<id, i...>(to, slots[i]...);
}

template <int id, class Target, int... i>
void run(constant<IS_OBJECT>, indices<i...>, slot* slots) {
  object_result<id, typename Target::result::type>::template run<Target, i...>(slots);
}

template <int id, class Target, int... i>
void run(constant<IS_NEW_OBJECT>, indices<i...>, slot* slots) {
  typedef typename Target::made T;
  on_heap<T> to;
  Target::template make<id, i...>(&to, slots[i]...);
  give_object<id>(to.made, {to.made, end_object<T>, false});
}

template <int id, class Target>
void thunk(Target*, slot* slots) {
  constexpr int kind = is_same<typename Target::result::type, void>::value ? IS_VOID
                       : Target::result::passing == GPUTEST_PASS_OBJECT
                           ? (Target::constructs ? IS_NEW_OBJECT : IS_OBJECT)
                           : (Target::constructs ? IS_CONSTRUCTED : IS_RETURNED);
  run<id, Target>(constant<kind>(), typename make_indices<Target::arity>::type(), slots);
}

template <int id>
void thunk(void*, slot*) {}

}  // namespace gputest_wrap

#define GPUTEST_THUNK(id, ...)                                                     \
  extern "C" GPUTEST_PUBLIC void gputest_thunk_##id(gputest_slot* gputest_slots) { \
    gputest_wrap::thunk<id>((__VA_ARGS__*)0, gputest_slots);                       \
  }

// A name that proves to be overloaded gets a thunk with no markers, which the core leaves out.
#define GPUTEST_THUNK_IF_UNIQUE(id, name)                                                          \
  template <class gputest_S>                                                                       \
  auto gputest_find_##id(gputest_S*)->gputest_wrap::target<decltype(gputest_S::of(&name)), &name>; \
  void gputest_find_##id(void*);                                                                   \
  GPUTEST_THUNK(id, decltype(gputest_find_##id((gputest_wrap::any_function*)0)))
