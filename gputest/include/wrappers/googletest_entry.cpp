// Linked into a library of host code that includes GoogleTest. It supplies a main if there is none,
// holds the user's main to what gputest.gtest asks for, and adapts death tests to the worker.
//
// It is compiled without the user's headers, so it declares what it needs of GoogleTest. Those
// names are weak, since a source may include gtest.h and yet link none of it.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool is_exiting;

static void set_flag(const char* flag) {
  int count = 2;
  char* words[] = {(char*)"", (char*)flag, nullptr};
  if (flag && testing::internal::ParseGoogleTestFlagsOnly)
    testing::internal::ParseGoogleTestFlagsOnly(&count, words);
}

extern "C" {

WEAK int __real__ZN7testing8UnitTest3RunEv(testing::UnitTest*);

// RUN_ALL_TESTS. By now main may have dropped the command line or set a filter of its own, and it
// may go on to ignore the result. gputest/_googletest/_program.py sets both variables.
int __wrap__ZN7testing8UnitTest3RunEv(testing::UnitTest* tests) {
  set_flag(getenv("GPUTEST_GTEST_FLAG"));
  int status = __real__ZN7testing8UnitTest3RunEv(tests);
  atexit([] { is_exiting = true; });
  const char* failure_file = getenv("GPUTEST_GTEST_FAILURE_FILE");
  if (status && failure_file) close(creat(failure_file, S_IRUSR));
  return status;
}

// A shared library, such as libgtest_main.so, may have a main.
int gputest_googletest_main(int count, char** words, char** variables) {
  Dl_info own;
  dladdr((void*)set_flag, &own);
  void* library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  void* shared_main = dlsym(library, "main");
  dlclose(library);
  if (shared_main) return ((int (*)(int, char**, char**))shared_main)(count, words, variables);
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
#define WRAP_DEATH_TEST(create)                                                          \
  WEAK bool __real_##create(const char*, void*, const char*, int, void*);                \
  bool __wrap_##create(const char* statement, void* matcher, const char* file, int line, \
                       void* test) {                                                     \
    set_flag("--gtest_death_test_style=fast");                                           \
    gputest_host_starting_death_test();                                                  \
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
