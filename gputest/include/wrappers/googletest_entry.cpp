// Linked into a library of host code that includes GoogleTest. It supplies a main if there is none,
// holds the user's main to what gputest.gtest asks for, adapts death tests to the worker, and keeps
// what one case does to the process from reaching the next.
//
// It is compiled without the user's headers, so it declares what it needs of GoogleTest. Those
// names are weak, since a source may include gtest.h and yet link none of it.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <exception>
#include <locale>
#include <new>

#include "googletest_services.h"

#define WEAK GPUTEST_PUBLIC __attribute__((weak))

namespace testing {
WEAK void InitGoogleTest(int*, char**);
WEAK void InitGoogleMock(int*, char**);
struct UnitTest {
  WEAK static UnitTest* GetInstance();
  WEAK int Run();
};
namespace internal {
WEAK void ParseGoogleTestFlagsOnly(int*, char**);
}
}  // namespace testing

// A std::string of libstdc++, which starts with the address of its text.
extern WEAK const char* death_test_style __asm__(
    "_ZN7testing28FLAGS_gtest_death_test_styleB5cxx11E");

static int run_count;
static bool is_exiting;

static void set_flag(const char* flag) {
  int count = 2;
  char* words[] = {(char*)"", (char*)flag, nullptr};
  if (flag && testing::internal::ParseGoogleTestFlagsOnly)
    testing::internal::ParseGoogleTestFlagsOnly(&count, words);
}

static link_map* library_of(void* function) {
  Dl_info unused;
  void* library = nullptr;
  dladdr1(function, &unused, &library, RTLD_DL_LINKMAP);
  return (link_map*)library;
}

// gMock looks for leaked mocks in a static destructor, and the worker never unloads a shared
// library. It is replaced before this one is used again; see csrc/host/shared_libraries.c.
static void finalize_shared_gmock() {
  link_map* gmock = library_of((void*)testing::InitGoogleMock);
  if (!gmock || gmock == library_of((void*)set_flag)) return;
  void (**functions)() = nullptr;
  size_t count = 0;
  for (const ElfW(Dyn)* entry = gmock->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_FINI_ARRAY) functions = (void (**)())(gmock->l_addr + entry->d_un.d_ptr);
    if (entry->d_tag == DT_FINI_ARRAYSZ) count = entry->d_un.d_val / sizeof *functions;
  }
  while (count--) functions[count]();
}

// These may be left pointing into this library. It is made before the user's variables, and
// destroyed after them.
static struct process_state {
  std::locale locale;
  std::terminate_handler on_terminate = std::get_terminate();
  std::new_handler on_no_memory = std::get_new_handler();
  struct sigaction actions[NSIG];

  process_state() {
    for (int i = 1; i < NSIG; i++) sigaction(i, nullptr, &actions[i]);
  }

  ~process_state() {
    alarm(0);
    for (int i = 1; i < NSIG; i++) sigaction(i, &actions[i], nullptr);
    std::set_terminate(on_terminate);
    std::set_new_handler(on_no_memory);
    std::locale::global(locale);
    if (!run_count) return;
    finalize_shared_gmock();
    gputest_host_ending_tests();
  }
} state_at_start __attribute__((init_priority(102)));

extern "C" {

WEAK int __real__ZN7testing8UnitTest3RunEv(testing::UnitTest*);

// RUN_ALL_TESTS. By now main may have dropped the command line or set flags of its own. It may
// go on to ignore the result, or to call this again. gputest/_googletest/_program.py sets the two
// variables, and reads the files.
int __wrap__ZN7testing8UnitTest3RunEv(testing::UnitTest* tests) {
  const char* report = getenv("GPUTEST_GTEST_REPORT");
  char path[PATH_MAX];
  if (run_count++ && report) {
    snprintf(path, sizeof path, "%s.%d", report, run_count - 1);
    rename(report, path);
  }
  if (report) {
    snprintf(path, sizeof path, "--gtest_output=xml:%s", report);
    set_flag(path);
    set_flag(getenv("GPUTEST_GTEST_FLAG"));
  }
  int status = __real__ZN7testing8UnitTest3RunEv(tests);
  atexit([] { is_exiting = true; });
  if (status && report) {
    snprintf(path, sizeof path, "%s.failed", report);
    close(creat(path, S_IRUSR));
  }
  return status;
}

// A shared library, such as libgtest_main.so, may have a main.
int gputest_googletest_main(int count, char** words, char** variables) {
  void* own = dlopen(library_of((void*)set_flag)->l_name, RTLD_NOW | RTLD_NOLOAD);
  void* shared_main = dlsym(own, "main");
  dlclose(own);
  if (shared_main) {
    int status = ((int (*)(int, char**, char**))shared_main)(count, words, variables);
    run_count++;  // its calls are not wrapped
    return status;
  }
  if (!testing::InitGoogleTest) return 0;
  (testing::InitGoogleMock ? testing::InitGoogleMock : testing::InitGoogleTest)(&count, words);
  return __wrap__ZN7testing8UnitTest3RunEv(testing::UnitTest::GetInstance());
}

// A main may end in this way, which would end the worker. In a destructor it still does, so that it
// is seen even after an exit(0): that is how gMock reports a leaked mock.
void __real__exit(int);
void __wrap__exit(int status) { is_exiting ? __real__exit(status) : quick_exit(status); }
void __wrap__Exit(int status) { __wrap__exit(status); }

// The style "threadsafe" would start the program again from its file, and there is none.
static void start_death_test() {
  static bool wants_new_process;
  wants_new_process |= !&death_test_style || strcmp(death_test_style, "fast") != 0;
  set_flag("--gtest_death_test_style=fast");
  gputest_host_starting_death_test(wants_new_process);
}

#define WRAP_DEATH_TEST(create)                                                          \
  WEAK bool __real_##create(const char*, void*, const char*, int, void*);                \
  bool __wrap_##create(const char* statement, void* matcher, const char* file, int line, \
                       void* test) {                                                     \
    start_death_test();                                                                  \
    return __real_##create(statement, matcher, file, line, test);                        \
  }

// testing::internal::DeathTest::Create in GoogleTest 1.8, and later with each kind of std::string.
// clang-format off
WRAP_DEATH_TEST(_ZN7testing8internal9DeathTest6CreateEPKcPKNS0_2REES3_iPPS1_)
WRAP_DEATH_TEST(_ZN7testing8internal9DeathTest6CreateEPKcNS_7MatcherIRKSsEES3_iPPS1_)
WRAP_DEATH_TEST(_ZN7testing8internal9DeathTest6CreateEPKcNS_7MatcherIRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEES3_iPPS1_)
WRAP_DEATH_TEST(_ZN7testing8internal9DeathTest6CreateEPKcNS_7MatcherIRKNSt3__112basic_stringIcNS5_11char_traitsIcEENS5_9allocatorIcEEEEEES3_iPPS1_)
// clang-format on
}
