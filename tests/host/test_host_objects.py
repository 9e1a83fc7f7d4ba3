"""Handles to host classes: their members, passing them, and destroying each once."""

import copy
import gc
import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, KernelError, Out, cmp


@pytest.fixture
def destroyed(module):
    return module.host("count_destroyed")


def test_methods_share_one_build_and_the_modules_variables(module, monkeypatch):
    solver = module.new("Solver", 3)
    monkeypatch.setattr(gputest._core, "build", None)
    module["bias"] = 10
    assert solver.step(2).step() is solver
    cmp(solver.values(), [23, 23, 23])
    cmp(solver.save.run(Out(3, np.float32))["out"], 23)
    assert module.host("Solver::step")(solver, by=-10) is solver
    assert (solver(1, by=2), solver[2]) == (46, 23)
    assert solver.count() == module.host("Solver::count")() == module.host("count_made")() == 1
    assert repr(solver) == "<HostObject Solver>"


def test_constructors_are_overloaded_and_have_defaults(module):
    original = module.new("Solver", [1, 2])
    assert [module.new("Solver", *given)[1] for given in [(2,), (2, 5), (original,)]] == [0, 5, 2]
    assert module.new("Solver", start=4, n=1)[0] == module.new("Solver(int, real)", 1, 4)[0] == 4
    with pytest.raises(ArgumentError, match=r"(?s)no overload.*Solver\(int n, real start\)"):
        module.new("Solver", 1, 2, 3)


def test_an_overload_is_chosen_by_the_arguments(module):
    solver = module.new("Solver", 1)
    given = [1, 1.0, np.float32(1), np.float32([1]), np.int32([1]), "a", solver]
    kinds = ["int", "double", "float", "floats", "ints", "text", "solver"]
    assert [solver.kind(value) for value in given] == kinds
    assert solver.kind((1, 2), 0) == "settings"
    assert (solver.is_const(), module.host("Solver::is_const() const")(solver)) == (False, True)
    with pytest.raises(ArgumentError, match="several overloads of Solver::width"):
        solver.width(1)
    assert (solver.width(np.int16(1)), module.host("Solver::width(long)")(solver, 1)) == (2, 8)


def test_public_fields_are_attributes(module, destroyed):
    solver = module.new("Solver", 2).step(4)
    solver.n = 1
    assert (solver.n, list(solver.history), list(solver.weights)) == (1, [4], [1, 2])
    part = solver.counted
    del solver
    assert (part.serial, destroyed()) == (1, 0)
    del part
    assert destroyed() == 1


def test_what_cannot_be_used_says_why(module):
    solver = module.new("Solver", 1)
    with pytest.raises(AttributeError, match=r"no member 'stpe'.* step,"):
        solver.stpe()
    with pytest.raises(AttributeError, match="no public field 'counted' that can be set"):
        solver.counted = solver.counted
    with pytest.raises(gputest.UnsupportedError, match="its result is a map"):
        solver.table()
    with pytest.raises(ArgumentError, match="A Counted is not a Solver"):
        module.host("first")(solver.counted)
    with pytest.raises(ArgumentError, match=r'module\.new\("Solver"'):
        module.host("first")(3)
    with pytest.raises(ArgumentError, match="returned as const"):
        module.host("touch")(solver.view())
    with pytest.raises(ArgumentError, match="HostObject Solver"):
        module.kernel("add")[1, 1](solver, 1)
    with pytest.raises(ArgumentError, match="another module"):
        gputest.compile(__file__.replace("test_host_objects.py", "objects.cu")).host("first")(
            solver
        )
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(solver)


def test_an_object_is_passed_by_pointer_reference_and_value(module, destroyed):
    solver = module.new("Solver", 1)
    assert module.host("advance").run(solver)["solver"] is solver
    assert (module.host("advance_copy")(solver), destroyed()) == (2, 1)
    assert module.host("first")(solver) == module.host("peek")(solver) == 1


