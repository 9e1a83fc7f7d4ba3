"""Threads and forks, all at once."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

THREADS = 8


def together(work):
    barrier = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda i: (barrier.wait(), work(i))[1], range(THREADS)))


def test_threads_share_a_module(kernels, kernels_path):
    def work(thread):
        for turn in range(15):
            x = np.arange((thread + 1) * 10 ** (turn % 5), dtype=np.float32) + thread
            held = gputest.to_device(x)
            cmp(kernels.kernel("add")[2, 64](Out(x.size, "f4"), x + 1, held, x.size)[0], 2 * x + 1)
            cmp(gputest.run_kernel("add", kernels_path, 64, [x, x, x, x.size])[0], 2 * x)
            printed = kernels.kernel("print_lines")[1, 1](thread).printed
            assert printed.splitlines() == [f"line {i}" for i in range(thread)]
            kernels.kernel("count_call<int>")[1, 1](Out(1, "i4"))

    together(work)
    cmp(kernels["calls"], 10 + 15 * THREADS)


def test_one_threads_faults_fail_no_other_threads_launch(kernels):
    def work(thread):
        x = np.full(100, thread, np.float32)
        for _ in range(30 if thread else 3):
            if thread:
                cmp(kernels.kernel("add")[2, 64](Out(100, "f4"), x, x, 100)[0], 2 * thread)
            else:
                with pytest.raises(KernelError, match="invalid-address"):
                    kernels.kernel("write_at")[1, 1](16)

    together(work)


def test_threads_compile_their_own_sources_and_the_same(backend):
    source = f"__global__ void k(int* out) {{ *out = N; }} // {os.urandom(8).hex()}"

    def work(thread):
        modules = [gputest.compile(source, defines={"N": n}) for n in (thread, 100)]
        return [module.kernel("k")[1, 1](Out(1, "i4"))[0][0] for module in modules]

    assert together(work) == [[thread, 100] for thread in range(THREADS)]


def test_each_thread_has_its_own_nest_of_settings(cuda, kernels_path):
    partial = gputest.compile(kernels_path).kernel("fill_range")[1, 1]
    barrier = threading.Barrier(THREADS)

    def is_checked():
        try:
            partial(Out(4, "f4"), 0, 3, None)
        except KernelError:
            return True
        return False

    def work(thread):
        outer, inner = ("cpu", "cuda") if thread % 2 else ("cuda", "cpu")
        checks, seen = thread % 4 < 2, []
        with gputest.config(backend=outer, checks=checks):
            for _ in range(5):
                with gputest.config(backend=inner, checks=not checks):
                    barrier.wait(60)
                    seen.append((gputest.info().backend, is_checked()))
                seen.append((gputest.info().backend, is_checked()))
        assert seen == [(inner, not checks), (outer, checks)] * 5

    together(work)


def test_a_fork_works_while_other_threads_launch_and_compile(device, python):
    script = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        add = gputest.compile(KERNELS).kernel("add")[2, 64]
        x, done = np.ones(1 << 16, np.float32), threading.Event()

        def launch():
            return gputest.cmp(add(x, x, x, x.size)[0], 2)

        def compile():
            return gputest.compile(f"__global__ void k() {{}} // {os.urandom(8).hex()}")

        def repeat(work):
            while not done.is_set():
                work()

        launch(), compile()
        threading.excepthook = lambda failure: (print(failure, file=sys.stderr), os._exit(1))
        threads = [threading.Thread(target=repeat, args=[work]) for work in (launch, compile)]
        [thread.start() for thread in threads]
        endings = []
        for _ in range(4):
            if (child := os.fork()) == 0:
                launch(), compile()
                os._exit(0)
            endings.append(os.waitpid(child, 0)[1])
        done.set()
        print(endings)
        """
    assert python(script) == "[0, 0, 0, 0]"
