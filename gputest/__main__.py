"""The command line."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata

from gputest._cli import _doctor
from gputest._errors import Error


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
        print(_doctor.describe_cache(options.clear or options.action == "clear"))
    except (Error, OSError) as error:
        print(f"gputest: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
