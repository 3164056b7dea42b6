"""Notes which files a user's Python reads, so that a change in any of them redoes its runs."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/run", "/sys", "/usr/lib", "/usr/share", "/var/cache")
_OF_PYTHON = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")))


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


class Reads:
    """What this process opens and imports from now on. A library's C code opens files unseen."""

    def __init__(self, script: Path) -> None:
        self._script = script
        self._modules_before = set(sys.modules)
        self._read: set[str] = set()
        self._written: set[str] = set()
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            is_read = arguments[2] & os.O_ACCMODE == os.O_RDONLY
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 - it drops any ..
            (self._read if is_read else self._written).add(path)

    def _modules(self) -> set[Path]:
        new = (each for name, each in [*sys.modules.items()] if name not in self._modules_before)
        files = (getattr(each, "__dict__", {}).get("__file__") for each in new)
        return {Path(os.path.normpath(file)) for file in files if isinstance(file, str)}

    def _is_users(self, path: Path) -> bool:
        """Whether the file is the user's work. Hidden ones are caches, settings and secrets."""
        if path == self._script or is_installed(path) or any(map(path.is_relative_to, _OF_PYTHON)):
            return False
        below = path.relative_to(os.path.commonpath([path, self._script.parent]))
        if any(part.startswith(".") or part == "__pycache__" for part in below.parts):
            return False
        is_beside = path.is_relative_to(self._script.parent)
        return path.is_file() and (is_beside or not any(map(path.is_relative_to, SYSTEM_FOLDERS)))

    def own_files(self) -> set[Path]:
        """The user's modules and data, apart from the script and from what it wrote itself."""
        opened = set(map(Path, self._read - self._written))
        return set(filter(self._is_users, opened | self._modules()))

    def installed_modules(self) -> list[Path]:
        return list(filter(is_installed, self._modules()))
