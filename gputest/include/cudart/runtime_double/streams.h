// Streams and events. All streams share the device's one queue, and work runs only when something
// waits for it or for later work. So code that forgets to wait sees the old data.
#include <time.h>

// A handle is an index, and is never used again.
struct marker {
  enum { DESTROYED, STREAM, EVENT } kind;
  unsigned flags;
  int priority;
  bool is_recorded;
  unsigned long long ticket;  // of a stream's latest work, or of an event's record
  double seconds;
  unsigned long long done;  // the ticket of an event's latest record to have run
};

enum { FIRST_HANDLE = 256 };  // the default streams have the small numbers
enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -1 };
static list<marker> markers;

static marker* find_marker(const void* handle, int kind) {
  size_t index = (size_t)handle - FIRST_HANDLE;
  return index < markers.count && markers.items[index].kind == kind ? &markers.items[index]
                                                                    : nullptr;
}

template <class Handle>
static cudaError_t create(Handle* handle, const marker& made) {
  turn mine;
  return markers.add(made) ? answer(handle, FIRST_HANDLE + markers.count - 1)
                           : fail(cudaErrorMemoryAllocation);
}

template <class Action>
static cudaError_t with_event(cudaEvent_t event, Action action) {
  turn mine;
  marker* found = find_marker(event, marker::EVENT);
  return found ? action(*found) : fail(cudaErrorInvalidResourceHandle);
}

static bool is_default(cudaStream_t stream) {
  return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

template <class Action>
static cudaError_t with_stream(cudaStream_t stream, Action action) {
  turn mine;
  marker usual = {marker::STREAM, 0, 0, false, gputest_device.ticket(), 0};
  marker* found = is_default(stream) ? &usual : find_marker(stream, marker::STREAM);
  return found ? action(*found) : fail(cudaErrorInvalidResourceHandle);
}

// `action` queues some work.
template <class Action>
static cudaError_t in_stream(cudaStream_t stream, Action action) {
  return with_stream(stream, [&](marker& own) {
    cudaError_t result = action();
    own.ticket = gputest_device.ticket();
    return result;
  });
}

static cudaError_t wait_for(marker& waited) {
  gputest_device.wait(waited.ticket);
  return cudaSuccess;
}

static cudaError_t destroy(marker& ended) {
  ended.kind = marker::DESTROYED;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return with_stream(0, wait_for); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  if (has_others(flags, cudaStreamNonBlocking)) return fail(cudaErrorInvalidValue);
  priority = priority < LEAST_PRIORITY ? GREATEST_PRIORITY : LEAST_PRIORITY;
  return create(stream, {marker::STREAM, flags, priority, false, 0, 0});
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return is_default(stream) ? fail(cudaErrorInvalidResourceHandle) : with_stream(stream, destroy);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return with_stream(stream, wait_for); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return with_stream(stream, wait_for); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return with_stream(stream, [&](marker& own) { return answer(flags, own.flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return with_stream(stream, [&](marker& own) { return answer(priority, own.priority); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return answer(status, cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  if (has_others(flags, cudaEventWaitExternal)) return fail(cudaErrorInvalidValue);
  return with_event(event, [&](marker& awaited) {
    return with_stream(stream, [&](marker& own) {
      own.ticket = awaited.ticket > own.ticket ? awaited.ticket : own.ticket;
      return cudaSuccess;
    });
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  if (!function) return fail(cudaErrorInvalidValue);
  return in_stream(stream, [&] {
    later([=] { function(data); });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned flags) {
  if (!function || flags) return fail(cudaErrorInvalidValue);
  return in_stream(stream, [&] {
    later([=] { function(stream, cudaSuccess, data); });
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (has_others(flags, cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess) ||
      (flags & cudaEventInterprocess && !(flags & cudaEventDisableTiming)))
    return fail(cudaErrorInvalidValue);
  return create(event, {marker::EVENT, flags, 0, false, 0, 0});
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return with_event(event, destroy); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return with_event(event, wait_for); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return with_event(event, wait_for); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (has_others(flags, cudaEventRecordExternal)) return fail(cudaErrorInvalidValue);
  return with_event(event, [&](marker& recorded) {
    return in_stream(stream, [&] {
      unsigned long long ticket = gputest_device.ticket() + 1;
      later([=] {
        marker& reached = markers.items[(size_t)event - FIRST_HANDLE];
        reached.done = ticket;
        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        reached.seconds = now.tv_sec + 1e-9 * now.tv_nsec;
      });
      recorded.is_recorded = true;
      recorded.ticket = gputest_device.ticket();
      return cudaSuccess;
    });
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, 0);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return with_event(start, [&](marker& first) {
    return with_event(end, [&](marker& second) {
      if (!first.is_recorded || !second.is_recorded ||
          (first.flags | second.flags) & cudaEventDisableTiming)
        return fail(cudaErrorInvalidResourceHandle);
      if (first.done != first.ticket || second.done != second.ticket) return cudaErrorNotReady;
      return answer(milliseconds, 1e3 * (second.seconds - first.seconds));
    });
  });
}

HARMLESS(cudaStreamAttachMemAsync)
