"""A round: one event for each of some users.

Each stage is done for all of them before the next. A processor runs such short loops far faster
than the whole way of one event after another.
"""

from typing import Any

from msgspec import Raw

from nextpick.models.user.profile import prediction
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.streams.handlers.context import PartitionContext, Received, Steps, encode
from nextpick.streams.handlers.events import count_for_trial, learn_one
from nextpick.streams.state.user import User

Round = dict[str, tuple[Event, Received]]  # By user.


def learn_round(events: Round, context: PartitionContext) -> Steps:
    """It empties `events`."""
    if not events:
        return None
    try:
        found = context.users.find_all(events)
    except Refusal as refusal:  # One of them is unreadable.
        for name, (event, record) in events.items():
            if len(events) > 1:
                yield from learn_round({name: (event, record)}, context)
            else:
                context.reject(record, refusal, record.value)
        return events.clear()
    _learn_usual(found, events, context)
    if events:
        yield from _learn_others(found, events, context)
        events.clear()


def _learn_others(found: dict[str, User], events: Round, context: PartitionContext) -> Steps:
    users, has_paused = context.users, False
    others = [found[name] for name in events if name in found]
    for name, (event, record) in events.items():
        try:
            # In a pause, a request over HTTP may have made a user who was not found.
            user = found.get(name) or (users.find(name) if has_paused else None)
            for _ in learn_one(user, event, record, context):
                has_paused = True
                with users.holding(*others):
                    yield
        except Refusal as refusal:
            context.reject(record, refusal, record.value)
    users.close_busy(others)


def _learn_usual(users: dict[str, User], events: Round, context: PartitionContext) -> None:
    """Learn the events that are usual, and take them out of the round."""
    ready = []
    for name, user in users.items():
        event = events[name][0]
        if (domain := user.plain(event.domain)) and domain.admit(event):
            ready.append((user, domain))
    if not ready:
        return
    learned, tally_of = [], context.metrics.scoreboard.tally
    for user, domain in ready:
        tally = tally_of(domain.name, domain.running, user.sampled)
        if (listed := domain.learn(user.head.shown, tally)) is not None:
            learned.append((user, domain, listed, *events.pop(user.name)))
            if domain.running.trial:
                count_for_trial(user, domain.running, learned[-1][3], tally)
    lists, metrics = [], context.metrics
    for user, domain, listed, event, record in learned:
        metrics.events[metrics.scoreboard.label(event.domain)] += 1
        if listed:
            items: Any = Raw(listed)
            made = prediction(
                event.user, event.domain, domain.running, domain.events_seen, event.time, "event",
                record.origin, items,
            )  # fmt: skip
            lists.append((event.user.encode(), encode(made)))
            continue
        try:
            context.publish_ahead(user, user.profile.domains[event.domain], event.time, record)
        except Refusal as refusal:
            context.reject(record, refusal, record.value)
    context.outbox.add_all(context.topics.predictions, context.number, lists)
    metrics.predictions += len(lists)
    for user, _, _, _, record in learned:
        context.users.changed(user, record.arrival)
