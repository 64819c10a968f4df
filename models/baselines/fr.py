"""Frequency and recency, the call paper's baseline."""

from typing import Annotated

from msgspec import Meta

from nextpick.models.baselines.scoring import Scorer
from nextpick.models.baselines.window import Window
from nextpick.models.predictor import Context, Parameters


class Mix(Parameters, frozen=True):
    frequency_weight: Annotated[float, Meta(ge=0, le=1e6)] = 0.5
    recency_weight: Annotated[float, Meta(ge=0, le=1e6)] = 0.5
    frequency_days: Annotated[float, Meta(ge=1e-6, le=1e6)] = 15.0
    recency_hours: Annotated[float, Meta(ge=1e-6, le=1e6)] = 12.0


class FrequencyRecency(Scorer[Mix, Window]):
    """An item's share of the latest days' events, plus a recency that falls from 1 to 0."""

    parameters = Mix
    empty = Window

    def scores(self, context: Context) -> list[float]:
        mix, items = self.params, self.items
        counts = self.state.since(self._start(context), len(items.names))
        each = mix.frequency_weight / (sum(counts) or 1)
        scores = [count * each for count in counts]
        for slot in items.recent:
            recency = 1 - (context.time - items.times[slot]) / (mix.recency_hours * 3600)
            if recency <= 0:
                break
            scores[slot] += mix.recency_weight * recency
        return scores

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.state.add(slot, context.time, self._start(context))

    learn_late = learn

    def drop(self, slot: int) -> None:
        self.state.drop(slot)

    def _start(self, context: Context) -> float:
        return context.time - self.params.frequency_days * 86_400
