"""A program runs as it is, wherever its main comes from and whatever that does."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.googletest import archive

import gputest

OWN_MAIN = 'module = gputest.compile(HERE + "/own_main.cpp", libraries=["gtest", "gtest_main"])\n'
PASSED, PLANNED = ("passed",), ("failure", "as planned")
NO_SUITE = "failure", "no suite"
USUAL = {"Own.Passes": PASSED, "Own.Fails": PLANNED, "BadSetUp.Passes": NO_SUITE}
HABITS = {
    "ignores-result": USUAL,
    "drops-arguments": USUAL,
    "sets-output": USUAL,
    "runs-in-parts": USUAL,
    "sets-output-late": USUAL,
    "exits": USUAL,
    "exits-at-once": USUAL,
    "sets-filter": {"Own.Passes": PASSED, "Own.Fails": PLANNED},
    "runs-twice": USUAL | {"Own.Passes": ("failure", "in the first run")},
    "fails-later": USUAL | {"Own.Passes": ("failure", "main ended with status 3")},
    "environment-fails": dict.fromkeys(USUAL, ("failure", "no licence")),
    "environment-skips": dict.fromkeys(USUAL, ("skipped", "no tape drive")),
    "environment-ends-badly": dict.fromkeys(USUAL, ("failure", "left dirty")),
}
NO_MAIN = """
#include <gtest/gtest.h>
static int runs;
TEST(Sum, Passes) { EXPECT_EQ(++runs, 1); }
TEST(Sum, Crashes) { abort(); }
TEST(Sum, Dies) { EXPECT_DEATH(abort(), ""); }
TEST(Sum, HasTheProjectsMain) { EXPECT_TRUE(getenv("PROJECT")); }
"""
PROJECTS_MAIN = """
#include <stdlib.h>
namespace testing {
void InitGoogleTest(int*, char**);
struct UnitTest { static UnitTest* GetInstance(); int Run(); };
}
int main(int count, char** words) {
  setenv("PROJECT", "1", 1);
  testing::InitGoogleTest(&count, words);
  return testing::UnitTest::GetInstance()->Run();
}
"""


def sums(test, has_projects_main=False):
    return {
        f"{test}[Sum.Passes]": PASSED,
        f"{test}[Sum.Crashes]": ("failure", "abort()"),
        f"{test}[Sum.Dies]": PASSED,
        f"{test}[Sum.HasTheProjectsMain]": PASSED if has_projects_main else ("failure",),
    }


def test_the_habits_of_a_main(cpu, verdicts, check):
    tests = "".join(f"globals()['test_{h}'] = gputest.gtest(module, {h!r})\n" for h in HABITS)
    expected = {f"test_{h}[{case}]": v for h, cases in HABITS.items() for case, v in cases.items()}
    check(verdicts(OWN_MAIN + tests, "-k", "not Death"), expected)


def test_a_death_test_may_not_reach_the_driver(cuda, verdicts, check):
    text = OWN_MAIN + "class TestIt:\n    test = gputest.gtest(module, 'plain')"
    refused = "failure", "UnsupportedError", "whose statement uses CUDA"
    expected = {"test[Death.Dies]": PASSED, "test[Death.UsesTheDriver]": refused}
    check(verdicts(text, "-k", "Death"), expected)


def test_a_main_that_lists_nothing(cpu, verdicts, check):
    text = OWN_MAIN + "test_it = gputest.gtest(module, 'finds-no-gpu')\n"
    check(verdicts(text), {"test_it": ("error", "there is no GoogleTest case", "no device")})
    found = verdicts(text + "pytestmark = pytest.mark.gputest_gpu")
    check(found, {"test_it[*]": ("skipped", "needs a GPU")})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#include <gtest/gtest.h>\n", "there is no GoogleTest case"),
        ("int main() {}", "there is no GoogleTest case"),
        ("__global__ void k() {}", "while listing the GoogleTest cases"),
        ("void missing();\nint main() { missing(); }", "missing()"),
    ],
    ids=["no-case", "no-googletest", "no-main", "no-link"],
)
def test_a_module_that_cannot_be_listed_is_an_error(cpu, verdicts, check, source, message):
    found = verdicts(f"test_it = gputest.gtest(gputest.compile({source!r}))")
    check(found, {"test_it": ("error", "CompileError", message)})


@pytest.fixture
def libraries(write, tmp_path):
    """Shared builds of GoogleTest, and a project's own main as an archive and as a shared one."""
    whole = "-Wl,--whole-archive", archive("gtest"), archive("gmock"), "-Wl,--no-whole-archive"
    for command in [
        ["g++", "-shared", *whole, "-o", "libgtest.so"],
        ["g++", "-c", "-fPIC", write("main.cpp", PROJECTS_MAIN)],
        ["g++", "-shared", "main.o", "-L.", "-lgtest", "-o", "libmain.so"],
        ["ar", "rc", "libmain.a", "main.o"],
    ]:
        subprocess.run(command, cwd=tmp_path, check=True)
    return {name: str(tmp_path / name) for name in ("libgtest.so", "libmain.so", "libmain.a")}


