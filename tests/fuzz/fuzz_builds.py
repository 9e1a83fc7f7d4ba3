"""Builds the targets and the core that they reach, under ASan and UBSan."""

import platform
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
TARGETS = ("ptx", "debug", "names", "cache", "interpreter", "compare")

COMPILE = (
    "artifact ptx_bundle cache dependencies diagnostics source/encoding source/scanner "
    "reflect/callables reflect/elf reflect/signatures reflect/layout reflect/symbol_names "
    "reflect/types"
)
CPU = "coverage cpu launch modules"
FLAGS = [
    *("-std=c11", "-D_GNU_SOURCE", f"-I{ROOT}/csrc", f"-I{ROOT}/gputest/include", "-pthread"),
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-fno-strict-aliasing"),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"),
]
AVX2 = ["-DGT_ISA_AVX2", "-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
INSTRUCTIONS = sorted(ROOT.glob("csrc/sim/isa/*.c"))


def sources(main):
    folders = ("base", "ptx", "sim", "check", "compare")
    found = [path for folder in folders for path in sorted(ROOT.glob(f"csrc/{folder}/**/*.c"))]
    found.remove(ROOT / "csrc/base/arena.c")
    found += [ROOT / f"csrc/compile/{name}.c" for name in COMPILE.split()]
    found += [ROOT / f"csrc/cpu/{name}.c" for name in CPU.split()]
    found += [
        ROOT / "csrc/backend/shape.c",
        *(ROOT / "csrc/builder" / name for name in ("find_functions.c", "stateful_functions.c")),
    ]
    return found + [HERE / f"{name}.c" for name in (*TARGETS, "targets", "arena", "mutator", *main)]


def compile_one(command, source, folder):
    """Does nothing if the object is newer than all that it was made from."""
    target = folder / "-".join(source.with_suffix(".o").relative_to(ROOT).parts)
    listing = target.with_suffix(".d")
    if target.exists() and listing.exists():
        used = map(Path, listing.read_text().replace("\\\n", "").split()[1:])
        if all(path.exists() and path.stat().st_mtime < target.stat().st_mtime for path in used):
            return target
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([*command, "-MMD", "-c", source, "-o", target], check=True)
    return target


def link(command, objects, program, wrapped=()):
    wrapped = ["clock_gettime", "gt_file_stamp", "gt_file_read", *wrapped]
    options = [f"-Wl,--wrap={name}" for name in wrapped]
    subprocess.run([*command, *objects, *options, "-lm", "-ldl", "-o", program], check=True)
    return program


def fuzzer(folder, clang):
    """With libFuzzer, and both builds of the instructions."""
    command = [clang, *FLAGS, "-O1", "-gline-tables-only", "-Wno-pass-failed"]
    guided = [*command, "-fsanitize=fuzzer-no-link"]
    # Tracing the comparisons in loops over lanes, and in hashes, costs much and teaches nothing.
    quick = [*guided, "-fno-sanitize-coverage=trace-cmp"]

    def options(source):
        is_parser = source.parent.name in ("ptx", "compile", "builder") and source.stem != "lexer"
        return command if source.parent == HERE else guided if is_parser else quick

    objects = [compile_one(options(source), source, folder) for source in sources(["libfuzzer"])]
    if platform.machine() == "x86_64":
        objects += [compile_one(quick + AVX2, source, folder / "avx2") for source in INSTRUCTIONS]
    return link([*command, "-fsanitize=fuzzer"], objects, folder / "fuzzer")


def replayer(folder):
    """With gcc and replay.c, and the portable instructions alone."""
    command = ["gcc", *FLAGS, "-O0", "-g1", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
    main = ["replay", "allocator", "schedule"]
    objects = [compile_one(command, source, folder) for source in sources(main)]
    alias = "-Wl,--defsym=gt_isa_table_avx2=gt_isa_table_portable"
    wrapped = ["malloc", "calloc", "realloc", "aligned_alloc", "free", "mmap", "munmap"]
    wrapped += ["gt_parallel_run", "gt_cta_start"]
    return link(command, [*objects, alias], folder / "replay", wrapped)
