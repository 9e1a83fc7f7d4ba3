"""Turns a project's command for one file into the macros and the options that gputest takes.

What shapes the code is kept. What chooses outputs, warnings, debug information or instrumentation
is dropped, since gputest chooses those itself.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile

from gputest import _core, _harness
from gputest._errors import ArgumentError


class Language(IntEnum):
    """As gt_language in csrc/compile/source/options.h."""

    CUDA = 0
    CPP = 1
    C = 2


ENDINGS = {".cu": Language.CUDA, ".c": Language.C}
ENDINGS |= dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C"), Language.CPP)
_LANGUAGES = {"cu": Language.CUDA, "cuda": Language.CUDA, "c++": Language.CPP, "c": Language.C}
_INPUT_ENDINGS = (*ENDINGS, ".o", ".a", ".so")
_MOST_RESPONSE_FILES = 100

# Each option that takes a value, by the name that it goes by below.
_SPELLINGS = {
    "-D": "--define-macro",
    "-U": "--undefine-macro",
    "-I": "--include-path",
    "-isystem": "--system-include",
    "-iquote": "",
    "-idirafter": "",
    "-include": "--pre-include -imacros",
    "-x": "--x",
    "-o": "--output-file",
    "-std": "--std",
    "-L": "--library-path",
    "-l": "--library",
    "-ccbin": "--compiler-bindir",
    "-Xcompiler": "--compiler-options",
    "-arch": "--gpu-architecture --cuda-gpu-arch --offload-arch",
    "-gencode": "--generate-code",
    "-rdc": "--relocatable-device-code",
    "-Xptxas": "--ptxas-options",
    "-Xcicc": "",
    "-Xnvlink": "--nvlink-options",
    "--sysroot": "-isysroot",
    "--target": "-target",
    "--param": "",
    "dropped": "-MF -MT -MQ -MJ --dependency-output --dependency-target-name -odir -Xfatbin "
    "--output-directory -compress-mode --compress-mode -Xcudafe -Xlinker --linker-options -code "
    "--gpu-code -diag-suppress --diag-suppress -diag-error --diag-error -diag-warn --diag-warn "
    "--Werror -t --threads -include-pch -mllvm -Xassembler -keep-dir --keep-dir --cuda-path "
    "--serialize-diagnostics -time --time",
}
_NAMES = {word: name for name, others in _SPELLINGS.items() for word in (name, *others.split())}
_JOINED = re.compile(r"(-[DUILlox]|-isystem|-iquote|-idirafter|-M[FTQ])(.+)", re.DOTALL)

_DROPPED = re.compile(
    r"-[cwvs]|-W(?!no-).*|-M.*|-g(?!en).*|-pedantic.*|-pipe|-p?g|-pie|-shared|--?coverage|-Q.*|-m64|"
    r"-f(no-)?(pi[ce]|PI[CE]|lto|fat-lto|sanitize|profile|coverage|test-coverage|diagnostics|color|"
    r"visibility|\w+-prefix-map|modules-ts|module-mapper|deps-|stack-protector|time-trace|pch-|validate-pch).*|"
    r"-d?lto|--dlink-time-opt|--compile|--?ptx|--?cubin|--?fatbin|--?forward-unknown.*|-t\d+|"
    r"--generate-dependencies.*|--disable-warnings|--W.*|--?res(ource)?-usage"
)
# nvcc passes these on if it is told to forward what it does not know.
_FOR_HOST = re.compile(
    r"-pthread|-Wno-.*|-O(?!fc).*|-m(?!axrregcount).*|-f(?!tz|mad|template-|device-|random-).*"
)


@dataclass
class Command:
    compiler: str
    language: Language | None  # None for a language that gputest does not compile
    output: str = ""
    defines: dict[str, str] = field(default_factory=dict)
    optimisation: str = ""
    quote_folders: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    system_folders: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # in nvcc's spelling, as are the next two
    architectures: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)

    @property
    def is_nvcc(self) -> bool:
        return os.path.basename(self.compiler).startswith("nvcc")

    @property
    def options(self) -> list[str]:
        """A compiler ignores -I for a folder that is also a system one."""
        folders = [folder for folder in self.folders if folder not in self.system_folders]
        level = self.optimisation
        return [
            *(f"-iquote={folder}" for folder in self.quote_folders),
            *(f"-I{folder}" for folder in (*folders, *self.system_folders)),
            *self.others,
            *([level if level[2:].isdigit() else _for_host(level)] if level else []),
        ]


def _for_host(option: str) -> str:
    return "-Xcompiler=" + option.replace(",", "\\,")


@lru_cache(maxsize=1 << 14)
def split(text: str, source: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise ArgumentError(f"cannot split {source} into options: {error}") from None


def _split_list(value: str) -> list[str]:
    """nvcc splits a value at each comma that is neither escaped nor in quotes."""
    items = re.findall(r'(?:\\,|"[^"]*"|[^,])+', value)
    return [item.replace("\\,", ",") for item in items]


def with_response_files(words: Sequence[str], directory: str) -> Iterator[str]:
    pending, count = list(reversed(words)), 0
    while pending:
        word = _harness.relocate(pending.pop())
        name, has_value, value = word.partition("=")
        if name in ("--options-file", "-optf"):
            files = _split_list(value if has_value or not pending else pending.pop())
        elif word.startswith("@") and not word.endswith(".modmap"):  # which the build writes
            files = [word[1:]]
        else:
            yield word
            continue
        for file in reversed(files):
            path = os.path.join(directory, _harness.relocate(file))
            if (count := count + 1) > _MOST_RESPONSE_FILES:
                raise ArgumentError(f"the response file {path} includes itself, or too many others")
            try:
                pending += reversed(split(_core.read_source(path), path))
            except OSError as error:
                raise ArgumentError(
                    f"cannot read the response file {path}: {error.strerror}. Configure the "
                    "project again"
                ) from None


def _options(words: Iterator[str], is_nvcc: bool) -> Iterator[tuple[str, str | None]]:
    """Each option's name and its value. One that is not known to take a value has None."""
    for word in words:
        name, has_value, value = word.partition("=")
        if word == "-Xclang":  # of clang's own options, only a precompiled header's source matters
            word = name = next(words, "")
            if word not in ("-include", "-include-pch"):
                continue
        if word == "-Xpreprocessor":
            continue
        if name in _NAMES and name != "dropped":
            value = value if has_value else next((w for w in words if w != "-Xclang"), "")
            yield _NAMES[name], value
        elif word == "-Werror" and is_nvcc:
            next(words, None)
        elif word.startswith("-Wp,"):
            yield from _options(iter(word.split(",")[1:]), False)
        elif (joined := _JOINED.fullmatch(word)) and not (is_nvcc and word[1].islower()):
            yield _NAMES[joined[1]], joined[2]
        elif is_nvcc and word.startswith("-l") and word not in ("-lineinfo", "-lto", "-link"):
            yield "-l", word[2:]
        else:
            yield word, None


