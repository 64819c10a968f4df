"""Weight decay, from the app paper."""

from bisect import bisect_right
from collections import Counter, defaultdict
from math import exp
from typing import Annotated

from msgspec import Meta, Struct

from nextpick.models.baselines.scoring import Scorer, padded
from nextpick.models.predictor import Context, Parameters
from nextpick.models.user.items import NO_SLOT

_REMEMBERED = 64  # By default, an event from before so many has faded to 0.2%.


class Decay(Parameters, frozen=True):
    decay: Annotated[float, Meta(ge=0, le=1000)] = 0.1


class Weights(Struct, array_like=True):
    """By slot. `times` and `slots` are the latest events, among which a late one is placed."""

    weights: list[float] = []
    times: list[float] = []
    slots: list[int] = []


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
        self._remember(len(self.state.times), slot, context.time)

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        """What the later events added stays as it is. The rest of each other weight fades."""
        state, kept = self.state, exp(-self.params.decay)
        at = min(bisect_right(state.times, context.time), len(state.times) - 1)
        if at < 0 or (at == 0 and len(state.times) == _REMEMBERED):
            return
        added, own = defaultdict[int, float](float), Counter[int]()
        for nth, other in enumerate(reversed(state.slots[at:])):
            added[other] += kept ** (nth - own[other])
            own[other] += 1
        before = padded(state.weights, slot + 1, 0.0)
        state.weights = [added[s] + (weight - added[s]) * kept for s, weight in enumerate(before)]
        state.weights[slot] = before[slot] + kept ** (own.total() - own[slot])
        self._remember(at, slot, context.time)

    def drop(self, slot: int) -> None:
        if slot < len(self.state.weights):
            self.state.weights[slot] = 0.0
        self.state.slots = [NO_SLOT if held == slot else held for held in self.state.slots]

    def _remember(self, at: int, slot: int, time: float) -> None:
        self.state.times.insert(at, time)
        self.state.slots.insert(at, slot)
        del self.state.times[:-_REMEMBERED], self.state.slots[:-_REMEMBERED]
