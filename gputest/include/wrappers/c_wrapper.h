/* The thunk that calls a function of a source in C. The core writes its body, where each
 * parameter's declaration is turned into a typedef, and learns the types from the function's own
 * debug information. */
#pragma GCC system_header /* the user's warnings are not for this */
#include "host_services.h"

#define GPUTEST_POINTER(i) gputest_slots[i].data

/* A typedef may hide a pointer or an array, which GCC puts in class 5. */
#define GPUTEST_VALUE(i, type)                                                       \
  __builtin_choose_expr(__builtin_classify_type(*(type*)0) == 5, GPUTEST_POINTER(i), \
                        *(type*)GPUTEST_POINTER(i))

#define GPUTEST_IS_VOID(...) __builtin_types_compatible_p(__typeof__(__VA_ARGS__), void)

static __inline__ void gputest_give(const void* result, size_t size, int is_text) {
  if (is_text && (result = *(const char* const*)result)) size = __builtin_strlen(result);
  if (result) __builtin_memcpy(gputest_host_give(0, size), result, size);
}

#define GPUTEST_CALL(...)                                                                 \
  __auto_type gputest_result =                                                            \
      __builtin_choose_expr(GPUTEST_IS_VOID(__VA_ARGS__), (__VA_ARGS__, 0), __VA_ARGS__); \
  if (!GPUTEST_IS_VOID(__VA_ARGS__))                                                      \
    gputest_give(&gputest_result, sizeof gputest_result,                                  \
                 __builtin_types_compatible_p(__typeof__(gputest_result), const char*));