class _Reader:
    def __init__(self, command: Command, directory: str) -> None:
        self._command = command
        self._directory = directory

    def _path(self, path: str) -> str:
        return os.path.join(self._directory, path)

    def read(self, words: Iterator[str], is_nvcc: bool) -> None:
        for name, value in _options(words, is_nvcc):
            if value is None:
                self._read_flag(name, is_nvcc)
            elif name == "-Xcompiler":
                items = (item.strip('"') for item in _split_list(value))
                self.read((word for item in items for word in item.split()), False)
            elif is_nvcc and name in ("-D", "-U", "-I", "-isystem", "-include", "-L", "-l"):
                for item in _split_list(value):
                    self._read_value(name, item, is_nvcc)
            else:
                self._read_value(name, value, is_nvcc)

    def _read_flag(self, word: str, is_nvcc: bool) -> None:
        others = self._command.others
        is_input = not word.startswith("-") and "." in word
        if _DROPPED.fullmatch(word) or is_input or word.startswith("@"):
            return
        if is_nvcc and not _FOR_HOST.fullmatch(word):
            others.append(word)
        elif word.startswith("-O"):
            self._command.optimisation = word
        elif word.startswith("-"):
            others.append(_for_host(word))

    def _read_value(self, name: str, value: str, is_nvcc: bool) -> None:
        command = self._command
        match name:
            case "-D":
                macro, has_value, text = value.partition("=")
                command.defines[macro] = text if has_value else "1"
                command.others = [word for word in command.others if word != f"-U{macro}"]
            case "-U":
                command.defines.pop(value, None)
                command.others.append(f"-U{value}")
            case "-I":
                command.folders.append(self._path(value))
            case "-isystem":
                command.system_folders.append(self._path(value))
            case "-iquote":
                command.quote_folders.append(self._path(value))
            case "-idirafter" if re.fullmatch(r"[\w/.+-]+", self._path(value)):
                command.others.append(f"-Xcompiler=-idirafter{self._path(value)}")
            case "-idirafter":
                command.system_folders.append(self._path(value))
            case "-include":
                path = self._path(value)
                command.others += ["-include", path if os.path.exists(path) else value]
            case "-x" if value.islower():  # Intel's -xHost names a processor
                command.language = _LANGUAGES.get(value)
            case "-o":
                command.output = self._path(value)
            case "-L" | "-l":
                command.libraries.append(name + (self._path(value) if name == "-L" else value))
            case "-ccbin":
                command.others += _host_compiler(self._path(value) if "/" in value else value)
            case "-arch" | "-gencode":
                command.architectures.append(f"{name}={value}")
            case "--sysroot":
                command.others.append(f"-Xcompiler=--sysroot={self._path(value)}")
            case "--target" | "--param":
                command.others.append(f"-Xcompiler={name}={value}")
            case "-std" | "-rdc" | "-Xptxas" | "-Xcicc" | "-Xnvlink":
                command.others.append(f"{name}={value}")


