"""The journal: the latest events of one user and domain, in an order that arrival cannot change."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from enum import IntEnum
from math import floor, inf
from operator import attrgetter, lt

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextpick.models.config import Bounds
from nextpick.models.user.blobs import Blobs, encode
from nextpick.models.user.entry import (
    Entry,
    Key,
    Tail,
    as_array,
    decoded,
    is_copy,
    is_export_of,
    merge,
    packed_ids,
)
from nextpick.schemas import limits

# A segment of this many of the largest events still fits a Kafka record.
_SEGMENT_EVENTS = 64
_OPEN_BYTES = 16_000  # The open segment is loaded with the user, so it closes early if it is large.
TRIM_SECONDS = 86_400  # Events go once the oldest is this much past the bound by age.


class Placement(IntEnum):
    NEW = 0
    REPEAT = 1
    REVISED = 2  # A repeat, of which the journal now keeps this copy.
    BEYOND = 3  # Older than all of a full journal.


_NEW = Placement.NEW


class _Segment(Struct, array_like=True, gc=False):
    """A closed segment, as the index lists it. Its events' stamps lie within `span`."""

    blob: int
    size: int
    last: Key
    span: tuple[float, float]


_stamps = attrgetter("stamps")
_entries = msgspec.msgpack.Decoder(list[Entry])
_index = msgspec.msgpack.Decoder(list[_Segment])


