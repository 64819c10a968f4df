"""Events that say nothing new."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import attrgetter

import numpy as np

from nextpick.logs.log import Tally
from nextpick.logs.spool import Spool
from nextpick.schemas import limits
from nextpick.schemas.events import Event

_RUN, _PIECE = 250_000, 500
_user_and_time = attrgetter("user", "time")


def repeats(events: list[Event]) -> list[Event]:
    """The copies after the first. The journal learns none of them."""
    hashes = (hash((e.user, e.item, e.id or e.stamp or e.time)) for e in events)
    marks = np.fromiter(hashes, np.int64, len(events))
    ordered = np.sort(marks)
    twins = np.flatnonzero(np.isin(marks, ordered[1:][ordered[1:] == ordered[:-1]]))
    suspects = sorted((events[at] for at in twins.tolist()), key=lambda e: e.stamp or e.time)
    last: dict[tuple[object, ...], float] = {}
    found = []
    for event in suspects:
        stamp = event.stamp or event.time
        key = (event.user, event.domain, event.id or stamp, event.item, event.direction)
        if stamp - last.get(key, 0.0) <= limits.RETRY_SECONDS:
            found.append(event)
        last[key] = stamp
    return found


def merged(events: Iterable[Event], seconds: float, tally: Tally) -> Iterator[Event]:
    """The first of each run of one item, where each follows the last within `seconds`.

    Each user's events must come in time order.
    """
    previous: dict[tuple[str, str], Event] = {}
    for event in events:
        if event.direction is None:
            last = previous.get(key := (event.user, event.domain))
            previous[key] = event
            if last and last.item == event.item and event.time - last.time <= seconds:
                tally.leave_out("merged repeats", 1)
                continue
        yield event


class Sorter:
    """Sorts any number of events on disk, by user and then by time."""

    def __init__(self) -> None:
        self._held: list[Event] = []
        self._runs: list[Spool[list[Event]]] = []

    def add(self, events: list[Event]) -> None:
        self._held += events
        if len(self._held) >= _RUN:
            ordered, run = iter(sorted(self._held, key=_user_and_time)), Spool[list[Event]](1)
            while piece := list(islice(ordered, _PIECE)):
                run.add(piece)
            self._held = []
            self._runs.append(run)

    def users(self) -> Iterator[Iterator[Event]]:
        runs = [chain.from_iterable(run.drain()) for run in self._runs]
        ordered = heapq.merge(*runs, sorted(self._held, key=_user_and_time), key=_user_and_time)
        return (theirs for _, theirs in groupby(ordered, attrgetter("user")))
