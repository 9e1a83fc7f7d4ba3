/* What the worker does for a library of the user's host code. Both include this.
 *
 * The library is the user's source with a thunk for each function, host_entry.cpp, and for CUDA
 * runtime_watch.cpp. On the cpu backend runtime_double.cpp stands in for the CUDA runtime. */
#ifndef GPUTEST_HOST_SERVICES_H
#define GPUTEST_HOST_SERVICES_H

#include <stdarg.h>
#include <stddef.h>

#ifdef __cplusplus
#define GPUTEST_EXTERN extern "C"
#else
#define GPUTEST_EXTERN extern
#endif

#define GPUTEST_PUBLIC __attribute__((visibility("default")))

/* A function that the worker exports. It is weak, so that the linker can insist on every other
 * symbol of the library. */
#define GPUTEST_SERVICE GPUTEST_EXTERN GPUTEST_PUBLIC __attribute__((weak))

/* The loader reuses what it has loaded under the same path or soname, even if the file has been
 * rebuilt. So a shared library of the user's is named by a path that is spelt differently for each
 * version of the file. It starts with this if two versions may be loaded at once. */
#define GPUTEST_RELOADABLE_PREFIX "/./"

/* Where one argument lies. */
typedef struct {
  void* data;
  size_t size;
  void* room; /* GPUTEST_SLOT_ROOM bytes that a vector's own members may take, during the call */
} gputest_slot;

enum { GPUTEST_SLOT_ROOM = 64 };

/* What keeps an object alive for Python. `end` destroys it, or else only gives it up. */
typedef struct {
  void* owned;
  void (*end)(void* owned, int destroys); /* NULL once a function has taken the object over */
  int is_shared;                          /* `owned` is a shared_ptr<const void> */
} gputest_owner;

/* An object as a result. An argument has only the first two fields. */
typedef struct {
  void* address;
  gputest_owner* owner; /* NULL if it belongs to something else */
  size_t is_polymorphic, is_shared;
} gputest_object;

typedef void gputest_thunk(gputest_slot*);
typedef void gputest_unregister(void* start);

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
  unsigned cluster[3]; /* zeros if the launch gives none */
} gputest_shape;

typedef struct {
  const void* kernel;
  gputest_shape shape;
  void** arguments;
  int is_cooperative;
} gputest_launch;

typedef enum {
  GPUTEST_HANDLE_STREAM,
  GPUTEST_HANDLE_EVENT,
  GPUTEST_HANDLE_GRAPH,
  GPUTEST_HANDLE_EXECUTABLE,
  GPUTEST_HANDLE_TEXTURE,
  GPUTEST_HANDLE_SURFACE,
  GPUTEST_HANDLE_KINDS,
} gputest_handle_kind;

/* A handle of the real runtime's. */
typedef struct {
  gputest_handle_kind kind;
  unsigned long long value;
} gputest_handle;

/* Any of these may find a fault, and then never returns. `call` is the name of a CUDA function. */
GPUTEST_SERVICE void gputest_host_loaded(const void* start, const void* end); /* of its code */
GPUTEST_SERVICE void* gputest_host_give(int position, size_t size); /* zeroed room for a result */
GPUTEST_SERVICE void gputest_host_threw(const char* type, const char* what);
GPUTEST_SERVICE void gputest_host_lacks(const char* call);

/* The first gives a block whose pages expire when it is deleted, or NULL if the call has no
 * objects. The second returns 0 for any other block. */
GPUTEST_SERVICE void* gputest_host_new(size_t size, int is_object);
GPUTEST_SERVICE int gputest_host_delete(void* start);
GPUTEST_SERVICE void gputest_host_hold(gputest_owner*, void* object, size_t size);
GPUTEST_SERVICE void gputest_host_let_go(gputest_owner*);

GPUTEST_SERVICE void gputest_host_poison(void* start, size_t size); /* memory that is not set */
GPUTEST_SERVICE void gputest_host_formatting(const char* format, va_list values);

GPUTEST_SERVICE void gputest_host_allocated(void* start, size_t size, gputest_memory);
GPUTEST_SERVICE void gputest_host_freeing(const char* call, void* start, gputest_memory);
GPUTEST_SERVICE void gputest_host_refused_to_free(const char* call, void* start);
GPUTEST_SERVICE void gputest_host_registered_memory(void* start, gputest_unregister*);
GPUTEST_SERVICE void gputest_host_unregistered_memory(void* start);
GPUTEST_SERVICE void gputest_host_copying(const char* call, gputest_extent to, gputest_extent from);
GPUTEST_SERVICE void gputest_host_refused_to_copy(const char* call, size_t size);
GPUTEST_SERVICE void gputest_host_launched(const gputest_shape*, int result, const char* meaning);
GPUTEST_SERVICE void gputest_host_asked_for_error(int result); /* which is not 0 */
GPUTEST_SERVICE void gputest_host_synchronised(int result);
GPUTEST_SERVICE void gputest_host_reset(void);

