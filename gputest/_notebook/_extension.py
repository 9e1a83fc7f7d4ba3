"""The IPython extension: the %%cuda magic, and rich views of a cell's error."""

import shlex
from typing import Any

from gputest import _module
from gputest._errors import ArgumentError, KernelError, MismatchError

_USAGE = "%%cuda NAME [OPTIONS], as in: %%cuda blur -DRADIUS=2 -lcublas"


def _show_error(result: Any) -> None:
    from IPython.display import display

    error = getattr(result, "error_in_exec", None)
    if isinstance(error, KernelError) and error.findings:
        display({"text/html": error._repr_html_()}, raw=True)  # type: ignore[no-untyped-call, unused-ignore]
    elif isinstance(error, MismatchError) and (picture := error._repr_png_()):
        display({"image/png": picture}, raw=True)  # type: ignore[no-untyped-call, unused-ignore]


def load_ipython_extension(shell: Any) -> None:
    def cuda(line: str, cell: str) -> _module.Module:
        """%%cuda NAME [OPTIONS]

        Compiles the cell with these options of nvcc's, and binds its gputest.Module to NAME.
        """
        try:
            name, *options = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise ArgumentError(f"cannot read the first line ({error}). Write {_USAGE}") from None
        if not name.isidentifier():
            raise ArgumentError(f"the cell needs a Python name for its module: {_USAGE}")
        # If it fails to compile, later cells must not go on testing the old code.
        if isinstance(shell.user_ns.get(name), _module.Module):
            del shell.user_ns[name]
        # The magic's own line is the cell's first.
        module = _module.compile(f"\n{cell}", options=options, name=f"<cell {name}>")
        shell.user_ns[name] = module
        return module

    shell.register_magic_function(cuda, "cell")
    if hasattr(shell, "kernel") and _show_error not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _show_error)