def test_bases_and_virtual_functions(module, destroyed):
    square = module.new("shapes::Square", 3)
    assert (square.area(), square.scaled(2), square.scaled(2, 3), square.doubled()) == (
        9,
        18,
        54,
        18,
    )
    assert module.host("shapes::area_of")(square) == module.host("shapes::Shape::area")(square) == 9
    module.host("shapes::rename")(square, 8)
    assert (square.id, square.twice_id(), module.host("shapes::id_of")(square)) == (8, 16, 8)
    with module.host("shapes::make_square")(2) as shape:
        assert shape.scaled(2) == 8
        assert [module.host("shapes::which")(each) for each in (shape, square)] == [
            "shape",
            "square",
        ]
    assert destroyed() == 2  # both of its bases count


@pytest.mark.parametrize(
    ("factory", "first"), [("make_solver", 5), ("make_unique_solver", 6), ("make_shared_solver", 7)]
)
def test_a_factory_gives_a_handle(module, destroyed, factory, first):
    with module.host(factory)(2) as solver:
        assert (solver.step()[1], destroyed()) == (first + 1, 0)
    assert destroyed() == 1


def test_smart_pointers_take_or_share_an_object(module, destroyed):
    assert module.host("make_unique_solver")(0) is None
    for solver in module.new("Solver", 1, 6), module.host("make_unique_solver")(1):
        assert module.host("consume")(solver) == 6
        with pytest.raises(ArgumentError, match="moved into consume"):
            solver.step()
    team, solver = module.new("Team"), module.new("Solver", 1, 3)
    team.add(solver)
    with pytest.raises(ArgumentError, match="A shared_ptr owns it"):
        module.host("consume")(solver)
    solver.close()
    assert (team.first(), destroyed()) == (3, 2)
    team.close()
    assert destroyed() == 3


def test_a_move_only_object_is_moved_and_its_own_close_comes_first(module, destroyed):
    ticket = module.new("Ticket")
    assert (ticket.close(), destroyed()) == (3, 0)
    assert (module.host("redeem")(ticket), destroyed()) == (True, 1)
    with module.new("Ticket"):
        pass
    assert destroyed() == 2


def test_further_builds_share_the_host_variables(module, destroyed):
    module.new("Solver", 1).close()
    solver, buffer = module.new("Solver", 1, 4), module.new("Buffer<double>")
    buffer.set(1, 2.5)
    cmp(buffer.items, [0, 2.5])
    buffer.close()
    assert (destroyed(), module.host("read_journal")()) == (2, "+")
    assert module.host("Solver::first<int>")(solver) == 6


