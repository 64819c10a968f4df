"""Live accuracy: a selection is scored against the list that its user was shown last before it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from nextpick.models.config import Running
from nextpick.models.measures import CALIBRATION_BINS
from nextpick.models.plain import shown
from nextpick.models.plain.shown import AMONG_CANDIDATES, MOMENTS, Tally
from nextpick.models.registry import BASELINE
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Query
from nextpick.schemas.records import APP, CALL, Suggestion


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
        self._tallies: dict[tuple[str, Running, bool], Tally] = {}
        self._calibration: dict[str, np.ndarray] = defaultdict(
            lambda: np.zeros((CALIBRATION_BINS, 3))
        )

    def label(self, domain: str) -> str:
        return self._labels.get(domain, "other")

    def shown(
        self, domain: Domain, query: Query, items: list[Suggestion], slots: list[int]
    ) -> bytes:
        context, moment, k, among = query
        room = min(k, self.length)
        lists = [slots[:room]]
        for model in domain.running.shadows:
            if model == BASELINE and among is None and not domain.controls:  # As for every event.
                lists.append(domain.learned.items.recent[:room])
            else:
                lists.append(domain.rank(model, context, moment, room, among).slots)
        kind = MOMENTS.index(moment) if among is None else AMONG_CANDIDATES
        return shown.pack(kind, room, lists, items[0].probability if items else None)

    def nothing(self, running: Running) -> bytes:
        """What a user sees before their first event."""
        return shown.pack(MOMENTS.index("ahead"), self.length, [[]] * len(running.models), None)

    def tally(self, domain: str, running: Running, sampled: bool) -> Tally:
        key = self._labels.get(domain, "other"), running, sampled
        if not (tally := self._tallies.get(key)):
            places, models = self.length + 1, len(running.models)
            selections = np.zeros((len(MOMENTS), 2, places, models, places), np.int64)
            latest = np.zeros(models, np.int64)
            tally = self._tallies[key] = Tally(selections, self._calibration[key[0]], latest)
        return tally

    def tallies(self) -> Iterator[tuple[Series, list[int]]]:
        """Selections by their place, misses first, in lists that had room for just those places."""
        for (domain, running, sampled), tally in self._tallies.items():
            for moment, is_new, room in np.argwhere(tally.selections.any((3, 4))):
                about = MOMENTS[moment], "new" if is_new else "established"
                for model, counts in zip(
                    running.models, tally.selections[moment, is_new, room], strict=True
                ):
                    role = "served" if model == running.served else "shadow"
                    series = Series(domain, model, role, *about, "shadowed" if sampled else "rest")
                    yield series, counts[: room + 1].tolist()

    def calibration(self) -> Iterator[tuple[str, int, list[float]]]:
        """By domain and confidence bin: lists, hits, and the top items' summed probability."""
        for domain, bins in self._calibration.items():
            yield from ((domain, at, each) for at, each in enumerate(bins.tolist()) if each[0])
