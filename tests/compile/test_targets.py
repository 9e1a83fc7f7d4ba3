"""What is compiled for each GPU can run on it."""

import pytest

from gputest import _core, _toolkit


@pytest.mark.parametrize(
    ("wanted", "capability", "architecture", "is_ptx"),
    [
        ("sm_80", 86, "80", False),
        ("sm_80", 90, "80", True),
        ("sm_87", 87, "87", False),
        # A Tegra shares no cubin with another device.
        ("sm_87", 89, "87", True),
        ("sm_80", 87, "80", True),
    ],
)
def test_a_cubin_is_made_only_where_it_runs(wanted, capability, architecture, is_ptx):
    snapshot = _core.load_snapshot([("<empty>", "")], [], [f"-arch={wanted}"], [], [])
    chosen = _core.choose_target(_toolkit.toolkit().handle, snapshot, capability, 99000)
    assert chosen == ((architecture, is_ptx, False), "")
