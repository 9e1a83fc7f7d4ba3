"""Makes the snapshot for a request, with the flags of a project or a package if it has any."""

from typing import TYPE_CHECKING

from gputest import _core
from gputest._compile import _packages, _sources

if TYPE_CHECKING:
    from gputest._compile._project import Project


def load(
    request: _sources.Request, database: object = None, is_required: bool = False
) -> tuple["_core.Snapshot", "Project | None"]:
    """`database` is a path, or None. Unless it `is_required`, it need not cover the sources."""
    if database is not None:
        from gputest._compile import _project

        path = _sources.database_path(database, request.folders)
        if project := _project.find(path, request, is_required):
            return project.load(), project
    options = [*_packages.torch_options(request.include_dirs), *request.options]
    sources, defines, _, _, folders = request
    snapshot = _core.load_snapshot([*sources], [*defines], options, request.headers, [*folders])
    return snapshot, None
