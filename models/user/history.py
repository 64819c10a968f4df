"""A domain's latest events: they tell repeats from new events, and warm up a model that joins."""

import struct
from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct, field
from xxhash import xxh3_64_digest

from nextpick.models.predictor import Context
from nextpick.models.user.items import NO_SLOT
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event

# Time, fingerprint, slot, offset in minutes, kind, and duration (-1 if unknown).
_ENTRY = struct.Struct("<d8shhbf")
_TIME = struct.Struct("<d")
_MOST_SLACK = limits.REMEMBERED_IN_DISORDER - limits.REMEMBERED_EVENTS


def fingerprint(event: Event) -> bytes:
    """Equal for repeats: the same id or, without one, the same time, item and direction."""
    if event.id is not None:
        return xxh3_64_digest(b"#" + event.id.encode())
    return xxh3_64_digest(f"{event.direction} {event.item}".encode(), round(event.time * 1e6))


class History(Struct, array_like=True):
    """Packed entries in time order. Every event later than `horizon` is among them.

    A late event suggests that more will come, so it lets the history grow by twice as many entries
    as it was late. Events in order use that `slack` up again.
    """

    entries: bytearray = field(default_factory=bytearray)
    horizon: float = 0.0
    newest: float = 0.0
    slack: int = 0

    def is_repeat(self, event: Event, mark: bytes) -> bool:
        """Raises `Refusal` when the event is too old to tell."""
        if event.id is None and event.time > self.newest:
            return False
        if mark in self.entries:
            return True
        if event.time <= self.horizon:
            raise Refusal(
                "too_old",
                "`timestamp` is before all of this user's remembered events, "
                "so the event cannot be told from a repeat",
            )
        return False

    def add(self, event: Event, mark: bytes, slot: int, offset: int, kind: int) -> None:
        duration = -1.0 if event.duration is None else event.duration
        entry = _ENTRY.pack(event.time, mark, slot, offset, kind, duration)
        if event.time >= self.newest:
            self.newest = event.time
            self.entries += entry
            self.slack -= self.slack > 0
        else:
            starts = range(0, len(self.entries), _ENTRY.size)
            place = bisect_right(starts, event.time, key=self._time_at)
            self.entries[place * _ENTRY.size : place * _ENTRY.size] = entry
            self.slack = min(max(self.slack, 2 * (len(starts) - place)), _MOST_SLACK)
        surplus = len(self.entries) - (limits.REMEMBERED_EVENTS + self.slack) * _ENTRY.size
        if surplus > 0:
            self.horizon = self._time_at(surplus - _ENTRY.size)
            del self.entries[:surplus]

    def drop(self, slot: int) -> None:
        """Unlink an item. Its fingerprints stay, so that a retry does not bring it back."""
        self.entries = bytearray().join(
            _ENTRY.pack(time, mark, NO_SLOT if held == slot else held, *rest)
            for time, mark, held, *rest in _ENTRY.iter_unpack(self.entries)
        )

    def since(self, start: float) -> Iterator[tuple[int, int, float | None, Context]]:
        """The arguments of `Predictor.learn` for each later event. Places are not kept."""
        for time, _, slot, offset, kind, duration in _ENTRY.iter_unpack(self.entries):
            if time > start and slot != NO_SLOT:
                context = Context(time, time + offset * 60)
                yield slot, kind, None if duration < 0 else duration, context

    def _time_at(self, start: int) -> float:
        time: float = _TIME.unpack_from(self.entries, start)[0]
        return time
