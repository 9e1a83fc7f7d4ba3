"""Gives a worker's coverage data the controller's paths, which pytest-cov does not do."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from gputest._pytest._remote import _paths


def _running() -> Any:
    return sys.modules["coverage"].Coverage.current() if "coverage" in sys.modules else None


def config_file() -> Path | None:
    running = _running()
    return Path(running.config.config_file) if running and running.config.config_file else None


def save(serialized: bytes, originals: _paths.Folders) -> None:
    """Writes a data file beside the controller's own, where pytest-cov will combine it."""
    from coverage import CoverageData

    saved = CoverageData(_running().get_option("run:data_file"), suffix=os.urandom(8).hex())
    with tempfile.TemporaryDirectory() as folder:
        received = CoverageData(os.path.join(folder, "received"))
        received.loads(serialized)
        moved = {
            path: _paths.translate(path, originals) if os.path.isabs(path) else path
            for path in received.measured_files()
        }
        saved.update(received, lambda path: moved[path] or path)
    # A file that only the worker's copy has cannot be shown, and purge_files would still list it.
    absent = [(path,) for path in moved.values() if path and not os.path.exists(path)]
    with closing(sqlite3.connect(saved.data_filename())) as database, database:
        database.executemany("DELETE FROM file WHERE path = ?", absent)
