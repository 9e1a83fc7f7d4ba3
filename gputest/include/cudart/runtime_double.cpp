// The cpu backend's CUDA runtime; see runtime_double/double.h. Each part builds on those before it.
// clang-format off
#include "runtime_double/double.h"
#include "runtime_double/streams.h"
#include "runtime_double/memory.h"
#include "runtime_double/symbols.h"
#include "runtime_double/device.h"
#include "runtime_double/errors.h"
#include "runtime_double/per_thread.h"
// clang-format on

__attribute__((destructor(101))) static void forget_all() {
  for (size_t i = 0; i < registrations.count; i++)
    gputest_device.release(registrations.items[i].device, GPUTEST_MEMORY_HOST);
  registrations.clear();
  markers.clear();
  kernels.clear();
  variables.clear();
}
