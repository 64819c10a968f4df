"""All that is kept for one user in one domain, and the rules that hold for every model."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from nextpick.models.predictor import (
    INCOMING,
    MISSED,
    SELECTED,
    Context,
    Moment,
    Predictor,
    Ranking,
)
from nextpick.models.registry import Model
from nextpick.models.user.history import History, fingerprint
from nextpick.models.user.items import NO_SLOT, Items
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Situation
from nextpick.schemas.records import Suggestion

_KINDS = {None: SELECTED, "outgoing": SELECTED, "incoming": INCOMING, "missed": MISSED}

# Called for each new selection before any model has seen it.
Observer = Callable[["Domain", Event, Context], None]


class Saved(Struct, array_like=True):
    """A predictor's state, and the domain's clock when it last learned."""

    state: bytes
    clock: float


class DomainState(Struct, array_like=True):
    items: Items = field(default_factory=Items)
    history: History = field(default_factory=History)
    last: Context = field(default_factory=lambda: Context(0.0, 0.0))
    events_seen: int = 0
    hidden: set[str] = field(default_factory=set)
    models: dict[str, Saved] = field(default_factory=dict)


class Domain:
    """`predictors` holds the running models, the served one first.

    A stored model that no longer runs rests, unchanged, until it runs again. A model that
    starts or resumes first learns the events it missed, as far back as the history reaches.
    """

    def __init__(self, name: str, models: list[Model], state: DomainState) -> None:
        self.name = name
        self.served = models[0].name
        self.items, self.history, self.hidden = state.items, state.history, state.hidden
        self.last, self.events_seen = state.last, state.events_seen
        self._resting = state.models
        self.predictors = {model.name: self._start(model) for model in models}

    def _start(self, model: Model) -> Predictor[Any]:
        predictor, clock = model.predictor(self.name, self.items), 0.0
        if saved := self._resting.pop(model.name, None):
            predictor.load(saved.state)
            clock = saved.clock
        if clock < self.last.time:
            for missed in self.history.since(clock):
                predictor.learn(*missed)
        return predictor

    def state(self) -> DomainState:
        running = {name: Saved(p.save(), self.last.time) for name, p in self.predictors.items()}
        models = self._resting | running
        return DomainState(
            self.items, self.history, self.last, self.events_seen, self.hidden, models
        )

    def context(self, at: Situation, offset: int) -> Context:
        clock = at.time if at.time > self.last.time else self.last.time
        local = at.time + offset * 60
        return Context(clock, local, at.latitude, at.longitude, at.wifi, at.cell, at.context)

    def learn(self, event: Event, offset: int, observe: Observer | None) -> bool:
        mark = fingerprint(event)
        if self.history.is_repeat(event, mark):
            return False
        context, kind, slot = self.context(event, offset), _KINDS[event.direction], NO_SLOT
        if event.item:
            if observe and kind == SELECTED:
                observe(self, event, context)
            slot = self.items.slots.get(event.item, NO_SLOT)
            if slot == NO_SLOT:
                slot = self._admit(event.item, context.time)
            for predictor in self.predictors.values():
                predictor.learn(slot, kind, event.duration, context)
            self.items.touch(slot, context.time)
        if event.time >= self.last.time:
            self.last = context
        self.history.add(event, mark, slot, offset, kind)
        self.events_seen += 1
        return True

    def _admit(self, item: str, now: float) -> int:
        if len(self.items.recent) >= limits.ITEMS:
            self._drop(self.items.least_useful(now))
        return self.items.add(item)

    def remove(self, item: str) -> None:
        if item in self.items.slots:
            self._drop(self.items.slots[item])

    def _drop(self, slot: int) -> None:
        for predictor in self.predictors.values():
            predictor.drop(slot)
        for name, saved in self._resting.items():
            resting = Model.named(name).predictor(self.name, self.items)
            resting.load(saved.state)
            resting.drop(slot)
            saved.state = resting.save()
        self.history.drop(slot)
        self.items.drop(slot)

    def hide(self, item: str) -> None:
        if len(self.hidden) >= limits.HIDDEN and item not in self.hidden:
            raise Refusal("over_limit", f"a user can hide at most {limits.HIDDEN} items a domain")
        self.hidden.add(item)

    def rank(
        self, model: str, context: Context, moment: Moment, k: int, among: list[str] | None = None
    ) -> Ranking:
        """A model's best `k` known items that are not hidden and, if given, are `among` these."""
        predictor = self.predictors[model]
        if among is None and not self.hidden:
            return predictor.rank(context, moment, k)
        allowed = set(self.items.slots if among is None else among) - self.hidden
        slots, scores, chances = predictor.rank(context, moment, limits.ITEMS)
        kept = [at for at, slot in enumerate(slots) if self.items.names[slot] in allowed][:k]
        return Ranking(
            [slots[at] for at in kept],
            [scores[at] for at in kept],
            None if chances is None else [chances[at] for at in kept],
        )

    def suggest(
        self, context: Context, moment: Moment, k: int, among: list[str] | None = None
    ) -> list[Suggestion]:
        """The served model's list. Candidates that the user never had come last, as given."""
        slots, scores, chances = self.rank(self.served, context, moment, k, among)
        names = [self.items.names[slot] for slot in slots]
        if chances is None:
            listed = list(map(Suggestion, names, scores))
        else:
            listed = list(map(Suggestion, names, scores, chances))
        if among:
            unseen = [n for n in among if n not in self.items.slots and n not in self.hidden]
            floor, chance = min(scores, default=1.0) - 1, None if chances is None else 0.0
            listed += [Suggestion(name, floor, chance) for name in unseen[: k - len(listed)]]
        return listed

    def explain(self, context: Context, listed: list[Suggestion]) -> None:
        """Fill in each suggestion's reasons, if the served model gives any."""
        known = [entry for entry in listed if entry.item in self.items.slots]
        slots = [self.items.slots[entry.item] for entry in known]
        reasons = self.predictors[self.served].explain(context, slots)
        if reasons is not None:
            for entry in listed:
                entry.reasons = ["never used before"]
            for entry, given in zip(known, reasons, strict=True):
                entry.reasons = given
