"""What the controller does through a worker's execnet gateway, before pytest starts there."""

import copy
from pathlib import Path
from typing import Any, NamedTuple

import execnet

# These scripts do not import gputest, since pytest warns if a plugin is loaded before it starts.
_LOCATE = """
import os, socket
with open("/proc/sys/kernel/random/boot_id") as file:
    channel.send((socket.gethostname(), file.read(), os.getcwd(), os.stat(".")[1:3]))
"""
_EXIST = """
import os
channel.send([os.path.exists(path) for path in channel.receive()])
"""
_PREPARE = """
import os, pathlib
folder, environment, files = channel.receive()
os.makedirs(folder, exist_ok=True)
os.chdir(folder)
os.environ.update(environment)
for path, content in zip(map(pathlib.Path, files), files.values()):
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
channel.send(None)
"""


class Location(NamedTuple):
    host: str
    boot_id: str  # tells apart machines that have the same name
    folder: str
    inode: tuple[int, int]  # the folder's, with its device

    @property
    def machine(self) -> tuple[str, str]:
        return self.host, self.boot_id


def _run(gateway: execnet.Gateway, script: str, *inputs: object) -> Any:
    channel = gateway.remote_exec(script)
    for value in inputs:
        channel.send(value)
    result = channel.receive()
    channel.waitclose()
    return result


def locate(gateway: execnet.Gateway) -> Location:
    return Location(*_run(gateway, _LOCATE))


def has_any(gateway: execnet.Gateway, paths: list[str]) -> bool:
    return any(_run(gateway, _EXIST, paths))


def prepare(
    gateway: execnet.Gateway, folder: str, environment: dict[str, str], files: dict[str, Path]
) -> None:
    """Changes the worker's folder and environment, and copies files to it."""
    contents = {there: here.read_bytes() for there, here in files.items()}
    _run(gateway, _PREPARE, (folder, environment, contents))


def use_servers_as_proxies(group: execnet.Group, specs: list[execnet.XSpec]) -> None:
    """Makes each `socket=` worker a new child of its server.

    In the server's own process, a worker would reuse the test modules and compiled kernels of the
    previous run, would end the server if it died, and would keep every other worker waiting.
    """
    proxies: dict[str, str] = {}
    for spec in specs:
        if spec.socket and not spec.installvia:
            if spec.socket not in proxies:
                server = f"socket={spec.socket}//id=server{len(proxies)}-of-gputest"
                proxies[spec.socket] = group.makegateway(f"{server}//execmodel=thread").id
            spec.popen, spec.via, spec.socket = True, proxies[spec.socket], None


def can_start(group: execnet.Group, spec: execnet.XSpec) -> bool:
    """Whether the machine can still start a worker."""
    trial = copy.copy(spec)
    trial.id = f"trial-of-{spec.id}"
    try:
        group.makegateway(trial).exit()
    except (OSError, EOFError, execnet.HostNotFound, execnet.RemoteError):
        return False
    return True


def forget(group: execnet.Group, proxy: str) -> None:
    """Drops the workers behind a proxy that has gone, since execnet fails if it waits for them."""
    for gateway in [gateway for gateway in group if gateway.spec.via == proxy]:
        gateway.exit()
    group._gateways_to_join = [g for g in group._gateways_to_join if g.spec.via != proxy]
