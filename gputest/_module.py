"""Compiled sources."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gputest import _core, _devices, _settings, _sources
from gputest._errors import ArgumentError
from gputest._kernel import Kernel
from gputest._placement import Placement


class Module:
    """What `compile` returns. `module["name"]` is a __device__ or __constant__ variable."""

    __module__ = "gputest"

    def __init__(self, program: "_core.Program", labels: list[str], backend: str | None) -> None:
        self._program = program
        self._labels = labels
        self._backend = backend
        self._placements: dict[_devices.Device, Placement] = {}
        self._place(_settings.current())

    def _place(self, settings: _settings.Settings) -> Placement:
        __tracebackhide__ = True
        device = _devices.find(self._backend or settings.backend, settings.device)
        return self._placements.get(device) or self._placements.setdefault(
            device, Placement(self._program, len(self._labels), device)
        )

    def kernel(self, name: str) -> Kernel:
        """A kernel by its C++ name: "add", "ns::add", "scale<float>" or "add(float*, int)"."""
        __tracebackhide__ = True
        return Kernel(name, self._place)

    def dtype(self, name: str) -> np.dtype[Any]:
        """A C++ type as a NumPy dtype, with the compiler's own offsets and padding."""
        __tracebackhide__ = True
        return self._place(_settings.current()).dtype(name)

    def __getitem__(self, name: str) -> Any:
        __tracebackhide__ = True
        return self._place(_settings.current()).read(name)

    def __setitem__(self, name: str, value: object) -> None:
        __tracebackhide__ = True
        self._place(_settings.current()).write(name, value)

    def __contains__(self, name: object) -> bool:
        return bool(name) and name in _core.list_variables(self._place(_settings.current()).base)

    def __repr__(self) -> str:
        return f"<Module {', '.join(self._labels)}>"


def compile(
    source: _sources.Source | Sequence[_sources.Source],
    defines: Mapping[str, object] | None = None,
    options: Iterable[str] = (),
    include_dirs: Iterable[_sources.Path] = (),
    libraries: Iterable[str] = (),
    name: str | None = None,
    backend: str | None = None,
) -> Module:
    """Compiles CUDA text, a file, or a list of those to be linked.

    `name` labels a text source in messages. `backend` pins the module to one backend, which
    otherwise follows the setting at each call. Only host code needs `libraries`.
    """
    __tracebackhide__ = True
    given = list(source) if isinstance(source, list | tuple) else [source]
    if not given:
        raise ArgumentError("the list of sources is empty: pass at least one")
    _sources.strings(libraries, "libraries")
    folders = _sources.search_folders()
    label = "<source>" if name is None else str(name)
    sources = [
        _sources.locate(item, folders, f"{label}[{i}]" if len(given) > 1 else label)
        for i, item in enumerate(given)
    ]
    program = _sources.load(
        sources,
        _sources.macros(defines),
        _sources.option_words(options),
        _sources.strings(include_dirs, "include_dirs"),
        folders,
    )
    pinned = None if backend is None else _settings.check("backend", backend)
    return Module(program, [label for label, _ in sources], pinned)
