"""What NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def starts_of_runs(values: NDArray[Any]) -> NDArray[np.intp]:
    """The position of the first value, and of each that differs from the one before it."""
    return np.append(0, 1 + np.flatnonzero(values[1:] != values[:-1]))
