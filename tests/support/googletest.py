"""Finds GoogleTest where g++ does, so CPATH and LIBRARY_PATH can point to a copy."""

import subprocess
from pathlib import Path

import pytest


def archive(name):
    """The path of a static library such as "gtest". Skips the test if there is none."""
    command = ["g++", f"-print-file-name=lib{name}.a"]
    path = Path(subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip())
    return path if path.is_absolute() else pytest.skip(f"GoogleTest's {path} is not installed")