class Journal(Struct, array_like=True, gc=False):
    """An event in order only appends to `open`. The older ones are in closed segments, in blobs.

    Old events are dropped a segment at a time, but none beyond the bounds is ever given out.
    """

    open: bytearray = msgspec.field(default_factory=bytearray)  # Entries, one after another.
    open_size: int = 0
    size: int = 0
    dropped: int = 0
    oldest: float = inf
    newest: float = 0.0
    last_stamp: float = 0.0
    last_closed_stamp: float = 0.0
    index: int = 0  # The blob that lists the closed segments.
    saved: tuple[int, int] = (0, 0)  # Of `open`, the entries and the bytes that `mark` last saw.

    def add(self, entry: Entry, blobs: Blobs, bounds: Bounds) -> Placement:
        stamp = entry.stamps[0] if entry.stamps else entry.time
        if entry.time > self.newest and (
            stamp > self.last_stamp
            if entry.id is None
            else stamp - limits.RETRY_SECONDS > self.last_closed_stamp
            and encode(entry.id) not in self.open
        ):
            self._append(entry, blobs)
            placement = _NEW
        else:
            placement = self._place(entry, blobs, bounds)
        if self.size > bounds.events or self.newest - self.oldest > bounds.seconds + TRIM_SECONDS:
            self._trim(blobs, bounds)
        return placement

    def is_followed_by(self, entries: list[Entry]) -> bool:
        """Whether it is certain that `add_run` may take them."""
        times = [max(self.newest, self.last_stamp), *[entry.time for entry in entries]]
        if not all(map(lt, times, times[1:])) or any(map(_stamps, entries)):
            return False
        ids = [encode(entry.id) for entry in entries if entry.id is not None]
        if ids and times[1] - limits.RETRY_SECONDS <= self.last_closed_stamp:
            return False
        return len(set(ids)) == len(ids) and not any(map(self.open.__contains__, ids))

    def add_run(self, entries: list[Entry], blobs: Blobs, bounds: Bounds) -> None:
        """As `add` for each. They are no repeats, and each is the latest by time and by stamp."""
        at = 0
        while at < len(entries):
            # Up to the entry that closes the segment, or has old ones dropped.
            room = _SEGMENT_EVENTS - 1 - max(self.open_size, self.size - bounds.events)
            run = entries[at : at + room] if room > 0 and bounds.seconds == inf else []
            packed = b"".join(map(encode, run))
            if run and len(self.open) + len(packed) <= _OPEN_BYTES:
                self.open += packed
                self.open_size, self.size = self.open_size + len(run), self.size + len(run)
                self.oldest, self.newest = min(self.oldest, run[0].time), run[-1].time
                self.last_stamp, at = max(self.last_stamp, run[-1].span()[1]), at + len(run)
            else:
                self.add(entries[at], blobs, bounds)
                at += 1

    def mark(self) -> None:
        """The journal is being saved, and `tail` starts from here."""
        self.saved = self.open_size, len(self.open)

    def tail(self) -> Tail:
        """What has been appended since `mark`. Any other change has touched the blobs."""
        return self.open_size - self.saved[0], bytes(self.open[self.saved[1] :])

    def open_ids(self) -> bytes:
        return packed_ids(self._open_entries())

    def entries(self, blobs: Blobs, bounds: Bounds) -> list[Entry]:
        held = self._all(blobs)[-bounds.events :]
        return held[bisect_left(held, self.newest - bounds.seconds, key=_time) :]

    def since(self, start: float, blobs: Blobs) -> Iterator[Entry]:
        for segment in self._segments(blobs):
            if segment.last[0] >= start:
                yield from (e for e in blobs.get(segment.blob, _entries) if e.time >= start)
        yield from (entry for entry in self._open_entries() if entry.time >= start)

    def erase(self, doomed: Callable[[Entry], bool], blobs: Blobs) -> list[Entry]:
        """Take out the entries that are `doomed`, and return them."""
        held = self._all(blobs)
        erased = list(filter(doomed, held))
        if erased:
            for number in self.blob_numbers(blobs):
                blobs.put(number, None)
            dropped = self.dropped
            for name, value in msgspec.structs.asdict(Journal(dropped=dropped)).items():
                setattr(self, name, value)
            self.extend([entry for entry in held if not doomed(entry)], blobs)
        return erased

    def extend(self, entries: list[Entry], blobs: Blobs) -> None:
        """Append distinct entries that are in order, and later than all others."""
        for entry in entries:
            self._append(entry, blobs)
        blobs.touched = True

    def blob_numbers(self, blobs: Blobs) -> list[int]:
        return [self.index] * (self.index > 0) + [each.blob for each in self._segments(blobs)]

    def _segments(self, blobs: Blobs) -> list[_Segment]:
        segments: list[_Segment] = blobs.get(self.index, _index) if self.index else []
        return segments

    def _open_entries(self) -> list[Entry]:
        return decoded((self.open_size, bytes(self.open)))

    def _all(self, blobs: Blobs) -> list[Entry]:
        closed = (blobs.get(segment.blob, _entries) for segment in self._segments(blobs))
        return [entry for entries in closed for entry in entries] + self._open_entries()

    def _append(self, entry: Entry, blobs: Blobs) -> None:
        self.open += encode(entry)
        self.open_size += 1
        self.size += 1
        self.newest = entry.time
        if entry.time < self.oldest:
            self.oldest = entry.time
        if entry.stamps:
            self.last_stamp, blobs.touched = max(self.last_stamp, entry.stamps[1]), True
        elif entry.time > self.last_stamp:
            self.last_stamp = entry.time
        if self.open_size >= _SEGMENT_EVENTS or len(self.open) > _OPEN_BYTES:
            self._close(blobs)

    def _close(self, blobs: Blobs) -> None:
        segments, entries = self._segments(blobs), self._open_entries()
        # Far smaller than the entries, while it waits to be stored.
        packed = msgspec.Raw(as_array((self.open_size, bytes(self.open))))
        self._list(blobs, [*segments, _describe(blobs.add(packed), entries)])
        self.open, self.open_size, self.last_closed_stamp = bytearray(), 0, self.last_stamp

    def _list(self, blobs: Blobs, segments: list[_Segment]) -> None:
        if self.index:
            blobs.put(self.index, segments)
        else:
            self.index = blobs.add(segments)

    def _place(self, entry: Entry, blobs: Blobs, bounds: Bounds) -> Placement:
        """Any event: it may be late, of the same instant as others, or a repeat."""
        if entry.time < self.newest - bounds.seconds:
            return Placement.BEYOND
        segments = self._segments(blobs)
        # No copy of it has a time past its stamps and slack, so the open segment is not needed.
        is_closed = bool(segments) and entry.span()[1] + entry.slack < segments[-1].last[0]
        latest = [] if is_closed else self._open_entries()
        copies = _copies(entry, segments, latest, blobs)
        merged = merge([entry, *copies]) if copies else entry
        if copies == [merged] or any(is_export_of(copy, entry) for copy in copies):
            return Placement.REPEAT
        if not copies and self.size >= bounds.events:
            at, entries = _find(entry, segments, latest, blobs)
            earlier = sum(segment.size for segment in segments[:at])
            earlier += bisect_left(entries, entry.key(), key=Entry.key)
            if self.size - earlier >= bounds.events:
                return Placement.BEYOND
        for copy in copies:
            at, entries = _find(copy, segments, latest, blobs)
            entries.remove(copy)
            self._store(at, entries, segments, blobs)
        at, entries = _find(merged, segments, latest, blobs)
        insort(entries, merged, key=Entry.key)
        self.last_stamp = max(self.last_stamp, merged.span()[1])
        if at < len(segments):
            stamps = (*segments[at].span, *merged.span(), merged.time)
            segments[at].span = min(stamps), max(stamps)
            self.last_closed_stamp = max(self.last_closed_stamp, *stamps)
        self._store(at, entries, segments, blobs)
        self.size += 1 - len(copies)
        self.oldest = min(self.oldest, merged.time)
        if not is_closed:
            self.newest = latest[-1].time if latest else segments[-1].last[0]
        if self.open_size >= _SEGMENT_EVENTS or len(self.open) > _OPEN_BYTES:
            self._close(blobs)
        blobs.touched = True
        if not copies:
            return Placement.NEW
        same = len(copies) == 1 and replace(merged, stamps=copies[0].stamps) == copies[0]
        return Placement.REPEAT if same else Placement.REVISED

    def _store(self, at: int, entries: list[Entry], segments: list[_Segment], blobs: Blobs) -> None:
        """Keep the changed entries of a closed segment or, past the last of those, the open one."""
        if at == len(segments):
            self.open, self.open_size = bytearray().join(map(encode, entries)), len(entries)
            return
        segment = segments[at]
        if len(entries) > _SEGMENT_EVENTS:
            half = len(entries) // 2
            segments.insert(at + 1, _describe(blobs.add(entries[half:]), entries[half:]))
            del entries[half:]
            segments[at] = _describe(segment.blob, entries)
        elif entries:
            segment.size, segment.last = len(entries), entries[-1].key()
        else:
            del segments[at]
        blobs.put(segment.blob, entries or None)
        self._list(blobs, segments)

    def _trim(self, blobs: Blobs, bounds: Bounds) -> None:
        cutoff, before = self.newest - bounds.seconds, self.size
        if self.oldest < cutoff - TRIM_SECONDS:
            self.dropped += len(self.erase(lambda entry: entry.time < cutoff, blobs))
        elif self.size >= bounds.events + _SEGMENT_EVENTS:
            segments = self._segments(blobs)
            while segments and self.size - segments[0].size >= bounds.events:
                self.size -= segments[0].size
                self.oldest = segments[0].last[0]
                blobs.put(segments.pop(0).blob, None)
            self.dropped += before - self.size
            self._list(blobs, segments)


