"""The distributions from which open-loop transfers draw their sizes."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cellbench.declarations.values import LARGEST_TRANSFER_BYTES


@dataclass(frozen=True)
class LogNormalSizes:
    median_bytes: int
    sigma: float = 0  # of the natural logarithm; with 0, all have one size

    @property
    def mean_bytes(self) -> float:
        return self.median_bytes * math.exp(self.sigma**2 / 2)

    def draw(self, random: np.random.RandomState, count: int) -> NDArray[np.int64]:
        sizes_bytes = np.rint(self.median_bytes * random.lognormal(0, self.sigma, count))
        return np.asarray(sizes_bytes.clip(1, LARGEST_TRANSFER_BYTES), np.int64)


@dataclass(frozen=True)
class ListedSizes:
    """Sizes from a file. Each line is as likely as any other."""

    checksum: str
    sizes_bytes: NDArray[np.int64] = field(compare=False, repr=False)

    @property
    def mean_bytes(self) -> float:
        return float(self.sizes_bytes.mean())

    def draw(self, random: np.random.RandomState, count: int) -> NDArray[np.int64]:
        return np.asarray(random.choice(self.sizes_bytes, count))
