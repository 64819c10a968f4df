"""Events: each is scored against the list shown before it, and then learned."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextpick.models.config import Running
from nextpick.models.plain import shown
from nextpick.models.predictor import Context
from nextpick.models.user.domain import Domain, Outcome
from nextpick.schemas import wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.records import Call, Usage
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.handlers.routing import if_local
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.trials import scored
from nextpick.streams.state.user import User

decode_usage, decode_call = wire.Decoder(Usage), wire.Decoder(Call)
_LATE = Outcome.LATE


def decoder(topic: str, context: PartitionContext) -> Callable[[bytes], Usage | Call]:
    return decode_call if topic == context.topics.calls else decode_usage


def learn_one(
    found: User | None, event: Event, record: Received, context: PartitionContext
) -> Steps:
    if user := if_local(found, event.user, record, context):
        domain = learn(user, event, record.arrival, context)
        if user.profile.is_due:
            yield from context.rebuilding(user, record.arrival)
        if domain:
            context.publish_ahead(user, domain, event.time, record)


def learn(
    user: User, event: Event, arrival: float, context: PartitionContext, alone: bool = True
) -> Domain | None:
    """Returns the domain if the event was new, for the caller to publish its list.

    The event is `alone` unless it came in an array.
    """
    profile, metrics = user.profile, context.metrics
    try:
        outcome = profile.add(event, partial(_score, user, metrics.scoreboard, alone))
    except Refusal:
        if profile.blobs.touched and profile.domains:  # A removed item's event leaves a gap.
            if profile.settle():
                user.head.shown.clear()
            context.users.changed(user, 0.0)
        raise
    if outcome > _LATE:
        if outcome == Outcome.REPEAT:
            metrics.duplicates += 1
        else:
            metrics.beyond_history += 1
        if profile.blobs.touched:
            context.users.changed(user, arrival)
        return None
    if outcome == _LATE:
        metrics.late_events += 1
    elif not alone:
        user.head.shown.pop(event.domain, None)  # The next event had no list to choose from.
    metrics.events[metrics.scoreboard.label(event.domain)] += 1
    return profile.domains[event.domain]


def _score(
    user: User, board: Scoreboard, alone: bool, domain: Domain, event: Event, _: Context
) -> None:
    lists, running, seen = user.head.shown.get(domain.name), domain.running, domain.events_seen
    if lists or (alone and not seen):
        tally = board.tally(domain.name, running, user.sampled)
        shown.score(lists or board.nothing(running), domain.items.find(event.item), seen, tally)
        if running.trial and lists:
            count_for_trial(user, running, event, tally)


def count_for_trial(user: User, running: Running, event: Event, tally: shown.Tally) -> None:
    """The event that has just been scored, if it is a selection."""
    if event.is_selection and (positions := tally.latest.tolist())[0] >= 0:
        with suppress(Refusal), user.changing_head() as head:  # Opening it will report damage.
            head.scores = scored(head.scores or {}, event.domain, running, positions, event.time)
