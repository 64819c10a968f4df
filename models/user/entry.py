"""An event as the journal stores it, and when two of them are the same event."""

from math import floor

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextpick.models.predictor import INCOMING, MISSED, SELECTED
from nextpick.models.user.blobs import encode, unreadable
from nextpick.schemas import limits
from nextpick.schemas.events import Event
from nextpick.schemas.records import Direction

# How an entry relates to a user's format 1 state: not at all, recovered from it, or recovered
# and since received again.
NATIVE, RECOVERED, CONFIRMED = range(3)

KINDS = {None: SELECTED, "outgoing": SELECTED, "incoming": INCOMING, "missed": MISSED}

Key = tuple[float, float, str, str, str]
Tail = tuple[int, bytes]  # So many entries, one after another.


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    """An event as it is stored. Fields go by position, so a new one comes last, with a default."""

    time: float
    item: str
    direction: Direction | None = None
    offset: int | None = None
    latitude: float | None = None
    longitude: float | None = None
    wifi: str | None = None
    cell: str | None = None
    duration: float | None = None
    id: str | None = None
    context: dict[str, str] | None = None
    stamps: tuple[float, float] | None = None  # Its copies' first and last, unless both are `time`.
    origin: int = NATIVE

    @classmethod
    def of(cls, e: Event) -> "Entry":
        stamps = None if e.stamp is None else (e.stamp, e.stamp)
        return cls(
            float(e.time), e.item, e.direction, e.offset, e.latitude, e.longitude, e.wifi, e.cell,
            e.duration, e.id, e.context, stamps,
        )  # fmt: skip

    def event(self, user: str, domain: str) -> Event:
        return Event(
            user, domain, self.time, self.offset, self.latitude, self.longitude, self.wifi,
            self.cell, self.id, self.context, self.item, self.direction, self.duration,
            self.stamps[0] if self.stamps and self.stamps[0] > self.time else None,
        )  # fmt: skip

    def span(self) -> tuple[float, float]:
        return self.stamps or (self.time, self.time)

    @property
    def slack(self) -> int:
        """By how much the timestamps of its copies can differ."""
        return 0 if self.id is None else limits.RETRY_SECONDS

    def key(self) -> Key:
        stamp = self.stamps[0] if self.stamps else self.time
        return self.time, stamp, self.id or "", self.item, self.direction or ""


_decode = msgspec.msgpack.Decoder(list[Entry]).decode


def decoded(tail: Tail) -> list[Entry]:
    try:
        return _decode(as_array(tail))
    except ValueError:
        raise unreadable() from None


def packed_ids(entries: list[Entry]) -> bytes:
    """Each as MessagePack."""
    return b"".join([encode(entry.id) for entry in entries if entry.id is not None])


def as_array(tail: Tail) -> bytes:
    return b"\xdd" + tail[0].to_bytes(4) + tail[1]  # After MessagePack's header of an array.


def is_copy(entry: Entry, held: Entry) -> bool:
    (first, last), (start, end) = entry.span(), held.span()
    if (held.item, held.direction) != (entry.item, entry.direction):
        return False
    if held.origin == RECOVERED:  # Format 1 kept no ids, and some times in whole seconds.
        return held.time in (first, floor(first))
    overlaps = start - entry.slack <= last and first <= end + entry.slack
    return held.id == entry.id and (overlaps or is_export_of(held, entry))


def is_export_of(held: Entry, entry: Entry) -> bool:
    """An export gives an event that was stamped ahead the time of its arrival."""
    return held.time == entry.time < held.span()[0] and not entry.stamps


def merge(copies: list[Entry]) -> Entry:
    """The earliest copy, then the fullest, whichever came first."""
    received = [copy for copy in copies if copy.origin != RECOVERED] or copies
    if len(copies) == 2 and copies[0] == copies[1]:
        return copies[1]

    def merit(copy: Entry) -> tuple[float, int, bytes]:
        packed = encode(replace(copy, stamps=None, origin=NATIVE))
        return copy.time, -len(packed), packed

    best = min(received, key=merit)
    span = min(copy.span()[0] for copy in received), max(copy.span()[1] for copy in received)
    origin = CONFIRMED if any(copy.origin for copy in copies) else NATIVE
    return replace(best, stamps=None if span == (best.time,) * 2 else span, origin=origin)
