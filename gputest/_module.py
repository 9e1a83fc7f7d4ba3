"""Compiled sources."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import numpy as np

from gputest import _core, _devices, _settings
from gputest._compile import _loading, _name_errors, _sources, _wrappers
from gputest._compile._compiled_module import CompiledModule
from gputest._errors import ArgumentError, CompileError
from gputest._launch import _function, _host, _kernel
from gputest._launch._function import Function
from gputest._launch._host import HostFunction, MainResult
from gputest._launch._kernel import Kernel

if TYPE_CHECKING:
    from gputest._compile._project import Project


class Module:
    """What `compile` returns. `module["name"]` is a __device__ or __constant__ variable."""

    __module__ = "gputest"

    def __init__(
        self,
        snapshot: "_core.Snapshot",
        labels: list[str],
        backend: str | None,
        project: "Project | None",
    ) -> None:
        self._snapshot = snapshot
        self._project = project
        self._labels = labels
        self._backend = backend
        self._compiled_modules: dict[_devices.Device, CompiledModule] = {}
        self._compiled_for(_settings.current())

    def _compiled_for(self, settings: _settings.Settings) -> CompiledModule:
        device = _devices.find(self._backend or settings.backend, settings.device)
        return self._compiled_modules.get(device) or self._compiled_modules.setdefault(
            device, CompiledModule(self._snapshot, self._labels, device, project=self._project)
        )

    def kernel(self, name: str, signature: str | None = None) -> Kernel:
        """A kernel by its C++ name: "add", "ns::add", "scale<float>" or "add(float*, int)".

        One in ready-made PTX needs its `signature`, such as "float* out, int n".
        """
        return Kernel(name, self._compiled_for, signature)

    def function(self, name: str) -> Function:
        """A __device__ function: "lerp", "twice<int>", "f(float, int)" or "Scale::operator()"."""
        return Function(name, self._compiled_for)

    def new(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        """Runs a constructor. Plain data is a structured scalar, and a host class a HostObject."""
        compiled = self._compiled_for(_settings.current())
        return _function.construct(compiled, name, arguments, keywords)

    def host(self, name: str) -> HostFunction:
        """A host function, which may use Thrust, launch kernels and call the CUDA runtime."""
        return HostFunction(name, self._compiled_for)

    def main(self, *arguments: object) -> MainResult:
        """Runs the source's own main() with these command-line arguments."""
        name = os.path.splitext(os.path.basename(self._labels[0]))[0]
        return _host.run_main(self._compiled_for(_settings.current()), name, arguments)

    def dtype(self, name: str) -> np.dtype[Any]:
        """A C++ type as a NumPy dtype, with the compiler's own offsets and padding."""
        return self._compiled_for(_settings.current()).dtype(name)

    def __getitem__(self, name: str) -> Any:
        return self._compiled_for(_settings.current()).read(name)

    def __setitem__(self, name: str, value: object) -> None:
        self._compiled_for(_settings.current()).write(name, value)

    def __contains__(self, name: object) -> bool:
        compiled = self._compiled_for(_settings.current())
        with suppress(CompileError):  # it names a file that is not there
            return isinstance(name, str) and bool(name and compiled.find_variables(name))
        return False

    def __repr__(self) -> str:
        return f"<Module {', '.join(self._labels)}>"

    def _repr_html_(self) -> str:
        """Compiles nothing, so templates and functions that have no build yet appear by name."""
        from gputest._notebook import _html

        compiled = self._compiled_for(_settings.current())
        kernels, files = compiled.kernels(), compiled.files()
        built = {_name_errors.stem(entry.name) for entry in kernels}
        library = _wrappers.host_functions(compiled.library) if compiled.library else []
        others = {
            "kernel templates": [n for n in files.find("kernel") if n not in built],
            "device functions": files.find("device function"),
            "host functions": [entry.signature for entry in library],
            "variables": filter(None, compiled.variable_names()),
        }
        texts = {kind: ", ".join(dict.fromkeys(names)) for kind, names in others.items()}
        rows = [(kind, _html.code(text)) for kind, text in texts.items() if text]
        where = f"{', '.join(self._labels)}, on {compiled.device.backend}"
        tables = _kernel.tabulate(compiled, kernels), _html.table(["also", ""], rows)
        return _html.panel("Module", where, *tables)


def compile(
    source: _sources.Source | Sequence[_sources.Source],
    defines: Mapping[str, object] | None = None,
    options: Iterable[str] = (),
    include_dirs: Iterable[_sources.Path] = (),
    libraries: Iterable[str] = (),
    name: str | None = None,
    backend: str | None = None,
    compile_commands: _sources.Path | EllipsisType | None = ...,
) -> Module:
    """Compiles CUDA text, a file, or a list of those to be linked; or PTX text, or a .ptx file.

    `name` labels a text source in messages. `backend` pins the module to one backend, which
    otherwise follows the setting at each call. Host code is linked with `libraries`: names such as
    "cublas", or paths. With `compile_commands`, which by default follows the setting, each file has
    the flags of that compilation database, and the files that the code needs are found there.
    """
    given = list(source) if isinstance(source, list | tuple) else [source]
    if not given:
        raise ArgumentError("the list of sources is empty: pass at least one")
    folders = _sources.search_folders()
    label = "<source>" if name is None else str(name)
    sources = [
        _sources.locate(item, folders, f"{label}[{i}]" if len(given) > 1 else label)
        for i, item in enumerate(given)
    ]
    request = _sources.Request(
        sources,
        _sources.macros(defines),
        _sources.option_words(options) + _sources.library_options(libraries, folders),
        _sources.strings(include_dirs, "include_dirs"),
        folders,
    )
    pinned = None if backend is None else _settings.check("backend", backend)
    path = _settings.current().compile_commands if compile_commands is ... else compile_commands
    snapshot, project = _loading.load(request, path, compile_commands is not ...)
    return Module(snapshot, [label for label, _ in sources], pinned, project)
