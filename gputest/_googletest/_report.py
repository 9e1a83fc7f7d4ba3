"""Reads the XML report that GoogleTest writes for --gtest_output."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class Case(NamedTuple):
    """A <testcase>. The report has one with no name for a failure outside any case."""

    name: str  # Suite.Case
    parameters: str  # its type and its value, as GoogleTest prints them
    is_disabled: bool
    has_started: bool
    failures: list[str]  # each starts with a line that has the file and the line
    skips: list[str] | None  # the same; None unless it was skipped


def _decode(text: str | None) -> str:
    return os.fsdecode((text or "").encode("latin-1"))


def _read_case(suite: ElementTree.Element, case: ElementTree.Element) -> Case:
    parameters = {"TypeParam": case.get("type_param"), "GetParam()": case.get("value_param")}
    skips = [_decode(skip.text) for skip in case.findall("skipped")]
    return Case(
        name=_decode(f"{suite.get('name')}.{case.get('name')}" if case.get("name") else ""),
        parameters=", ".join(f"{k} = {_decode(v)}" for k, v in parameters.items() if v),
        is_disabled=case.get("status") == "notrun",
        # One that never started is called completed, and only its time tells: that is still zero.
        has_started=not case.get("timestamp", "").startswith(("1969-", "1970-")),
        failures=[_decode(failure.text) for failure in case.findall("failure")],
        skips=skips if case.get("result") == "skipped" else None,
    )


def read(path: Path) -> list[Case] | None:
    """None if there is no whole report. It claims to be UTF-8, but may hold any bytes."""
    with suppress(FileNotFoundError, ElementTree.ParseError):
        root = ElementTree.fromstring(path.read_bytes().decode("latin-1"))
        return [_read_case(suite, case) for suite in root for case in suite.findall("testcase")]
    return None
