"""Opens a profile of stored format 1, which had no journal.

Its counts and models become the domain's base, and the events that it still held enter the
journal: the latest few hundred exactly but for their place, and the rest of habit's window to the
second.
"""

import struct
from collections import Counter

import msgspec
import numpy as np
from msgspec import Struct

from nextpick.models.config import ModelConfig
from nextpick.models.predictor import Context
from nextpick.models.user.base import Base, Saved
from nextpick.models.user.blobs import Blobs, decompress, unreadable
from nextpick.models.user.entry import RECOVERED, Entry
from nextpick.models.user.items import Items
from nextpick.models.user.profile import Profile, ProfileState
from nextpick.schemas import limits
from nextpick.schemas.events import Request
from nextpick.schemas.records import CALL, Direction

_DIRECTIONS: tuple[Direction, ...] = ("outgoing", "incoming", "missed")
_REMEMBERED = struct.Struct("<d8xhhbf")  # Time, slot, offset, kind, and duration or -1.
_HABIT = struct.Struct("<13xii772x")  # Events in the window, and rows of 64 bytes before it.
_WEEK = 7 * 1440

_Recovered = tuple[float, int, int, int, float]  # As `_REMEMBERED`.


class _Domain(Struct, array_like=True):
    items: tuple[list[str], list[int], list[float], list[int]]
    history: tuple[bytes, float, float, int]
    last: Context
    events_seen: int
    hidden: list[str]
    models: dict[str, Saved]


class _Profile(Struct, array_like=True):
    offset: int | None
    offset_time: float
    domains: dict[str, _Domain]


def migrate(
    user: str, config: ModelConfig, snapshot: bytes, forgotten: float, blobs: Blobs
) -> Profile:
    """The models are left due for a rebuild."""
    try:
        old = msgspec.msgpack.decode(decompress(memoryview(snapshot)[1:]), type=_Profile)
    except msgspec.DecodeError:
        raise unreadable() from None
    offset = None if old.offset is None else (old.offset_time, old.offset)
    profile = Profile(user, config, ProfileState(offset=offset), blobs, forgotten)
    long_ago = max(limits.EARLIEST_TIME, forgotten + 0.001)  # Before any command still to come.
    for name, kept in old.domains.items():
        domain, entries = profile.domain(name), _entries(name, kept)
        domain.journal.extend(entries, profile.blobs)
        domain.set_base(_base(kept, entries))
        for item in kept.hidden:
            domain.control(Request(user, name, long_ago, action="hide", item=item))
    return profile


def _base(old: _Domain, entries: list[Entry]) -> Base:
    names, counts, times, recent = old.items
    items = Items((names, b"", b"", recent))
    items.counts.extend(counts)
    items.times.extend(times)
    uncovered = Counter(dict(zip(names, counts, strict=True))) - Counter(e.item for e in entries)
    horizon = entries[0].time if entries else old.last.time
    earlier = old.events_seen - len(entries)
    return Base(items.pack(), old.last, horizon, earlier, dict(uncovered), old.models)


def _entries(domain: str, old: _Domain) -> list[Entry]:
    exact = [event for event in _REMEMBERED.iter_unpack(old.history[0]) if event[1] >= 0]
    window = _window(old.models["habit"].state) if "habit" in old.models else []
    start = exact[0][0] if exact else old.last.time
    older = [event for event in window[len(exact) :] if event[0] <= start]
    events = older[::-1] + exact
    has_calls = domain == CALL or any(kind or seconds >= 0 for *_, kind, seconds in events)
    entries = [
        Entry(
            float(time),
            old.items[0][slot],
            _DIRECTIONS[kind] if has_calls else None,
            offset,
            duration=None if seconds < 0 else seconds,
            origin=RECOVERED,
        )
        for time, slot, offset, kind, seconds in events
    ]
    return sorted(entries, key=Entry.key)


def _window(state: bytes) -> list[_Recovered]:
    """habit's latest events, newest first."""
    count, rows = _HABIT.unpack_from(state)
    fields = np.ndarray((13, count), "<u2", state, _HABIT.size + 64 * rows).tolist()
    events = []
    for row, kind, _, _, length, *_, high, low, minute, _ in zip(*fields, strict=True):
        time = high * 2**16 + low
        offset = (minute - 3 * 1440 - time // 60 + _WEEK // 2) % _WEEK - _WEEK // 2
        seconds = round(2 ** ((length - 1) / 4) - 1) if length else -1
        events.append((time, row - 1, max(-1080, min(offset, 1080)), kind, seconds))
    return events
