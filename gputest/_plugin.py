"""The pytest plugin. Every pytest run in the environment loads it, so it imports nothing early."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

    from gputest._settings import Layer

# What the running pytest was given, which `_settings` reads.
options: "Layer" = ()
ini: "Layer" = ()

_SETTINGS = {
    "backend": "where kernels run: auto, cuda or cpu",
    "device": "the GPU's index",
    "checks": "true, false, or kinds of finding with commas between them",
    "timeout": "seconds allowed for one call, or none",
}


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("gputest")
    for name, description in _SETTINGS.items():
        group.addoption(f"--gputest-{name}", default="", metavar=name.upper(), help=description)
        parser.addini(f"gputest_{name}", description)


def _read(sources: list[str], texts: list[str]) -> "Layer":
    if not any(texts):
        return ()
    import pytest

    from gputest import _errors, _settings

    try:
        return _settings.parse(texts, sources)
    except _errors.ArgumentError as error:
        raise pytest.UsageError(str(error)) from None


def _use(given: "Layer", from_file: "Layer") -> None:
    global options, ini
    options, ini = given, from_file


def pytest_configure(config: "pytest.Config") -> None:
    flags = [f"--gputest-{name}" for name in _SETTINGS]
    keys = [f"gputest_{name}" for name in _SETTINGS]
    before = options, ini
    config.add_cleanup(lambda: _use(*before))
    _use(
        _read(flags, [config.getoption(flag) for flag in flags]),
        _read(keys, [str(config.getini(key)) for key in keys]),
    )
