"""The sources that `run_kernel` has loaded, kept for as long as their files stay the same."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from gputest import _core, _settings
from gputest._compile import _loading, _sources
from gputest._compile._compiled_module import CompiledModule, Entry
from gputest._compile._file_table import FileTable
from gputest._devices import Device
from gputest._errors import ArgumentError


class SourceKey(NamedTuple):
    """Only the first source is compiled. The others' folders are searched for its includes."""

    first: tuple[str, bytes | None]
    defines: tuple[_sources.Define, ...]
    options: tuple[str, ...]
    include_dirs: tuple[str, ...]
    folders: _sources.Folders
    database: str | None

    @classmethod
    def of(
        cls, items: Sequence[Any], defines: tuple[_sources.Define, ...], options: object
    ) -> "SourceKey":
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
        return cls(
            first,
            defines,
            words,
            (*include_dirs, "."),
            folders,
            _settings.current().compile_commands,
        )


class CachedSource:
    def __init__(self, key: SourceKey) -> None:
        request = _sources.Request(
            [key.first], key.defines, key.options, key.include_dirs, key.folders
        )
        self.snapshot, self.project = _loading.load(request, key.database)
        files = FileTable(self.snapshot)
        self.text, is_complete = "\n".join(files.texts), files.is_complete
        self.lacks_kernels = (
            is_complete and "__global__" not in self.text and not _core.is_ptx(self.snapshot)
        )
        self.may_use_grid = not is_complete or "grid_" in f"{self.text} {key[1:3]}"
        self._kernels: dict[tuple[Device, str], tuple[_core.Build, Entry]] = {}

    def kernel(self, compiled: CompiledModule, name: str) -> Entry:
        """`compiled.kernel(name)`, cached for as long as the build stays the same."""
        known = self._kernels.get((compiled.device, name)) if isinstance(name, str) else None
        if not known or not _core.is_same_build(known[0], compiled.base):
            known = self._kernels[compiled.device, name] = compiled.base, compiled.kernel(name)
        return known[1]


@lru_cache(maxsize=64)
def _slot(key: SourceKey) -> list[CachedSource]:
    """A list of at most one item, so that `load` can replace a stale entry of the cache."""
    return []


def load(key: SourceKey) -> CachedSource:
    slot = _slot(key)
    if not slot or key.database or not _core.is_current(slot[0].snapshot):
        slot[:] = [CachedSource(key)]
    return slot[0]
