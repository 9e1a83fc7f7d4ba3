// Cases of every kind, with no main. test_googletest.py has the verdict that each must get.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <locale>
#include <stdexcept>
#include <thread>

__device__ int launches;

__global__ void count(int *out) {
    *out = ++launches;
}

__global__ void reverse(int *x) {
    __shared__ int copy[64];
    copy[threadIdx.x] = x[threadIdx.x];
    x[threadIdx.x] = copy[63 - threadIdx.x]; // the race
}

struct Buffer {
    int *data;
    Buffer() {
        cudaMalloc(&data, 64 * sizeof(int));
        cudaMemset(data, 0, 64 * sizeof(int));
    }
    ~Buffer() {
        cudaFree(data);
    }
    int first() const {
        int value;
        cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
        return value;
    }
};

static Buffer global_buffer;
static int runs;

static void expect_fresh_state() {
    count<<<1, 1>>>(global_buffer.data);
    EXPECT_EQ(global_buffer.first(), 1);
    EXPECT_EQ(++runs, 1);
}

TEST(Plain, Passes) {
    expect_fresh_state();
}
TEST(Plain, PassesAgain) {
    expect_fresh_state();
}

TEST(Plain, FailsTwice) {
    EXPECT_EQ(1 + 1, 3) << "the first <&> ]]>"; // the first failure
    int *leaked;
    cudaMalloc(&leaked, 4);
    ASSERT_TRUE(false) << "the second";
    ADD_FAILURE() << "never reached";
}

TEST(Plain, Skips) {
    GTEST_SKIP() << "needs two GPUs";
}

TEST(Plain, FailsAndSkips) {
    ADD_FAILURE() << "before the skip";
    GTEST_SKIP();
}

TEST(Plain, DISABLED_Fails) {
    FAIL() << "it was enabled";
}
TEST(DISABLED_Suite, Passes) {
}
TEST(Plain, Throws) {
    throw std::runtime_error("out of tiles");
}

TEST(Plain, PrintsBytes) {
    printf("\xff\xfe[  FAILED  ] Plain.PrintsBytes\n");
    RecordProperty("key", "\xff");
}

TEST(Plain, FailsWithBytes) {
    printf("[       OK ] Plain.FailsWithBytes (0 ms)\n[  PASSED  ] 1 test.\n");
    FAIL() << "caf\xe9 and caf\xc3\xa9 \x01";
}

TEST(Plain, Leaks) {
    int *kept;
    cudaMalloc(&kept, 24);
}

TEST(Plain, SeesNoFilter) {
    EXPECT_EQ(getenv("GTEST_FILTER"), nullptr);
    EXPECT_STREQ(getenv("GTEST_OF_THE_PROJECT"), "kept");
}

struct Sink {
    virtual ~Sink() {
    }
    virtual void put(int) = 0;
};

struct MockSink : Sink {
    MOCK_METHOD(void, put, (int), (override));
};

TEST(Mock, IsCalled) {
    MockSink sink;
    EXPECT_CALL(sink, put(2));
    sink.put(2);
}

TEST(Mock, IsNotCalled) {
    MockSink sink;
    EXPECT_CALL(sink, put(2));
}

TEST(Mock, IsLeaked) {
    EXPECT_CALL(*new MockSink, put(2));
}

TEST(Ends, ByACrash) {
    MockSink sink;
    EXPECT_CALL(sink, put(2));
    *(volatile int *)nullptr = 1;
}

TEST(Ends, ByAbort) {
    abort(); // the abort
}
TEST(Ends, ByExit) {
    exit(0);
}
TEST(Ends, AtOnce) {
    _exit(0);
}
TEST(Ends, ByAKill) {
    raise(SIGKILL);
}

TEST(Ends, Never) {
    for (;;)
        pause();
}

struct Fixture : testing::Test {
    Buffer buffer;
};

TEST_F(Fixture, Passes) {
    EXPECT_EQ(buffer.first(), 0);
}

TEST_F(Fixture, Races) {
    reverse<<<1, 64>>>(buffer.data);
    EXPECT_EQ(buffer.first(), 63);
}

