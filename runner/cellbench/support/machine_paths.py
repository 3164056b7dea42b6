"""Takes this machine's folders out of text that goes into a result folder."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cellbench.support.paths import PACKAGE, cache_folder, data_folder

AT_START_OF_PATH = r"(?<![\w.~/*-])"


def home_folder() -> Path:
    """The home folder. Unlike Path.home, it does not fail for a container's user who has none."""
    return Path(os.path.expanduser("~"))  # noqa: PTH111


def without_machine_paths(text: str, own_folders: Iterable[Path] = ()) -> str:
    """Gives each known folder a name like ~, and makes the paths in `own_folders` relative."""
    if not re.search(AT_START_OF_PATH + re.escape(os.sep), text):  # as in nearly every run's
        return text
    names = {
        **dict.fromkeys([data_folder("kernel").parent, PACKAGE.parent, *own_folders], "."),
        Path(tempfile.gettempdir()): "$TMPDIR",
        home_folder(): "~",
        cache_folder(): "$CELLBENCH_CACHE",
    }
    if mirror := os.environ.get("CELLBENCH_MIRROR", "").removeprefix("file://"):
        folder = Path(mirror).expanduser()  # some sets lie beside it
        names = {folder.parent: "$CELLBENCH_MIRROR/..", **names, folder: "$CELLBENCH_MIRROR"}
    spellings = {
        str(spelling): name
        for folder, name in names.items()
        for spelling in (folder.absolute(), folder.resolve())
        if spelling != spelling.parent
    }
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

    def shortened(match: re.Match[str]) -> str:
        name = spellings[match[1]] + match[2]
        return "" if name == "./" else name

    return re.sub(rf"{AT_START_OF_PATH}({longest_first})(/|(?![\w-]|\.\w))", shortened, text)
