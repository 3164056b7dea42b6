"""Tells whether ptrace works as User-Mode Linux needs it to."""

import subprocess
import sys
from functools import cache

# A child stops itself, and its parent catches its next system call and reads which that is. A
# sandbox refuses the first step, and a translator of x86 may refuse only a later one.
_PROBE = """
import ctypes, os
TRACEME, PEEKUSER, SYSEMU, SIGKILL, SIGSTOP, GETPPID, ORIG_RAX = 0, 3, 31, 9, 19, 110, 120
libc, zero = ctypes.CDLL(None), ctypes.c_long(0)
if not (child := os.fork()):
    if libc.ptrace(TRACEME, 0, zero, zero) == 0:
        os.kill(os.getpid(), SIGSTOP)
        os.getppid()
    os._exit(0)
def stops():
    return os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]) or os._exit(1)
is_caught = stops() and libc.ptrace(SYSEMU, child, zero, zero) == 0 and stops()
number = libc.ptrace(PEEKUSER, child, ctypes.c_long(ORIG_RAX), zero) if is_caught else -1
os.kill(child, SIGKILL)
os.waitpid(child, 0)
os._exit(number != GETPPID)
"""


@cache
def ptrace_works() -> bool:
    """It tries in a process of its own, since a sandbox may kill the one that asks."""
    command = [sys.executable, "-I", "-S", "-c", _PROBE]
    return not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode
