"""Lends the user's streams, signals and terminal to the command in the guest."""

import os
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from cellbench.guest.abi import Streams

STDIN, STDOUT, STDERR = range(3)
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


@dataclass
class Console:
    streams: Streams
    stop: threading.Event = field(default_factory=threading.Event)
    last_signal: int = 0


def is_interactive() -> bool:
    return os.isatty(STDIN) and os.isatty(STDOUT)


def _fill_closed_streams() -> None:
    """Opens /dev/null on any closed standard stream. A new file takes the lowest free number."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        pass
    os.close(fd)


@contextmanager
def lent_console(is_raw: bool) -> Iterator[Console]:
    """Lends the streams, and passes signals on. A second ending signal stops the whole guest."""
    _fill_closed_streams()
    with ExitStack() as undo:
        # Copies, since the guest's kernel has standard streams of its own.
        fds = [os.dup(fd) for fd in (STDIN, STDOUT, STDERR, STDERR)]
        signals_out, signals_in = os.pipe()
        for fd in (*fds, signals_out, signals_in):
            undo.callback(os.close, fd)
        console = Console(Streams(fds[0], fds[1], fds[2], fds[3], signals_out))

        def pass_on(number: int, _: object) -> None:
            os.write(signals_in, bytes([number]))
            if number in ENDING_SIGNALS:
                if console.last_signal:
                    console.stop.set()
                console.last_signal = number

        for number in (*ENDING_SIGNALS, *([signal.SIGWINCH] if is_raw else [])):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                undo.callback(signal.signal, number, signal.signal(number, pass_on))
        if is_raw:
            undo.callback(termios.tcsetattr, STDIN, termios.TCSADRAIN, termios.tcgetattr(STDIN))
            tty.setraw(STDIN, termios.TCSADRAIN)
        yield console
