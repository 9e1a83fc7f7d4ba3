"""The memory budget and the CPU quota, on copies of the files in /proc and /sys."""

import ctypes
import subprocess
from pathlib import Path

import pytest

MB = 1 << 20


@pytest.fixture(scope="module")
def budget_library(tmp_path_factory):
    library, core = (
        tmp_path_factory.mktemp("budget") / "budget.so",
        Path(__file__).parents[2] / "csrc",
    )
    flags = ["-D_GNU_SOURCE", f"-I{core}", "-shared", "-fPIC"]
    sources = [core / f"base/{name}.c" for name in ("memory_budget", "cgroup", "scratch")]
    subprocess.run(["gcc", *flags, *sources, "-o", library], check=True)
    return ctypes.CDLL(str(library))


V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
PLENTY = {"proc/meminfo": "MemTotal: 9 kB\nMemAvailable: 90000000 kB\nSwapFree: 0 kB\n"}
SYSTEMS = {  # each has 300 MiB left, of which 64 are kept in reserve
    "a container": {
        "proc/self/cgroup": "0::/\n",
        f"{V2}/memory.max": 500 * MB,
        f"{V2}/memory.current": 450 * MB,
        f"{V2}/memory.stat": f"anon 1\ninactive_file {150 * MB}\nactive_file {100 * MB}\n",
    },
    "a limit further up": {
        "proc/self/cgroup": "0::/outer/middle/own\n",
        f"{V2}/outer/middle/own/memory.max": 450 * MB,
        f"{V2}/outer/middle/memory.max": "max\n",
        f"{V2}/outer/memory.max": 500 * MB,
        f"{V2}/outer/memory.current": 200 * MB,
    },
    "version 1, mounted at its own group": {
        "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n0::/\n",
        f"{V1}/memory.limit_in_bytes": 500 * MB,
        f"{V1}/memory.usage_in_bytes": 300 * MB,
        f"{V1}/memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MB}\n",
    },
    "a busy machine": {
        "proc/self/cgroup": "0::/\n",
        f"{V2}/memory.max": 900 * MB,
        "proc/meminfo": f"MemAvailable: {200 << 10} kB\nSwapFree: {100 << 10} kB\n",
    },
}


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(content))


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_budget_is_what_the_machine_and_its_cgroups_have_left(budget_library, tmp_path, system):
    write_files(tmp_path, PLENTY | SYSTEMS[system])
    budget, root = (ctypes.c_uint64 * 1024)(), bytes(tmp_path)
    budget_library.gt_memory_budget_open(budget, root, ctypes.c_uint64(0))
    budget_library.gt_memory_budget_take.restype = ctypes.c_bool
    answers = [
        budget_library.gt_memory_budget_take(budget, ctypes.c_uint64(n * MB)) for n in (235, 237)
    ]
    assert answers == [True, False]


def version_1_quota(microseconds):
    return {
        "proc/self/cgroup": "6:cpuset:/other\n5:cpuacct,cpu:/docker/abc\n0::/\n",
        f"{V2}/cpu/docker/abc/cpu.cfs_quota_us": microseconds,
        f"{V2}/cpu/docker/abc/cpu.cfs_period_us": 100000,
    }


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, None),
        ({"proc/self/cgroup": "0::/\n", f"{V2}/cpu.max": "max 100000\n"}, None),
        ({"proc/self/cgroup": "0::/\n", f"{V2}/cpu.max": "50000 100000\n"}, 1),
        (
            {
                "proc/self/cgroup": "0::/outer/own\n",
                f"{V2}/outer/own/cpu.max": "6400000 100000\n",
                f"{V2}/outer/cpu.max": "1225000 50000\n",
            },
            25,
        ),
        (version_1_quota(300000), 3),
        (version_1_quota(-1), None),
    ],
)
def test_a_cpu_quota_limits_the_cores(budget_library, tmp_path, files, cores):
    write_files(tmp_path, files)
    assert budget_library.gt_cgroup_cores(bytes(tmp_path)) == (cores or -1)
