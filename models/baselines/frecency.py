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
        kept = self._kept(context.time - self.state.time)
        return [count * kept for count in self.state.counts]

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.state = Counts(padded(self.scores(context), slot + 1, 0.0), context.time)
        self.state.counts[slot] += 1

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.state.counts = padded(self.state.counts, slot + 1, 0.0)
        self.state.counts[slot] += self._kept(self.state.time - context.time)

    def drop(self, slot: int) -> None:
        if slot < len(self.state.counts):
            self.state.counts[slot] = 0.0

    def _kept(self, seconds: float) -> float:
        return float(0.5 ** (max(0.0, seconds) / 86_400 / self.params.half_life_days))
