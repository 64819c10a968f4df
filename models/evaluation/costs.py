"""Time and memory of each model, measured through a profile that runs only that model."""

import tracemalloc
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.replay import Timeline, play
from nextpick.models.predictor import Context
from nextpick.models.user import snapshot
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event


class Cost(NamedTuple):
    """Seconds for each list and each event, and the mean bytes of a user at the end of the log."""

    rank: float
    learn: float
    memory: float
    stored: float


def cost(name: str, users: list[Timeline], plan: Plan) -> Cost:
    config, moment = plan.config([name]), plan.settings.moment
    ranking: list[float] = []

    def observe(domain: Domain, event: Event, context: Context) -> None:
        start = perf_counter()
        domain.rank(name, domain.last if moment == "ahead" else context, moment, config.list_length)
        ranking.append(perf_counter() - start)

    profiles = [Profile(events[0].user, config) for events in users]
    start = perf_counter()
    for profile, events in zip(profiles, users, strict=True):
        play(profile, events, observe)
    learning = perf_counter() - start - sum(ranking)
    cached = [snapshot.pack(profile.state()) for profile in profiles]  # Without the journal.
    stored = fmean(len(snapshot.dump(profile)) for profile in profiles)
    Profile("", config, snapshot.unpack(cached[0]))  # What the first load sets up is no user's.
    tracemalloc.start()
    profiles = [Profile("", config, snapshot.unpack(state)) for state in cached]
    memory = tracemalloc.get_traced_memory()[0] / len(profiles)
    tracemalloc.stop()
    return Cost(fmean(ranking), learning / sum(map(len, users)), memory, stored)
