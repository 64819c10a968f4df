"""Events: each is scored against the list shown before it, and then learned."""

from functools import partial
from operator import attrgetter

from nextpick.models.predictor import Context
from nextpick.models.user.domain import Domain, Outcome
from nextpick.schemas import wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.records import Call, Usage
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.handlers.routing import local_user
from nextpick.streams.monitoring.accuracy import AMONG_CANDIDATES
from nextpick.streams.monitoring.trials import scored
from nextpick.streams.state.user import User

decode_usage, decode_call = wire.Decoder(Usage), wire.Decoder(Call)
_LATE = Outcome.LATE


def learn(
    user: User, event: Event, arrival: float, context: PartitionContext, alone: bool = True
) -> Domain | None:
    """Returns the domain if the event was new. It is `alone` unless it came in an array."""
    profile, metrics = user.profile, context.metrics
    try:
        outcome = profile.add(event, partial(_score, user, context, alone))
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
    context.users.changed(user, arrival)
    return profile.domains[event.domain]


def _score(
    user: User, context: PartitionContext, alone: bool, domain: Domain, event: Event, _: Context
) -> None:
    board, shown = context.metrics.scoreboard, user.head.shown.get(domain.name)
    if shown or (alone and not domain.events_seen):
        positions = board.score(
            domain, event.item, shown or board.nothing(domain), user.profile.sampled
        )
        if domain.running.trial and shown and shown.moment != AMONG_CANDIDATES:
            user.head.scores = scored(user.head.scores or {}, domain, positions, event.time)


def learn_array(parts: list[bytes], record: Received, context: PartitionContext) -> Steps:
    """Learn one user's events in time order, then publish a list for each domain that changed."""
    decode = decode_call if record.topic == context.topics.calls else decode_usage
    events, places, refused, spelled = [], {}, [], ""
    for index, part in enumerate(parts):
        try:
            given = decode(part)
            events.append(context.normaliser.event(given, record.arrival))
            places[id(events[-1])], spelled = index, str(given.user)
        except Refusal as refusal:
            refused.append((index, refusal))
        if index % 256 == 255:
            yield
    if len({event.user for event in events}) > 1:
        raise Refusal("invalid_field", "an array holds one user's events, but `user` varies")
    if events:
        user = local_user(events[0].user, spelled, record, context)
        if user is None:
            return
        latest = {}
        with context.users.holding(user):
            for count, event in enumerate(sorted(events, key=attrgetter("time")), 1):
                try:
                    if learn(user, event, record.arrival, context, alone=len(parts) == 1):
                        latest[event.domain] = event.time
                except Refusal as refusal:
                    refused.append((places[id(event)], refusal))
                if count % 8 == 0:
                    yield
        for domain in user.profile.domains.values():
            domain.pause()
        yield from context.rebuilding(user, record.arrival)
        for name, time in latest.items():
            context.publish_ahead(user, user.profile.view(name), time, record.origin)
    for index, cause in refused:
        context.reject(record, cause, parts[index], index)
