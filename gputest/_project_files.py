"""Lists a project's own files, without the environments and toolkits installed inside it."""

import os
from collections.abc import Iterator


def _is_installation(folder: str) -> bool:
    name = os.path.basename(folder)
    markers = (os.path.join(folder, marker) for marker in ("pyvenv.cfg", "conda-meta", "bin/nvcc"))
    return name.startswith(".") or name.endswith("-packages") or any(map(os.path.exists, markers))


def find(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not _is_installation(f"{folder}/{name}")]
        paths = (os.path.join(folder, name) for name in files if name.endswith(suffixes))
        yield from filter(os.path.isfile, paths)
