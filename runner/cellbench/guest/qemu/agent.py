"""The emulated machine's first process. It starts one guest after another for the host.

The machine's root is the host's, so every path means the same on both. When the host goes away,
this process exits, and that ends the machine.
"""

import ctypes
import fcntl
import os
import resource
import signal
import socket
import termios
import threading
import tty
from contextlib import suppress
from typing import Any

from cellbench.guest.qemu.relay import Channel, Relay

MOST_OPEN_FILES = 2**20
# What a file of the host is to the guest
INPUT, OUTPUT, STEPS = "input", "output", "steps"


def _mount(kind: str, folder: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(folder)  # noqa: PTH102 (pathlib is slow to load here)
    if ctypes.CDLL(None).mount(b"none", folder.encode(), kind.encode(), 0, None):
        raise OSError(f"cannot mount {folder}")


def _become(user: int, group: int, groups: list[int]) -> None:
    os.setgroups(groups)
    os.setgid(group)
    os.setuid(user)


def _end_steps(fd: int) -> None:
    with socket.socket(fileno=fd) as end, suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class _Guest:
    """One User-Mode Linux, and the files that stand for the host's."""

    def __init__(self, channel: Channel, job: int, start: dict[str, Any]) -> None:
        self.job, self._channel = job, channel
        self.relay = Relay(self._send)
        self.terminals: dict[int, int] = {}
        ends = [(self._open(numbers[0], *about), numbers) for numbers, *about in start["files"]]
        self.pid = self._spawn(start, {number: fd for fd, numbers in ends for number in numbers})
        for fd, _ in ends:
            os.close(fd)
        threading.Thread(target=self._await_exit, daemon=True).start()

    def _send(self, kind: str, *rest: Any) -> None:
        self._channel.send(kind, self.job, *rest)

    def _open(self, number: int, role: str, size: tuple[int, int] | None) -> int:
        """Makes a file that leads to the host's, and returns the guest's end of it."""
        if role == STEPS:
            ours, theirs = (end.detach() for end in socket.socketpair(type=socket.SOCK_SEQPACKET))
            self.relay.send_from(os.dup(ours), number)
            self.relay.write_to(ours, number, _end_steps)
            return theirs
        if size:
            ours, theirs = os.openpty()
            tty.setraw(theirs)  # the host's terminal does the editing and the echo
            termios.tcsetwinsize(ours, size)
        else:
            ours, theirs = os.pipe()[:: 1 if role == OUTPUT else -1]
        if role == INPUT:
            self.relay.write_to(ours, number)
        else:
            self.terminals |= {number: ours} if size else {}
            self.relay.send_from(ours, number)
        return theirs

    def _spawn(self, start: dict[str, Any], files: dict[int, int]) -> int:
        os.chdir(start["root"])
        os.umask(start["umask"])
        # Above all the numbers that they are to get, so that none replaces another on the way.
        lowest = max([2, *files]) + 1
        copies = {to: fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, lowest) for to, fd in files.items()}
        pid = os.posix_spawn(
            start["command"][0],
            start["command"],
            start["environment"],
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_OPEN, 1, "console", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666),
                (os.POSIX_SPAWN_DUP2, 1, 2),
                *((os.POSIX_SPAWN_DUP2, fd, to) for to, fd in copies.items()),
            ],
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ) if start["restores_signals"] else (),
        )
        os.chdir("/")
        for fd in copies.values():
            os.close(fd)
        return pid

    def _await_exit(self) -> None:
        _, status = os.waitpid(self.pid, 0)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()  # the guest's processes, which are ours now
        self.relay.await_sent()
        self.relay.close()
        self._send("exit", os.waitstatus_to_exitcode(status))


def main() -> None:
    _mount("proc", "/proc")
    _mount("devpts", "/dev/pts")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_OPEN_FILES, MOST_OPEN_FILES))
    [port] = (name for name in os.listdir("/dev") if name.startswith("vport"))  # noqa: PTH208
    channel = Channel(os.open(f"/dev/{port}", os.O_RDWR))
    channel.send("ready")
    guest = None
    while message := channel.receive():
        match message:
            case ("become", *ids):
                _become(*ids)
            case ("start", job, start):
                guest = _Guest(channel, job, start)
            case (kind, job, *rest) if guest and job == guest.job:
                with suppress(OSError):  # the guest may have ended just now
                    _act(guest, kind, *rest)


def _act(guest: _Guest, kind: str, *rest: Any) -> None:
    if kind == "signal":
        os.kill(guest.pid, *rest)
    elif kind == "resize":
        number, size = rest
        termios.tcsetwinsize(guest.terminals[number], size)
    else:
        guest.relay.take(kind, *rest)


if __name__ == "__main__":
    main()
