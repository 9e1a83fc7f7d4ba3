// Reports host code's accesses to the worker, which looks for races with work in streams.
//
// On the cpu backend, host code is compiled with -fsanitize=thread, which makes it call a hook
// before each access and in place of each atomic. This file defines the hooks, and the sanitizer's
// own library is not linked. It also wraps the functions of the standard libraries that use a
// buffer, or that threads wait and signal with.
#include <stdint.h>

#include "word_wrappers.h"

#define CALLER __builtin_return_address(0)
#define NOTE(start, size, access) \
  gputest_host_accessing(start, size, GPUTEST_ACCESS_##access, CALLER)

extern "C" {

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_ignore_thread_begin() {}
void __tsan_ignore_thread_end() {}

// Loads and stores

#define PLAIN_HOOK(name, size, access, ...)                                       \
  void __tsan_##name(void* start, ##__VA_ARGS__) {                                \
    size_t slot = ((size_t)start >> GPUTEST_SAFE_SLOT_BITS) % GPUTEST_SAFE_SLOTS; \
    if ((size_t)start >= gputest_host_ignored_from ||                             \
        GPUTEST_ACCESS_##access < gputest_host_safe_accesses[slot])               \
      return;                                                                     \
    gputest_host_accessing_plainly(start, size, GPUTEST_ACCESS_##access, CALLER,  \
                                   (const void*)__tsan_##name);                   \
  }

#define HOOKS(prefix, size)                                                                    \
  PLAIN_HOOK(prefix##read##size, size, READ)                                                   \
  PLAIN_HOOK(prefix##write##size, size, WRITE)                                                 \
  void __tsan_##prefix##volatile_read##size(void* start) { NOTE(start, size, VOLATILE_READ); } \
  void __tsan_##prefix##volatile_write##size(void* start) { NOTE(start, size, ATOMIC_WRITE); }

#define HOOKS_OF_SIZE(size) HOOKS(, size) HOOKS(unaligned_, size)

HOOKS_OF_SIZE(1)
HOOKS_OF_SIZE(2)
HOOKS_OF_SIZE(4)
HOOKS_OF_SIZE(8)
HOOKS_OF_SIZE(16)
PLAIN_HOOK(read_range, size, READ, size_t size)
PLAIN_HOOK(write_range, size, WRITE, size_t size)
PLAIN_HOOK(vptr_read, sizeof(void*), READ)
PLAIN_HOOK(vptr_update, sizeof(void*), WRITE, void*)
}

// Atomics. Each is sequentially consistent, whatever order was asked for.

template <class T>
static bool swap_if_equal(volatile T* place, T* expected, T value) {
  return __atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

template <class T>
static T load(const volatile T* place) {
  return __atomic_load_n(place, __ATOMIC_SEQ_CST);
}

// The compiler's own 16-byte atomics would need libatomic.
static bool swap_if_equal(volatile __uint128_t* place, __uint128_t* expected, __uint128_t value) {
  static bool is_locked;
  while (__atomic_test_and_set(&is_locked, __ATOMIC_SEQ_CST)) continue;
  __uint128_t found = *place;
  bool is_equal = found == *expected;
  if (is_equal && found != value) *place = value;
  __atomic_clear(&is_locked, __ATOMIC_SEQ_CST);
  *expected = found;
  return is_equal;
}

static __uint128_t load(const volatile __uint128_t* place) {
  __uint128_t found = 0;
  swap_if_equal((volatile __uint128_t*)place, &found, 0);
  return found;
}

#define UPDATE_HOOK(bits, T, name, access, result)                  \
  T __tsan_atomic##bits##_##name(volatile T* place, T value, int) { \
    NOTE(place, sizeof(T), access);                                 \
    T old = load(place);                                            \
    while (!swap_if_equal(place, &old, (T)(result))) continue;      \
    return old;                                                     \
  }

#define SWAP_HOOK(bits, T, name)                                                        \
  int __tsan_atomic##bits##_##name(volatile T* place, T* expected, T value, int, int) { \
    NOTE(place, sizeof(T), SWAP);                                                       \
    return swap_if_equal(place, expected, value);                                       \
  }

#define ATOMIC_HOOKS(bits, T)                                                                      \
  T __tsan_atomic##bits##_load(const volatile T* place, int) {                                     \
    NOTE(place, sizeof(T), ATOMIC_READ);                                                           \
    return load(place);                                                                            \
  }                                                                                                \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* place, T expected, T value, int, int) { \
    NOTE(place, sizeof(T), SWAP);                                                                  \
    swap_if_equal(place, &expected, value);                                                        \
    return expected;                                                                               \
  }                                                                                                \
  SWAP_HOOK(bits, T, compare_exchange_strong)                                                      \
  SWAP_HOOK(bits, T, compare_exchange_weak)                                                        \
  UPDATE_HOOK(bits, T, store, ATOMIC_WRITE, value)                                                 \
  UPDATE_HOOK(bits, T, exchange, UPDATE, value)                                                    \
  UPDATE_HOOK(bits, T, fetch_add, UPDATE, old + value)                                             \
  UPDATE_HOOK(bits, T, fetch_sub, UPDATE, old - value)                                             \
  UPDATE_HOOK(bits, T, fetch_and, UPDATE, (old & value))                                           \
  UPDATE_HOOK(bits, T, fetch_or, UPDATE, old | value)                                              \
  UPDATE_HOOK(bits, T, fetch_xor, UPDATE, old ^ value)                                             \
  UPDATE_HOOK(bits, T, fetch_nand, UPDATE, ~(old & value))

extern "C" {

ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(16, uint16_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)
ATOMIC_HOOKS(128, __uint128_t)
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

// Functions that use a buffer

#define READS(start, size) NOTE((void*)(start), size, READ)
#define WRITES(start, size) NOTE((void*)(start), size, WRITE)

// _FORTIFY_SOURCE substitutes the second.
#define WRAP_CHECKED(name, before, after) \
  WRAP(name, before, after) WRAP(__##name##_chk, before, after)

size_t __real_strlen(WORDS);
static size_t size_of(size_t text) { return __real_strlen(text, 0, 0, 0, 0, 0, 0, 0) + 1; }
static size_t transferred(size_t result) { return result == SIZE_MAX ? 0 : result; }

WRAP_CHECKED(memcpy, (READS(b, c), WRITES(a, c)), )
WRAP_CHECKED(memmove, (READS(b, c), WRITES(a, c)), )
WRAP_CHECKED(memset, WRITES(a, c), )
WRAP_CHECKED(strcpy, , (READS(b, size_of(a)), WRITES(a, size_of(a))))
WRAP_CHECKED(strncpy, WRITES(a, c), )
WRAP_CHECKED(read, , (ACQUIRES(0), WRITES(b, transferred(result))))
WRAP_CHECKED(pread, , WRITES(b, transferred(result)))
WRAP(memcmp, (READS(a, c), READS(b, c)), )
WRAP(bcmp, (READS(a, c), READS(b, c)), )
WRAP(strlen, , READS(a, result + 1))
WRAP(strcmp, (READS(a, 1), READS(b, 1)), )
WRAP(strncmp, (READS(a, c > 0), READS(b, c > 0)), )
WRAP(qsort, WRITES(a, b* c), )
WRAP(fread, , WRITES(a, b* result))
WRAP(__fread_chk, , WRITES(a, c* result))
WRAP(fgets, , WRITES(a, result ? size_of(a) : 0))
WRAP(fwrite, READS(a, b* c), )
WRAP(write, (READS(b, c), RELEASES(0)), )
WRAP(pwrite, READS(b, c), )
WRAP(_ZNSi4readEPcl, WRITES(b, c), )   // std::istream::read
WRAP(_ZNSo5writeEPKcl, READS(b, c), )  // std::ostream::write
// operator<< of text, and the constructors of std::string.
WRAP(_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc, READS(b, b ? size_of(b) : 0), )
WRAP(_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l, READS(b, c), )
WRAP(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EPKcmRKS3_, READS(b, c), )
WRAP(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE13_S_copy_charsEPcPKcS7_,
     READS(b, c - b), )

// Newer versions of clang call these.
size_t __tsan_memcpy(WORDS) __attribute__((alias("__wrap_memcpy")));
size_t __tsan_memmove(WORDS) __attribute__((alias("__wrap_memmove")));
size_t __tsan_memset(WORDS) __attribute__((alias("__wrap_memset")));

// Functions with which a thread or a callback can wait for another, or signal to one.

#define WRAP_RELEASE(name) WRAP(name, RELEASES(a), )
#define WRAP_ACQUIRE(name) WRAP(name, , ACQUIRES(a))
#define WRAP_EXCHANGE(name, object) WRAP(name, RELEASES(object), ACQUIRES(object))
#define WRAP_SIGNAL(name) WRAP(name, RELEASES(0), )
#define WRAP_WAIT(name) WRAP(name, , ACQUIRES(0))
#define WRAP_UNSEEN(name) WRAP(name, gputest_host_synchronising(nullptr, GPUTEST_SYNC_UNSEEN), )

// glibc has these only from 2.30 on.
#pragma weak __real_pthread_cond_clockwait
#pragma weak __real_pthread_mutex_clocklock
#pragma weak __real_pthread_rwlock_clockrdlock
#pragma weak __real_pthread_rwlock_clockwrlock
#pragma weak __real_sem_clockwait

WRAP_ACQUIRE(pthread_join)
WRAP_ACQUIRE(pthread_tryjoin_np)
WRAP_ACQUIRE(pthread_timedjoin_np)
WRAP_ACQUIRE(pthread_mutex_lock)
WRAP_ACQUIRE(pthread_mutex_trylock)
WRAP_ACQUIRE(pthread_mutex_timedlock)
WRAP_ACQUIRE(pthread_mutex_clocklock)
WRAP_RELEASE(pthread_mutex_unlock)
WRAP_ACQUIRE(pthread_rwlock_rdlock)
WRAP_ACQUIRE(pthread_rwlock_tryrdlock)
WRAP_ACQUIRE(pthread_rwlock_timedrdlock)
WRAP_ACQUIRE(pthread_rwlock_clockrdlock)
WRAP_ACQUIRE(pthread_rwlock_wrlock)
WRAP_ACQUIRE(pthread_rwlock_trywrlock)
WRAP_ACQUIRE(pthread_rwlock_timedwrlock)
WRAP_ACQUIRE(pthread_rwlock_clockwrlock)
WRAP_RELEASE(pthread_rwlock_unlock)
WRAP_ACQUIRE(pthread_spin_lock)
WRAP_ACQUIRE(pthread_spin_trylock)
WRAP_RELEASE(pthread_spin_unlock)
WRAP_ACQUIRE(sem_wait)
WRAP_ACQUIRE(sem_trywait)
WRAP_ACQUIRE(sem_timedwait)
WRAP_ACQUIRE(sem_clockwait)
WRAP_RELEASE(sem_post)
WRAP_EXCHANGE(pthread_barrier_wait, a)
WRAP_ACQUIRE(__cxa_guard_acquire)
WRAP_RELEASE(__cxa_guard_release)

// A wait for a condition variable unlocks and locks its mutex.
#define WRAP_CONDITION(name, mutex) WRAP(name, RELEASES(mutex), (ACQUIRES(mutex), ACQUIRES(a)))

WRAP_CONDITION(pthread_cond_wait, b)
WRAP_CONDITION(pthread_cond_timedwait, b)
WRAP_CONDITION(pthread_cond_clockwait, b)
WRAP_CONDITION(_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE, *(size_t*)b)
WRAP_RELEASE(pthread_cond_signal)
WRAP_RELEASE(pthread_cond_broadcast)
WRAP_RELEASE(_ZNSt18condition_variable10notify_oneEv)
WRAP_RELEASE(_ZNSt18condition_variable10notify_allEv)

WRAP_SIGNAL(pthread_kill)
WRAP_SIGNAL(kill)
WRAP_SIGNAL(eventfd_write)
WRAP_SIGNAL(send)
WRAP_SIGNAL(close)
WRAP_SIGNAL(syscall)  // a futex, whose word is accessed atomically too
WRAP_WAIT(eventfd_read)
WRAP_WAIT(readv)
WRAP_WAIT(recv)
WRAP_WAIT(recvfrom)
WRAP_WAIT(recvmsg)
WRAP_WAIT(poll)
WRAP_WAIT(select)
WRAP_WAIT(epoll_wait)
WRAP_WAIT(sigwait)

WRAP_UNSEEN(_ZSt25notify_all_at_thread_exitRSt18condition_variableSt11unique_lockISt5mutexE)
WRAP_UNSEEN(_ZNSt13__future_base13_State_baseV211_Make_ready6_M_setEv)  // set_value_at_thread_exit
WRAP_UNSEEN(_ZNSt10_Sp_lockerC1EPKv)  // std::atomic_load of a shared_ptr
WRAP_UNSEEN(mtx_init)
WRAP_UNSEEN(thrd_create)

// Others may go on as soon as the function has returned.
static __thread struct Once {
  void* control;
  void (*function)();
} once;

int __real_pthread_once(void*, void (*)());
int __wrap_pthread_once(void* control, void (*function)()) {
  once = {control, function};
  int result = __real_pthread_once(control, [] {
    Once own = once;
    own.function();
    RELEASES(own.control);
  });
  ACQUIRES(control);
  return result;
}

// Starting a thread

struct PosixThread {
  void* (*function)(void*);
  void* argument;
  gputest_thread_start start;
};

static void* run_posix_thread(void* data) {
  PosixThread thread = *(PosixThread*)data;
  delete (PosixThread*)data;
  gputest_host_started_thread(thread.start);
  return thread.function(thread.argument);
}

int __real_pthread_create(void*, void*, void* (*)(void*), void*);
int __wrap_pthread_create(void* id, void* attributes, void* (*function)(void*), void* argument) {
  PosixThread* thread = new PosixThread{function, argument, gputest_host_starting_thread(nullptr)};
  int error = __real_pthread_create(id, attributes, run_posix_thread, thread);
  if (error) delete thread;
  return error;
}

// This has the layout of std::thread::_State, and takes the place of one.
namespace gputest {
struct StandardThread {
  StandardThread* inner;
  gputest_thread_start start = gputest_host_starting_thread(nullptr);
  explicit StandardThread(StandardThread* state) : inner(state) {}
  virtual ~StandardThread() { delete inner; }
  virtual void run() {
    gputest_host_started_thread(start);
    inner->run();
  }
};
}  // namespace gputest
using gputest::StandardThread;

WRAP(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE,
     *(StandardThread**)b = new StandardThread(*(StandardThread**)b), )
WRAP(_ZNSt6thread4joinEv, size_t id = *(size_t*)a, ACQUIRES(id))
}
