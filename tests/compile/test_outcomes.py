"""The core classifies what each compiler says of a name, and Python reads no log."""

import re
from pathlib import Path

import pytest

import gputest
from gputest import _core, _settings
from gputest._compile import _wrapper_targets
from gputest._compile._failure import CompileFailure, Outcome
from gputest._compile._wrapper_targets import Probe

pytestmark = pytest.mark.usefixtures("cpu")

ROOT = Path(__file__).parents[2]
SOURCE = """\
template <class T> SPACE T half(T x) { return x >> 1; }
SPACE int many(bool) { return 0; }
SPACE int many(float*, int) { return 0; }
class Secret { SPACE int get() { return 0; } };
struct Open {};
"""
# The macro, what chooses the compiler, and the kind of probe.
COMPILERS = {
    "nvrtc": ("__device__", "", _core.PROBE_FUNCTION),
    "nvcc": ("__device__", "int main() {}", _core.PROBE_FUNCTION),
    "g++": ("", "", _core.PROBE_HOST),
}


def failure_of(source, probe, label="mine.cu", **defines):
    module = gputest.compile(source, defines=defines, name=label)
    result = module._compiled_for(_settings.current()).probe(probe)
    assert isinstance(result, CompileFailure)
    return result


@pytest.fixture(params=COMPILERS)
def look_up(request):
    space, extra, kind = COMPILERS[request.param]

    def run(name, make_probe=_wrapper_targets.function, label="mine.cu"):
        probe = make_probe(kind, _wrapper_targets.parse(name))
        return failure_of(SOURCE + extra, probe, label, SPACE=space)

    return run


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("half<float>", Outcome.SOURCE_ERROR),
        ("absent", Outcome.UNKNOWN_NAME),
        ("Open::absent", Outcome.UNKNOWN_NAME),
        ("absent::get", Outcome.UNKNOWN_NAME),
        ("Secret::get", Outcome.PRIVATE_MEMBER),
        ("many", Outcome.NO_SINGLE_OVERLOAD),
        ("half", Outcome.NO_SINGLE_OVERLOAD),
        ("many(char*)", Outcome.NO_SINGLE_OVERLOAD),
        ("Open", Outcome.NOT_CALLABLE),
    ],
)
def test_the_outcome_is_the_same_from_every_compiler(look_up, name, outcome):
    assert look_up(name).outcome is outcome


def test_a_host_function_asked_for_on_the_device():
    probe = _wrapper_targets.function(_core.PROBE_FUNCTION, _wrapper_targets.parse("f"))
    failure = failure_of("__global__ void k() {} int f() { return 0; }", probe)
    assert failure.outcome is Outcome.WRONG_EXECUTION_SPACE


def test_the_users_own_error_is_not_classified_by_its_words(host_code):
    source = "template <class T> __device__ int f() { return T::absent; } struct S {};"
    probe = _wrapper_targets.function(_core.PROBE_FUNCTION, _wrapper_targets.parse("f<S>"))
    failure = failure_of(source + host_code, probe)
    assert (failure.outcome, failure.starts_at_name) == (Outcome.SOURCE_ERROR, False)
    assert failure.message == 'class "S" has no member "absent"'


def test_the_users_log_leaves_out_generated_code(look_up):
    failure = look_up("half<float>")
    assert "<name>" in failure.log
    assert not re.search("<name>|gputest", failure.user_log)
    assert re.search(r"^mine\.cu(\(1\)|:1:\d+): error", failure.user_log, re.MULTILINE)


@pytest.mark.parametrize("label", ["gputest_test.cu", "gputest_wrappers/mine.cu"])
def test_a_users_file_named_like_generated_code_is_still_the_users(look_up, label):
    failure = look_up("half<float>", label=label)
    assert failure.outcome is Outcome.SOURCE_ERROR
    assert failure.user_log == look_up("half<float>").user_log.replace("mine.cu", label)


def test_the_overloads_are_listed(look_up):
    overloads = look_up("many", _wrapper_targets.failing_call).overloads
    listed = {overload.removeprefix("int ").replace(" ", "") for overload in overloads}
    assert listed == {"many(bool)", "many(float*,int)"}


def test_an_undeclared_identifier_is_picked_out(host_code):
    source = "template <class T> __global__ void k() {}" + host_code
    failure = failure_of(source, Probe(_core.PROBE_KERNEL, "k<Flot>"))
    assert (failure.outcome, failure.starts_at_name) == (Outcome.UNKNOWN_NAME, True)
    assert failure.identifier == "Flot"
    assert failure.first_line == 'error: identifier "Flot" is undefined'


def test_a_log_that_is_not_utf8_is_classified():
    source = b'template <class T> __global__ void k() { static_assert(!sizeof(T), "\\xff"); }'
    assert failure_of(source, Probe(_core.PROBE_KERNEL, "k<int>")).outcome is Outcome.SOURCE_ERROR


def test_python_has_the_cores_outcomes():
    header = (ROOT / "csrc/compile/diagnostics.h").read_text()
    assert re.findall(r"GT_COMPILE_(\w+),", header) == [outcome.name for outcome in Outcome]
