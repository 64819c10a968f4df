"""Larger loads made from one log, by multiplying its users."""

from collections import defaultdict
from itertools import cycle, islice

from msgspec.structs import replace


def by_user(events):
    histories = defaultdict(list)
    for event in events:
        histories[event.user].append(event)
    return list(histories.values())


def multiplied(events, users, each=None):
    """`users` copies of the log's users, each with their first `each` events, in time order.

    All are lined up at their first event, so they are active together.
    """
    histories = [history[:each] for history in by_user(events) if len(history) >= (each or 0)]
    copies = [
        (event.time - history[0].time + 997 * number, replace(event, user=f"user{number}"))
        for number, history in enumerate(islice(cycle(histories), users))
        for event in history
    ]
    copies.sort(key=lambda copy: copy[0])
    return [event for _, event in copies]


def in_arrays(events, size):
    waiting = defaultdict(list)
    for event in events:
        waiting[event.user].append(event)
        if len(waiting[event.user]) == size:
            yield waiting.pop(event.user)
