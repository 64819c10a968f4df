"""An array: one user's events are learned in time order, and each domain then gets one list."""

from operator import attrgetter

from nextpick.models.user.profile import prediction
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.handlers.events import count_for_trial, decoder, learn
from nextpick.streams.handlers.routing import local_user
from nextpick.streams.state.user import User


def learn_array(parts: list[bytes], record: Received, context: PartitionContext) -> Steps:
    decode = decoder(record.topic, context)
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
        latest, arrival = {}, record.arrival
        with context.users.holding(user):
            for count, event in enumerate(sorted(events, key=attrgetter("time")), 1):
                if count % 8 == 0:
                    yield
                if _learn_usual(user, event, arrival, context):
                    latest[event.domain] = event.time
                    continue
                user.opened()  # Damage refuses the whole record.
                try:
                    if learn(user, event, arrival, context, alone=len(parts) == 1):
                        latest[event.domain] = event.time
                except Refusal as refusal:
                    refused.append((places[id(event)], refusal))
        if user.is_open:
            for name in {event.domain for event in events} & user.profile.domains.keys():
                user.profile.domains[name].pause()
            yield from context.rebuilding(user, arrival)
        _publish(user, latest, record, context)
    for index, cause in refused:
        context.reject(record, cause, parts[index], index)


def _learn_usual(user: User, event: Event, arrival: float, context: PartitionContext) -> bool:
    """Returns whether it was usual."""
    domain, board = user.plain(event.domain), context.metrics.scoreboard
    if not (domain and (usual := domain.admit(event, arrival, user))):
        return False
    tally = board.tally(domain.name, domain.running, user.sampled)
    if domain.take(usual, user, 0, tally, True) is None:
        return False
    if domain.running.trial:
        count_for_trial(user, domain.running, event, tally)
    context.metrics.events[board.label(domain.name)] += 1
    return True


def _publish(
    user: User, latest: dict[str, float], record: Received, context: PartitionContext
) -> None:
    """`latest` has the time of each domain's last new event."""
    for name, time in latest.items():
        if (domain := user.plain(name)) and (listed := domain.ahead(user)):
            context.publish(prediction(user.name, domain, time, "event", record.origin, listed))
        else:
            context.publish_ahead(user, user.profile.view(name), time, record)
    if not user.is_open:
        context.users.learned([user])
