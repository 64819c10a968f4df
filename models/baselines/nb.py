"""Naive Bayes, from the app paper."""

from math import log
from typing import Annotated

import numpy as np
from msgspec import Meta

from nextpick.models.baselines.contextual import ABSENT, Contextual, Grid
from nextpick.models.baselines.pairs import PairMatrix
from nextpick.models.baselines.softmax import likeliest
from nextpick.models.jit import entry
from nextpick.models.predictor import Context, Moment, Ranking
from nextpick.models.user.items import Items

Count = Annotated[float, Meta(ge=1e-9, le=1e6)]


class Smoothing(Grid, frozen=True):
    """What is added to an item's count, to its count with a value, and to the latter's divisor."""

    item_smoothing: Count = 1.0
    value_smoothing: Count = 0.1
    total_smoothing: Count = 2.0


@entry
def _scores(
    counts: np.ndarray,
    rows: np.ndarray,
    present: int,
    candidates: np.ndarray,
    smoothing: tuple[float, float, float],
) -> np.ndarray:
    """`rows[0]` counts each item's selections. The `present` values beyond `rows` are new."""
    for_item, for_value, for_total = smoothing
    totals = np.empty(len(candidates))
    for at, slot in enumerate(candidates):
        known = slot < counts.shape[1]
        selections = counts[rows[0], slot] if known else 0.0
        odds = selections + for_item
        for nth in range(1, present + 1):
            together = counts[rows[nth], slot] if known and nth < len(rows) else 0.0
            odds *= (together + for_value) / (selections + for_total)
        totals[at] = log(odds)
    return totals


class NaiveBayes(Contextual[Smoothing]):
    """Counts how often each item was selected with each context value."""

    parameters = Smoothing

    def __init__(self, params: Smoothing, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self.pairs = PairMatrix()

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        params, values = self.params, self.values(context, moment)
        rows, candidates = np.array(self.pairs.find(values)), np.array(self.items.recent, np.intp)
        smoothing = params.item_smoothing, params.value_smoothing, params.total_smoothing
        present = len(values) - values.count(ABSENT)
        totals = _scores(self.pairs.numbers, rows, present, candidates, smoothing)
        return likeliest(candidates, totals, limit)

    def train(self, slot: int, values: list[int]) -> None:
        for row in self.pairs.claim(values, slot + 1):
            self.pairs.numbers[row, slot] += 1

    def erase(self, slot: int) -> None:
        self.pairs.erase(slot)

    def pack(self) -> list[bytes]:
        return [self.pairs.pack()]

    def unpack(self, parts: list[bytes]) -> None:
        self.pairs.unpack(parts[0])
