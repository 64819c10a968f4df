"""What the call paper measures of the users themselves, whatever the model."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nextpick.models.config import ModelConfig
from nextpick.models.evaluation.parallel import spread
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.replay import Timeline, batches, play
from nextpick.models.evaluation.results import Progress
from nextpick.models.predictor import Context
from nextpick.models.settings import Tuning
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event

OVERLAP_LENGTHS = (1, 5, 10, 15)
PAIR_SELECTIONS = 10
_FREQUENCY_ONLY = Tuning(param=("fr.recency_weight=0",))


@dataclass
class Pair:
    """A user and an item: its selections by hour, in the first and the second half of them."""

    user: str
    early: np.ndarray
    late: np.ndarray
    others: np.ndarray  # The same user's selections of all other items, by hour.

    @property
    def hours(self) -> np.ndarray:
        hours: np.ndarray = self.early + self.late
        return hours


@dataclass
class Survey:
    """One user. `places` has, for each selection, its item's place among their most selected.

    `overlaps` maps k to the mean share of the k most recent items that are among the k most
    frequent, lately and of all time. It covers the moments with k items in `fr`'s window.
    """

    places: np.ndarray
    socialness: float
    overlaps: dict[int, tuple[float, float]]
    pairs: list[Pair] = field(default_factory=list)


def survey(users: list[Timeline], plan: Plan, progress: Progress) -> list[Survey]:
    """Of each user's outgoing calls. Every user must have one."""
    config, settings = plan.config(["fr", "mfu"], _FREQUENCY_ONLY), plan.settings

    def of_batch(users: list[Timeline]) -> list[Survey]:
        return [_survey(events, config, settings.domain) for events in users]

    tasks = [partial(of_batch, batch) for batch in batches(users)]
    done = progress(spread(tasks, settings.jobs), len(tasks), "Surveying users")
    return [user for batch in done for user in batch]


def _survey(events: Timeline, config: ModelConfig, only: str | None) -> Survey:
    chosen: list[tuple[str, str]] = []
    hours: dict[tuple[str, str], list[int]] = defaultdict(list)
    common: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def observe(domain: Domain, event: Event, context: Context) -> None:
        if event.direction is None or (only and domain.name != only):
            return
        chosen.append((domain.name, event.item))
        hours[chosen[-1]].append(context.hour)
        lately, ever = (domain.rank(m, context, "now", OVERLAP_LENGTHS[-1]) for m in ("fr", "mfu"))
        for k in OVERLAP_LENGTHS:
            if len(lately.slots) >= k and lately.scores[k - 1] > 0:
                recent = set(domain.items.recent[:k]).intersection
                common[k].append((len(recent(lately.slots[:k])), len(recent(ever.slots[:k]))))

    play(Profile(events[0].user, config), events, observe)
    ranked = Counter(chosen).most_common()
    places = {key: place for place, (key, _) in enumerate(ranked, 1)}
    found = Survey(
        np.array([places[key] for key in chosen], np.int32),
        sum(count for _, count in ranked[:2]) / len(chosen),
        {k: tuple(np.mean(counts, axis=0) / k) for k, counts in common.items()},
    )
    everything = _by_hour([hour for seen in hours.values() for hour in seen])
    for seen in hours.values():
        if len(seen) >= PAIR_SELECTIONS:
            early, late = _by_hour(seen[: len(seen) // 2]), _by_hour(seen[len(seen) // 2 :])
            found.pairs.append(Pair(events[0].user, early, late, everything - early - late))
    return found


def _by_hour(hours: list[int]) -> np.ndarray:
    return np.bincount(hours, minlength=24).astype(np.int32)
