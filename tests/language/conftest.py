import pytest

import gputest


@pytest.fixture
def module(build, request):
    """For test_NAME.py, the module made from NAME.cu beside it."""
    source = request.path.with_name(request.path.stem.removeprefix("test_") + ".cu")
    try:
        return gputest.compile(source)
    except gputest.CompileError as error:
        if "nvcc, which was not found" in str(error):
            pytest.skip("this toolkit has no nvcc")
        raise
