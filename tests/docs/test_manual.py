"""Runs the manual's examples, a page at a time, in a folder of their own.

a block after "`name`:"   is written to that file
python                    is run, and must raise the error in the next block, if that shows one
sh, yaml                  its pytest and gputest commands are run, and print the next block, if any
text                      holds signatures
"""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gputest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```\n(?:\n```\n(.*?)^```\n)?", re.M | re.S)
IMPORTS = BLOCK.findall((ROOT / "docs/first-steps.md").read_text())[-1][2]


def run_python(code, shown, names):
    if not shown.startswith("gputest."):
        return exec(code, names)
    with pytest.raises(gputest.Error) as caught:
        exec(code, names)
    message = str(caught.value).replace(f"{Path.cwd()}/", "")
    assert f"gputest.{caught.typename}: {message}\n" == shown


def run_commands(text, shown):
    """The gallery's are run with the rest of the tests."""
    for command in re.findall(r"^(?: +- run: )?((?:pytest|gputest) (?!kernels).*)", text, re.M):
        words = shlex.split(command.replace("-n auto", "-n 2"))
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert " ".join(shown.split()) in " ".join(done.stdout.split())


def check_signatures(text):
    for name, parameters in re.findall(r"^(\w+)(\(.*?\))$", text, re.M | re.S):
        documented = inspect.signature(eval(f"lambda {' '.join(parameters[1:-1].split())}: 0"))
        real = inspect.signature(getattr(gputest, name)).parameters.values()
        assert [p.replace(annotation=p.empty) for p in real] == [*documented.parameters.values()]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.stem
)
def test_the_examples(backend, page, tmp_path, monkeypatch, request):
    if page.name == "host.md":  # it builds Thrust
        request.getfixturevalue("thorough")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    if page.name == "README.md":
        shutil.copytree(ROOT / "kernels", "kernels")
    names = {}
    exec(IMPORTS, names)
    for file, language, text, shown in BLOCK.findall(page.read_text()):
        if file and Path(file).exists():  # the README quotes the gallery
            assert text.rpartition("\n\n\n")[2] in Path(file).read_text()
        if file:
            Path(file).write_text(text)
        elif language == "python":
            run_python(text, shown, names)
        elif language == "text":
            check_signatures(text)
        else:
            assert language in ("", "sh", "yaml")
            run_commands(text if language else "", shown)


def test_every_name_is_in_the_list():
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text())
    assert set(listed) - {"gputest", "__device__"} == set(gputest.__all__)


def test_every_link_leads_somewhere():
    prose = {page: BLOCK.sub("", page.read_text()) for page in PAGES}
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\((?!http)([\w./#-]+)\)", prose[p])]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {link}"
        heads = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        anchors = [re.sub(r"[^\w -]", "", head).replace(" ", "-").lower() for head in heads]
        assert anchor in anchors, f"{page.name}: {link}"
