"""Leaves a failed test's arrays, and their picture, in the artifacts folder."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from gputest._errors import MismatchError

_LONGEST_NAME = 120


def folder_of(root: Path, test: str) -> Path:
    """The digest tells apart tests whose ids differ only in what a file's name cannot hold."""
    words = re.sub(r"[^\w.]+", "-", test, flags=re.ASCII)[-_LONGEST_NAME:].strip("-.")
    return root / f"{words}-{hashlib.sha256(ascii(test).encode()).hexdigest()[:6]}"


def save(error: BaseException, folder: Path, numbers: Iterator[int]) -> None:
    """Adds to the error's message where they are. A test's later mismatches are numbered."""
    if not isinstance(error, MismatchError) or error._comparison is None:
        return
    from gputest._compare import _picture, _save

    folder = folder if (number := next(numbers)) == 1 else folder / str(number)
    lines = [_save.save_both(folder, *error._comparison[:2], option="--gputest-artifacts")]
    path = folder / "mismatch.png"
    try:
        path.unlink(missing_ok=True)  # it shows an earlier failure
        if picture := _picture.draw(error):
            path.write_bytes(picture)
            lines += [f"a picture of where they differ is {path}"]
        elif error.worst:
            lines += ["for a picture of where they differ, install matplotlib"]
    except OSError as failure:
        lines += [f"could not save their picture: {failure}"]
    error.args = ("\n".join([str(error), *lines]),)
