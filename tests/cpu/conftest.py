import pytest

from gputest import _core


@pytest.fixture
def run_with(cpu, monkeypatch):
    """Gives later launches the interpreter's options that no setting offers."""
    launch = _core.launch

    def choose(build=-1, policy=_core.POLICY_ASCENDING, budget=0):
        monkeypatch.setattr(_core, "launch", lambda *given: launch(*given, build, policy, budget))

    return choose
