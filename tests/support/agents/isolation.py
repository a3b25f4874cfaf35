"""Runs a function in a network namespace that has only loopback, with an empty environment.

An agent program must never see a real key or reach a real service, so it starts only from there.
Its model, transom and the API run in the same namespace.
"""

import fcntl
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from support.needs import need_program, need_tool, unavailable

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1  # See netdevice(7).
_is_isolated = False


def isolated(function, *arguments, seconds=200):
    """Returns `function(folder, *arguments)`, where `folder` is new. All are sent by pickle."""
    need_tool("agents/node_modules")
    need_tool("node22/bin/node")
    code = f"from {__name__} import _run_inside; _run_inside({_namespace()!r})"
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, arguments)))
        process = subprocess.Popen(
            [*_unshare(), sys.executable, "-c", code],
            cwd=folder,
            env={"HOME": name, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            process.wait(seconds)
        finally:
            with suppress(ProcessLookupError):  # A client may leave helpers running.
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        assert process.returncode == 0, log.read()[-8000:]
        return pickle.loads((folder / "result").read_bytes())


def run_program(command, home, variables=None):
    """Runs an installed agent program to its end. It gets no variables but those given."""
    assert _is_isolated, "an agent program may run only inside isolated()"
    work = home / "work"
    work.mkdir(exist_ok=True)
    path = f"{need_tool('node22/bin')}{os.pathsep}{os.defpath}"
    return subprocess.run(
        [*map(str, command)],
        cwd=work,
        env={"HOME": str(home), "TMPDIR": str(home), "PATH": path} | (variables or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@cache
def _unshare():
    # Without root, a network namespace needs a user namespace around it.
    for options in (["--net"], ["--net", "--map-root-user"]):
        command = [need_program("unshare"), *options]
        if subprocess.run([*command, "true"], capture_output=True).returncode == 0:
            return command
    return unavailable("needs to make a network namespace, as `unshare --net` does")


def _namespace():
    own = Path("/proc/self/ns/net")
    return str(own.readlink()) if own.is_symlink() else unavailable("needs Linux")


def _run_inside(outer_namespace):
    global _is_isolated
    assert _namespace() != outer_namespace
    _is_isolated = True
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    folder = Path.cwd()
    function, arguments = pickle.loads((folder / "call").read_bytes())
    (folder / "result").write_bytes(pickle.dumps(function(folder, *arguments)))
