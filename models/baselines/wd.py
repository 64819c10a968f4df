"""Weight decay, from the app paper."""

from math import exp
from typing import Annotated

from msgspec import Meta, Struct

from nextpick.models.baselines.scoring import Scorer, padded
from nextpick.models.predictor import Context, Parameters


class Decay(Parameters, frozen=True):
    decay: Annotated[float, Meta(ge=0, le=1000)] = 0.1


class Weights(Struct, array_like=True):
    weights: list[float] = []


class WeightDecay(Scorer[Decay, Weights]):
    """An event adds 1 to its item's weight, and every other weight fades by exp(-decay)."""

    parameters = Decay
    empty = Weights

    def scores(self, context: Context) -> list[float]:
        return self.state.weights

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        before, kept = padded(self.state.weights, slot + 1, 0.0), exp(-self.params.decay)
        self.state.weights = [weight * kept for weight in before]
        self.state.weights[slot] = before[slot] + 1

    def drop(self, slot: int) -> None:
        if slot < len(self.state.weights):
            self.state.weights[slot] = 0.0
