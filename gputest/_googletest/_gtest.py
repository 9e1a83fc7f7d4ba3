"""The public function. It imports pytest only when called, to keep `import gputest` quick."""

from collections.abc import Callable

from gputest._compile import _sources
from gputest._errors import ArgumentError
from gputest._module import Module


def gtest(module: Module, *arguments: object) -> Callable[..., None]:
    """A pytest test with one item for each GoogleTest case: `test_cuda = gputest.gtest(module)`.

    `arguments` go on the program's command line.
    """
    from gputest._googletest import _items, _program

    if not isinstance(module, Module):
        raise ArgumentError(f"gtest takes what gputest.compile returns, not {module!r}")
    return _items.make_test(_program.Program(module, arguments), _sources.caller()[0])
