"""Moves the files of a worker's artifacts folder to the controller's, a piece at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path

_PIECE_BYTES = 4 << 20
_NOT_ALWAYS_SAVED = "actual.txt", "expected.txt", "mismatch.png"


def take(root: Path) -> Iterator[tuple[str, int, bytes]]:
    """Each piece, with its file's relative path and its offset. Removes the files."""
    for path in sorted(filter(Path.is_file, root.rglob("*"))):
        with path.open("rb") as file:
            for offset in range(0, path.stat().st_size, _PIECE_BYTES):
                yield str(path.relative_to(root)), offset, file.read(_PIECE_BYTES)
        path.unlink()


class Receiver:
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._root = root.resolve()
        self._warn = warn
        self._folders: set[Path] = set()

    def write(self, name: str, offset: int, piece: bytes) -> None:
        try:
            path = (self._root / name).resolve()
            if self._root not in path.parents:
                raise ValueError(f"it is outside {self._root}")
            if path.parent not in self._folders:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._folders.add(path.parent)
                for earlier in _NOT_ALWAYS_SAVED:
                    path.with_name(earlier).unlink(missing_ok=True)
            if offset == 0:
                path.unlink(missing_ok=True)  # someone may have mapped it as an array
            with path.open("ab") as file:
                file.write(piece)
        except (OSError, ValueError) as error:
            self._warn(f"could not save a worker's artifact {name!r}: {error}")
