"""A predictor that can say where an item stands for less than the cost of a ranking."""

from abc import abstractmethod
from array import array
from typing import NamedTuple

from nextpick.models.predictor import Moment, P, Predictor


class Places(NamedTuple):
    """For each selection its position in a ranking, and the first item's probability or NaN."""

    positions: "array[int]"
    confidences: "array[float]"


class Placing(Predictor[P]):
    @abstractmethod
    def place_next(self, moment: Moment, places: Places) -> None:
        """Note where the item of the next `learn` stood before it. That may wait for `flush`."""

    @abstractmethod
    def flush(self) -> None:
        """Do the work that has been put off."""
