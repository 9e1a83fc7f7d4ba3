"""Why a build failed, as csrc/compile/diagnostics.c reads it from the compiler's log."""

from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from gputest._errors import CompileError

_T = TypeVar("_T")


class Outcome(Enum):
    """As gt_compile_outcome in csrc/compile/diagnostics.h, which describes each."""

    SOURCE_ERROR = 0
    WRONG_EXECUTION_SPACE = auto()
    UNKNOWN_NAME = auto()
    PRIVATE_MEMBER = auto()
    NO_SINGLE_OVERLOAD = auto()
    NOT_CALLABLE = auto()


class CompileFailure(NamedTuple):
    """A gt_compile_failure and its log. Its texts are to be quoted, never searched."""

    outcome: Outcome
    starts_at_name: bool
    message: str
    first_line: str = ""
    identifier: str = ""
    overloads: tuple[str, ...] = ()
    log: str = ""
    user_log: str = ""
    undefined: str = ""  # the mangled symbols that a link lacked, with spaces between them
    source: int = -1  # the index of the one that did not compile

    def with_note(self, note: str) -> "CompileFailure":
        return self._replace(log=f"{self.log}\n{note}", user_log=f"{self.user_log}\n{note}")

    def user_error(self) -> CompileError:
        """The compiler's log, without its notes on gputest's generated code."""
        return CompileError(self.user_log.rstrip())


def from_fields(outcome: int, fields: dict[str, Any]) -> CompileFailure:
    """The core calls this to make the result of a failed build."""
    return CompileFailure(Outcome(outcome), **fields)


def require(result: _T | CompileFailure) -> _T:
    """Raises the compiler's whole log if the build failed."""
    if isinstance(result, CompileFailure):
        raise CompileError(result.log)
    return result
