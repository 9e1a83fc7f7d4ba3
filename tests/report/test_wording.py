"""Every cause that the core can report has words."""

from types import SimpleNamespace

import pytest

from gputest import _core
from gputest._report._wording import WORDINGS, describe

MEMORY = SimpleNamespace(
    kind="ARGUMENT", name="x", size=16, item_size=4, element_size=4, first=16, last=19
)


def test_the_wordings_are_those_of_the_cores_causes():
    assert sorted(WORDINGS) == sorted(_core.list_causes())


@pytest.mark.parametrize("cause", WORDINGS)
def test_a_wording_uses_only_known_terms(cause):
    fields = dict(is_by_host=False, is_read=True, detail="d", origin=None, memory=MEMORY)
    found = SimpleNamespace(cause=cause, count=2, address=8, byte_count=4, exit_status=1, **fields)
    assert "{" not in describe(found, "k")
