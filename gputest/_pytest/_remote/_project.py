"""Where a worker has its copy of the project, and how pytest is started there."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import execnet
import pytest

from gputest import _project_files
from gputest._pytest._remote import _gateways, _paths

# The others describe a machine, as GPUTEST_CACHE_DIR and GPUTEST_CPU_THREADS do.
_VARIABLES = (
    "GPUTEST_BACKEND",
    "GPUTEST_DEVICE",
    "GPUTEST_CHECKS",
    "GPUTEST_TIMEOUT",
    "GPUTEST_SCHEDULE",
    "GPUTEST_COMPILE_COMMANDS",
    "GPUTEST_COMPILE_TIMEOUT",
    "COVERAGE_RCFILE",
)


def files_using_gputest(root: Path) -> Iterator[str]:
    """The controller collects no tests, so only their text can show that they use gputest."""
    for path in _project_files.find(str(root), (".py",)):
        with suppress(OSError):
            if b"gputest" in Path(path).read_bytes():
                yield path


def copies_by_rsync(config: pytest.Config, roots: list[Path], base: str) -> _paths.Folders:
    """xdist puts each root directly in the worker's folder, `base`."""
    copies = {str(root): os.path.join(base, root.name) for root in roots}
    project = config.rootpath.resolve()
    return copies if _paths.translate(project, copies) else copies | {str(project): base}


def is_its_own_copy(root: Path, gateway: execnet.Gateway, base: str) -> bool:
    """It can be on a shared file system, where copying would delete hidden files such as .git."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=root, prefix=".gputest-") as marker:
        path = os.path.join(base, root.name, os.path.basename(marker.name))
        return _gateways.has_any(gateway, [path])
    return False


def _possible_checkouts(config: pytest.Config, base: Path) -> Iterator[_paths.Folders]:
    project, start = config.rootpath.resolve(), config.invocation_params.dir
    below = start.relative_to(project).parts if project in start.parents else ()
    if below and base.parts[-len(below) :] == below:
        yield {str(project): str(base.parents[len(below) - 1])}
    yield {str(project): str(base)}
    yield {str(start): str(base)}
    yield {str(project): str(project), str(start): str(start)}  # a shared file system


def find_checkout(
    config: pytest.Config, gateway: execnet.Gateway, where: _gateways.Location, known: list[Path]
) -> _paths.Folders:
    """The copy that has one of the `known` files of the project."""
    for copies in _possible_checkouts(config, Path(where.folder)):
        paths = [there for path in known if (there := _paths.translate(path, copies))]
        if not known or _gateways.has_any(gateway, paths):
            return copies
    raise pytest.UsageError(
        f"worker {gateway.id} on {where.host} has no copy of {known[0]} in {where.folder}. Give it "
        "a checkout with //chdir=FOLDER, or copy the project there with --rsyncdir"
    )


def environment(
    config: pytest.Config,
    spec: execnet.XSpec,
    copies: _paths.Folders,
    start: str,
    overrides: list[str],
) -> dict[str, str]:
    """The variables for a worker that starts in `start`. PYTEST_ADDOPTS has all its arguments."""

    def translated(word: str) -> str:
        return _paths.translate_argument(word, copies, config.invocation_params.dir, start)

    added = str(spec.env.get("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", "")))
    words = [translated(str(w)) for w in (*shlex.split(added), *config.invocation_params.args)]
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = overrides
    names = (name for name in _VARIABLES if os.environ.get(name) and name not in spec.env)
    variables = {name: translated(os.environ[name]) for name in names}
    return variables | {"PYTEST_ADDOPTS": shlex.join(words)}
