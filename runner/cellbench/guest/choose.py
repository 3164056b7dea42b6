"""Chooses the guest for this machine."""

import os

from cellbench.guest.interface import Guest
from cellbench.guest.ptrace import ptrace_works
from cellbench.guest.qemu.guest import Qemu
from cellbench.guest.tools import is_x86_linux
from cellbench.guest.user_mode_linux import UserModeLinux
from cellbench.support.errors import BadInput, suggest

SETTING = "CELLBENCH_GUEST"
GUESTS = {"uml": UserModeLinux, "qemu": Qemu}


def default_guest() -> Guest:
    """The one that the user names, or else User-Mode Linux unless ptrace does not work."""
    if not (name := os.environ.get(SETTING)):
        return Qemu() if is_x86_linux() and not ptrace_works() else UserModeLinux()
    if name not in GUESTS:
        raise BadInput(f'{SETTING}: "{name}" is not a guest. {suggest(name, GUESTS)}')
    return GUESTS[name]()
