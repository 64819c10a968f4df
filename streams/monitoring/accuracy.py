"""Live accuracy: a selection is scored against the list that its user was shown last before it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

from nextpick.models.config import Running
from nextpick.models.measures import MISS, calibration_bin
from nextpick.models.user.domain import Domain
from nextpick.models.user.items import NO_SLOT
from nextpick.models.user.profile import Query
from nextpick.schemas.records import APP, CALL, Suggestion

NEW_USER_EVENTS = 100
AMONG_CANDIDATES = "candidates"  # Takes the place of the moment, for such a list.


class Shown(Struct, array_like=True, gc=False):
    """A list, then what each shadow model would have shown, as item slots.

    `room` is the most items that they could hold, and `confidence` the top item's probability.
    """

    moment: str
    room: int
    lists: list[list[int]]
    confidence: float | None = None


class Series(NamedTuple):
    domain: str
    model: str
    role: str
    moment: str
    cohort: str
    sample: str


class Scoreboard:
    def __init__(self, length: int, domains: Collection[str]) -> None:
        self.length = length
        # Publishers choose domain names, so only those that the operator named become labels.
        self._labels = {name: name for name in (APP, CALL, *domains)}
        self._positions: dict[tuple[str, Running, str, bool, bool, int], list[list[int]]] = {}
        # Lists, hits and summed probability of the top item, by domain and confidence bin.
        self.calibration: dict[tuple[str, int], list[float]] = defaultdict(lambda: [0, 0, 0])

    def label(self, domain: str) -> str:
        return self._labels.get(domain, "other")

    def shown(
        self, domain: Domain, query: Query, items: list[Suggestion], slots: list[int]
    ) -> Shown:
        context, moment, k, among = query
        room = k if k < self.length else self.length
        lists = [slots[:room]]
        for model in domain.running.shadows:
            lists.append(domain.rank(model, context, moment, room, among).slots)
        confidence = items[0].probability if items else None
        return Shown(moment if among is None else AMONG_CANDIDATES, room, lists, confidence)

    def nothing(self, domain: Domain) -> Shown:
        """What a user sees before their first event."""
        return Shown("ahead", self.length, [[] for _ in domain.predictors])

    def score(self, domain: Domain, item: str, shown: Shown, sampled: bool) -> list[int]:
        """Returns the item's position in each model's list."""
        slot, label = domain.learned.items.find(item), self._labels.get(domain.name, "other")
        is_new = domain.events_seen < NEW_USER_EVENTS
        key = label, domain.running, shown.moment, is_new, sampled, shown.room
        tallies = self._positions.get(key)
        if tallies is None:
            tallies = self._positions[key] = [[0] * (shown.room + 1) for _ in domain.predictors]
        positions = []
        for tally, listed in zip(tallies, shown.lists):  # noqa: B905 (A keyword costs a third.)
            position = listed.index(slot) + 1 if slot in listed and slot != NO_SLOT else MISS
            tally[position] += 1
            positions.append(position)
        if shown.confidence is not None and shown.moment != AMONG_CANDIDATES:
            totals = self.calibration[label, calibration_bin(shown.confidence)]
            totals[0] += 1
            totals[1] += positions[0] == 1
            totals[2] += shown.confidence
        return positions

    def tallies(self) -> Iterator[tuple[Series, list[int]]]:
        """Selections by their place, misses first, in lists that had room for just those places."""
        for (domain, running, moment, is_new, sampled, _), tallies in self._positions.items():
            cohort, sample = "new" if is_new else "established", "shadowed" if sampled else "rest"
            for model, tally in zip(running.models, tallies, strict=True):
                role = "served" if model == running.served else "shadow"
                yield Series(domain, model, role, moment, cohort, sample), tally
