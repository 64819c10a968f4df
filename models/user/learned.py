"""What the models have made of a domain's events. All of it can be made again from the journal."""

from collections.abc import Callable, Mapping
from typing import Any

from nextpick.models.placing import Placing
from nextpick.models.popularity import FIRST_ITEMS
from nextpick.models.predictor import Context, Predictor
from nextpick.models.registry import BASELINE, Model
from nextpick.models.user.entry import KINDS, Entry
from nextpick.models.user.items import NO_SLOT, Items
from nextpick.schemas import limits


def context_of(entry: Entry, offset: int) -> Context:
    time = entry.time
    return Context(
        time, time + offset * 60, entry.latitude, entry.longitude, entry.wifi, entry.cell,
        entry.context,
    )  # fmt: skip


class Learned:
    """`predictors` holds the running models, the served one first. `last` is the latest event's."""

    __slots__ = ("is_counted", "items", "last", "predictors")

    def __init__(
        self, domain: str, models: Mapping[str, Model], items: Items, last: Context
    ) -> None:
        self.items = items
        self.last = last
        self.is_counted = False  # Whether popularity has the first items as they are.
        self.predictors: dict[str, Predictor[Any]] = {
            name: model.predictor(domain, items) for name, model in models.items()
        }

    def learn(self, entry: Entry, context: Context) -> None:
        """A late event is learned as well as each model can without a rebuild."""
        is_late = context.time < self.last.time
        if entry.item:
            items, kind = self.items, KINDS[entry.direction]
            slot = items.find(entry.item)
            if slot == NO_SLOT:
                if len(items.recent) >= limits.ITEMS:
                    self.drop(items.least_useful())
                slot = items.add(entry.item)
                self.is_counted &= slot >= FIRST_ITEMS
            if is_late:
                for predictor in self.predictors.values():
                    predictor.learn_late(slot, kind, entry.duration, context)
                items.touch_late(slot, context.time)
            else:
                for predictor in self.predictors.values():
                    predictor.learn(slot, kind, entry.duration, context)
                items.touch(slot, context.time)
        if not is_late:
            self.last = context

    def takes_at_once(self, entries: list[Entry]) -> bool:
        """Whether `learn_run` may be given these. `mru` has nothing to learn."""
        if not all(isinstance(p, Placing) or n == BASELINE for n, p in self.predictors.items()):
            return False
        items, new = self.items, {entry.item for entry in entries} - self.items.slots.keys()
        fits = len(items.recent) == len(items.names) <= limits.ITEMS - len(new)
        return fits and "" not in new and entries[0].time >= self.last.time

    def learn_run(
        self,
        entries: list[Entry],
        offsets: list[int],
        observe: Callable[[list[int]], None] | None = None,
    ) -> None:
        """As `learn` for each. They are in order, and have these offsets from UTC.

        `observe` is given their slots, before any is learned. New items have no count yet.
        """
        items, names = self.items, [entry.item for entry in entries]
        for name in dict.fromkeys(names):
            if name not in items.slots:
                self.is_counted &= items.add(name) >= FIRST_ITEMS
        slots = list(map(items.slots.__getitem__, names))
        if observe:
            observe(slots)
        for predictor in self.predictors.values():
            if isinstance(predictor, Placing):
                predictor.learn_run(zip(slots, entries, offsets, strict=True))
        items.touch_all(slots, [entry.time for entry in entries])
        self.last = context_of(entries[-1], offsets[-1])

    def drop(self, slot: int) -> None:
        for predictor in self.predictors.values():
            predictor.drop(slot)
        self.items.drop(slot)
