"""The measures of a list, from the position of the chosen item. Position 0 is a miss."""

from math import log2
from typing import Any

import numpy as np

MISS = 0
CALIBRATION_BINS = 10


def recall(position: int, n: int) -> float:
    return float(MISS < position <= n)


def dcg(position: int) -> float:
    return float(position) if position < 2 else 1 / log2(position)


def reciprocal_rank(position: int) -> float:
    return 1 / position if position else 0.0


def calibration_bin(probability: Any) -> Any:
    """Which of the `CALIBRATION_BINS` equal parts of 0 to 1 holds it, or each of an array."""
    return np.intp(np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1))
