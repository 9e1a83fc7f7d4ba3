"""A worker's hooks: its reports get the controller's paths, and its artifacts are sent there."""

import os
import tempfile
import warnings
from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from gputest import _harness
from gputest._pytest._remote import _files, _paths

_REPORTED_TEXT = "longrepr", "sections", "user_properties", "wasxfail", "location"


class Worker:
    def __init__(self, config: pytest.Config, given: dict[str, Any], backends: list[str]) -> None:
        self._config = config
        self._channel = given["channel"]
        self._backends = backends
        self._wants_header = given["wants_header"]
        self._originals: _paths.Folders = given["originals"]
        self._compared: set[str] = set()
        self._counts: object = None
        self._covered: dict[str, frozenset[int]] = {}
        scratch = tempfile.TemporaryDirectory(prefix="gputest-worker-")
        config.add_cleanup(scratch.cleanup)
        self.artifacts = Path(scratch.name, "artifacts") if given["artifacts"] else None
        self._destination = {str(self.artifacts): given["artifacts"]} if self.artifacts else {}
        _harness.used_files = set()
        _harness.relocate = partial(_paths.relocate, _paths.inverse(self._originals))
        os.environ.update(
            PYTEST_ADDOPTS=given["addopts"],
            # Workers that share a folder would combine each other's data files.
            COVERAGE_FILE=os.path.join(scratch.name, ".coverage"),
            GPUTEST_XDIST_WORKERS_HERE=str(given["neighbours"] or self._channel.receive()),
        )

    def _translate(self, value: Any) -> Any:
        """A path that names no file here stays as it is, since the message may say just that."""
        if isinstance(value, str):
            value = _paths.translate_text(value, self._originals, os.path.isfile)
            return _paths.translate_text(value, self._destination, bool)
        if isinstance(value, dict):
            return {key: self._translate(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._translate, value))
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        data = yield
        return data and data | {k: self._translate(data[k]) for k in _REPORTED_TEXT if k in data}

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        warning_message.filename = self._translate(warning_message.filename)
        if isinstance(warning_message.message, Warning):
            warning_message.message.args = self._translate(warning_message.message.args)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        paths = filter(None, {self._config.inipath, *(item.path for item in session.items)})
        self._send_progress({str(path) for path in paths})
        if self._wants_header:
            from gputest._pytest import _summary

            self._channel.send(("header", _summary.header(self._backends, False)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self) -> None:
        """Sends everything ahead of the report, so that it survives this worker's death."""
        for piece in _files.take(self.artifacts) if self.artifacts else ():
            self._channel.send(("file", piece))
        self._send_progress(_harness.used_files or set())

    def _send_progress(self, used: set[str]) -> None:
        """The calls so far, the CUDA lines that ran, and digests that show a stale checkout."""
        counts = [list(counter.items()) for counter in (_harness.calls, _harness.extents)]
        covered = dict(_harness.recorder.files) if _harness.recorder else {}
        lines = self._with_originals(covered.items() - self._covered.items())
        new = used - self._compared
        digests = self._with_originals((path, _paths.digest(path)) for path in new)
        if lines or digests or counts != self._counts:
            self._channel.send(("progress", (counts, lines, digests)))
        self._counts, self._covered = counts, covered
        self._compared |= new

    def _with_originals(self, by_path: Iterable[tuple[str, object]]) -> dict[bytes, object]:
        """Keeps the project's files, by their paths on the controller."""
        return {
            os.fsencode(original): value
            for path, value in by_path
            if (original := _paths.translate(os.path.normpath(path), self._originals))
        }
