"""The settings, and which of their sources wins."""

import threading
from contextlib import suppress

import pytest

import gputest
from gputest import ArgumentError, _core, _harness, _settings
from gputest._settings import Settings, current


@pytest.fixture(autouse=True)
def _defaults(monkeypatch):
    for name in Settings._fields:
        monkeypatch.delenv(f"GPUTEST_{name.upper()}", raising=False)
    monkeypatch.setattr(_settings, "_configured", ())
    monkeypatch.setattr(_harness, "options", ())
    monkeypatch.setattr(_harness, "ini", ())
    monkeypatch.setattr(_harness, "default_gpu", None)


def kinds():
    return {kind for bit, kind in enumerate(_core.FINDING_KINDS) if current().checks >> bit & 1}


def test_the_defaults_are_auto_with_every_check():
    assert (current().backend, current().device, current().timeout) == ("auto", 0, 60)
    assert kinds() == set(_core.FINDING_KINDS)


def test_config_nests_and_ends_with_its_block():
    gputest.configure(timeout=5, device=1)
    with gputest.config(timeout=None, checks={"unwritten"}):
        with suppress(KeyError), gputest.config(backend="cuda", checks=False):
            assert current() == Settings("cuda", 1, 0, 0)
            raise KeyError
        assert (current().backend, kinds()) == ("auto", {"unwritten"})
    assert current() == Settings(device=1, timeout=5)


def test_config_is_for_one_thread_and_configure_for_all():
    seen = []
    gputest.configure(device=2)
    with gputest.config(device=3):
        thread = threading.Thread(target=lambda: seen.append(current().device))
        thread.start()
        thread.join()
    assert seen == [2]


def test_each_setting_is_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("GPUTEST_BACKEND", "CUDA")
    monkeypatch.setenv("GPUTEST_DEVICE", "3")
    monkeypatch.setenv("GPUTEST_CHECKS", "unwritten, out-of-bounds")
    monkeypatch.setenv("GPUTEST_TIMEOUT", "none")
    assert (current().backend, current().device, current().timeout) == ("cuda", 3, 0)
    assert kinds() == {"unwritten", "out-of-bounds"}
    monkeypatch.setenv("GPUTEST_CHECKS", "0")
    assert kinds() == set()


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("GPUTEST_DEVICE", "first")
    with pytest.raises(ArgumentError, match="GPUTEST_DEVICE cannot be 'first'"):
        current()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backend", "gpu"),
        ("device", -1),
        ("device", "0"),
        ("checks", {"races"}),
        ("checks", 3),
        ("timeout", 0),
        ("timeout", float("nan")),
    ],
)
@pytest.mark.parametrize("change", [gputest.config, gputest.configure])
def test_a_bad_value_is_refused_at_once(change, name, value):
    with pytest.raises(ArgumentError, match=f"{name} cannot be .*: use "):
        change(**{name: value})
    assert current() == Settings()


def test_code_beats_an_option_beats_the_environment_beats_the_ini_file(pytester, monkeypatch):
    pytester.makeini(
        "[pytest]\ngputest_backend=cpu\ngputest_device=1\ngputest_timeout=1\ngputest_checks=sync"
    )
    monkeypatch.setenv("GPUTEST_DEVICE", "2")
    monkeypatch.setenv("GPUTEST_TIMEOUT", "2")
    pytester.makepyfile("""
        import gputest
        from gputest._settings import Settings, current

        def test_order():
            with gputest.config(checks=False):
                assert current() == Settings(backend="cpu", device=2, checks=0, timeout=3)
        """)
    run = pytester.runpytest_subprocess("--gputest-timeout=3", "--gputest-checks=true")
    run.assert_outcomes(passed=1)


def test_a_bad_option_is_a_usage_error(pytester):
    run = pytester.runpytest_subprocess("--gputest-backend=tpu")
    assert run.ret == pytest.ExitCode.USAGE_ERROR
    run.stderr.fnmatch_lines(["*--gputest-backend cannot be 'tpu'*"])
