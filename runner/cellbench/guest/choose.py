"""Chooses the guest for this machine."""

from cellbench.guest.interface import Guest
from cellbench.guest.user_mode_linux import UserModeLinux


def default_guest() -> Guest:
    return UserModeLinux()
