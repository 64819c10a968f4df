"""Live accuracy: each selection is scored against the list published last before it."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from nextpick.models.measures import MISS
from nextpick.models.predictor import Context, Moment
from nextpick.models.user.domain import Domain
from nextpick.schemas.records import APP, CALL, Suggestion

NEW_USER_EVENTS = 100
CONFIDENCE_BINS = 10


class Shown(Struct, array_like=True, gc=False):
    """The last published list and what each shadow model would have shown, as item slots.

    The served model is first. `confidence` is the probability given to its top item.
    """

    moment: Moment
    lists: dict[str, list[int]]
    confidence: float | None = None


class Series(NamedTuple):
    domain: str
    model: str
    role: str
    moment: str
    cohort: str
    sample: str


class Scoreboard:
    """`positions` counts selections by the place they had in the list, with misses first."""

    def __init__(self, length: int, domains: Collection[str]) -> None:
        self.length = length
        # Publishers choose domain names, so only those that the operator named become labels.
        self._labels = {name: name for name in (APP, CALL, *domains)}
        self._positions: dict[tuple[str, str, bool, str, bool, bool], list[int]] = defaultdict(
            lambda: [0] * (length + 1)
        )
        # Lists, hits and summed probability of the top item, by domain and confidence bin.
        self.calibration: dict[tuple[str, int], list[float]] = defaultdict(lambda: [0, 0, 0])

    def label(self, domain: str) -> str:
        return self._labels.get(domain, "other")

    def shown(
        self,
        domain: Domain,
        published: list[Suggestion],
        context: Context,
        moment: Moment,
        k: int,
        among: list[str] | None = None,
    ) -> Shown:
        slots, k = domain.items.slots, min(k, self.length)
        lists = {domain.served: [slots[each.item] for each in published[:k] if each.item in slots]}
        for model in domain.predictors:
            if model not in lists:
                lists[model] = domain.rank(model, context, moment, k, among).slots
        return Shown(moment, lists, published[0].probability if published else None)

    def score(self, domain: Domain, item: str, shown: Shown | None, sampled: bool) -> None:
        """With nothing published yet, every model misses."""
        shown = shown or Shown("ahead", {model: [] for model in domain.predictors})
        slot = domain.items.slots.get(item)
        label, is_new = self.label(domain.name), domain.events_seen < NEW_USER_EVENTS
        served = True
        for model, listed in shown.lists.items():
            position = listed.index(slot) + 1 if slot in listed[: self.length] else MISS
            self._positions[label, model, served, shown.moment, is_new, sampled][position] += 1
            if served and shown.confidence is not None:
                level = min(int(shown.confidence * CONFIDENCE_BINS), CONFIDENCE_BINS - 1)
                totals = self.calibration[label, level]
                totals[0] += 1
                totals[1] += position == 1
                totals[2] += shown.confidence
            served = False

    @property
    def positions(self) -> dict[Series, list[int]]:
        return {
            Series(
                domain,
                model,
                "served" if served else "shadow",
                moment,
                "new" if is_new else "established",
                "shadowed" if sampled else "rest",
            ): counts
            for (domain, model, served, moment, is_new, sampled), counts in self._positions.items()
        }
