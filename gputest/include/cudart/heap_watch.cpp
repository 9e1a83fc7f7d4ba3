// Reports the user's allocations on the host's heap, so that the worker can check the bounds of
// copies and poison new blocks. It is linked only with the double, since the real runtime shares
// blocks with the driver.
#include "wrappers/host_services.h"

extern "C" {

static void* allocated(void* start, size_t size) {
  if (start) gputest_host_allocated(start, size, GPUTEST_MEMORY_HOST);
  return start;
}

// The block may be registered, and work that uses it may be pending.
static void freeing(const char* call, void* start, const void* caller) {
  gputest_host_releasing(start, caller);
  gputest_host_freeing(call, start, GPUTEST_MEMORY_HOST);
}

#define WRAP_ALLOCATE(name, real)     \
  void* __wrap_##name(size_t size) {  \
    void* start = real(size);         \
    gputest_host_poison(start, size); \
    return allocated(start, size);    \
  }

// The sized forms of delete have a second parameter, which the others ignore.
#define WRAP_FREE(name, call)                            \
  void __wrap_##name(void* start, size_t size) {         \
    freeing("free", start, __builtin_return_address(0)); \
    call;                                                \
  }

void *__real_malloc(size_t), *__real__Znam(size_t);
void __real_free(void*), __real__ZdaPv(void*), __real__ZdaPvm(void*, size_t);

WRAP_ALLOCATE(malloc, __real_malloc)
WRAP_ALLOCATE(_Znwm, gputest_new)
WRAP_ALLOCATE(_Znam, __real__Znam)  // new[]
WRAP_FREE(free, __real_free(start))
WRAP_FREE(_ZdlPv, gputest_delete(start))
WRAP_FREE(_ZdlPvm, gputest_delete_sized(start, size))
WRAP_FREE(_ZdaPv, __real__ZdaPv(start))
WRAP_FREE(_ZdaPvm, __real__ZdaPvm(start, size))

void* __real_calloc(size_t, size_t);
void* __wrap_calloc(size_t count, size_t size) {
  return allocated(__real_calloc(count, size), count * size);
}

void* __real_realloc(void*, size_t);
void* __wrap_realloc(void* start, size_t size) {
  freeing("realloc", start, __builtin_return_address(0));
  return allocated(__real_realloc(start, size), size);
}
}
