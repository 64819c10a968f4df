"""Where every selection stood in every model's list, and the users' scores that follow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from nextpick.models import measures
from nextpick.schemas import limits

Measure = Callable[[int], float]

MRR = "mrr"
_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Threshold(NamedTuple):
    """The share of lists whose first item has this probability or more, and how many are right."""

    threshold: float
    fires: float
    right: float | None


@cache
def recall_at(n: int) -> Measure:
    return partial(measures.recall, n=n)


def named_measures(lengths: Iterable[int]) -> dict[str, Measure]:
    recalls = {f"recall@{n}": recall_at(n) for n in lengths}
    return recalls | {"dcg": measures.dcg, MRR: measures.reciprocal_rank}


@cache
def _by_position(measure: Measure) -> np.ndarray:
    return np.array([measure(position) for position in range(limits.ITEMS + 1)])


@dataclass
class Outcomes:
    """The arrays run over selections, user after user. `sizes` is how many each user has.

    `events` has each selection's place in its user's timeline.
    """

    users: np.ndarray
    sizes: np.ndarray
    events: np.ndarray
    positions: dict[str, np.ndarray]
    confidences: dict[str, np.ndarray]

    @cached_property
    def starts(self) -> np.ndarray:
        starts: np.ndarray = np.cumsum(self.sizes) - self.sizes
        return starts

    def each(self, by_user: np.ndarray) -> np.ndarray:
        """A value for each user, repeated for each of their selections."""
        return np.repeat(by_user, self.sizes)

    def order(self) -> np.ndarray:
        """How many of the user's selections came before each one."""
        order: np.ndarray = np.arange(self.sizes.sum()) - self.each(self.starts)
        return order

    def in_last_fifth(self) -> np.ndarray:
        return self.order() >= self.each(self.sizes * 4 // 5)

    def where(self, kept: np.ndarray) -> "Outcomes":
        """Some of the selections, and the users that have any of them."""
        owners = self.each(np.arange(len(self.users)))
        sizes = np.bincount(owners[kept], minlength=len(self.users))
        return Outcomes(
            self.users[sizes > 0],
            sizes[sizes > 0],
            self.events[kept],
            {label: values[kept] for label, values in self.positions.items()},
            {label: values[kept] for label, values in self.confidences.items()},
        )

    def by_selection(self, label: str, measure: Measure) -> np.ndarray:
        scores: np.ndarray = _by_position(measure)[self.positions[label]]
        return scores

    def by_user(self, label: str, measure: Measure) -> np.ndarray:
        sums = np.add.reduceat(self.by_selection(label, measure), self.starts)
        means: np.ndarray = sums / self.sizes
        return means

    def mean(self, label: str, measure: Measure) -> float:
        """The mean within each user, then over users."""
        return float(self.by_user(label, measure).mean())

    def reliability(self, label: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By tenth of the first item's probability: the lists, their probabilities, their hits."""
        listed = ~np.isnan(self.confidences[label])
        chances, hits = self.confidences[label][listed], self.positions[label][listed] == 1
        bins = measures.calibration_bin(chances.astype(float))
        lists, expected, seen = (
            np.bincount(bins, sums, measures.CALIBRATION_BINS) for sums in (None, chances, hits)
        )
        return lists, expected, seen

    def prelaunch(self, label: str) -> list[Threshold]:
        """Pooled over selections. A model that gives no probabilities has none."""
        if label not in self.confidences:
            return []
        hits = self.positions[label] == 1
        fired = {least: hits[self.confidences[label] >= least] for least in _THRESHOLDS}
        return [
            Threshold(least, len(right) / len(hits), float(right.mean()) if len(right) else None)
            for least, right in fired.items()
        ]

    def calibration_error(self, label: str) -> float | None:
        """The mean gap between the first item's probability and how often it is the choice."""
        if label not in self.confidences:
            return None
        lists, expected, seen = self.reliability(label)
        return float(abs(expected - seen).sum() / lists.sum()) if lists.any() else None
