// A test double of the CUDA runtime's documented interface, over the cpu backend's device. It is
// compiled against the user's own toolkit, with GPUTEST_ARCHITECTURE defined, and is private to one
// library. Whatever it lacks is given a stub that ends the call with an UnsupportedError.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

#include "wrappers/host_services.h"

static gputest_device_model model() { return gputest_device.model(GPUTEST_ARCHITECTURE); }

static __thread cudaError_t last_error;

static cudaError_t fail(cudaError_t error) { return last_error = error; }

static bool has_others(unsigned flags, unsigned allowed) { return flags & ~allowed; }

template <class T, class Value>
static cudaError_t answer(T* to, Value value) {
  if (!to) return fail(cudaErrorInvalidValue);
  *to = (T)value;
  return cudaSuccess;
}

// Holds off the library's other threads.
struct turn {
  turn() { gputest_device.lock(true); }
  ~turn() { gputest_device.lock(false); }
};

template <class T>
struct list {
  T* items;
  size_t count;

  // Null if memory ran out.
  T* add(const T& item) {
    bool is_full = (count & (count - 1)) == 0;
    T* room = is_full ? (T*)realloc(items, (2 * count + 1) * sizeof(T)) : items;
    return room ? &((items = room)[count++] = item) : nullptr;
  }

  void clear() {
    free(items);
    *this = {};
  }
};

// Queues a function object that can be copied by its bytes.
template <class Work>
static void later(Work work) {
  gputest_device.later([](void* copy) { (*(Work*)copy)(); }, &work, sizeof work);
}

static void wait_for_all() { gputest_device.wait(gputest_device.ticket()); }

#define GPUTEST_SPELL(name) #name

// For a function that changes nothing here, whatever its parameters are in this toolkit.
#define HARMLESS(name)                                                   \
  extern "C" cudaError_t harmless_##name() __asm__(GPUTEST_SPELL(name)); \
  cudaError_t harmless_##name() { return cudaSuccess; }