def test_an_object_is_destroyed_once(module, destroyed):
    solver = module.new("Solver", 1)
    step, part = solver.step, solver.counted
    with solver:
        solver.close()
        solver.close()
    for use in step, lambda: solver.n, lambda: module.host("advance")(solver), lambda: part.serial:  # noqa: F821
        with pytest.raises(ArgumentError, match="was closed"):
            use()
    del solver, step, part
    cycle = [module.new("Solver", 1)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert destroyed() == 2


def test_a_constructor_that_throws_leaves_no_object(module):
    with pytest.raises(KernelError, match="n is negative"):
        module.new("Solver", -1)
    gc.collect()
    assert module.host("Solver::count")() == 0


def test_a_methods_kernels_are_checked(module):
    solver = module.new("Solver", 64)
    with gputest.config(backend="cpu"):
        on_cpu = module.new("Solver", 4)
    with pytest.raises(KernelError, match="out-of-bounds in Solver::overrun"):
        on_cpu.overrun()
    assert solver.step()[0] == 1


def test_a_finding_in_the_destructor_is_raised_or_else_warned_of(module):
    with (
        pytest.raises(KernelError, match=r"Careless::~Careless: cudaFree.*already free"),
        module.new("Careless", 2) as careless,
    ):
        pass
    careless.close()
    with pytest.warns(RuntimeWarning, match="(?s)garbage-collected.*already free"):
        module.new("Careless", 2)


LEAKY = """#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>  // its variables hold pointers, but never the user's
#endif
struct Owner {
  float* x;
  bool frees;
  Owner(bool frees) : frees(frees) { cudaMalloc(&x, 64); }
  float* release() { frees = false; return x; }
  ~Owner() { if (frees) cudaFree(x); }
};
int main() {}"""


def test_only_memory_that_a_destructor_leaves_is_a_leak(backend):
    module = gputest.compile(LEAKY)
    leaky, tidy, released = (module.new("Owner", frees) for frees in (False, True, True))
    with warnings.catch_warnings(action="error"):
        module.main()
        tidy.close()
        released.release()
        released.close()
    with pytest.warns(gputest.LeakWarning, match=r"(?s)~Owner returned with 64 bytes.*cudaMalloc"):
        leaky.close()


def test_a_pointer_to_an_earlier_calls_argument_is_a_finding(module):
    x = np.float32([1])
    keeper, viewer = module.new("Keeper", x, (1, 1)), module.new("Viewer", [1])
    uses = lambda: keeper.first(x), lambda: keeper.rounds((2, 2)), lambda: viewer.size([2])
    spans = module.new("Span", [1]), module.new("Span", "a"), module.new("Span", "a" * 50)
    for use in *uses, keeper.copied, *(span.first for span in spans):
        with pytest.raises(KernelError, match="read an argument of an earlier call"):
            use()


def test_an_object_keeps_its_device_arrays_alive(module):
    keeper = module.new("Keeper", gputest.to_device(np.float32([3])), (1, 1))
    gc.collect()
    assert keeper.copied() == 3
    keeper = module.new("Keeper", keeper)
    gc.collect()
    assert keeper.copied() == 3


def test_a_plain_class_is_a_structured_scalar_with_methods(module):
    total = module.new("Total", 1)
    total.add(2)
    assert isinstance(total, np.void)
    assert (total.sum(), total["kept"], module.host("Total::sum")(total)) == (3, 3, 3)
    assert module.host("count_made")() == 1


def test_an_object_is_lost_with_its_worker(module, destroyed):
    closed, dropped = module.new("Solver", 1), module.new("Solver", 1)
    with pytest.raises(KernelError, match="crash"):
        module.host("crash")()
    fresh = module.new("Solver", 1)
    with pytest.raises(gputest.BackendError, match="object for this call was lost"):
        closed.step()
    closed.close()
    del dropped
    assert (destroyed(), fresh.step()[0]) == (0, 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_neither_uses_nor_destroys_an_object(module, destroyed):
    solver = module.new("Solver", 1)
    if not (child := os.fork()):
        try:
            solver.step()
        except gputest.BackendError:
            solver.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert (solver.step()[0], destroyed()) == (1, 0)


def test_threads_may_use_close_and_drop_objects_at_once(module, destroyed):
    shared, failures = module.new("Counted"), []
    settings = gputest._settings.current()

    def work():
        with gputest.config(backend=settings.backend):
            for _ in range(10):
                module.new("Counted")
                try:
                    assert shared.serial == 1
                except ArgumentError:
                    pass
                except Exception as error:
                    failures.append(error)
            shared.close()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (failures, destroyed()) == ([], 31)


def test_an_object_that_is_collected_during_a_call_is_destroyed_after_it(cpu):
    module = gputest.compile("""#include <signal.h>
        #include <unistd.h>
        static int destroyed;
        struct Noisy { ~Noisy() { destroyed++; } };
        int interrupt(int python) { kill(python, SIGUSR1); usleep(200000); return destroyed; }
        int count() { return destroyed; }""")
    held = [module.new("Noisy")]
    previous = signal.signal(signal.SIGUSR1, lambda *_: held.clear())
    try:
        assert module.host("interrupt")(os.getpid()) == 0
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert (held, module.host("count")()) == ([], 1)


def test_an_object_is_destroyed_when_python_exits(cpu):
    source = '#include <cstdio>\nstruct Noisy { ~Noisy() { puts("gone"); } };'
    script = f"import gputest; kept = gputest.compile({source!r}, backend='cpu').new('Noisy')"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("gone\n", "")
