import pytest

import gputest


@pytest.fixture
def module(backend, request):
    """For test_host_NAME.py, NAME.cu on each backend."""
    source = request.path.with_name(request.path.stem.removeprefix("test_host_") + ".cu")
    return gputest.compile(source)
