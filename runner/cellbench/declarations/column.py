"""How a column of the results is declared. Its headings and reference entry follow from that."""

from dataclasses import dataclass
from enum import Enum, auto


class Scope(Enum):
    """What one value of a column is about."""

    SETTING = auto()  # how a run or a flow was set up, or how it ended
    LINK = auto()  # one direction of a run, and so alike for the flows that share it
    FLOW = auto()
    TRANSFERS = auto()  # a flow of transfers
    VIDEO = auto()  # a flow of video
    CALL = auto()  # a video call
    NORMALISED = auto()  # the flow under test, relative to the best algorithm
    ALL_FLOWS = auto()  # the flows of a run together
    NAMED_FLOWS = auto()  # the flows of one name together
    SERIES = auto()  # one interval of a flow, as a number
    SERIES_LABEL = auto()  # one interval of a flow, as a name or a position


@dataclass(frozen=True)
class Column:
    name: str
    scope: Scope
    label: str
    unit: str
    meaning: str  # for the reference
