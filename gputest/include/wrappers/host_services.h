/* What the worker does for a library of the user's host code. Both include this.
 *
 * The library is the user's source with a thunk for each function, host_entry.cpp, and for CUDA
 * runtime_watch.cpp. On the cpu backend runtime_double.cpp stands in for the CUDA runtime. */
#ifndef GPUTEST_HOST_SERVICES_H
#define GPUTEST_HOST_SERVICES_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUTEST_PUBLIC __attribute__((visibility("default")))

/* The loader reuses what it has loaded under the same path or soname, even if the file has been
 * rebuilt. So a shared library of the user's is named by a path that is spelt differently for each
 * version of the file. It starts with this if two versions may be loaded at once. */
#define GPUTEST_RELOADABLE_PREFIX "/./"

/* Where one argument lies. */
typedef struct {
  void* data;
  size_t size;
} gputest_slot;

typedef void gputest_thunk(gputest_slot*);

/* The first four have the values of cudaMemoryType. */
typedef enum {
  GPUTEST_MEMORY_HOST,
  GPUTEST_MEMORY_PINNED,
  GPUTEST_MEMORY_DEVICE,
  GPUTEST_MEMORY_MANAGED,
  GPUTEST_MEMORY_EITHER, /* as an expectation */
} gputest_memory;

/* One end of a copy. */
typedef struct {
  const void* start;
  size_t size;
  gputest_memory expected, actual;
} gputest_extent;

typedef struct {
  unsigned grid[3], block[3];
  size_t shared_bytes;
} gputest_shape;

/* Any of these may find a fault, and then never returns. `call` is the name of a CUDA function. */
typedef struct {
  void (*loaded)(const void* start, const void* end); /* of the library's code */
  void* (*give)(int position, size_t size);           /* room for a result, as zeros */
  void (*threw)(const char* type, const char* what);
  void (*lacks)(const char* call);

  void (*allocated)(void* start, size_t size, gputest_memory);
  void (*freeing)(const char* call, void* start, gputest_memory);
  void (*refused_to_free)(const char* call, void* start);
  void (*copying)(const char* call, const gputest_extent* to, const gputest_extent* from);
  void (*refused_to_copy)(const char* call, size_t size);
  void (*launched)(const gputest_shape*, int result, const char* meaning);
  void (*asked_for_error)(int result); /* which is not 0 */
  void (*synchronised)(int result);
  void (*reset)(void);
} gputest_services;

/* Weak, so that the linker can insist on every other symbol. */
extern GPUTEST_PUBLIC const gputest_services gputest_host __attribute__((weak));

/* The library's. `words` is the arguments of main, each with a NUL after it. */
int gputest_main(char* words, int count);
void gputest_fetch(void* host, const void* device, size_t size);

#ifdef __cplusplus
}
#endif

#endif