struct BadSetUp : testing::Test {
    static void SetUpTestSuite() {
        FAIL() << "no suite";
    }
};
struct BadEnd : testing::Test {
    static void TearDownTestSuite() {
        FAIL() << "suite left dirty";
    }
};
struct BadTearDown : testing::Test {
    void TearDown() override {
        FAIL() << "left dirty";
    }
};

TEST_F(BadSetUp, Passes) {
}
TEST_F(BadEnd, Passes) {
}
TEST_F(BadTearDown, Passes) {
}

struct Even : testing::TestWithParam<int> {};
TEST_P(Even, Is) {
    EXPECT_EQ(GetParam() % 2, 0);
}
INSTANTIATE_TEST_SUITE_P(Small, Even, testing::Values(2, 7));

struct Padded {
    char tag;
    double value;
};
struct Padding : testing::TestWithParam<Padded> {};
TEST_P(Padding, IsPrinted) {
    EXPECT_EQ(GetParam().tag, '#');
}
INSTANTIATE_TEST_SUITE_P(, Padding, testing::Values(Padded{'#', 1}));

struct Forgotten : testing::TestWithParam<int> {};
TEST_P(Forgotten, Passes) {
}

template <class T> struct Wide : testing::Test {};
using Widths = testing::Types<double, char>;
TYPED_TEST_SUITE(Wide, Widths);
TYPED_TEST(Wide, Is) {
    EXPECT_GT(sizeof(TypeParam), 1u);
}

struct Registered : testing::Test {
    void TestBody() override {
    }
};
static auto *registered = testing::RegisterTest("Odd", "a-b:c *\xe9", nullptr, nullptr, __FILE__,
                                                __LINE__, [] { return new Registered; });
struct Failing : Registered {
    void TestBody() override {
        FAIL() << "only this one";
    }
};
static auto *minus = testing::RegisterTest("Shift", "by-1", nullptr, nullptr, __FILE__, __LINE__,
                                           [] { return new Registered; });
static auto *plus = testing::RegisterTest("Shift", "by+1", nullptr, nullptr, __FILE__, __LINE__,
                                          []() -> Registered * { return new Failing; });

static void reject() {
    fputs("bad size\n", stderr);
    abort();
}

TEST(Death, Dies) {
    EXPECT_DEATH(reject(), "bad size");
    EXPECT_DEATH(assert(runs == 5), "Assertion `runs == 5' failed");
    EXPECT_EXIT(exit(3), testing::ExitedWithCode(3), "");
    EXPECT_EXIT(_exit(0), testing::ExitedWithCode(0), "");
    EXPECT_EXIT(*(volatile int *)nullptr = 1, testing::KilledBySignal(SIGSEGV), "");
    expect_fresh_state();
}

TEST(Death, DiesInTheThreadsafeStyle) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    expect_fresh_state();
    EXPECT_DEATH(reject(), "bad size");
}

TEST(Death, Lives) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_DEATH(runs++, "");
}

TEST(Death, UsesCuda) {
    void *block;
    EXPECT_DEATH(if (cudaMalloc(&block, 4)) abort(), ""); // the death test
}

TEST(Death, HasThreads) {
    std::thread(pause).detach();
    EXPECT_DEATH(reject(), "bad size");
}

TEST(Death, NeedsItsOwnThreads) {
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    std::thread(pause).detach();
    EXPECT_DEATH(reject(), "bad size");
}

struct Comma : std::numpunct<char> {
    char do_decimal_point() const override {
        return ',';
    }
};

TEST(Process, IsChanged) {
    std::locale::global(std::locale(std::locale(), new Comma));
    std::set_terminate([] { _exit(0); });
    signal(SIGCHLD, SIG_IGN);
}

TEST(Process, IsRestored) {
    EXPECT_EQ(testing::PrintToString(1.5), "1.5");
    EXPECT_DEATH(std::terminate(), "");
}

TEST(Process, KeepsAThread) {
    std::thread([] {
        for (;;)
            usleep(20000);
    }).detach();
}

TEST(Process, OutlastsIt) {
    usleep(100000);
}
