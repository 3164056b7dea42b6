"""The lines of a table: which of them hold nothing, and how the others are split into cells."""

import csv
import re

from cellbench.traces.source import Source

# What programs write where a number is missing. Such a line is damaged data, not a title.
MISSING = re.compile(
    r'\s*+"?([+-]?(nan|inf|infinity)|n/?a|null|none|#n/a|#[a-z/0]++[!?])"?(?=[\s,;|]|$)', re.I
)
# A line that is drawn across the page. Up to three dashes may stand for a missing number.
_RULE = re.compile(r"(?=[-=_*~+:|/\s]*+$).*?([-=_*~]{4}|-:? ?\|)")
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n])"[^"]*+(?:""[^"]*+)*"(?![^,;\t|\n])')
# Where blanks separate cells, a date keeps its time of day, and a name its unit in brackets.
_WORD = re.compile(
    r'"[^"]*+"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:\S++|\S++(?: [(\[][^)\]]{0,80}[)\]])?'
)
_DECIMAL_COMMA = re.compile(r"\d++(,\d++)?([eE][+-]?\d++)?")


def is_comment(line: str) -> bool:
    """Whether the line is a comment, a banner or the fence of a block of Markdown."""
    is_marked = line.lstrip().startswith(("#", "%", "//", "```", "~~~"))
    return (is_marked and not MISSING.match(line)) or bool(_RULE.match(line))


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers. A quoted cell may span several."""
    lines, number = [], 1
    # Decoding leaves no carriage return, so one can stand for a line break inside a cell.
    for line in _QUOTED_CELL.sub(_on_one_line, text).split("\n"):
        if line.strip(' \t,;|"\x1a\x00\xa0'):
            lines.append((number, line.lstrip("\ufeff").replace("\r", " ")))
        number += 1 + line.count("\r")
    fences = [n for n, (_, line) in enumerate(lines) if line.startswith("```")]
    # Prose may follow a block of Markdown.
    if len(fences) == 2 and not any(line[:1].isdigit() for _, line in lines[fences[1] :]):
        return lines[: fences[1]]
    return lines


def _on_one_line(cell: re.Match[str]) -> str:
    """Joins a cell's lines, unless they are rows that stand between two stray quotation marks."""
    return (
        cell[0] if re.search(r"\n\d[\d.:/ TZ+-]*+[,;\t|]", cell[0]) else cell[0].replace("\n", "\r")
    )


def delimiter_of(lines: list[str]) -> str | None:
    """Guesses the delimiter of the cells. None stands for any run of blanks."""
    for mark in "\t;|,":
        if 2 * sum(mark in re.sub(r'"[^"]*"', "x", line.strip()) for line in lines) > len(lines):
            if mark != "," or not all(map(_has_decimal_commas, lines[1:])):
                return mark
            return None if lines[1:] else mark
    return None


def _has_decimal_commas(line: str) -> bool:
    words = line.split()
    return len(words) > 1 and all(map(_DECIMAL_COMMA.fullmatch, words))


def split(source: Source, number: int, line: str, delimiter: str | None) -> list[str]:
    if comment := re.search(r"\s# ", line):
        line = line[: comment.start()].rstrip()
    try:
        if delimiter is None:
            cells = [word.strip('"') for word in _WORD.findall(line)]
        else:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        raise source.error("this line is too long to be a row of a trace.", number) from None
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
