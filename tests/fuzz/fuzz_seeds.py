"""Makes each target's seeds from the project's own kernels.

    python tests/fuzz/fuzz_seeds.py FOLDER [STRIDE]

It takes every STRIDE'th known bug and form of an instruction. What the compilers made is read
from a cache of its own, so this needs a process of its own.
"""

import os
import random
import re
import struct
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import gputest

HERE = Path(__file__).parent
TESTS = HERE.parent
sys.path += [str(TESTS / "check"), str(TESTS / "sim/isa")]

PTX, DEBUG_PTX, DEPENDENCY, LIBRARY, CALLABLE = 1, 2, 3, 6, 7  # of gt_part_kind
CALLABLE_HEADER = struct.pack("IHH", 0, 1, 1).decode()  # a listed function in C
HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
SECTIONS = (".debug_info", ".debug_abbrev", ".debug_str")

# As integers and as floats of each width: zeros, ones, extremes, infinities and NaNs.
EDGES = [0, 1, 31, 32, 64, 255, 0x7C008000, 0x3F800000, 0x7F800000, 0xCF000001, 2**31 - 1]
EDGES += [2**31, 2**31, 2**63, 2**63, 2**64 - 1, 2**64 - 1, 2**63 - 1, 0x7FF << 52, 0xC3F << 52]
OPENING = """.entry k(.param .u64 out) {
.reg .b32 %r<1>;
.reg .b64 %rd<3>;
.shared .align 16 .b8 s[64];
.local .align 16 .b8 l[16];
mov.u32 %r0, %tid.x;
mov.u64 %rd0, edges;
mad.wide.u32 %rd0, %r0, 8, %rd0;
ld.param.u64 %rd1, [out];
"""


