"""Runs a module as a GoogleTest program: to list its cases, or for the verdict on one."""

import copy
import io
import os
import re
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from gputest import _core, _settings
from gputest._compile import _wrappers
from gputest._errors import ArgumentError, CompileError, Error, LeakWarning
from gputest._googletest import _report
from gputest._launch import _host
from gputest._module import Module

# The variables that choose which cases run, how often, or where their results go. Any other whose
# name starts with GTEST_ is harmless, or is the project's own.
_HIDDEN_VARIABLES = (
    "GTEST_BREAK_ON_FAILURE",
    "GTEST_FILTER",
    "GTEST_FLAGFILE",
    "GTEST_REPEAT",
    "GTEST_SHARD_INDEX",
    "GTEST_SHARD_STATUS_FILE",
    "GTEST_STREAM_RESULT_TO",
    "GTEST_THROW_ON_FAILURE",
    "GTEST_TOTAL_SHARDS",
    "TESTBRIDGE_TEST_ONLY",
    "TEST_PREMATURE_EXIT_FILE",
)
_OWN_FLAGS = re.compile(r"--gtest[_-](filter|flagfile|list[_-]tests|output|repeat)\b")
_LINES_SHOWN = 20

# The report may lack the words of a failure or a skip outside the case, as in SetUpTestSuite. They
# are then quoted from the output, which never decides a verdict.
_PRINTED_FAILURE = re.compile(r"^(.+): Failure\n((?:(?!\[|.+: Failure$).+\n)*)", re.MULTILINE)
_PRINTED_SKIP = re.compile(r": Skipped\n([^[\n].*)")


class Verdict(NamedTuple):
    """The case has passed if it has neither."""

    failure: str = ""
    skip: str = ""


class _Run(NamedTuple):
    result: _host.MainResult
    cases: list[_report.Case] | None
    has_failed: bool  # RUN_ALL_TESTS said so
    leaks: list[warnings.WarningMessage]


