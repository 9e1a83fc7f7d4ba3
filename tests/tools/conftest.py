import os

import pytest


@pytest.fixture
def suite(pytester, monkeypatch, kernels_path):
    """Writes a test file, and runs pytest on it in a new process, with no setting and no GPU."""
    for name in list(os.environ):
        if name.startswith(("GPUTEST_", "PYTEST_XDIST_", "COV_")) and name != "GPUTEST_CACHE_DIR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("COLUMNS", "200")
    # Other plugins only slow the start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "gputest._pytest._plugin,xdist.plugin,pytest_cov.plugin")
    prelude = f"""
        import numpy as np, pytest, gputest
        def launch(n=1):
            module = gputest.compile({str(kernels_path)!r})
            return module.kernel("increment")[1, n](np.zeros(1, "i4"), n)
        """

    def run(tests, *options):
        pytester.makepyfile(test_it=prelude + tests)
        return pytester.runpytest_subprocess(*options)

    return run
