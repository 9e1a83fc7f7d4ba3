/* How a wrapper passes an argument or a result. Both the core and the wrappers include this. */
#ifndef GPUTEST_WRAPPER_PASSING_H
#define GPUTEST_WRAPPER_PASSING_H

typedef enum {
  GPUTEST_PASS_PLAIN,     /* as to a kernel; for a function, a pointer */
  GPUTEST_PASS_VALUE,     /* a value or a const reference */
  GPUTEST_PASS_REFERENCE, /* in and out */
  GPUTEST_PASS_VECTOR,
  GPUTEST_PASS_VECTOR_REFERENCE,
  GPUTEST_PASS_TEXT, /* a std::string, or a result of const char* */
  GPUTEST_PASS_TEXT_REFERENCE,
  GPUTEST_PASS_NOTHING, /* a result of void */
  GPUTEST_PASS_OBJECT,  /* a host class that stays in the worker, by reference or as a copy */
  GPUTEST_PASS_MOVED,   /* the same, if the function moves from it */
  GPUTEST_PASS_UNIQUE,  /* in a unique_ptr, which takes it over */
  GPUTEST_PASS_SHARED,  /* in a shared_ptr */
  GPUTEST_PASS_REFUSED, /* any other type that cannot be copied as bytes */
} gputest_passing;

#endif
