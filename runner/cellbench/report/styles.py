"""One colour, marker and dash for each algorithm, in the figures and on the page."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any, NamedTuple


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...]

    def marks(self, **changes: Any) -> dict[str, Any]:
        edge = {"mec": "black", "mew": 0.5}
        return {"color": self.colour, "marker": self.marker, "ms": 5.5, "ls": ""} | edge | changes

    def line(self, **changes: Any) -> dict[str, Any]:
        return self.marks(ls=(0, self.dashes), lw=1.1, ms=4) | changes


Styles = Mapping[str, Style]

# Okabe and Ito's colours, which the colour-blind can tell apart; markers do the same in grey.
FIXED = {
    "cubic": Style("#D55E00", "s", ()),
    "bbr": Style("#0072B2", "o", (4, 1.2)),
    "bbr2": Style("#009E73", "^", (1.2, 1.2)),
    "adaptive": Style("#E69F00", "D", (5, 1.2, 1.2, 1.2)),
    "bbr2plus": Style("#CC79A7", "P", (2.5, 1)),
    "adaptive-ratchet": Style("#7A5200", "d", (5, 1.2, 1.2, 1.2, 1.2, 1.2)),  # adaptive's, darker
}
# Seven colours and eight markers give 56 different pairs.
OTHER_COLOURS = ("#56B4E9", "#333333", "#882255", "#999933", "#332288", "#44AA99", "#999999")
OTHER_MARKERS = "vX*<>hpd"
OTHER_DASHES = ((7, 1.5), (), (3, 1, 1, 1, 1, 1))


def styles_of(algorithms: Iterable[str]) -> Styles:
    others = map(Style, cycle(OTHER_COLOURS), cycle(OTHER_MARKERS), cycle(OTHER_DASHES))
    return {name: FIXED.get(name) or next(others) for name in dict.fromkeys(algorithms)}
