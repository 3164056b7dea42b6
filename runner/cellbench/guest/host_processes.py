"""A guest as the host sees it: a session of processes, whose id is that of the kernel's process."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _status(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat after the command's name."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _statuses(session: int) -> Iterator[list[bytes]]:
    for pid in (int(folder.name) for folder in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == session:
                yield _status(pid)


def process_cpu_s(pid: int) -> float:
    return sum(map(int, _status(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def session_cpu_s(session: int) -> float:
    """The processor time of all the guest's processes, ended or not."""
    ticks = sum(int(field) for status in _statuses(session) for field in status[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def is_paused(session: int) -> bool:
    """Whether someone has stopped one of the guest's processes with a signal."""
    return any(status[0] == b"T" for status in _statuses(session))


@contextmanager
def paused_with_us(session: int) -> Iterator[None]:
    """Makes Ctrl-Z pause the guest too, which the terminal cannot reach in its own session.

    Otherwise a shell's command would go on, and would read what is typed for the user's shell.
    Only the main thread can handle signals, so the guests of a sweep finish their runs.
    """

    def pause(number: int, _: object) -> None:
        os.killpg(session, signal.SIGSTOP)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # returns when we are continued
        signal.signal(number, pause)
        os.killpg(session, signal.SIGCONT)

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTSTP) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTSTP, pause)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
