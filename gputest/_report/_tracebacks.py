"""Takes gputest's own frames out of an error's traceback."""

import sysconfig
from types import TracebackType
from typing import TypeVar

from gputest._compile._sources import PACKAGE

_E = TypeVar("_E", bound=BaseException)


def _is_pythons(file: str) -> bool:
    return file.startswith((sysconfig.get_path("stdlib"), "<frozen ")) and "-packages" not in file


def users_part(traceback: TracebackType | None) -> TracebackType | None:
    """Also leaves out the standard library's frames that ours called."""
    kept, is_ours = [], False
    while traceback:
        file = traceback.tb_frame.f_code.co_filename
        is_ours = file.startswith(PACKAGE) or (is_ours and _is_pythons(file))
        kept += [] if is_ours else [traceback]
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def trim(error: _E) -> _E:
    """Also hides a chained error whose traceback has none of the user's frames."""
    earlier = error.__cause__ or error.__context__
    if earlier and not users_part(earlier.__traceback__):
        error.__cause__ = None
    return error.with_traceback(users_part(error.__traceback__) or error.__traceback__)
