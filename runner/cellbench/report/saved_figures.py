"""The figure files of a result folder. Knowing about them needs no drawing library."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

HEADLINE, TAIL, CALL = "throughput-delay", "tail", "call"
# Of each kind, since a figure takes a good part of a second. `Results.plot` draws any others.
MAX_FIGURES = {HEADLINE: 12, "timeline": 12, "sweep": 16, "fairness": 8, "shares": 5}
MAX_FIGURES |= {TAIL: 12, CALL: 12, "frames": 4, "completion": 4, "video": 4, "spread": 3}
RECORD = ".drawn.json"  # tells whether each figure is up to date
_OURS = re.compile(rf"({'|'.join(MAX_FIGURES)})(-\d+)?\.(png|pdf|csv)")


@dataclass(frozen=True)
class Drawn:
    png: bytes
    pdf: bytes
    data: pd.DataFrame
    description: str
    lacks_letters: bool  # no installed font has them


@dataclass(frozen=True)
class Saved:
    kind: str
    png: Path
    description: str  # for a reader who cannot see it


def read_record(folder: Path) -> dict[str, str]:
    """The description of each figure, by a checksum of its input and its files."""
    with suppress(OSError, ValueError, AttributeError):  # then all are drawn again
        return {key: str(text) for key, text in json.loads((folder / RECORD).read_bytes()).items()}
    return {}


def all_are_recorded(folder: Path) -> bool:
    """Whether no figure is to be drawn again, as one is that lacks letters."""
    figures = [file for file in folder.glob("*.png") if _OURS.fullmatch(file.name)]
    return len(figures) == len(read_record(folder))


def remove_figures(folder: Path, kept: Collection[str] = ()) -> None:
    """Removes an earlier report's figures, which may show other runs. The user's files stay."""
    for file in folder.glob("*"):
        if file.name == RECORD or (_OURS.fullmatch(file.name) and file.stem not in kept):
            file.unlink()
