"""Events that say nothing new."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import attrgetter

import numpy as np

from nextpick.logs.log import Tally
from nextpick.logs.spool import Spool
from nextpick.schemas.events import Event

SAME_ID_SECONDS = 60

_RUN, _PIECE = 250_000, 500
_user_and_time = attrgetter("user", "time")


def repeats(events: list[Event], times: np.ndarray) -> list[Event]:
    """The copies after the first, among events in time order. The journal learns none of them."""
    ids = list(filter(None, map(attrgetter("id"), events)))
    suspects = events
    if len(set(ids)) == len(ids):  # Then only events of one time can be repeats.
        ties = np.flatnonzero(times[1:] == times[:-1])
        suspects = [events[index] for index in np.union1d(ties, ties + 1).tolist()]
    last: dict[tuple[object, ...], float] = {}
    found = []
    for event in suspects:
        key = (event.user, event.domain, event.id or event.time, event.item, event.direction)
        if event.time - last.get(key, 0.0) <= SAME_ID_SECONDS:
            found.append(event)
        last[key] = event.time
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
