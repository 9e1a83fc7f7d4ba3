"""What the core is told about a call's objects."""

from typing import NamedTuple


class ObjectUse(NamedTuple):
    """A host call's dealings with objects, as in gt_call in csrc/session/call.h."""

    generation: int = 0
    shares_variables: bool = False
    has_objects: bool = False
    leak_tag: int = 0
    reports_leaks: bool = False


NO_OBJECTS = ObjectUse()
