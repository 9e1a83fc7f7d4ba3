"""Runs the manual's examples, a page at a time, in a folder of their own.

A block whose first line is a comment that holds only a file's name is written to that file. A block
with no language is the output of the block just before it. The others go by their language:

cuda       continues the file before it
python     is run. It must give the report that follows it, or none if none does
diff       fixes the report before it. All the fixes to a file are applied together, to save builds,
           and its examples must then run cleanly
sh, yaml   its pytest, gputest and cmake commands are run, and must print the output that follows
text       holds signatures
ipython    is run by test_notebook.py
"""

import importlib.util
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from support import googletest

import gputest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
USER_PAGES = [page for page in PAGES if page.name != "internals.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```\n(.*?)^```\n)?", re.M | re.S)
FILE_NAME = re.compile(r"(?://|#) (\w+\.\w+)\n")
BUGS = ("gputest.KernelError", "gputest.LeakWarning")
GPU_EXAMPLE = "```cuda\n// increment.cu\n"
TRITON_SECTION = "\n## Triton\n"
TORCH_SECTION = "\n## PyTorch extensions\n"
GPUS_ERROR = "CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access was encountered"
DOUBLES_ERROR = "CUDA_ERROR: from the double"
VARYING = re.compile(r"0x[0-9a-f]{10,}|gputest-mismatch-\w+")  # host addresses, and new folders


def blocks_of(name):
    return BLOCK.findall((ROOT / name).read_text())


IMPORTS = next(text for _, text, _ in blocks_of("docs/first-steps.md") if "import Each" in text)


def run_module(*words):
    return subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)


def report_of_code(code, names):
    with warnings.catch_warnings(action="error"):
        try:
            exec(code, names)
        except (gputest.Error, gputest.LeakWarning) as error:
            return f"gputest.{type(error).__name__}: {error}\n"
    return ""


def report_of_test_file(file):
    done = run_module("pytest", file)
    report = "".join(re.findall(r"^E {7}(.*\n)", done.stdout, re.M))
    assert done.returncode == (1 if report else 0), done.stdout + done.stderr
    return report


def check_report(report, shown, backend):
    report = report.replace(f"{Path.cwd()}/", "").replace(DOUBLES_ERROR, GPUS_ERROR)
    if backend == "cuda" and shown.startswith("gputest.KernelError") and GPUS_ERROR not in shown:
        # The manual shows the cpu backend's reports. A GPU must agree on the kind and the kernel.
        assert report.split(":")[:2] == shown.split(":")[:2]
    elif shown.startswith("...\n"):
        assert VARYING.sub("", report).endswith(VARYING.sub("", shown.removeprefix("...")))
    else:
        assert VARYING.sub("", report) == VARYING.sub("", shown)


def apply_diff(diff, file, code):
    """The diff must fit one place, in the file or else in the code. Returns the new code."""
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    source = file.read_text()
    assert source.count(old) + code.count(old) == 1, diff
    file.write_text(source.replace(old, new))
    return code.replace(old, new)


def run_commands(text, shown):
    """The gallery's are run with the rest of the tests."""
    for command in re.findall(r"^cmake .*", text, re.M):
        if not (shutil.which("cmake") and shutil.which("nvcc")):
            pytest.skip("it needs cmake and nvcc on PATH")
        subprocess.run(shlex.split(command), check=True)
    for command in re.findall(r"^(?: +- run: )?((?:pytest|gputest) (?!kernels).*)", text, re.M):
        done = run_module(*shlex.split(command.replace("-n auto", "-n 2"), comments=True))
        assert done.returncode == 0, done.stdout + done.stderr
        assert " ".join(shown.split()) in " ".join(done.stdout.split())


def check_signatures(text):
    for name, parameters in re.findall(r"^(\w+)(\(.*?\))$", text, re.M | re.S):
        documented = inspect.signature(eval(f"lambda {' '.join(parameters[1:-1].split())}: 0"))
        real = inspect.signature(getattr(gputest, name)).parameters.values()
        assert [p.replace(annotation=p.empty) for p in real] == [*documented.parameters.values()]


def run_examples(blocks, names, backend):
    """Runs the blocks about one CUDA file, or those that come before the first file."""
    source, codes, diffs = None, [], []
    for language, text, shown in blocks:
        named = FILE_NAME.match(text)
        if language == "cuda":
            if named:
                source = Path(named[1])
                source.write_text("".join(text for kind, text, _ in blocks if kind == "cuda"))
        elif named:
            Path(named[1]).write_text(text)
            if shown:
                check_report(report_of_test_file(named[1]), shown, backend)
        elif language == "python":
            check_report(report_of_code(text, names), shown, backend)
            codes += [text] if shown.startswith(BUGS) else []
        elif language == "diff":
            diffs.append(text)
        elif language == "text":
            check_signatures(text)
        elif language in ("sh", "yaml"):
            run_commands(text, shown)
        else:
            assert language in ("", "ipython")
    assert len(diffs) == len(codes), "each bug has a fix"
    fixed = [apply_diff(diff, source, code) for diff, code in zip(diffs, codes, strict=True)]
    assert [report_of_code(code, names) for code in fixed] == [""] * len(fixed)


