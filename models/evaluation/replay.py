"""Plays users' events through their profiles, and notes where each selection stood in each list."""

import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from math import nan
from typing import Any

from nextpick.models.evaluation.plan import Trial
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.measures import MISS
from nextpick.models.placing import RUN, Places, Placing
from nextpick.models.predictor import Context, Moment, Predictor
from nextpick.models.registry import BASELINE
from nextpick.models.user.domain import Domain, Observer, RunObserver
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event

REPEAT = "repeat"
_BATCH_EVENTS = 4000
_SHORT_LIST = 16  # It holds most choices, and costs far less than the whole ranking.

Timeline = list[Event]  # One user's events, in time order.


@dataclass
class Trace:
    """`events`, `positions` and `confidences` have an entry for each selection, user after user.

    A confidence is the probability of the list's first item, or NaN. `mru` has none.
    `unlearned` counts repeats, and refusals by reason.
    """

    positions: dict[str, "array[int]"]
    confidences: dict[str, "array[float]"]
    events: "array[int]" = field(default_factory=lambda: array("i"))
    selections: dict[str, int] = field(default_factory=dict)
    unlearned: Counter[str] = field(default_factory=Counter)
    domains: set[str] = field(default_factory=set)


def timelines(events: Iterable[Event]) -> list[Timeline]:
    """Longest first, so that no core is left with a long one at the end."""
    by_user: dict[str, Timeline] = defaultdict(list)
    for event in events:
        by_user[event.user].append(event)
    return sorted(by_user.values(), key=lambda timeline: (-len(timeline), timeline[0].user))


def sample(users: Iterable[Timeline], events: int, seed: int) -> list[Timeline]:
    """Users at random, until they have this many events."""
    chosen, size, rest = [], 0, list(users)
    random.Random(seed).shuffle(rest)
    while rest and size < events:
        chosen.append(rest.pop())
        size += len(chosen[-1])
    return chosen


def batches(users: Iterable[Timeline]) -> Iterator[list[Timeline]]:
    """Runs of users, each worth sending to another process."""
    batch, size = [], 0
    for timeline in users:
        batch.append(timeline)
        size += len(timeline)
        if size >= _BATCH_EVENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def play(
    profile: Profile,
    events: Timeline,
    observe: Observer | None = None,
    observe_run: RunObserver | None = None,
) -> Counter[str]:
    """Learn the events, and count those that were not learned."""
    unlearned: Counter[str] = Counter()
    for start in range(0, len(events), RUN):
        run = events[start : start + RUN]
        if (observe_run or not observe) and profile.add_run(run, observe_run):
            continue
        for event in run:
            try:
                if not profile.learn(event, observe):
                    unlearned[REPEAT] += 1
            except Refusal as refusal:
                unlearned[refusal.reason] += 1
    return unlearned


def replay(users: Iterable[Timeline], trial: Trial, settings: EvaluationSettings) -> Trace:
    """Positions are in the whole ranking, however long the published list is."""
    trace = Trace(
        {label: array("h") for label in trial.labels}, {label: array("f") for label in trial.labels}
    )
    notes = [
        (name, Places(trace.positions[label], trace.confidences[label]))
        for label, name in trial.labels.items()
    ]
    scored: list[Event] = []
    moment, only, is_ahead = settings.moment, settings.domain, settings.moment == "ahead"
    placing: dict[str, Placing[Any]] = {}  # Of `asked`, those that may put off their answers.
    asked: Learned | None = None

    def observe(domain: Domain, event: Event, context: Context) -> None:
        if only and domain.name != only:
            return
        scored.append(event)
        learned = domain.learned  # A log has no controls, so a model's ranking is the list.
        if learned is not asked:
            turn_to(learned)
        slot = learned.items.slots.get(event.item)
        for name, places in notes:
            if name == BASELINE:  # It is always scored, and its ranking is there already.
                recent = learned.items.recent
                places.positions.append(MISS if slot is None else recent.index(slot) + 1)
            elif name in placing:
                placing[name].place_next(moment, places)
            else:
                at = learned.last if is_ahead else context
                _place(learned.predictors[name], slot, at, moment, places)

    def observe_run(domain: Domain, events: Timeline, slots: list[int]) -> None:
        if only and domain.name != only:
            return
        chosen = [event.is_selection for event in events]
        scored.extend(compress(events, chosen))
        turn_to(domain.learned)
        for name, places in notes:
            if name == BASELINE:
                places.positions.extend(compress(_by_recency(domain.items, slots), chosen))
            else:
                placing[name].place_next(moment, places)

    def turn_to(learned: Learned) -> None:
        """Another domain's models, or rebuilt ones. Answers must stay in order."""
        nonlocal asked
        flush()
        asked = learned
        placing.update((n, p) for n, p in learned.predictors.items() if isinstance(p, Placing))

    def flush() -> None:
        while placing:
            placing.popitem()[1].flush()

    for events in users:
        profile = Profile(events[0].user, trial.config)
        scored.clear()
        trace.unlearned.update(play(profile, events, observe, observe_run))
        flush()
        trace.selections[profile.user] = len(scored)
        trace.events.extend(_indices(scored, events))
        trace.domains.update(profile.domains)
    return trace


def _place(
    predictor: Predictor[Any], slot: int | None, context: Context, moment: Moment, places: Places
) -> None:
    slots, _, chances = predictor.rank(context, moment, _SHORT_LIST)
    if slot is not None and slot not in slots:
        slots = predictor.rank(context, moment, limits.ITEMS).slots
    places.positions.append(slots.index(slot) + 1 if slot in slots else MISS)
    places.confidences.append(nan if chances is None or not slots else chances[0])


def _by_recency(items: Items, slots: list[int]) -> Iterator[int]:
    """Where each of a run stands in `mru`'s ranking, once those before it are learned."""
    recent = [slot for slot in items.recent if items.counts[slot]]
    for slot in slots:
        try:
            place = recent.index(slot)
            del recent[place]
            yield place + 1
        except ValueError:
            yield MISS
        recent.insert(0, slot)


def _indices(some: Timeline, timeline: Timeline) -> Iterable[int]:
    """Where each of `some` stands in the timeline."""
    if len(some) == len(timeline):
        return range(len(some))
    places = {id(event): place for place, event in enumerate(timeline)}
    return [places[id(event)] for event in some]
