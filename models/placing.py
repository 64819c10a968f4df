"""A predictor that works in bulk: it learns runs of events, and places items without a ranking."""

from abc import abstractmethod
from array import array
from collections.abc import Iterable
from typing import NamedTuple

from nextpick.models.predictor import Moment, P, Predictor
from nextpick.models.user.entry import Entry

RUN = 100


class Places(NamedTuple):
    """For each selection its position in a ranking, and the first item's probability or NaN."""

    positions: "array[int]"
    confidences: "array[float]"


class Placing(Predictor[P]):
    @abstractmethod
    def learn_run(self, events: Iterable[tuple[int, Entry, int]]) -> None:
        """As `learn` for each slot, entry and offset from UTC. `items` may be ahead of them."""

    @abstractmethod
    def place_next(self, moment: Moment, places: Places) -> None:
        """Note where the item of the next `learn` stood before it. That may wait for `flush`.

        Before a `learn_run` of up to `RUN` events, it holds for each selection in that.
        """

    @abstractmethod
    def flush(self) -> None:
        """Do the work that has been put off."""
