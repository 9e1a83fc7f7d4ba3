import os

import pytest

import gputest


@pytest.fixture(scope="session", autouse=True)
def _needs_a_device():
    """Skips where there is no GPU, unless GPUTEST_BACKEND insists on one."""
    try:
        gputest.info()
    except gputest.BackendError as error:
        if os.environ.get("GPUTEST_BACKEND") == "cuda":
            raise
        pytest.skip(str(error))
