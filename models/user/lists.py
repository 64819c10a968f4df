"""From a model's ranking to the list that the user sees."""

from typing import Any

from nextpick.models.predictor import Context, Moment, Predictor, Ranking
from nextpick.models.user.controls import Controls, Kind
from nextpick.models.user.items import Items
from nextpick.schemas import limits
from nextpick.schemas.records import Suggestion

_OFFERED_SHARE = 3  # Added items displace at most one in this many of a list.


def named(ranking: Ranking, items: Items) -> list[Suggestion]:
    slots, scores, probabilities = ranking
    names = map(items.names.__getitem__, slots)
    if probabilities is None:
        return list(map(Suggestion, names, scores))
    return list(map(Suggestion, names, scores, probabilities))


def allowed(
    predictor: Predictor[Any],
    controls: Controls | None,
    context: Context,
    moment: Moment,
    k: int,
    among: list[str] | None,
) -> Ranking:
    """The best `k` of the known items that are not hidden or dismissed, and are `among` these."""
    excluded = controls.excluded(context.time) if controls else set()
    wanted = None if among is None else set(among)
    limit = k + len(excluded) if wanted is None else limits.ITEMS
    slots, scores, chances = predictor.rank(context, moment, min(limit, limits.ITEMS))
    names = map(predictor.items.names.__getitem__, slots)
    kept = [
        at
        for at, name in enumerate(names)
        if name not in excluded and (wanted is None or name in wanted)
    ][:k]
    return Ranking(
        [slots[at] for at in kept],
        [scores[at] for at in kept],
        None if chances is None else [chances[at] for at in kept],
    )


def chosen(controls: Controls, kind: Kind, time: float, has_calls: bool) -> list[str]:
    """The names that are pinned, or added, oldest first."""
    return [each.contact if has_calls else each.item for each in controls.active(kind, time)]


def composed(
    predictor: Predictor[Any],
    controls: Controls | None,
    has_calls: bool,
    context: Context,
    moment: Moment,
    k: int,
    among: list[str] | None,
) -> list[Suggestion]:
    """Pinned items, then the ranking, then added items and candidates that were never used."""
    items, excluded = predictor.items, controls.excluded(context.time) if controls else set()

    def wanted(kind: Kind) -> list[str]:
        names = chosen(controls, kind, context.time, has_calls) if controls else ()
        return [n for n in names if n not in excluded and (among is None or n in among)]

    pinned = wanted("pin")[:k]
    ranking = allowed(predictor, controls, context, moment, limits.ITEMS if pinned else k, among)
    ranked = {entry.item: entry for entry in named(ranking, items)}
    chance = None if ranking.probabilities is None else 0.0
    top, listed = max(ranking.scores, default=0.0), []
    for place, name in enumerate(pinned):
        known = ranked.pop(name, None)
        score = round(top + len(pinned) - place, 5)
        listed.append(Suggestion(name, score, known.probability if known else chance, pinned=True))

    def is_unused(name: str) -> bool:
        return name not in items.slots and name not in pinned and name not in excluded

    added = list(filter(is_unused, reversed(wanted("add"))))
    room = k - len(listed)
    listed += list(ranked.values())[: room - min(len(added), room // _OFFERED_SHARE)]
    floor = round(min((entry.score for entry in listed), default=1.0) - 1, 5)
    for name in dict.fromkeys([*added, *filter(is_unused, among or ())]):
        listed.append(Suggestion(name, floor, chance, new=name in added))
    return listed[:k]


def explain(predictor: Predictor[Any], context: Context, listed: list[Suggestion]) -> None:
    """Fill in each suggestion's reasons, if the model gives any."""
    slots = predictor.items.slots
    known = [entry for entry in listed if entry.item in slots]
    reasons = predictor.explain(context, [slots[entry.item] for entry in known])
    if reasons is not None:
        for entry in listed:
            entry.reasons = ["never used before"]
        for entry, given in zip(known, reasons, strict=True):
            entry.reasons = given
        for entry in listed:
            entry.reasons = ["pinned"] if entry.pinned else entry.reasons
