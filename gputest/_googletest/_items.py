"""Makes one pytest item of each of a program's cases."""

import ast
from collections.abc import Callable
from types import FrameType

import pytest

from gputest import _devices, _settings
from gputest._errors import Error
from gputest._googletest._program import Program, printable
from gputest._report import _tracebacks


class _Suite:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._listed: dict[str, list[str]] = {}  # by backend, as the cases may depend on the device

    def _backend(self) -> str:
        settings = _settings.current()
        return _devices.find(
            self._program.module._backend or settings.backend, settings.device
        ).backend

    def _cases(self) -> list[str]:
        backend = self._backend()
        if backend not in self._listed:
            self._listed[backend] = self._program.list_cases()
        return self._listed[backend]

    def _list_on(self, backends: list[str]) -> list[Error]:
        errors = []
        for backend in backends:
            try:
                with _settings.config(backend=backend):
                    self._cases()
            except Error as error:
                errors.append(error)
        return errors

    def parametrize(self, metafunc: pytest.Metafunc, backends: list[str]) -> None:
        """The plugin calls this. If only one backend of two can list the cases, the other's items
        fail. With no GPU they are listed on the CPU, to fail or skip each as other tests do."""
        settings, needs_gpu = (
            _settings.current(),
            metafunc.definition.get_closest_marker("gputest_gpu"),
        )
        chosen = backends if len(backends) > 1 else [_devices.current().backend]
        errors = self._list_on(["cuda"] if needs_gpu and "cuda" in chosen else chosen)
        if errors and "cuda" in chosen and _devices.find("cuda", settings.device).hardware.problem:
            self._list_on(["cpu"])
        names = list(dict.fromkeys(name for cases in self._listed.values() for name in cases))
        if not names and needs_gpu and "cuda" not in chosen:
            names = ["*"]  # which the marker skips
        if not names:
            raise _tracebacks.trim(errors[0]) from None
        metafunc.parametrize("case", names, ids=[printable(name) for name in names])

    def run(self, case: str) -> None:
        __tracebackhide__ = True
        if case not in self._cases():
            pytest.skip(f"the program does not have this case on the {self._backend()} backend")
        failure, skip = self._program.judge(case, self._cases())
        if failure:
            pytest.fail(failure, pytrace=False)
        if skip:
            pytest.skip(skip)


def make_test(program: Program, caller: FrameType) -> Callable[..., None]:
    """The function is compiled as the caller's line, which pytest then shows as each item's place.
    If it is put in a class, its first parameter takes `self`."""
    suite = _Suite(program)
    tree = ast.parse("lambda request, case: run(case)", mode="eval")
    for node in ast.walk(tree):
        vars(node).update(
            lineno=caller.f_lineno, end_lineno=caller.f_lineno, col_offset=-1, end_col_offset=-1
        )
    names = {"run": suite.run, "__name__": caller.f_globals.get("__name__")}
    test: Callable[..., None] = eval(compile(tree, caller.f_code.co_filename, "eval"), names)
    vars(test).update(gputest_parametrize=suite.parametrize, pytestmark=[pytest.mark.gputest.mark])
    return test
