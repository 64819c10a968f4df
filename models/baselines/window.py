"""Counts over a sliding window of time."""

from bisect import bisect_left, bisect_right

from msgspec import Struct

from nextpick.models.baselines.scoring import padded

MOST_EVENTS = 8192


class Window(Struct, array_like=True):
    """The events in time order, at most `MOST_EVENTS` of them, and their number by slot."""

    times: list[float] = []
    slots: list[int] = []
    counts: list[int] = []

    def since(self, start: float, length: int) -> list[int]:
        """The number of events from `start` on, for `length` slots."""
        counts = self.counts + [0] * (length - len(self.counts))
        for slot in self.slots[: bisect_left(self.times, start)]:
            counts[slot] -= 1
        return counts

    def add(self, slot: int, time: float, start: float) -> None:
        """Count an event in its place, and forget those before `start`."""
        at = bisect_right(self.times, time)
        self.times.insert(at, time)
        self.slots.insert(at, slot)
        self.counts = padded(self.counts, slot + 1, 0)
        self.counts[slot] += 1
        expired = max(bisect_left(self.times, start), len(self.times) - MOST_EVENTS)
        for old in self.slots[:expired]:
            self.counts[old] -= 1
        del self.times[:expired], self.slots[:expired]

    def drop(self, slot: int) -> None:
        if slot < len(self.counts):
            for _ in range(self.counts[slot]):
                at = self.slots.index(slot)
                del self.times[at], self.slots[at]
            self.counts[slot] = 0