def run_page(text, backend):
    names = {}
    exec(IMPORTS, names)
    for part in re.split(r"^(?=```cuda\n// \w+\.cu\n)", text, flags=re.M):
        run_examples(BLOCK.findall(part), names, backend)


@pytest.fixture
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


@pytest.mark.usefixtures("_own_folder")
@pytest.mark.parametrize("page", USER_PAGES, ids=lambda page: page.stem)
def test_the_examples(backend, page, request):
    if page.name == "host.md":  # it builds Thrust
        request.getfixturevalue("thorough")
    if page.name == "googletest.md":
        googletest.archive("gtest")
    if page.name == "README.md":
        shutil.copytree(ROOT / "kernels", "kernels")
    ends = "|".join(map(re.escape, (GPU_EXAMPLE, TRITON_SECTION, TORCH_SECTION)))
    run_page(re.split(ends, page.read_text())[0], backend)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.usefixtures("_own_folder")
def test_the_pytorch_example(backend):
    run_page((ROOT / "docs/projects.md").read_text().partition(TORCH_SECTION)[2], backend)


@pytest.mark.usefixtures("_own_folder")
def test_the_gpus_report(cuda):
    """The driver double can run this kernel, as tests/support/kernels.cu has one like it."""
    text = (ROOT / "docs/checks.md").read_text()
    run_page(text[text.index(GPU_EXAMPLE) :], "cuda")


@pytest.mark.usefixtures("_own_folder")
def test_the_readmes_race_is_fixed_as_its_report_says(cpu):
    (_, kernel, _), (_, test, shown) = blocks_of("README.md")[:2]
    assert shown.startswith("gputest.KernelError: race")
    assert shown in "".join((ROOT / "README.md").read_text().splitlines(keepends=True)[:40])
    read = "  x[threadIdx.x] = s["
    Path("reverse.cu").write_text(kernel.replace(read, f"  __syncthreads();\n{read}"))
    Path("test_reverse.py").write_text(test)
    assert report_of_test_file("test_reverse.py") == ""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
@pytest.mark.usefixtures("_own_folder")
def test_the_triton_example_and_its_fix(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton-cache"))
    text = (ROOT / "docs/ptx.md").read_text().partition(TRITON_SECTION)[2]
    ((_, code, shown),), test = BLOCK.findall(text), Path("test_matmul.py")
    test.write_text(code)
    layout = re.compile(r"\(\d+ times\)|thread \(\d+")  # these vary with Triton's version
    check_report(layout.sub("", report_of_test_file(test.name)), layout.sub("", shown), "cpu")
    mask = re.search(r"lacks `(.*?)`", text)[1]
    test.write_text(code.replace("n + columns)", f"n + columns, {mask})"))
    assert report_of_test_file(test.name) == ""


def test_every_kind_of_finding_has_an_example():
    checks, host = ((ROOT / f"docs/{name}.md").read_text() for name in ("checks", "host-checks"))
    listed = set(re.findall(r"^\| \[`([\w-]+)`\]", checks, re.M))
    assert len(listed) == 12
    assert listed == set(re.findall(r"^gputest\.KernelError: ([\w-]+) in", checks + host, re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_opens_with_a_task_and_an_example(page):
    assert re.match(r"# .+\n\n(\w.*\n)(.+\n){0,3}\n```\w", page.read_text())


def test_no_hypothesis_example_has_a_deadline():
    """On a cold cache, the first example waits for the compiler."""
    for path in [*PAGES, *ROOT.glob("kernels/*/*.py")]:
        for decorators in re.findall(r"(?:^@.*\n)+", path.read_text(), re.M):
            assert "@given" not in decorators or "deadline=None" in decorators, path


def test_every_name_is_in_the_list():
    rows = re.findall(r"^\|.*", (ROOT / "docs/api.md").read_text(), re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(gputest.__all__)


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("\n## Manual\n")[2]
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", table)) == {page.name for page in PAGES[1:]}


def check_link(origin, folder, link):
    name, _, anchor = link.partition("#")
    target = folder / name if name else origin
    assert target.exists(), f"{origin}: {link}"
    if anchor:
        heads = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.M)
        anchors = [re.sub(r"[^\w -]", "", head).replace(" ", "-").lower() for head in heads]
        assert anchor in anchors, f"{origin}: {link}"


def test_every_link_leads_somewhere():
    prose = {page: re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text())) for page in PAGES}
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\((?!http)([^)\s]+)\)", prose[p])]
    assert links
    for page, link in links:
        check_link(page, page.parent, link)


def test_every_page_that_the_code_names_exists():
    for folder in "csrc", "gputest", "kernels", "tests":
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".c", ".h", ".cpp", ".cu", ".cuh", ".py"):
                for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("latin-1")):
                    check_link(path, ROOT, link)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_path_exists(page):
    text = page.read_text()
    paths = re.findall(r"(?<![\w/])(?:csrc|gputest|kernels|tests)/[\w/.]*\w", text)
    programs = [f"tests/{name}/__main__.py" for name in re.findall(r"-m tests\.(\w+)", text)]
    assert [path for path in paths + programs if not (ROOT / path).exists()] == []
