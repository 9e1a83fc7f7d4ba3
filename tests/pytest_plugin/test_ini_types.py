"""The ini settings, as each kind of configuration file spells them."""

import pytest

from gputest import _core, _harness, _settings
from gputest._settings import ALL_CHECKS

HAS_NATIVE_TOML = pytest.version_tuple >= (9,)
NATIVE = [("pyproject.toml", "tool.pytest"), ("pytest.toml", "pytest"), (".pytest.toml", "pytest")]
AS_INI = "pyproject.toml", "tool.pytest.ini_options"
RACE_AND_SYNC = sum(1 << _core.FINDING_KINDS.index(kind) for kind in ("race", "sync"))


@pytest.fixture
def configure(pytester, monkeypatch):
    """Writes the lines under a table, and gives what pytest makes of them."""
    for name in *_settings.Settings._fields, "artifacts":
        monkeypatch.delenv(f"GPUTEST_{name.upper()}", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(place, lines, *options):
        if place != AS_INI and not HAS_NATIVE_TOML:
            pytest.skip("native TOML needs pytest 9")
        (pytester.path / place[0]).write_text(f"[{place[1]}]\n{lines}\n")
        return pytester.parseconfigure(
            "-pgputest._pytest._plugin", "--assert=plain", "-Werror", *options
        )

    return run


@pytest.mark.parametrize("place", [*NATIVE, AS_INI], ids=lambda place: "-".join(place))
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("backend", '"cpu"', "cpu"),
        ("backend", '["auto"]', "auto"),
        ("backend", '["CPU", "cuda"]', "cpu"),
        ("device", "0", 0),
        ("device", "3", 3),
        ("device", '"3"', 3),
        ("checks", "false", 0),
        ("checks", "true", ALL_CHECKS),
        ("checks", "0", 0),
        ("checks", "[]", 0),
        ("checks", '["race", "sync"]', RACE_AND_SYNC),
        ("checks", '"race, sync"', RACE_AND_SYNC),
        ("timeout", "5", 5),
        ("timeout", "0.25", 0.25),
        ("timeout", "inf", 0),
        ("timeout", '"none"', 0),
    ],
)
def test_a_valid_value_becomes_the_setting(configure, place, name, text, expected):
    configure(place, f"gputest_{name} = {text}")
    assert _harness.ini == ((name, expected),)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("backend", "true"),
        ("backend", "0"),
        ("backend", "[]"),
        ("backend", '["cpu", 1]'),
        ("backend", '["cpu", "auto"]'),
        ("device", "false"),
        ("device", "1.5"),
        ("device", "-1"),
        ("device", "[0]"),
        ("checks", "2"),
        ("checks", '["races"]'),
        ("checks", '[["race"]]'),
        ("checks", "{race = false}"),
        ("timeout", "0"),
        ("timeout", "false"),
        ("timeout", "nan"),
        ("timeout", "00:00:05"),
        ("artifacts", "false"),
        ("artifacts", '["a", "b"]'),
    ],
)
def test_a_wrong_value_is_a_usage_error(configure, name, text):
    with pytest.raises(pytest.UsageError, match=f"gputest_{name} cannot be .*: use "):
        configure(NATIVE[0], f"gputest_{name} = {text}")


def test_an_override_beats_a_native_value(configure):
    configure(NATIVE[1], "gputest_timeout = 5\ngputest_device = 1", "-o", "gputest_timeout=7")
    assert dict(_harness.ini) == {"device": 1, "timeout": 7}


def test_a_list_of_backends_and_a_folder_reach_xdists_workers(pytester, double, monkeypatch):
    monkeypatch.delenv("GPUTEST_BACKEND")
    pytester.makepyprojecttoml(f"""
        [{(NATIVE[0] if HAS_NATIVE_TOML else AS_INI)[1]}]
        gputest_backend = ["cpu", "cuda"]
        gputest_device = 1
        gputest_artifacts = "saved"
        """)
    pytester.makepyfile("""
        import gputest
        def test_each(gputest_backend):
            assert gputest.info().device == 1
            gputest.cmp([1], [1] if gputest_backend == "cpu" else [])
        """)
    pytester.runpytest_subprocess("-n1").assert_outcomes(passed=1, failed=1)
    assert len(list(pytester.path.glob("saved/*cuda*/actual.npy"))) == 1