def _host_compiler(path: str) -> list[str]:
    """The database may come from a machine with other compilers."""
    return [f"-ccbin={path}"] if os.path.isdir(path) or shutil.which(path) else []


def _for_nvcc(clangs: list[str]) -> list[str]:
    """The options of a CUDA file that the project compiles with clang."""
    same = {"-Xcompiler=-fgpu-rdc": "-rdc=true", "-Xcompiler=-ffast-math": "--use_fast_math"}
    kept = (same.get(word, word) for word in clangs)
    extensions = ["--expt-relaxed-constexpr", "--extended-lambda"]
    return [word for word in kept if not word.startswith("-Xcompiler")] + extensions


def read(words: Sequence[str], directory: str, file: str) -> Command:
    # It may follow a launcher, as in `ccache nvcc` or `env A=1 g++`.
    leading = takewhile(lambda word: not word.startswith(("-", "@")), words)
    start = max(
        (i for i, word in enumerate(leading) if not word.endswith(_INPUT_ENDINGS)), default=0
    )
    compiler = os.path.join(directory, words[start]) if "/" in words[start] else words[start]
    language = ENDINGS.get(os.path.splitext(file)[1])
    if language is Language.C and re.search(r"\+\+|cxx|CC", os.path.basename(compiler)):
        language = Language.CPP
    command = Command(compiler, language)
    given = with_response_files(words[start + 1 :], directory)
    _Reader(command, directory).read(given, command.is_nvcc)
    if command.is_nvcc and command.language is not Language.CUDA:
        command.system_folders.append(os.path.join(os.path.dirname(compiler), "../include"))
    elif not command.is_nvcc and command.language is Language.CUDA:
        command.others = _for_nvcc(command.others)
    elif not command.is_nvcc:
        command.others += _host_compiler(compiler)
    return command
