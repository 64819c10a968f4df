"""A user's state: one buffer, which is stored as it is and which compiled code changes in place.

It holds `LAYOUT`, the `HEADER`, the window, the signals' records and the items' records.
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack
from xxhash import xxh32_intdigest

from nextpick.models.habit.features.declare import groups
from nextpick.models.habit.features.item_features import ITEM_FEATURES, STORED
from nextpick.models.habit.features.tallies import TALLIES
from nextpick.models.habit.features.window import (
    MARGIN,
    NARROW_FIELDS,
    WIDE_FIELDS,
    WINDOW,
    Window,
)
from nextpick.models.habit.signals import SIGNAL
from nextpick.models.habit.simd import WIDTH, Array, Record, array_at
from nextpick.models.habit.weights import READOUT
from nextpick.models.jit import inner

FORMAT = 2
NOW, AHEAD = range(2)
_MORE_ROWS = 4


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
            ("room", "<i4"),  # Events that the window can hold.
            ("signals", "<i4"),
            ("change", "<f4", (2, readout, WIDTH)),  # To each moment's readout.
        ]
    )


def item_type(features: int, bins: list[int]) -> np.dtype[Any]:
    fields = [
        ("features", "<f4", (features,)),
        ("totals", "<u2", (len(bins),)),
        ("counters", "u1", (sum(bins),)),
        ("alias", "u1"),  # Its bin in other items' tallies of the previous item.
    ]
    return np.dtype(fields, align=True)


def _layout() -> bytes:
    """The format, a length in eights of bytes, and the codes of the features and tallies."""
    features, tallies = map(code, ITEM_FEATURES.names()), {code(t.name): t.bins for t in TALLIES}
    body = msgpack.encode((list(features), tallies))
    return bytes([FORMAT, len(body)]) + body + bytes(-(len(body) + 2) % 8)


LAYOUT = _layout()
HEADER = header_type(READOUT)
ITEM = item_type(STORED, [tally.bins for tally in TALLIES])
assert len(set(map(code, ITEM_FEATURES.names()))) == STORED, "two names have one code: change one"
assert ITEM.itemsize >= groups(STORED) * WIDTH * 4, "a vector of features would leave its record"

_HEADER_AT = len(LAYOUT)
_WINDOW_AT = _HEADER_AT + HEADER.itemsize
_SIGNAL_SIZE, _ITEM_SIZE = SIGNAL.itemsize, ITEM.itemsize


class User(NamedTuple):
    """Views of a state. `items` includes the records that are not in use yet."""

    headers: Array  # Just one: numba cannot return a record inside a tuple.
    window: Window
    signals: Array
    items: Array

    @property
    def header(self) -> Record:
        """For Python only."""
        return self.headers[0]


@inner
def open_user(state: Array) -> User:
    headers = array_at(state, _HEADER_AT, (1,), HEADER)
    header = headers[0]
    positions = header.room + MARGIN
    narrow_at = _WINDOW_AT + 2 * WIDE_FIELDS * positions
    signals_at = narrow_at + NARROW_FIELDS * positions
    items_at = signals_at + header.signals * _SIGNAL_SIZE
    window = Window(
        array_at(state, _WINDOW_AT, (WIDE_FIELDS, positions), np.uint16),
        array_at(state, narrow_at, (NARROW_FIELDS, positions), np.uint8),
    )
    signals = array_at(state, signals_at, (header.signals,), SIGNAL)
    items = array_at(state, items_at, ((len(state) - items_at) // _ITEM_SIZE,), ITEM)
    return User(headers, window, signals, items)


def view(
    state: bytes | bytearray,
    at: int = _HEADER_AT,
    header: np.dtype[Any] = HEADER,
    item: np.dtype[Any] = ITEM,
) -> User:
    """As `open_user`, for Python, and for the layout of any release."""
    found = np.frombuffer(state, header, 1, at)
    positions, at, parts = int(found["room"][0]) + MARGIN, at + header.itemsize, []
    for kind, shape in (
        ("<u2", (WIDE_FIELDS, positions)),
        ("u1", (NARROW_FIELDS, positions)),
        (SIGNAL, (int(found["signals"][0]),)),
    ):
        parts.append(np.ndarray(shape, kind, state, at))
        at += parts[-1].nbytes
    return User(found, Window(*parts[:2]), parts[2], np.frombuffer(state, item, offset=at))


def blank(prior: int, room: int = 0, signals: int = 0, rows: int = 1) -> bytearray:
    """A user with no events, and with space for this much."""
    header = np.array((prior, 0, 0, 1, 0, room, signals, 0), HEADER).tobytes()
    window = (2 * WIDE_FIELDS + NARROW_FIELDS) * (room + MARGIN)
    return bytearray(LAYOUT + header + bytes(window + signals * _SIGNAL_SIZE + rows * _ITEM_SIZE))


def room_for(events: int) -> int:
    return min(max(WIDTH, 1 << (events - 1).bit_length()), WINDOW)


def with_rows(state: bytearray, missing: int) -> bytearray:
    return state + bytes(max(missing, _MORE_ROWS) * _ITEM_SIZE)


def enlarged(state: bytearray, signals: int) -> bytearray:
    """A copy with room for one more event, unless the window is full, and for this many signals."""
    old = view(state)
    room = room_for(int(old.header["count"]) + 1)
    room, signals = max(room, int(old.header["room"])), max(signals, len(old.signals))
    state = blank(0, room, signals, len(old.items))
    new = view(state)
    for name in ("prior", "clock", "count", "rows", "seen", "change"):
        new.header[name] = old.header[name]
    for target, source in zip(new.window, old.window, strict=True):
        target[:, : source.shape[1]] = source
    new.signals[: len(old.signals)] = old.signals
    new.items.view(np.uint8)[:] = old.items.view(np.uint8)
    return state
