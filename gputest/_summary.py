"""The lines in which a pytest run says where its kernels ran, and why."""

from collections.abc import Iterator

from gputest import _core, _devices, _harness, _settings
from gputest._errors import Error


def header(backends: list[str], runs_elsewhere: bool) -> list[str]:
    """A process whose tests run in others does not keep the device."""
    lines = []
    for backend in backends if len(backends) > 1 else [None]:
        try:
            with _settings.config(backend=backend):
                found = _devices.info()
                device = _devices.current()
            lines += [f"gputest: {found.backend}, {device.description}: {found.reason}"]
            lines += [f"gputest: {found.toolkit}"]
            if runs_elsewhere:
                _core.stop_worker(device.started)
        except Error as error:
            lines += [f"gputest: cannot run kernels: {error}"]
    return list(reversed(dict.fromkeys(reversed(lines))))


def ending() -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is a warning."""
    for (backend, device, reason), count in sorted(_harness.calls.items()):
        fell_back = backend == "cpu" and reason != _devices.NAMED
        yield (
            f"gputest: {count} call{'s' * (count > 1)} on {backend}, {device}: {reason}",
            fell_back,
        )
    if _harness.recorder and all(backend != "cpu" for backend, _, _ in _harness.calls):
        yield "gputest: only the cpu backend covers CUDA source: add --gputest-backend=cpu", True