def _time(entry: Entry) -> float:
    return entry.time


def _last(segment: _Segment) -> Key:
    return segment.last


def _describe(blob: int, entries: list[Entry]) -> _Segment:
    stamps = [stamp for entry in entries if entry.stamps for stamp in entry.stamps]
    stamps += entries[0].time, entries[-1].time
    return _Segment(blob, len(entries), entries[-1].key(), (min(stamps), max(stamps)))


def _find(
    entry: Entry, segments: list[_Segment], latest: list[Entry], blobs: Blobs
) -> tuple[int, list[Entry]]:
    """The number and the entries of the segment where this one belongs."""
    at = bisect_left(segments, entry.key(), key=_last)
    return at, latest if at == len(segments) else blobs.get(segments[at].blob, _entries)


def _copies(
    entry: Entry, segments: list[_Segment], latest: list[Entry], blobs: Blobs
) -> list[Entry]:
    """The entries that are the same event. Two that a third copy lies between are both it."""
    first, last = entry.span()
    earliest, end = floor(first - entry.slack), last + entry.slack
    near = [s.blob for s in segments if s.span[1] >= earliest and s.span[0] <= end]
    item = entry.item
    return [
        other
        for entries in (*(blobs.get(blob, _entries) for blob in near), latest)
        for other in entries
        if other.item == item and (other.id == entry.id or other.origin) and is_copy(entry, other)
    ]
