"""Notes which files a user's Python reads, so that a change in any of them redoes its runs."""

import os
import sys
import sysconfig
from importlib import machinery
from importlib.abc import PathEntryFinder
from pathlib import Path
from types import CodeType
from typing import Any

SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/run", "/sys", "/usr/lib", "/usr/share", "/var/cache")
_OF_PYTHON = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")))


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _is_library(path: Path) -> bool:
    return is_installed(path) or any(map(path.is_relative_to, _OF_PYTHON))


class _SourceLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def import_from_source() -> None:
    """Ignores the compiled files of a user's modules, which miss an edit within the same second."""
    finder_in = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceLoader, machinery.SOURCE_SUFFIXES),
    )

    def finder_unless_library(folder: str) -> PathEntryFinder:
        if _is_library(Path(folder)):
            raise ImportError  # so Python asks its usual finder
        return finder_in(folder)

    sys.path_hooks.insert(0, finder_unless_library)
    sys.path_importer_cache.clear()


class Reads:
    """What this process opens and imports from now on. A library's C code opens files unseen."""

    def __init__(self, script: Path) -> None:
        self._script = script
        self._modules_before = set(sys.modules)
        self._is_input: dict[str, bool] = {}  # by path: whether its first use was to read it
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            is_read = not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL)
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 - it drops any ..
            self._is_input.setdefault(path, is_read)

    def _modules(self) -> set[Path]:
        new = (each for name, each in [*sys.modules.items()] if name not in self._modules_before)
        files = (getattr(each, "__dict__", {}).get("__file__") for each in new)
        return {Path(os.path.normpath(file)) for file in files if isinstance(file, str)}

    def _is_users(self, path: Path) -> bool:
        """Whether the file is the user's work. Hidden ones are caches, settings and secrets."""
        if path == self._script or _is_library(path):
            return False
        below = path.relative_to(os.path.commonpath([path, self._script.parent]))
        if any(part.startswith(".") or part == "__pycache__" for part in below.parts):
            return False
        is_beside = path.is_relative_to(self._script.parent)
        return path.is_file() and (is_beside or not any(map(path.is_relative_to, SYSTEM_FOLDERS)))

    def own_files(self) -> set[Path]:
        """The user's modules and data, apart from the script and from what it made itself."""
        opened = {Path(path) for path, is_input in [*self._is_input.items()] if is_input}
        return set(filter(self._is_users, opened | self._modules()))

    def installed_modules(self) -> list[Path]:
        return list(filter(is_installed, self._modules()))
