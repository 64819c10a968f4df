"""A user's state: one buffer, which is stored as it is and which compiled code changes in place.

It holds `LAYOUT`, the `HEADER`, the window, and the records of transitions, signals and items.
"""

import struct
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack
from xxhash import xxh32_intdigest

from nextpick.models.habit.features.declare import groups
from nextpick.models.habit.features.item_features import STORED
from nextpick.models.habit.features.tallies import TALLIES
from nextpick.models.habit.features.transitions import MOST_TRANSITIONS, TRANSITION
from nextpick.models.habit.features.window import (
    MARGIN,
    NARROW_FIELDS,
    WIDE_FIELDS,
    WINDOW,
    Window,
)
from nextpick.models.habit.signals import SIGNAL
from nextpick.models.habit.simd import WIDTH, Array, Record, array_at
from nextpick.models.habit.weights import INPUTS, READOUT
from nextpick.models.jit import inner

FORMAT = 2
NOW, AHEAD = range(2)
EVENTS, TRANSITIONS, SIGNALS, ROWS = range(1, 5)  # What a state can be short of room for.


def code(name: str) -> int:
    """What a feature is called in stored state."""
    return xxh32_intdigest(name.encode()) % 2**16


def header_type(readout: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("prior", "<u8"),  # The checksum of the prior that `change` is relative to.
            ("clock", "<u4"),  # Epoch seconds of the latest event.
            ("count", "<i4"),  # Events in the window.
            ("rows", "<i4"),  # Items' records in use.
            ("seen", "<u4"),  # Selections under this prior.
            ("transitions", "<i4"),  # In use.
            *[(name, "<i4") for name in ("event_room", "transition_room", "signal_room")],
            ("gains", "<f4", (2,)),  # Doublings of each moment's early rate.
            ("change", "<f4", (2, readout, WIDTH)),  # To each moment's readout.
        ]
    )


def item_type(features: int, bins: list[int]) -> np.dtype[Any]:
    fields = [
        ("features", "<f4", (features,)),
        ("totals", "<u2", (len(bins),)),
        ("counters", "u1", (sum(bins),)),
    ]
    # Features are read and written in whole vectors, which must stay inside the record.
    short = groups(features) * WIDTH * 4 - np.dtype(fields).itemsize
    return np.dtype([*fields, ("padding", "u1", (short,))] if short > 0 else fields, align=True)


def _layout() -> bytes:
    """The format, a length, the codes of the item features, and what of them is stored."""
    codes = np.array(list(map(code, INPUTS.item)), "<u2").tobytes()
    body = msgpack.encode((codes, STORED, {code(tally.name): tally.bins for tally in TALLIES}))
    return bytes([FORMAT, len(body)]) + body + bytes(-(len(body) + 2) % 8)


LAYOUT = _layout()
HEADER = header_type(READOUT)
ITEM = item_type(STORED, [tally.bins for tally in TALLIES])
assert len(set(map(code, INPUTS.item))) == len(INPUTS.item), "two names have one code: change one"


_HEADER_AT = len(LAYOUT)
_WINDOW_AT = _HEADER_AT + HEADER.itemsize
_ROOM, _ROOM_OFFSET = struct.Struct("<3i"), HEADER.fields["event_room"][1]  # type: ignore[index]
_EVENT_SIZE, _TRANSITION_SIZE = 2 * WIDE_FIELDS + NARROW_FIELDS, TRANSITION.itemsize
_SIGNAL_SIZE, _ITEM_SIZE = SIGNAL.itemsize, ITEM.itemsize
_MORE_TRANSITIONS, _MORE_ROWS = 64, 2


class User(NamedTuple):
    """Views of a state. They include the records that are not in use yet."""

    headers: Array  # Just one: numba cannot return a record inside a tuple.
    window: Window
    transitions: Array
    signals: Array
    items: Array

    @property
    def header(self) -> Record:
        """For Python only."""
        return self.headers[0]


