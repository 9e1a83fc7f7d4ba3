"""The sources that `run_kernel` has loaded, kept for as long as their files stay the same."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from gputest import _core
from gputest._compile import _sources
from gputest._compile._compiled_module import Entry, Placement
from gputest._devices import Device
from gputest._errors import ArgumentError


class Recipe(NamedTuple):
    """The first source given, which may include the others by their names."""

    first: tuple[str, bytes | None]
    defines: tuple[_sources.Define, ...]
    options: tuple[str, ...]
    include_dirs: tuple[str, ...]
    folders: _sources.Folders

    @classmethod
    def of(
        cls, items: Sequence[Any], defines: tuple[_sources.Define, ...], options: object
    ) -> "Recipe":
        if not items:
            raise ArgumentError("kernel_source is an empty list: pass at least one source")
        folders, include_dirs = _sources.search_folders(), []
        first = _sources.locate(items[0], folders, "<source>")
        for item in items[1:]:
            path, text = _sources.locate(item, folders, "<source>")
            if text is not None:
                raise ArgumentError("the sources after the first must be files, for it to include")
            include_dirs.append(os.path.dirname(path))
        words = tuple(_sources.option_words(options))
        return cls(first, defines, words, (*include_dirs, "."), folders)


class Snapshot:
    def __init__(self, recipe: Recipe) -> None:
        self.program = _sources.load([recipe.first], *recipe[1:])
        self.text, is_whole = _core.program_text(self.program)
        self.lacks_kernels = is_whole and "__global__" not in self.text
        self.may_use_grid = not is_whole or "grid_" in f"{self.text} {recipe[1:3]}"
        self._kernels: dict[tuple[Device, str], tuple[_core.Build, Entry]] = {}

    def kernel(self, placement: Placement, name: str) -> Entry:
        """As `placement.kernel`, for a placement of this program."""
        known = self._kernels.get((placement.device, name)) if isinstance(name, str) else None
        if not known or not _core.is_same_build(known[0], placement.base):
            known = self._kernels[placement.device, name] = placement.base, placement.kernel(name)
        return known[1]


@lru_cache(maxsize=64)
def _shelf(recipe: Recipe) -> list[Snapshot]:
    """Holds the latest snapshot, if there has been one."""
    return []


def take(recipe: Recipe) -> Snapshot:
    shelf = _shelf(recipe)
    if not shelf or not _core.is_current(shelf[0].program):
        shelf[:] = [Snapshot(recipe)]
    return shelf[0]
