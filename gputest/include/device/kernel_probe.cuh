// Compiled after the user's source, whose macros are in force: hence the prefix on every name.
//
// The debug information has a struct's fields only if some code needs its size. gputest_describe
// needs the size of all that a kernel's parameters point at, where that is known.
template <class>
struct gputest_tag {};

template <class gputest_T>
__device__ auto gputest_size(gputest_tag<gputest_T*>, int) -> decltype(sizeof(gputest_T[1])) {
  return sizeof(gputest_T);
}

template <class gputest_T>
__device__ auto gputest_size(gputest_tag<gputest_T&>, int) -> decltype(sizeof(gputest_T[1])) {
  return sizeof(gputest_T);
}

template <class gputest_T>
__device__ auto gputest_size(gputest_tag<gputest_T>, long) -> decltype(sizeof(0)) {
  return 0;
}

template <class gputest_Result, class... gputest_T>
__device__ void gputest_describe(gputest_Result (*)(gputest_T...)) {
  decltype(sizeof(0)) gputest_sizes[] = {0, gputest_size(gputest_tag<gputest_T>(), 0)...};
  (void)gputest_sizes;
}
