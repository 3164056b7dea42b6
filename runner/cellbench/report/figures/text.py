"""Prepares users' text for figures, so that it is not read as maths and has no missing glyphs."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from cellbench.support.messages import log

FONT = "DejaVu Sans"  # comes with Matplotlib
MAX_LINES = 4


@cache
def _letters_in(font_file: str) -> frozenset[int]:
    try:
        font = FT2Font(font_file)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable and not font.num_fixed_sizes else ())


@cache
def _family_with(letter: str) -> str | None:
    """Returns a font family that has the letter: "" if the usual font does, None if none does."""
    if letter == "\n" or ord(letter) in _letters_in(font_manager.findfont(FONT)):
        return ""
    if not letter.isprintable():
        return None
    # Matplotlib's own list of fonts lacks those installed since it was made.
    for file in sorted(font_manager.findSystemFonts()):
        if ord(letter) in _letters_in(file):
            font_manager.fontManager.addfont(file)
            return FT2Font(file).family_name
    log.warning(
        f"No installed font has {letter}, so figures show its code, U+{ord(letter):04X}. "
        "Install one that has, such as Debian's fonts-noto."
    )
    return None


@contextmanager
def slim_font() -> Iterator[list[str]]:
    """Yields a list of font families: a small subset of DejaVu Sans, and then the whole font.

    Each PDF embeds a subset of its fonts, and cutting it from the whole took half of all the time.
    """
    options = subset.Options(layout_features=[], legacy_kern=True, glyph_names=True)
    options.drop_tables += ["FFTM", "GPOS", "GSUB", "GDEF", "MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(text="−–…", unicodes=range(32, 256))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with subset.load_font(font_manager.findfont(FONT), options) as font:
            cutter.subset(font)
            font.save(file := str(Path(folder, "slim.ttf")))
        font_manager.fontManager.ttflist.append(entry := font_manager.FontEntry(file, name=file))
        try:
            yield [entry.name, FONT]
        finally:
            font_manager.fontManager.ttflist.remove(entry)


def literal(text: object, width: int = 54) -> str:
    """Wraps the text to `width` characters, and escapes it for Matplotlib."""
    spelled = "".join(
        letter if _family_with(letter) is not None else f"[U+{ord(letter):04X}]"
        for letter in str(text)
    )
    if any(map(_family_with, spelled)):  # such letters are mostly twice as wide
        width -= min(width // 2, sum(bool(_family_with(letter)) for letter in spelled))
    lines = textwrap.wrap(spelled, width)
    if len(lines) > MAX_LINES:  # names tend to differ at their ends
        lines = [*lines[: MAX_LINES - 2], "…", lines[-1]]
    return "\n".join(lines).replace("$", r"\$")


def lacks_letters(figure: Figure) -> bool:
    """Whether `literal` had to spell a letter by its code."""
    return any("[U+" in text.get_text() for text in figure.findobj(Text))


def choose_fonts(axes: Axes) -> None:
    for text in axes.findobj(Text):
        if not text.get_text().isascii():
            others = {family for letter in text.get_text() if (family := _family_with(letter))}
            text.set_fontfamily([*rcParams["font.family"], FONT, *sorted(others)])
