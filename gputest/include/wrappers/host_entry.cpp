// The entry points of a library of host code; see host_services.h.
#include <cxxabi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <iostream>
#include <typeinfo>

#include "host_services.h"
#include "print_watch.h"

extern "C" {

// The linker defines the first three. C++ may not call main, so it is declared under an alias.
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));
extern void* __dso_handle __attribute__((visibility("hidden")));
int users_main(int, char**, char**) __asm__("main") __attribute__((weak, visibility("hidden")));

// handle_watch.cpp defines this, on a GPU.
void gputest_destroy_deferred() __attribute__((weak, visibility("hidden")));

enum { STREAM_COUNT = 4 };
static std::ios* streams[STREAM_COUNT];
static std::streambuf* buffers[STREAM_COUNT];

__attribute__((constructor(101))) static void announce() {
  static std::ios::Init makes_streams;
  std::ios* all[STREAM_COUNT] = {&std::cin, &std::cout, &std::cerr, &std::clog};
  for (int i = 0; i < STREAM_COUNT; i++) buffers[i] = (streams[i] = all[i])->rdbuf();
  gputest_host_loaded(__ehdr_start, __etext);
}

static void report_exception(const char* what) {
  const char* symbol = abi::__cxa_current_exception_type()->name();
  char* name = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  gputest_host_threw(name ? name : symbol, what);
  free(name);
}

GPUTEST_PUBLIC void gputest_enter(gputest_thunk* thunk, gputest_slot* slots) {
  try {
    thunk(slots);
  } catch (abi::__forced_unwind&) {
    throw;  // pthread_exit
  } catch (const std::exception& error) {
    report_exception(error.what());
  } catch (const std::string& text) {
    report_exception(text.c_str());
  } catch (const char* text) {
    report_exception(text ? text : "");
  } catch (...) {
    report_exception("");
  }
}

void* __real__Znwm(size_t);
void __real__ZdlPv(void*);
void __real__ZdlPvm(void*, size_t);

static __thread struct {
  size_t size;
  int is_object;
} next_block;

// If the user has replaced operator new, their operator delete must get only its blocks.
void gputest_watch_next_block(size_t size, int is_object) {
  const char* allocator = (const char*)__real__Znwm;
  if (allocator < __ehdr_start || allocator >= __etext) next_block = {size, is_object};
}

void* gputest_new(size_t size) {
  if (!size || size != next_block.size) return __real__Znwm(size);
  next_block.size = 0;
  void* start = gputest_host_new(size, next_block.is_object);
  return start ? start : __real__Znwm(size);
}

void gputest_delete(void* start) {
  if (!gputest_host_delete(start)) __real__ZdlPv(start);
}

void gputest_delete_sized(void* start, size_t size) {
  if (!gputest_host_delete(start)) __real__ZdlPvm(start, size);
}

// heap_watch.cpp replaces these.
void* __wrap__Znwm(size_t) __attribute__((weak, alias("gputest_new")));
void __wrap__ZdlPv(void*) __attribute__((weak, alias("gputest_delete")));
void __wrap__ZdlPvm(void*, size_t) __attribute__((weak, alias("gputest_delete_sized")));

// The thunks that csrc/compile/reflect/members.c describes.
GPUTEST_PUBLIC void gputest_destroy(gputest_slot* slots) {
  gputest_owner* owner = *(gputest_owner**)slots[0].data;
  if (owner->end) owner->end(owner->owned, true);
  gputest_host_let_go(owner);
  delete owner;
}

GPUTEST_PUBLIC void gputest_read(gputest_slot* slots) {
  size_t size = *(size_t*)slots[1].data;
  memcpy(gputest_host_give(0, size), *(void**)slots[0].data, size);
}

// A call may have pointed the streams at buffers of its own, which will not last.
GPUTEST_PUBLIC void gputest_restore_streams() {
  for (int i = 0; i < STREAM_COUNT; i++) streams[i]->rdbuf(buffers[i]);
}

// Runs the destructors, even if something keeps the library from being unloaded.
GPUTEST_PUBLIC void gputest_finish() {
  if (gputest_destroy_deferred) gputest_destroy_deferred();
  abi::__cxa_finalize(&__dso_handle);
  gputest_restore_streams();
}

// The standard streams stay open for later calls, and iostreams stay unbuffered in case of a crash.
int __real_fclose(FILE*);
int __wrap_fclose(FILE* file) {
  return file == stdin ? 0 : file == stdout || file == stderr ? fflush(file) : __real_fclose(file);
}

bool __wrap__ZNSt8ios_base15sync_with_stdioEb(bool) { return true; }

// Poisons the stack on which a function that is called next will keep its local variables.
__attribute__((noinline)) static void poison_stack() {
  alignas(16) char below[1 << 20];
  gputest_host_poison(below, sizeof below);
}

// libc and libstdc++ stay loaded between runs of main, so their state is reset before each.
int gputest_main(char* words, int count) {
  for (std::ios* stream : streams) {
    stream->flags(std::ios::dec | std::ios::skipws | (stream->flags() & std::ios::unitbuf));
    stream->precision(6);
    stream->fill(' ');
    stream->clear();
  }
  optind = 0;
  srand(1);
  unsigned short seed[3] = {};
  seed48(seed);
  char** arguments = (char**)__builtin_alloca((count + 1) * sizeof *arguments);
  for (int i = 0; i < count; words += strlen(words) + 1) arguments[i++] = words;
  arguments[count] = nullptr;
  poison_stack();
  // The top of that function's frame held its return address and saved registers.
  asm volatile("" : : "r"(__builtin_alloca(256)) : "memory");
  return users_main(count, arguments, environ);
}
}