def printable(text: str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")


def _failures(cases: list[_report.Case] | None) -> str:
    """Each as `file:line: text`, which is the form that editors follow."""
    texts = []
    for case in cases or ():
        texts += [failure.strip().replace("\n", ": ", 1) for failure in case.failures]
        texts += [f"where {case.parameters}"] if case.failures and case.parameters else []
    return printable("\n\n".join(text.removeprefix("unknown file: ") for text in texts))


def _skip_reason(skip: str) -> str:
    location, _, message = skip.strip().partition("\n")
    return printable(message or f"GTEST_SKIP at {location}")


def _filter(name: str, listed: list[str]) -> str:
    """A filter cannot quote its own punctuation, so it excludes the others that "?" lets in."""

    def pattern(text: str) -> str:
        return re.sub("[-:*]", "?", text)

    def matches(own: str, text: str) -> bool:
        return len(own) == len(text) and all(a in (b, "?") for a, b in zip(own, text, strict=True))

    own = pattern(name)
    others = [pattern(each) for each in listed if "?" in own and matches(own, each)]
    return f"{own}-{':'.join(each for each in others if not matches(each, name))}".removesuffix("-")


class Program:
    def __init__(self, module: Module, arguments: tuple[object, ...]) -> None:
        for argument in arguments:
            if flag := _OWN_FLAGS.match(str(argument)):
                raise ArgumentError(
                    f"gtest cannot be given {flag[0]}, as pytest decides what runs. Choose cases "
                    "with -k, and get a report with --junitxml"
                )
        self.module = module
        self._arguments = arguments

    def _call_main(self, label: str, flags: tuple[str, ...]) -> _host.MainResult:
        """Errors name `label` in place of main. The module's device variables are not touched."""
        compiled = self.module._compiled_for(_settings.current())
        session = compiled.device.session()
        _wrappers.host(compiled, "main")  # so that the copy shares the build
        fresh = copy.copy(compiled)
        fresh.variables = _core.create_module(session)
        name = Path(self.module._labels[0]).stem
        return _host.run_main(fresh, name, (*self._arguments, *flags), printable(label))

    def _run(self, label: str, flag: str) -> _Run:
        """`flag` lists the cases or chooses one. It is given in the environment too, for
        include/wrappers/googletest_entry.cpp, since main may not pass its arguments on."""
        with (
            tempfile.TemporaryDirectory(prefix="gputest-") as folder,
            pytest.MonkeyPatch.context() as environment,
        ):
            report = Path(folder, "report.xml")
            for name in _HIDDEN_VARIABLES:
                environment.delenv(name, raising=False)
            environment.setenv("GTEST_OUTPUT", f"xml:{report}")
            environment.setenv("GPUTEST_GTEST_FLAG", flag)
            environment.setenv("GPUTEST_GTEST_REPORT", str(report))
            try:
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always", LeakWarning)
                    result = self._call_main(label, (flag, f"--gtest_output=xml:{report}"))
            except Error as error:
                if failures := _failures(_report.read(report)):
                    error.add_note(f"\nGoogleTest reported:\n{failures}")
                raise
            for other in (each for each in caught if each.category is not LeakWarning):
                warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
            leaks = [each for each in caught if each.category is LeakWarning]
            cases = _report.read(report)
            if cases is not None:  # main may have called RUN_ALL_TESTS more than once
                for earlier in sorted(Path(folder).glob(f"{report.name}.[0-9]*"), reverse=True):
                    cases[:0] = _report.read(earlier) or []
            return _Run(result, cases, Path(f"{report}.failed").exists(), leaks)

    def list_cases(self) -> list[str]:
        """On the current backend. It is never empty."""
        sources = ", ".join(self.module._labels)
        try:
            with redirect_stdout(io.StringIO()):
                run = self._run("main", "--gtest_list_tests")
        except Error as error:
            error.add_note(f"This was while listing the GoogleTest cases of {sources}")
            raise
        if names := [case.name for case in run.cases or () if case.name]:
            return list(dict.fromkeys(names))
        last = run.result.printed.strip().split("\n")[-_LINES_SHOWN:]
        raise CompileError(
            f"there is no GoogleTest case in {sources}: with --gtest_list_tests, its main listed "
            f"none and ended with status {run.result.returncode}"
            + "\n  ".join([". It last printed:", *last])
            * any(last)
        )

    def judge(self, name: str, listed: list[str]) -> Verdict:
        """Runs one case. A finding raises, and a leak warns unless the case has failed."""
        run = self._run(name, f"--gtest_filter={_filter(name, listed)}")
        verdict = _judge(name, run)
        for leak in () if verdict.failure else run.leaks:
            warnings.warn_explicit(leak.message, leak.category, leak.filename, leak.lineno)
        return verdict


def _judge(name: str, run: _Run) -> Verdict:
    status, shown = run.result.returncode, printable(name)
    if run.cases is None:
        return Verdict(
            f"the program ended with status {status} before {shown} had finished. Look for a call "
            "of exit(), or a main that returns without RUN_ALL_TESTS()"
        )
    if failures := _failures(run.cases):
        return Verdict(failures)
    if run.has_failed or status:
        cause = "RUN_ALL_TESTS() failed" if run.has_failed else f"main ended with status {status}"
        printed = (": ".join(each).strip() for each in _PRINTED_FAILURE.findall(run.result.printed))
        return Verdict("\n\n".join([*printed, f"{shown} itself had no failure, but {cause}"]))
    case = next((case for case in run.cases if case.name == name), None)
    if case is None:
        return Verdict(f"{shown} was listed, but did not run. A case's name must not vary")
    if case.is_disabled:
        return Verdict(skip="disabled in GoogleTest by the prefix DISABLED_")
    if case.skips:
        return Verdict(skip=_skip_reason(case.skips[0]))
    if case.skips is not None or not case.has_started:
        message = _PRINTED_SKIP.search(run.result.printed)
        return Verdict(skip=message[1] if message else "GTEST_SKIP in the suite or an environment")
    return Verdict()
