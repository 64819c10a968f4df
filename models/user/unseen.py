"""Items that a user has never had: their probabilities and places, from what others take up."""

from heapq import merge
from itertools import islice

from nextpick.models.popularity import Popularity
from nextpick.models.predictor import Context
from nextpick.models.user.domain import Domain
from nextpick.schemas import limits
from nextpick.schemas.records import Suggestion

_DIGITS = 7


def offer(
    listed: list[Suggestion],
    domain: Domain,
    context: Context,
    k: int,
    among: list[str] | None,
    fill: bool,
    popularity: Popularity,
) -> list[Suggestion]:
    """The list for now, with the unseen candidates in their places, or else filled up to `k`."""
    known, controls = domain.items.slots, domain.controls
    taken = {entry.item for entry in listed if entry.pinned or entry.new}
    barred = taken | (controls.excluded(context.time) if controls else set())
    unseen = [name for name in among or () if name not in known and name not in barred]
    room = k - len(listed) if fill and among is None else 0
    if not (unseen or room or any(name not in known for name in taken)):
        return listed
    shares = popularity.shares(domain.name, known)
    asked = len(unseen) + len(taken)
    any_other = shares.of_any_other(asked) if asked else 0.0
    ranking = domain.predictors[domain.served].rank(context, "now", limits.ITEMS)
    # What the model leaves over is the probability of something new.
    mass = None if ranking.probabilities is None else max(1 - sum(ranking.probabilities), 0.0)

    def share(name: str) -> float:
        return 0.0 if controls and controls.was_removed(name) else shares.of(name)

    def probability(name: str) -> float | None:
        return None if mass is None else round(mass * (share(name) or any_other), _DIGITS)

    for entry in listed:
        if entry.item not in known:
            entry.probability = probability(entry.item)
    floor = round(min((entry.score for entry in listed), default=1.0) - 1, 5)
    if among is None:
        names = islice((n for n in shares.best() if n not in barred and share(n)), room)
        return listed + [Suggestion(name, floor, probability(name), new=True) for name in names]
    unseen.sort(key=share, reverse=True)
    offered = [Suggestion(name, floor, probability(name)) for name in unseen[:k]]
    popular = sum(bool(share(entry.item) and entry.probability) for entry in offered)
    pinned, added = ([e for e in listed if e.pinned], [e for e in listed if e.new])
    ranked = [entry for entry in listed if entry.item in known and not entry.pinned]
    ranked = list(merge(ranked, offered[:popular], key=lambda entry: -(entry.probability or 0)))
    result = [*pinned, *ranked[: k - len(pinned) - len(added)], *added, *offered[popular:]][:k]
    for entry in reversed(result):  # An unseen item ties with the one below, so scores descend.
        floor = entry.score = max(entry.score, floor)
    return result
