"""The command line."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata

from gputest import _doctor, _toolkit
from gputest._errors import Error


def _clear_cache() -> None:
    """Touches only what is named as the core names its files."""
    folder = os.fsdecode(_toolkit.disk_cache()[0])
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if re.match(r"[0-9a-f]{32}(\.|$)", name):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("gputest", description="With no command, runs doctor.")
    parser.add_argument("--version", action="version", version=metadata.version("gputest"))
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("doctor", help="check the installation, and say how to mend it")
    cache = commands.add_parser("cache", help="show the cache of compiled code, or clear it")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    cache.add_argument("--clear", action="store_true", help="the same as the action clear")
    options = parser.parse_args(arguments)
    if options.command != "cache":
        return _doctor.examine()
    try:
        if options.clear or options.action == "clear":
            _clear_cache()
        print(_doctor.describe_cache())
    except (Error, OSError) as error:
        print(f"gputest: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