def test_a_main_from_a_library(cpu, verdicts, check, libraries, write):
    choices = {
        "test_gmock_main": ["gmock_main", "gmock", "gtest"],
        "test_shared": [libraries["libgtest.so"]],
        "test_projects_archive": [libraries["libmain.a"], "gtest"],
        "test_projects_shared": [libraries["libmain.so"], libraries["libgtest.so"]],
    }
    source, text, expected = str(write("sum.cpp", NO_MAIN)), "", {}
    for test, linked in choices.items():
        text += f"{test} = gputest.gtest(gputest.compile({source!r}, libraries={linked}))\n"
        expected |= sums(test, "projects" in test)
    check(verdicts(text), expected)


def test_each_run_of_main_has_a_fresh_shared_googletest(cpu, own_workers, libraries, write):
    module = gputest.compile(write("sum.cpp", NO_MAIN), libraries=[libraries["libgtest.so"]])
    for _ in range(3):
        result = module.main("--gtest_filter=Sum.Passes")
        assert result.returncode == 0
        assert "[  PASSED  ] 1 test." in result.printed


def test_a_shared_gmock_finds_a_leaked_mock(cpu, verdicts, check, libraries):
    source = """#include <gmock/gmock.h>
        struct Mock { MOCK_METHOD(void, call, ()); };
        static Mock kept;
        TEST(Mock, IsLeaked) { EXPECT_CALL(*new Mock, call()); }
        TEST(Mock, IsStatic) { EXPECT_CALL(kept, call()).Times(0); }
        """
    module = f"gputest.compile({source!r}, libraries={libraries['libgtest.so']!r})"
    expected = {"test[Mock.IsLeaked]": ("failure", "leaked mock"), "test[Mock.IsStatic]": PASSED}
    check(verdicts(f"test = gputest.gtest({module})"), expected)


@pytest.mark.slow
def test_googletest_as_sources(cpu, verdicts, check, write):
    root = Path("/usr/src/googletest/googletest")
    if not root.exists():
        pytest.skip("GoogleTest's sources are not installed")
    sources = [
        str(write("sum.cpp", NO_MAIN)),
        f"{root}/src/gtest-all.cc",
        f"{root}/src/gtest_main.cc",
    ]
    module = f"gputest.compile({sources}, include_dirs={[str(root), f'{root}/include']})"
    found = verdicts(f"test_it = gputest.gtest({module})")
    check(found, sums("test_it"))
    assert "gtest.cc" not in found["test_it[Sum.Crashes]"][1]


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_main_of_a_project_with_a_database(cpu, verdicts, check, write, generator):
    """Target a has a main of its own, b links a library that has one, and c has neither."""
    if not shutil.which("cmake") or not shutil.which({"Ninja": "ninja"}.get(generator, "make")):
        pytest.skip(f"it needs cmake and its generator for {generator}")
    names = "a", "b", "c", "a_main", "shared"
    paths = {n: write(f"{n}.cpp", NO_MAIN if len(n) == 1 else PROJECTS_MAIN) for n in names}
    targets = """
        cmake_minimum_required(VERSION 3.18)
        project(p CXX)
        add_library(shared shared.cpp)
        add_executable(a a.cpp a_main.cpp)
        add_executable(b b.cpp)
        add_executable(c c.cpp)
        target_link_libraries(a gtest)
        target_link_libraries(b shared gtest)
        target_link_libraries(c gtest_main gtest)
    """
    root = write("CMakeLists.txt", targets).parent
    options = "-G", generator, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    subprocess.run(["cmake", "-B", "build", *options], cwd=root, check=True)
    database = str(root / "build")
    text = "".join(
        f"test_{name} = gputest.gtest(gputest.compile({str(paths[name])!r}, "
        f"compile_commands={database!r}))\n"
        for name in "abc"
    )
    check(verdicts(text), sums("test_a", True) | sums("test_b", True) | sums("test_c"))
