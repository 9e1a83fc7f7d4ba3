"""Chooses among the wrappers of constructors and functors that a first build already has; see
csrc/builder/host/early_wrappers.h. Wherever the choice is not plain, the compiler is asked."""

from typing import TYPE_CHECKING

from gputest import _core
from gputest._compile._compiled_module import Entry, entries
from gputest._compile._wrapper_targets import compact

if TYPE_CHECKING:
    from gputest._compile._wrappers import Parameter, Wrapper

# As gt_member_kind in csrc/compile/reflect/members.h.
NEW, FILL, CALL = KINDS = "n", "f", "k"

_TYPE_CODES = {"bool": "b", "int": "i", "float": "f", "double": "d"}
_FAMILIES = {"i": "n", "d": "f", "a": "p"}
_PLAIN, _VALUE = 0, 1  # of Passing


def named(build: "_core.Build", kind: str, name: str) -> list[Entry]:
    kinds = _core.list_members(build)[0]
    pairs = zip(entries(build), kinds, strict=True) if kind in kinds else ()
    return [entry for entry, own in pairs if own == kind and compact(entry.name) == compact(name)]


def _leniency(given: str, parameter: "Parameter") -> int:
    """The least at which `matches` holds in include/wrappers/wrapper_constructors.h, or else 4."""
    if parameter.passing not in (_PLAIN, _VALUE):
        return 4
    other = "n" if parameter.is_integer else "s"
    wanted = "p" if parameter.passing == _PLAIN else _TYPE_CODES.get(parameter.type_name, other)
    if given == wanted or (given, wanted) == ("a", "p"):
        return 0
    if _FAMILIES.get(given, given) == _FAMILIES.get(wanted, wanted):
        return 1
    if wanted not in "ps" and given not in "ps":
        return 2
    return 4 if given == "s" else 3


def choose_constructor(wrappers: "list[Wrapper]", type_codes: str) -> "Wrapper | None":
    """The only one that fits at the least leniency."""
    fitting: dict[int, list[Wrapper]] = {}
    for wrapper in wrappers:
        if len(wrapper.parameters) == len(type_codes):
            needed = max(map(_leniency, type_codes, wrapper.parameters), default=0)
            fitting.setdefault(needed, []).append(wrapper)
    least = min(fitting, default=4)
    return fitting[least][0] if least < 4 and len(fitting[least]) == 1 else None


def can_fill(wrapper: "Wrapper", type_codes: str) -> bool:
    """Not if an argument may be meant for the first field of a struct, and not for the struct."""

    def fits(given: str, parameter: "Parameter") -> bool:
        is_whole = parameter.is_number or parameter.type_name.startswith("device_ptr<")
        return _leniency(given, parameter) < 3 + (is_whole and not parameter.is_complex)

    return len(wrapper.parameters) == len(type_codes) and all(
        map(fits, type_codes, wrapper.parameters)
    )
