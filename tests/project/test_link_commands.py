"""A module has the definitions that the project's own link has. CMake writes the link commands."""

import shutil
import subprocess

import pytest

import gputest

CALLS_G = "int g();\nint f() { return g(); }\nint main() {}"


def returns(name, value):
    return f"int {name}() {{ return {value}; }}\n"


@pytest.fixture(params=["Unix Makefiles", "Ninja"])
def configure(cpu, project, request):
    """Writes and configures a project. Gives a function that calls `f` of its a.cpp."""
    if not shutil.which("cmake") or not shutil.which({"Ninja": "ninja"}.get(request.param, "make")):
        pytest.skip(f"it needs cmake and its generator for {request.param}")

    def run(targets, **files):
        for name, text in files.items():
            project.write(f"{name}.cpp", text)
        head = "cmake_minimum_required(VERSION 3.18)\nproject(p CXX)\n"
        project.write("CMakeLists.txt", head + targets)
        options = "-G", request.param, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
        subprocess.run(["cmake", "-B", "build", *options], cwd=project.root, check=True)
        source = project.root / "a.cpp"
        return lambda: gputest.compile(source, compile_commands=project.build).host("f")()

    return run


def test_the_library_that_is_linked_now(configure):
    targets = """
        add_executable(test_app other.cpp)
        target_link_libraries(test_app one)
        add_library(one g.cpp)
        add_library(two SHARED g.cpp)
        target_compile_definitions(one PRIVATE VALUE=1)
        target_compile_definitions(two PRIVATE VALUE=2)
        set_target_properties(two PROPERTIES OUTPUT_NAME renamed)
        add_executable(app a.cpp)
    """
    files = {"a": CALLS_G, "g": returns("g", "VALUE"), "other": "int main() {}"}
    assert configure(f"{targets}target_link_libraries(app two)", **files)() == 2
    assert configure(f"{targets}target_link_libraries(app one)")() == 1


def test_an_archive_needs_what_its_users_link(configure, project, tmp_path):
    outside = tmp_path / "liboutside.so"
    source = project.write("outside.cc", returns("outside", 100))
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", outside], check=True)
    targets = f"""
        add_library(one one.cpp)
        add_library(two two.cpp)
        add_library(a a.cpp)
        target_link_libraries(a two {outside})
        add_executable(app main.cpp)
        target_link_libraries(app a)
    """
    a = "int g(), outside();\nint f() { return g() + outside(); }"
    f = configure(targets, a=a, one=returns("g", 1), two=returns("g", 2), main="int main() {}")
    assert f() == 102


def test_a_library_that_the_project_has_built_is_not_used(configure, project):
    targets = """
        set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/lib)
        add_library(own g.cpp h.cpp)
        add_executable(app a.cpp)
        target_link_libraries(app own)
    """
    f = configure(targets, a=CALLS_G, g="int h();\n" + returns("g", "h()"), h=returns("h", 1))
    subprocess.run(["cmake", "--build", project.build], check=True)
    project.write("h.cpp", returns("h", 2))
    assert f() == 2


def test_a_programs_own_files_replace_other_definitions(configure, project):
    targets = """
        add_library(own g.cpp h.cpp)
        add_executable(app a.cpp own.cpp)
        target_link_libraries(app own)
    """
    g = """
        #include <stdlib.h>
        int h();
        __attribute__((weak)) int hook() { return 1; }
        int g() { return 100 * h() + 10 * hook() + (random() == 7); }
    """
    f = configure(targets, a=CALLS_G, g=g, h=returns("h", 1), own="")
    assert f() == 110
    replacements = returns("h", 2), returns("hook", 2), 'extern "C" long random() { return 7; }'
    for text, expected in zip(replacements, (210, 120, 111), strict=True):
        project.write("own.cpp", text)
        assert f() == expected


def test_a_wrapped_function(configure):
    targets = (
        "add_executable(app a.cpp g.cpp wrap.cpp)\ntarget_link_options(app PRIVATE -Wl,--wrap=g)"
    )
    wrap = 'extern "C" { int __real_g(); int __wrap_g() { return __real_g() + 10; } }'
    c = 'extern "C" '
    assert configure(targets, a=c + CALLS_G, g=c + returns("g", 1), wrap=wrap)() == 11


def test_mesons_link_commands(cpu, project):
    source = project.add("a.cpp", CALLS_G)
    for value in 1, 2:
        project.add(f"g{value}.cpp", returns("g", value))
    for entry, target in zip(project.entries, ("app", "libone.a", "libtwo.so"), strict=True):
        entry["command"] = entry["command"].replace("CMakeFiles/lib.dir", f"{target}.p")
    project.save()
    rules = [
        "build libone.a: STATIC_LINKER libone.a.p/g1.cpp.o",
        "build libtwo.so: cpp_LINKER libtwo.so.p/g2.cpp.o",
        "build app: cuda_LINKER app.p/a.cpp.o | libtwo.so.p/libtwo.so.symbols",
        " LINK_ARGS = -Xlinker=libtwo.so",
    ]
    project.write("build/build.ninja", "\n".join(rules))
    assert gputest.compile(source, compile_commands=project.build).host("f")() == 2


def test_a_unity_build(configure):
    targets = "set(CMAKE_UNITY_BUILD ON)\nadd_executable(app a.cpp g.cpp)"
    assert configure(targets, a=CALLS_G, g=returns("g", 3))() == 3
