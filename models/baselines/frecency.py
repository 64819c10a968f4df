"""Frecency, the ranker of browsers and launchers."""

from typing import Annotated

from msgspec import Meta, Struct

from nextpick.models.baselines.scoring import Scorer, padded
from nextpick.models.predictor import Context, Parameters


class HalfLife(Parameters, frozen=True):
    half_life_days: Annotated[float, Meta(ge=1e-6, le=1e6)] = 30.0


class Counts(Struct, array_like=True):
    """The decayed count of each slot, as it stood at `time`."""

    counts: list[float] = []
    time: float = 0.0


class Frecency(Scorer[HalfLife, Counts]):
    """A count in which each event is worth half as much after every half-life."""

    parameters = HalfLife
    empty = Counts

    def scores(self, context: Context) -> list[float]:
        days = max(0.0, context.time - self.state.time) / 86_400
        kept = 0.5 ** (days / self.params.half_life_days)
        return [count * kept for count in self.state.counts]

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.state = Counts(padded(self.scores(context), slot + 1, 0.0), context.time)
        self.state.counts[slot] += 1

    def drop(self, slot: int) -> None:
        if slot < len(self.state.counts):
            self.state.counts[slot] = 0.0