class Room(NamedTuple):
    events: int = 0
    transitions: int = 0
    signals: int = 0
    rows: int = 1

    @classmethod
    def enough(cls, events: int, rows: int) -> "Room":
        """For this many events, with one to spare unless the limits are reached."""
        transitions = min((events // _MORE_TRANSITIONS + 1) * _MORE_TRANSITIONS, MOST_TRANSITIONS)
        return cls(min(max(WIDTH, 1 << events.bit_length()), WINDOW), transitions, 0, rows)


@inner
def open_user(state: Array) -> User:
    headers = array_at(state, _HEADER_AT, (1,), HEADER)
    header = headers[0]
    positions = header.event_room + MARGIN
    narrow_at = _WINDOW_AT + 2 * WIDE_FIELDS * positions
    transitions_at = _WINDOW_AT + _EVENT_SIZE * positions
    signals_at = transitions_at + header.transition_room * _TRANSITION_SIZE
    items_at = signals_at + header.signal_room * _SIGNAL_SIZE
    return User(
        headers,
        Window(
            array_at(state, _WINDOW_AT, (WIDE_FIELDS, positions), np.uint16),
            array_at(state, narrow_at, (NARROW_FIELDS, positions), np.uint8),
        ),
        array_at(state, transitions_at, (header.transition_room,), TRANSITION),
        array_at(state, signals_at, (header.signal_room,), SIGNAL),
        array_at(state, items_at, ((len(state) - items_at) // _ITEM_SIZE,), ITEM),
    )


def view(
    state: bytes | bytearray,
    at: int = _HEADER_AT,
    header: np.dtype[Any] = HEADER,
    item: np.dtype[Any] = ITEM,
) -> User:
    """As `open_user`, for Python, and for a state with other features."""
    events, transitions, signals = _ROOM.unpack_from(state, at + _ROOM_OFFSET)
    parts = []
    for kind, shape in (
        (header, (1,)),
        ("<u2", (WIDE_FIELDS, events + MARGIN)),
        ("u1", (NARROW_FIELDS, events + MARGIN)),
        (TRANSITION, (transitions,)),
        (SIGNAL, (signals,)),
    ):
        parts.append(np.ndarray(shape, kind, state, at))
        at += parts[-1].nbytes
    items = np.frombuffer(state, item, offset=at)
    return User(parts[0], Window(parts[1], parts[2]), parts[3], parts[4], items)


def blank(prior: int, room: Room) -> bytearray:
    """A user with no events."""
    header = np.array((prior, 0, 0, 1, 0, 0, *room[:3], 0, 0), HEADER).tobytes()
    sizes = _EVENT_SIZE, _TRANSITION_SIZE, _SIGNAL_SIZE, _ITEM_SIZE
    return bytearray(LAYOUT + header + bytes(_EVENT_SIZE * MARGIN + int(np.dot(room, sizes))))


def grow(buffer: bytearray, shortage: int, start: int = 0) -> None:
    """Make room for more `EVENTS`, `TRANSITIONS`, `SIGNALS` or `ROWS` in the state at `start`."""
    room_at, window_at = start + _HEADER_AT + _ROOM_OFFSET, start + _WINDOW_AT
    events, transitions, signals = _ROOM.unpack_from(buffer, room_at)
    positions = events + MARGIN
    end = window_at + _EVENT_SIZE * positions + transitions * _TRANSITION_SIZE
    if shortage == EVENTS:
        more, widths = max(events, WIDTH), [2] * WIDE_FIELDS + [1] * NARROW_FIELDS
        ends = (window_at + size * positions for size in accumulate(widths))
        gaps = [(at, width * more) for at, width in zip(ends, widths, strict=True)]
        events += more
    elif shortage == TRANSITIONS:
        gaps = [(end, _MORE_TRANSITIONS * _TRANSITION_SIZE)]
        transitions += _MORE_TRANSITIONS
    elif shortage == SIGNALS:
        gaps = [(end + signals * _SIGNAL_SIZE, _SIGNAL_SIZE)]
        signals += 1
    else:
        gaps = [(len(buffer), _MORE_ROWS * _ITEM_SIZE)]
    for at, size in reversed(gaps):
        buffer[at:at] = bytes(size)
    _ROOM.pack_into(buffer, room_at, events, transitions, signals)