def artifacts(action):
    """What the builds that it causes leave in the cache, by size, as lists of (kind, bytes)."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GPUTEST_CACHE_DIR"] = cache
        action()
        entries = [path.read_bytes()[:-16] for path in Path(cache, "builds").glob("?" * 32)]
    return [list(parts_of(entry)) for entry in sorted(entries, key=len)]


def parts_of(artifact):
    while artifact:
        kind, size = struct.unpack_from("QQ", artifact)
        yield kind, artifact[16 : 16 + size]
        artifact = artifact[17 + size :]


def compact(ptx):
    """Without comments, an unused printf or the sections that nothing reads."""
    text = ptx.decode()
    if not re.search(r"\bvprintf,", text):
        names = r"(?:vprintf|gputest_(?:detail|is_one_of|read_conversion))"
        text = re.sub(rf"(?ms)^[.\w ]*\.func[^\n]*{names}[^{{;]*(?:;|\{{.*?^\}})", "", text)
    text = re.sub(r"//.*|\.section\s+\.debug_(?!info|abbrev|str)\w+\s*\{[^}]*\}", "", text)
    text = re.sub(r"\s*\n\s*", "\n", re.sub(r"[ \t]+", " ", text)).lstrip()
    return re.sub(r"(?m)(^\.b8 [\d, ]+\n){2,16}", lambda m: m[0].replace("\n.b8 ", ","), text)


def builds(source, **options):
    """The optimised PTX and the -G PTX."""
    parts = dict(artifacts(lambda: gputest.compile(source, **options))[0])
    return compact(parts[PTX]), compact(parts[DEBUG_PTX])


def without_sections(ptx):
    return re.sub(r"\.section[^}]*\}", "", ptx)


def elf(sections):
    """A file with these sections and no more. They are {name: bytes}."""
    names = b"\0" + b"".join(name.encode() + b"\0" for name in [*sections, ".shstrtab"])
    sections = sections | {".shstrtab": names}
    table, offset = bytes(64), 64 + 64 * (len(sections) + 1)
    for name, content in sections.items():
        kind = 2 if name == ".symtab" else 1
        where = names.index(name.encode() + b"\0")
        table += struct.pack("IIQQQQIIQQ", where, kind, 0, 0, offset, len(content), 3, 0, 1, 0)
        offset += len(content)
    count = len(sections) + 1
    head = struct.pack(
        "16sHHIQQQI6H", b"\x7fELF", 3, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, count, count - 1
    )
    return head + table + b"".join(sections.values())


def sections_of(library):
    (start,), (count, names) = (
        struct.unpack_from("Q", library, 40),
        struct.unpack_from("HH", library, 60),
    )
    rows = [struct.unpack_from("IIQQQQ", library, start + 64 * i) for i in range(count)]
    found = {
        library[rows[names][4] + name :].partition(b"\0")[0].decode(): library[
            offset : offset + size
        ]
        for name, _, _, _, offset, size in rows
    }
    return {name: found[name] for name in SECTIONS} | {".symtab": found[".symtab"][-96:]}


def assembled(ptx):
    """A -G text's sections as bytes, which mutate more cheaply."""
    sections, labels = {}, {}
    for name in reversed(SECTIONS):
        found, content = re.search(rf"\.section {name}\s*\{{([^}}]*)", ptx), b""
        for line in found[1].split("\n") if found else []:
            if line.endswith(":"):
                labels[line[:-1]] = len(content)
            elif values := re.match(r"\.b(\d+) (.*)", line):
                for value in values[2].split(","):
                    number = int(value) if value.strip().isdigit() else labels.get(value, 0)
                    content += number.to_bytes(int(values[1]) // 8, "little")
        sections[name] = content
    return elf(sections)


def setting(blocks=2, threads=(40, 1), shared=0, elements=64, runners=1, ticks=3):
    return f"// {blocks} {threads[0]} {threads[1]} {shared} {elements} {runners} {ticks}\n"


def known_bugs(stride):
    """Each case, and the input that runs it as tests/check does."""
    from bug_cases import CASES

    for i, case in enumerate(CASES[::stride]):
        grid, block = case.shape
        if "#include" in case.source or len(grid) > 1 or len(block) > 2 or case.x.size > 4096:
            continue
        optimised, debug = builds(case.source, defines={"FIXED": 0}, name=case.file)
        first = setting(grid[0], (*block, 1), case.shared, case.x.size, 1 + i % 2, 99)
        yield case, first, optimised, debug


def with_stems(block):
    """Names its registers as the compiler would, so that its lines suit other seeds."""
    stems = {"pred": "%p", "b8": "%rc", "b16": "%rs", "b32": "%r", "b64": "%rd"}
    declared = re.findall(r"\.reg \.(\w+) ([\w, ]+);", block)
    kinds = {name: kind for kind, names in declared for name in names.split(", ")}
    names = {name: f"{stems.get(kind, '%x')}{i}" for i, (name, kind) in enumerate(kinds.items(), 3)}
    return re.sub(r"(?<![.%\w])\w+", lambda word: names.get(word[0], word[0]), block)


def instructions(stride):
    """Kernels of a few forms each. A thread's operands are neighbours in a list of edge values."""
    import ptx_harness
    from ptx_recording import FAMILIES

    forms = [form for family in FAMILIES.values() for form in family][::stride]
    for first in range(0, len(forms), 10):
        edges = ", ".join(map(hex, random.Random(first).choices(EDGES, k=44)))
        text = f"{HEADER}.global .align 16 .b64 edges[] = {{{edges}}};\n{OPENING}"
        for form in forms[first : first + 10]:
            body = ptx_harness.statement(form, 0, 1).split('"')[1]
            body = re.sub(r"%%|%(\d)", lambda m: f"%rd{m[1]}" if m[1] else "%", body)
            base = {"shared": "s", "local": "l"}.get(form.memory, "%rd1")
            body = with_stems(body)
            text += f"mov.u64 %rd2, {base};\n" + body.replace("; ", ";\n") + "\n"
        yield text + "}\n"


def make(stride):
    seeds, chance = defaultdict(dict), random.Random(0)
    for case, first, optimised, debug in known_bugs(stride):
        name = f"{case.file[:-3]}-{case.name}"
        seeds["known_bugs"][name] = f"{first}{optimised}\f{debug}"
        blocks, threads = min(case.shape[0][0], 3), (min(case.shape[1][0], 72), 1)
        small = setting(
            blocks,
            threads,
            case.shared,
            64 + chance.randrange(2),
            chance.choice([1, 1, 2]),
            chance.choice([2, 3]),
        )
        seeds["interpreter"][name] = small + chance.choice([optimised, without_sections(debug)])
        if len(seeds["ptx"]) < 24:
            seeds["ptx"][name] = without_sections(chance.choice([optimised, debug]))
    for i, text in enumerate(instructions(stride)):
        seeds["interpreter"][f"forms-{i}"] = setting(1, shared=i % 3) + text
        if stride == 1:
            seeds["interpreter"][f"forms-{i}-avx2"] = setting(1, shared=i % 3, ticks=2) + text

    for i, source in enumerate(
        re.split(r"(?m)^////.*\n", (HERE / "sources/kernels.cu").read_text())[1:]
    ):
        name = f"seeds-{i}"
        (parts,) = artifacts(lambda source=source: gputest.compile(source, name="k.cu"))
        optimised, debug = (compact(dict(parts)[kind]) for kind in (PTX, DEBUG_PTX))
        seeds["ptx"] |= {name: optimised, f"{name}-G": without_sections(debug)}
        seeds["debug"] |= {name: debug, f"{name}-elf": assembled(debug)}
        seeds["interpreter"][name] = setting(2 + i % 2, shared=65, ticks=2 + i % 2) + debug
        seeds["interpreter"][f"{name}-both"] = f"{setting(runners=2)}{optimised}\f{debug}"
        seeds["names"] |= {symbol[:80]: symbol for symbol in re.findall(r"\b_Z\w+", debug)}
        seeds["names"][name] = '# 1 "k.cu"\n' + source
        warning = '/folded.cu(5): warning #549-D: variable "sum" is used before its value is set'
        seeds["cache"][name] = f"P1{optimised}\f2{debug}\f3\f5{warning}\f7{CALLABLE_HEADER}lerp"
        few = [(PTX, optimised.encode()), *[part for part in parts if part[0] == DEPENDENCY][:1]]
        artifact = b"".join(struct.pack("QQ", k, len(part)) + part + b"\0" for k, part in few)
        seeds["cache"] |= {f"{name}-artifact": b"A" + artifact, f"{name}-entry": b"E" + artifact}

    plain = (HERE / "sources/functions.h").read_text()
    module = gputest.compile(f"#define PLAIN __device__\n{plain}", name="k.cu")
    debug = compact(dict(artifacts(lambda: module.function("lerp"))[-1])[DEBUG_PTX])
    seeds["debug"] |= {"function": debug, "function-elf": assembled(debug)}
    for name in ("k.c", "k.cpp")[: 2 if stride == 1 else 1]:
        source = f"#define PLAIN\n{plain}"
        made = artifacts(lambda s=source, n=name: gputest.compile(s, name=n).host("lerp"))
        library = elf(sections_of(next(dict(p)[LIBRARY] for p in made if CALLABLE in dict(p))))
        seeds["debug"][name] = library
        seeds["cache"][name] = f"P7{CALLABLE_HEADER}lerp\f8k.c\f6".encode() + library.replace(
            b"\f", b"\v"
        )

    for path in ("kernels/gemm/tiles.cuh", "gputest/include/device/console_printf.cuh"):
        text = (TESTS.parent / path).read_text()[:1500]
        seeds["names"] |= {Path(path).name: text, f"{Path(path).stem}-utf16": text.encode("utf-16")}
    for kind in range(17):
        types = bytes([kind, chance.choice([kind, 11, 12])])
        seeds["compare"][str(kind)] = types + chance.randbytes(14) + bytes(8) + chance.randbytes(56)
    return seeds


def main(folder, stride="1"):
    with gputest.config(backend="cpu"):
        seeds = make(int(stride))
    for target, named in seeds.items():
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for name, seed in named.items():
            Path(folder, target, name).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    lines = {line for seed in seeds["interpreter"].values() for line in seed.split("\n")}
    by_shape = {re.sub(r"\d+", "", line): line for line in sorted(lines) if len(line) < 100}
    Path(folder, "donor").write_text("\n".join(by_shape.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
