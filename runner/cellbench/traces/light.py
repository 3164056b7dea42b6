"""How a link serves the first packets of a burst, as CellReplay records it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cellbench.support.digest import digest

OPPORTUNITY_BYTES = 1400  # light or heavy
CORRECTION_STEP_BYTES = 100
DEFAULT_IDLE_MS = 5  # the paper's for T-Mobile; for Verizon it has 7
MAX_CORRECTION_MS = 1000
MAX_OFFSETS = 20_000_000  # of all trains; a guest holds them in its memory

Train = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class LightService:
    """One direction's trains. Each is in force from the end before it to its own, and they loop.

    A train is the time of each of its packets after the first, in ms. A burst is served by the
    train that is in force as it begins, and then at the channel's rate, which is the heavy one.
    """

    ends_ms: NDArray[np.int64]
    trains: tuple[Train, ...]
    corrections_ms: tuple[float, ...] = ()  # to the base delay, at 100, 200, ... bytes
    idle_ms: int = DEFAULT_IDLE_MS  # a longer pause ends a burst

    def __post_init__(self) -> None:
        lengths_ms = np.diff(self.ends_ms, prepend=0)
        if not 0 < len(lengths_ms) == len(self.trains) or (lengths_ms <= 0).any():
            raise ValueError("trains need an end each, and ends that rise from above 0")
        if sum(map(len, self.trains)) > MAX_OFFSETS:
            raise ValueError(f"the trains have over {MAX_OFFSETS} packets. Give a part of them")

    @property
    def period_ms(self) -> int:
        return int(self.ends_ms[-1])

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of packets in each train."""
        return np.array([len(train) for train in self.trains], np.int64)

    @cached_property
    def is_constant(self) -> bool:
        return all(np.array_equal(train, self.trains[0]) for train in self.trains)

    @cached_property
    def longest_train_ms(self) -> int:
        return int(max(train[-1] for train in self.trains))

    @cached_property
    def checksum(self) -> str:
        arrays = self.ends_ms, self.sizes, np.concatenate(self.trains)
        settings = repr((self.corrections_ms, self.idle_ms))
        return digest(*(each.tobytes() for each in arrays), settings)

    def whole_corrections_ms(self) -> NDArray[np.int64]:
        """The correction for each size from 0 to 1400 bytes, with halves rounded away from 0."""
        known_ms = self.corrections_ms or (0.0,)
        known_bytes = CORRECTION_STEP_BYTES * np.arange(1, len(known_ms) + 1)
        # The first rounding takes away the error of floats, which could turn a half either way.
        exact_ms = np.interp(np.arange(OPPORTUNITY_BYTES + 1), known_bytes, known_ms).round(9)
        return np.asarray(np.trunc(exact_ms + np.copysign(0.5, exact_ms)), np.int64)


def is_train(offsets_ms: Train) -> bool:
    """Whether the offsets begin with 0 and never fall."""
    return bool(len(offsets_ms) and not offsets_ms[0] and (offsets_ms[1:] >= offsets_ms[:-1]).all())
