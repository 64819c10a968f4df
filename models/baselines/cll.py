"""The conditional log-linear model of the app paper."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from nextpick.models.baselines.contextual import Contextual, Grid
from nextpick.models.baselines.pairs import PairMatrix
from nextpick.models.baselines.softmax import likeliest, softmax
from nextpick.models.jit import entry
from nextpick.models.predictor import Context, Moment, Ranking
from nextpick.models.user.items import Items


class Descent(Grid, frozen=True):
    rate: Annotated[float, Meta(ge=0, le=100)] = 10**-1.5


@entry
def scores(
    weights: np.ndarray,
    rows: np.ndarray,
    shared: np.ndarray,
    trail: tuple[int, ...],
    candidates: np.ndarray,
) -> np.ndarray:
    """For each candidate, the sum of the weights of its active features."""
    totals = np.zeros(len(candidates))
    for at, slot in enumerate(candidates):
        if slot < weights.shape[1]:
            for row in rows:
                totals[at] += weights[row, slot]
        for ago, used in enumerate(trail):
            if slot == used:
                totals[at] += shared[ago]
    return totals


@entry
def step(
    weights: np.ndarray,
    rows: np.ndarray,
    shared: np.ndarray,
    trail: tuple[int, ...],
    candidates: np.ndarray,
    chosen: int,
    rate: float,
) -> None:
    """Move the weights along the gradient of log P(chosen): features seen less those expected."""
    probabilities = softmax(scores(weights, rows, shared, trail, candidates))
    for at, slot in enumerate(candidates):
        change = rate * ((slot == chosen) - probabilities[at])
        for row in rows:
            weights[row, slot] += change
        for ago, used in enumerate(trail):
            if slot == used:
                shared[ago] += change


class ConditionalLogLinear(Contextual[Descent]):
    """A softmax over the candidates, with one gradient step for each selection.

    `pairs` has a weight for each context value and item, and its row `ALWAYS` is the bias.
    `shared` weighs "was used 1, 2 or 3 events ago", whatever the item.
    """

    parameters = Descent

    def __init__(self, params: Descent, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self.pairs = PairMatrix()
        self.shared = np.zeros(len(self.trail), "<f8")

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        rows, candidates = (
            np.array(self.pairs.find(self.values(context, moment))),
            self._candidates(),
        )
        totals = scores(self.pairs.numbers, rows, self.shared, tuple(self.trail), candidates)
        return likeliest(candidates, totals, limit)

    def train(self, slot: int, values: list[int]) -> None:
        rows = np.array(self.pairs.claim(values, len(self.items.names)))
        weights, trail = self.pairs.numbers, tuple(self.trail)
        step(weights, rows, self.shared, trail, self._candidates(), slot, self.params.rate)

    def erase(self, slot: int) -> None:
        self.pairs.erase(slot)

    def pack(self) -> list[bytes]:
        return [self.shared.tobytes() + self.pairs.pack()]

    def unpack(self, parts: list[bytes]) -> None:
        (packed,) = parts
        self.shared[:] = np.frombuffer(packed, self.shared.dtype, len(self.shared))
        self.pairs.unpack(packed[self.shared.nbytes :])

    def _candidates(self) -> np.ndarray:
        return np.fromiter(self.items.recent, np.intp, len(self.items.recent))
