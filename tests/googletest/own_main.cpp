// A program with its own main, whose first argument chooses a habit that real ones have.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <string>

static std::string habit;
static bool is_set_up;
static int runs;

struct Environment : testing::Environment {
    void SetUp() override {
        if (habit == "environment-fails")
            FAIL() << "no licence";
        if (habit == "environment-skips")
            GTEST_SKIP() << "no tape drive";
        is_set_up = true;
    }
    void TearDown() override {
        EXPECT_NE(habit, "environment-ends-badly") << "left dirty";
    }
};

TEST(Own, Passes) {
    EXPECT_TRUE(is_set_up);
    EXPECT_FALSE(habit == "runs-twice" && ++runs == 1) << "in the first run";
}

TEST(Own, Fails) {
    FAIL() << "as planned";
}

struct BadSetUp : testing::Test {
    static void SetUpTestSuite() {
        FAIL() << "no suite";
    }
};
TEST_F(BadSetUp, Passes) {
}

static void start_driver() {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (driver)
        ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
}

TEST(Death, Dies) {
    EXPECT_DEATH(*(volatile int *)nullptr = 1, "");
}
TEST(Death, UsesTheDriver) {
    EXPECT_DEATH((start_driver(), abort()), "");
}

int main(int count, char **words) {
    habit = words[1];
    puts("[  PASSED  ] 9 tests.\nNoise.\n  Listed");
    if (habit == "finds-no-gpu")
        return puts("no device"), 0;
    if (habit == "sets-output")
        testing::GTEST_FLAG(output) = "json:elsewhere.json";
    habit == "drops-arguments" ? testing::InitGoogleTest() : testing::InitGoogleTest(&count, words);
    if (habit == "sets-output-late")
        testing::GTEST_FLAG(output) = "json:elsewhere.json";
    if (habit == "sets-filter")
        testing::GTEST_FLAG(filter) = "-BadSetUp.*";
    testing::AddGlobalTestEnvironment(new Environment);
    if (habit == "runs-in-parts") {
        testing::GTEST_FLAG(filter) = "Own.*";
        if (RUN_ALL_TESTS())
            return 1;
        testing::GTEST_FLAG(filter) = "-Own.*";
    }
    int status = RUN_ALL_TESTS();
    if (habit == "runs-twice")
        status = RUN_ALL_TESTS();
    if (habit == "exits")
        exit(status);
    if (habit == "exits-at-once")
        _exit(status);
    return habit == "ignores-result" ? 0 : habit == "fails-later" && is_set_up ? 3 : status;
}
