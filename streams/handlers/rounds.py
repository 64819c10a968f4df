"""A round: one event for each of some users.

Each stage is done for all of them before the next. A processor runs such short loops far faster
than the whole way of one event after another.
"""

from nextpick.models.user.profile import prediction
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.streams.handlers.context import PartitionContext, Received, Steps, encode
from nextpick.streams.handlers.events import count_for_trial, learn_one
from nextpick.streams.state.user import User

Round = dict[str, tuple[Event, Received]]  # By user.


def learn_round(events: Round, context: PartitionContext) -> Steps:
    found = context.users.find_all(events)
    if others := _learn_usual(found, events, context):
        yield from _learn_others(found, others, context)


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


def _learn_usual(users: dict[str, User], events: Round, context: PartitionContext) -> Round:
    """Learn the events that are usual, and return the others."""
    ready, metrics, cached = [], context.metrics, context.users.cached
    for name, user in users.items():
        event, record = events[name]
        domain = user.plain(event.domain)
        if domain and (usual := domain.admit(event, record.arrival, user)):
            ready.append((user, domain, usual))
    if not ready:
        return events
    learned, board, length = [], metrics.scoreboard, context.config.list_length
    for user, domain, usual in ready:
        tally = board.tally(domain.name, domain.running, user.sampled)
        if (listed := domain.take(usual, user, length, tally, user.name in cached)) is not None:
            learned.append((user, domain, listed))
            if domain.running.trial:
                count_for_trial(user, domain.running, events[user.name][0], tally)
    lists, others = [], events.copy()
    for user, domain, listed in learned:
        event, record = others.pop(user.name)
        metrics.events[board.label(domain.name)] += 1
        if listed:
            made = prediction(user.name, domain, event.time, "event", record.origin, listed)
            lists.append((user.name.encode(), encode(made)))
            continue
        try:
            context.publish_ahead(user, user.profile.domains[event.domain], event.time, record)
        except Refusal as refusal:
            context.reject(record, refusal, record.value)
    context.outbox.add_all(context.topics.predictions, context.number, lists)
    metrics.predictions += len(lists)
    context.users.learned([user for user, _, _ in learned])
    return others
