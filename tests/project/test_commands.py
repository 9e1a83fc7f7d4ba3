"""Which of a project's flags are kept, and how they are spelled."""

import shlex

import pytest

import gputest
from gputest._compile import _commands
from gputest._compile._commands import Language


def read(line, file="/src/a.cu", directory="/build"):
    return _commands.read(shlex.split(line), str(directory), file)


@pytest.mark.parametrize(
    ("line", "defines"),
    [
        (
            "nvcc -DA -D B=2 --define-macro=C=3 --define-macro D= ",
            {"A": "1", "B": "2", "C": "3", "D": ""},
        ),
        ("nvcc -DA=1,B=2 '-DT=pair<int\\,int>'", {"A": "1", "B": "2", "T": "pair<int,int>"}),
        ("c++ -DLIST=a,b '-DF(x)=(x + 1)'", {"LIST": "a,b", "F(x)": "(x + 1)"}),
        (r'nvcc -DNAME=\"a,b\" "-DTEXT=\"c d\""', {"NAME": '"a,b"', "TEXT": '"c d"'}),
        ("c++ -DNDEBUG -DA=1 -UNDEBUG -DA=2", {"A": "2"}),
        ("nvcc -Xcompiler=-DA=1,-DB -Xcompiler '-DC -Wall'", {"A": "1", "B": "1", "C": "1"}),
        ("c++ -Wp,-D_FORTIFY_SOURCE=2 -Xpreprocessor -DA", {"_FORTIFY_SOURCE": "2", "A": "1"}),
        (r"nvcc -Xcompiler ,\"-DA\",\"-O3\",\"-DB\"", {"A": "1", "B": "1"}),
        ("nice env X=1 /usr/bin/ccache nvcc -DA=1,B", {"A": "1", "B": "1"}),
    ],
)
def test_macros(line, defines):
    assert read(line).defines == defines


def test_folders_are_relative_to_the_command_and_system_ones_come_last():
    command = read("nvcc -isystem=sys -Ia,b -I /c -isystem /d --include-path=e -Xcompiler -If")
    expected = ["/build/a", "/build/b", "/c", "/build/e", "/build/f", "/build/sys", "/d"]
    assert command.options == [f"-I{folder}" for folder in expected]


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (
            "nvcc -c a.cu -o a.o -MD -MT a.o -MF a.d -g -w -t 4 -time t.csv --threads=0 -dlto",
            "",
        ),
        ("nvcc -Werror all-warnings --Werror=reorder -Xcudafe --diag_suppress=549 -Wall", ""),
        ("nvcc -Xfatbin -compress-all -compress-mode=size -diag-suppress 549 -Xlinker -s", ""),
        (
            "nvcc -forward-unknown-to-host-compiler -fPIC -fopenmp -march=native -O3",
            "-Xcompiler=-fopenmp -Xcompiler=-march=native -O3",
        ),
        (
            "nvcc -use_fast_math -fmad=false --ftz true -maxrregcount 32 -Xptxas -O1 -dc -G",
            "-use_fast_math -fmad=false --ftz true -maxrregcount 32 -Xptxas=-O1 -dc -G",
        ),
        (
            "nvcc --default-stream per-thread -lineinfo -std=c++20 -rdc=true -ccbin /not/here",
            "--default-stream per-thread -lineinfo -std=c++20 -rdc=true",
        ),
        (
            "nvcc -Xcompiler=-fPIC,-funsigned-char,-Werror,-fsanitize=address,-flto,--coverage",
            "-Xcompiler=-funsigned-char",
        ),
        (
            "/no/clang++ -x cuda -fgpu-rdc -ffast-math -fno-rtti --cuda-path=/opt/cuda",
            "-rdc=true --use_fast_math --expt-relaxed-constexpr --extended-lambda",
        ),
    ],
)
def test_only_what_shapes_the_code_is_kept(line, kept):
    assert read(line).options == kept.split()


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("-Ofast -std=gnu++17 -Wall -g3 -fvisibility=hidden", "-std=gnu++17 -Xcompiler=-Ofast"),
        ("-Ofast -Wno-narrowing -O2", "-Xcompiler=-Wno-narrowing -O2"),
        ("--param a=1 -mfpmath=sse,387", r"-Xcompiler=--param=a=1 -Xcompiler=-mfpmath=sse\,387"),
        ("-I/a -I/b -isystem /a -iquote /c", "-iquote=/c -I/b -I/a"),
        ("-Xclang -fno-validate-pch -xHost", ""),
    ],
)
def test_a_host_compilers_options(line, kept):
    assert read(f"/no/g++ {line} -c a.cpp", "/src/a.cpp").options == kept.split()


def test_a_precompiled_header_is_read_as_text():
    line = "/no/clang++ -Xclang -include-pch -Xclang p.pch -Xclang -include -Xclang /p.hxx"
    assert read(line, "/src/a.cpp").options == ["-include", "/p.hxx"]


@pytest.mark.parametrize(
    ("line", "file", "language"),
    [
        ("nvcc -x cu", "a.cpp", Language.CUDA),
        ("nvcc", "a.cpp", Language.CPP),
        ("g++ -xc++", "a.cu", Language.CPP),
        ("gcc", "a.c", Language.C),
        ("/usr/bin/c++", "a.c", Language.CPP),
        ("gfortran", "a.f90", None),
        ("c++ -x c++-header", "pch.hxx.cxx", None),
    ],
)
def test_languages(line, file, language):
    assert read(line, file).language is language


@pytest.mark.parametrize("option", ["@a.rsp", "--options-file a.rsp", "-optf=a.rsp"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_response_files_nest_and_keep_their_place(tmp_path, option, encoding):
    (tmp_path / "a.rsp").write_text('-DA=1 -I"x y"\r\n@b.rsp -DB=2\r\n', encoding)
    (tmp_path / "b.rsp").write_text("-DB=1 -DC=1")
    command = read(f"nvcc -DA=0 {option} -DC=2", directory=tmp_path)
    assert command.defines == {"A": "1", "B": "2", "C": "2"}
    assert command.folders == [str(tmp_path / "x y")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read the response file .*a.rsp"),
        ("@a.rsp", "includes itself"),
        ("'", "cannot split"),
    ],
)
def test_a_bad_response_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "a.rsp").write_text(text)
    with pytest.raises(gputest.ArgumentError, match=message):
        read("nvcc @a.rsp", directory=tmp_path)
