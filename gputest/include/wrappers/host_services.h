/* What the worker does for a library of the user's host code. Both include this.
 *
 * The library is the user's source with a thunk for each function, host_entry.cpp, and for CUDA
 * runtime_watch.cpp. On the cpu backend runtime_double.cpp stands in for the CUDA runtime. */
#ifndef GPUTEST_HOST_SERVICES_H
#define GPUTEST_HOST_SERVICES_H

#include <stddef.h>

#include "cudart/device_model.h"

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

typedef struct {
  size_t static_shared_bytes;
  unsigned max_threads;
} gputest_kernel_limits;

/* The cpu backend's device. Work waits in one queue until something waits for it. */
typedef struct {
  void* (*allocate)(size_t size, gputest_memory); /* NULL if there is no room */
  int (*release)(void* start, gputest_memory);    /* whether it was such an allocation */
  void* (*map)(void* host, size_t size);          /* its address on the device */
  gputest_memory (*classify)(const void* address);
  int (*holds)(const void* start, size_t size); /* true of all the host's memory */
  void (*copy)(void* to, const void* from, size_t size);
  void (*fill)(void* to, int byte, size_t size);
  void (*measure)(size_t* available, size_t* total);

  /* `unit` counts the device code that was registered before the symbol's. */
  void* (*find_variable)(size_t unit, const char* symbol, int is_managed);
  void* (*find_kernel)(size_t unit, const char* symbol);
  gputest_kernel_limits (*describe)(void* kernel);
  gputest_device_model (*model)(unsigned architecture);
  unsigned (*occupancy)(void* kernel, unsigned threads, size_t dynamic_shared_bytes);
  /* False if the shape is past a limit. */
  int (*launch)(void* kernel, const gputest_shape*, void** arguments, int is_cooperative);

  void (*later)(void (*work)(void*), const void* argument, size_t size); /* which is copied */
  unsigned long long (*ticket)(void);                                    /* of the latest work */
  void (*wait)(unsigned long long ticket);
  void (*lock)(int is_taken); /* recursive; all but `later` and `wait` need it */
} gputest_device_services;

/* Weak, so that the linker can insist on every other symbol. */
extern GPUTEST_PUBLIC const gputest_services gputest_host __attribute__((weak));
extern GPUTEST_PUBLIC const gputest_device_services gputest_device __attribute__((weak));

/* The library's. `words` is the arguments of main, each with a NUL after it. */
int gputest_main(char* words, int count);
void gputest_fetch(void* host, const void* device, size_t size);

#ifdef __cplusplus
}
#endif

#endif
