"""The measures of a list, from the position of the chosen item. Position 0 is a miss."""

from math import log2

MISS = 0
CALIBRATION_BINS = 10


def recall(position: int, n: int) -> float:
    return float(MISS < position <= n)


def dcg(position: int) -> float:
    return float(position) if position < 2 else 1 / log2(position)


def reciprocal_rank(position: int) -> float:
    return 1 / position if position else 0.0


def calibration_bin(probability: float) -> int:
    """Which of the `CALIBRATION_BINS` equal parts of 0 to 1 holds the probability."""
    return int(probability * CALIBRATION_BINS) if probability < 1 else CALIBRATION_BINS - 1
