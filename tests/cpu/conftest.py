import pytest

import gputest


@pytest.fixture(autouse=True)
def _on_the_cpu(cpu):
    pass


@pytest.fixture(params=[True, False], ids=["debug", "optimised"])
def checks(request):
    with gputest.config(checks=request.param):
        yield request.param


@pytest.fixture
def fails():
    """Launches the source's kernel `k`, and returns the one finding and the error's text.

    The finding must be at the source's line that has the comment `// here`.
    """

    def run(source, shape, *arguments, **settings):
        launch = gputest.compile(source, name="case.cu").kernel("k")[shape]
        with gputest.config(**settings), pytest.raises(gputest.KernelError) as caught:
            launch(*arguments)
        (finding,) = caught.value.findings
        (line,) = (n for n, text in enumerate(source.splitlines(), 1) if "// here" in text)
        assert (finding.file, finding.line) == ("case.cu", line)
        assert f"case.cu:{line}" in str(caught.value)
        return finding, str(caught.value)

    return run