/* For handles on a GPU. If a destruction is deferred, the caller does not destroy the handle. It
 * destroys those that gputest_host_take_deferred returns, until that returns 0. */
GPUTEST_SERVICE void gputest_host_created(gputest_handle);
GPUTEST_SERVICE void gputest_host_using(gputest_handle);
GPUTEST_SERVICE int gputest_host_defer_destruction(gputest_handle, int may_defer);
GPUTEST_SERVICE unsigned long long gputest_host_take_deferred(gputest_handle_kind,
                                                              int keeps_latest);

/* For races with the host, on the cpu backend. `caller` is the return address in the user's code. A
 * volatile write counts as an atomic one. */
typedef enum {
  GPUTEST_ACCESS_READ,
  GPUTEST_ACCESS_WRITE,
  GPUTEST_ACCESS_VOLATILE_READ,
  GPUTEST_ACCESS_ATOMIC_READ,
  GPUTEST_ACCESS_ATOMIC_WRITE,
  GPUTEST_ACCESS_UPDATE,
  GPUTEST_ACCESS_SWAP, /* a compare-and-swap */
} gputest_access;

GPUTEST_SERVICE void gputest_host_accessing(const volatile void* start, size_t size, gputest_access,
                                            const void* caller);
/* The same from a hook that does nothing else, so that the call of it may be removed for a while.
 */
GPUTEST_SERVICE void gputest_host_accessing_plainly(const void* start, size_t size, gputest_access,
                                                    const void* caller, const void* hook);
/* Such a hook need not report an access at or above this address. */
GPUTEST_SERVICE volatile size_t gputest_host_ignored_from;
/* Nor one whose gputest_access is less than the entry for its slot. The slots divide the addresses,
 * and repeat. */
enum { GPUTEST_SAFE_SLOT_BITS = 27, GPUTEST_SAFE_SLOTS = 256 };
GPUTEST_SERVICE volatile unsigned char gputest_host_safe_accesses[GPUTEST_SAFE_SLOTS];
GPUTEST_SERVICE void gputest_host_releasing(void* block, const void* caller); /* to the heap */

/* How the host's threads are ordered. A release is reported before it is made, and an acquire
 * after. The object is null if we cannot name it, as for a pipe. A thread is the object of its own
 * end. */
typedef enum {
  GPUTEST_SYNC_RELEASE,
  GPUTEST_SYNC_ACQUIRE,
  GPUTEST_SYNC_UNSEEN, /* the standard library will release something later */
} gputest_sync;

typedef struct {
  void* thread;
  unsigned call_count;
} gputest_thread_start;

GPUTEST_SERVICE void gputest_host_synchronising(const void* object, gputest_sync);
/* The new thread passes the first's result to the second. It starts with what its parent knows,
 * which if null is the calling thread. The third is called for it when it exits, if not before. */
GPUTEST_SERVICE gputest_thread_start
gputest_host_starting_thread(const gputest_thread_start* parent);
GPUTEST_SERVICE void gputest_host_started_thread(gputest_thread_start);
GPUTEST_SERVICE void gputest_host_ended_thread(gputest_thread_start);

/* For the checks beside a GPU. The runtime knows a kernel by a key, and perhaps by a handle too.
 * `is_ready(event)` is 1 once the work before the launch has finished, 0 until then, and -1 after
 * an error. `event` is null if that cannot be waited for. */
GPUTEST_SERVICE void gputest_host_registered(const void* key, size_t unit, const char* symbol);
GPUTEST_SERVICE void gputest_host_aliased(const void* handle, const void* key);
GPUTEST_SERVICE void gputest_host_poison_on_gpu(void* start, size_t size);
/* The second is a gputest_tensor_map. */
GPUTEST_SERVICE void gputest_host_encoded_tensor_map(const void* map, const void* description);
GPUTEST_SERVICE int gputest_host_wants_to_check(const gputest_launch*);
GPUTEST_SERVICE void gputest_host_check(const gputest_launch*, int (*is_ready)(void*), void* event);

/* The library's. `words` is the arguments of main, each with a NUL after it. */
GPUTEST_EXTERN int gputest_main(char* words, int count);
GPUTEST_EXTERN void gputest_fetch(void* host, const void* device, size_t size);

/* These stand in for operator new and delete. After the first, the next block of that size that the
 * thread asks for comes from gputest_host_new. A size of 0 takes that back. */
GPUTEST_EXTERN void gputest_watch_next_block(size_t size, int is_object);
GPUTEST_EXTERN void* gputest_new(size_t size);
GPUTEST_EXTERN void gputest_delete(void* start);
GPUTEST_EXTERN void gputest_delete_sized(void* start, size_t size);

#endif
