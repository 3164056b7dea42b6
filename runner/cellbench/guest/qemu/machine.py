"""An emulated machine, and the pool that lets each one serve many runs, one at a time."""

import atexit
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cellbench.guest.qemu import agent
from cellbench.guest.qemu.kernel import machine_kernel
from cellbench.guest.qemu.relay import Channel
from cellbench.guest.tools import find_programs
from cellbench.support.errors import SetupError
from cellbench.support.messages import log
from cellbench.support.paths import PACKAGE

QEMU = "qemu-system-x86_64"
OWN_MEMORY_MB = 128  # for the machine's kernel and the agent
MEMORY_STEP_MB = 512  # so that one machine suits runs of many sizes
TRANSLATED_CODE_MB = 128
BOOT_LIMIT_S = 300
LAST_WORDS = 1500


def find_qemu() -> str:
    return find_programs({QEMU: "qemu-system-x86"}, install_too=["libelf-dev"])[QEMU]


def _kernel_arguments() -> str:
    root = "root=host rw rootfstype=9p rootflags=trans=virtio,version=9p2000.L,msize=512000"
    # What the kernel does not know, it passes to its first process as the environment.
    python = f'PYTHONPATH="{PACKAGE.parent}" PYTHONUTF8=1 init="{sys.executable}"'
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        python += f' LD_LIBRARY_PATH="{libraries}"'
    # On a busy host, the check of the timer can fail though nothing is wrong.
    kernel = "console=ttyS0 quiet panic=-1 reboot=triple no_timer_check"
    return f"{kernel} {root} {python} -- -B -P -S -m {agent.__name__}"


def _command(memory_mb: int, channel_fd: int) -> list[str]:
    """The machine has no network. It sees the host's files with the rights of this process."""
    return [
        *(find_qemu(), "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-accel", f"tcg,tb-size={TRANSLATED_CODE_MB}", "-cpu", "max", "-m", str(memory_mb)),
        *("-kernel", str(machine_kernel()), "-append", _kernel_arguments(), "-serial", "stdio"),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,multidevs=remap"),
        *("-chardev", f"socket,id=host,fd={channel_fd}", "-device", "virtio-serial,max_ports=2"),
        *("-device", "virtserialport,chardev=host"),
    ]


class Machine:
    def __init__(self, memory_mb: int) -> None:
        self.memory_mb = memory_mb
        self._socket, theirs = socket.socketpair()
        self._console = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the machine)
        with theirs:
            command = _command(memory_mb, theirs.fileno())
            log.debug(f"Starting an emulated machine: {' '.join(command)}")
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._console,
                stderr=self._console,
                start_new_session=True,
                pass_fds=[theirs.fileno()],
            )
        self.channel = Channel(self._socket.fileno())

    def await_boot(self) -> None:
        answer = select.poll()
        answer.register(self._socket, select.POLLIN)
        if not answer.poll(BOOT_LIMIT_S * 1000) or not self.channel.receive():
            raise SetupError(f"The emulated machine did not start. It said:\n{self.last_words()}")
        self.channel.send("become", os.geteuid(), os.getegid(), os.getgroups())

    def last_words(self) -> str:
        self._console.seek(0)
        return self._console.read().decode(errors="replace").strip()[-LAST_WORDS:]

    def follow_this_thread(self) -> None:
        """Moves the machine to the cores that the calling thread's run was given."""
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(OSError):
                os.sched_setaffinity(int(thread.name), os.sched_getaffinity(0))

    def kill(self) -> None:
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self._socket.close()
        self._console.close()


_idle: list[Machine] = []
_pool_lock = threading.Lock()
os.register_at_fork(after_in_child=_idle.clear)  # those are the parent's


def _take_idle(memory_mb: int) -> Machine | None:
    with _pool_lock:
        while _idle:
            machine = _idle.pop()
            if machine.memory_mb >= memory_mb and machine.process.poll() is None:
                return machine
            machine.close()
    return None


@contextmanager
def lent_machine(guest_memory_mb: int) -> Iterator[Machine]:
    """A machine that is ready for a guest. After an error, it is not used again."""
    memory_mb = (1 + (guest_memory_mb + OWN_MEMORY_MB) // MEMORY_STEP_MB) * MEMORY_STEP_MB
    machine = (idle := _take_idle(memory_mb)) or Machine(memory_mb)
    try:
        if not idle:
            machine.await_boot()
        machine.follow_this_thread()
        yield machine
    except BaseException:
        machine.close()
        raise
    with _pool_lock:
        _idle.append(machine)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()
