"""Larger loads made from one log, by multiplying its users."""

from collections import defaultdict

from msgspec.structs import replace


def by_user(events):
    histories = defaultdict(list)
    for event in events:
        histories[event.user].append(event)
    return list(histories.values())


def multiplied(events, copies):
    """Each user several times over, under new names, all lined up at their first event."""
    timed = [
        (event.time - history[0].time + 997 * number, replace(event, user=f"user{number}"))
        for number, history in enumerate(by_user(events) * copies)
        for event in history
    ]
    timed.sort(key=lambda entry: entry[0])
    return [event for _, event in timed]


def in_arrays(events, size):
    waiting = defaultdict(list)
    for event in events:
        waiting[event.user].append(event)
        if len(waiting[event.user]) == size:
            yield waiting.pop(event.user)
