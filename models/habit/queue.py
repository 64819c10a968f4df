"""The steps that wait for a user's state, packed one after another for compiled code.

A step is an event to learn, an item to drop, or a ranking to make. `extra` bytes follow it, with
the codes of the caller's signals.
"""

from math import nan
from struct import Struct

import numpy as np
from xxhash import xxh32_intdigest

from nextpick.models.habit.features.window import SPAN
from nextpick.models.predictor import Context
from nextpick.models.user.entry import Entry
from nextpick.schemas import limits
from nextpick.schemas.events import Situation

DROP, RANK = -1, -2  # A step's kind is that of an event, or one of these.
PLACE_NOW, PLACE_AHEAD, LATE = 1, 2, 3  # An event's option, if it has one.

STEP = np.dtype(
    [(name, "<f8") for name in ("time", "local", "latitude", "longitude")]  # NaN is unknown.
    + [(name, "<u2") for name in ("wifi", "cell", "row")]  # For `RANK`, `row` is the limit.
    + [("kind", "i1")]
    + [("duration", "<f8")]  # Negative if unknown.
    + [("option", "u1")]  # For `RANK`, the moment.
    + [("extra", "<u2")]
)
_pack, _pack_signal = Struct("<4d3HbdBH").pack, Struct("<2I").pack


def _code(text: str) -> int:
    """Sixteen bits, and never 0."""
    return 1 + xxh32_intdigest(text.encode()) % (SPAN - 1)


def signal_codes(signals: dict[str, str]) -> list[tuple[int, int]]:
    pairs = [(xxh32_intdigest(name.encode()) | 1, _code(value)) for name, value in signals.items()]
    return pairs[: limits.SIGNALS]


def step(
    at: Context | Entry | Situation,
    local: float,
    signals: dict[str, str] | None,
    kind: int,
    row: int,
    option: int = 0,
    duration: float | None = None,
) -> bytes:
    extra = b"".join([_pack_signal(*pair) for pair in signal_codes(signals)]) if signals else b""
    return _pack(
        at.time,
        local,
        nan if at.latitude is None else at.latitude,
        nan if at.longitude is None else at.longitude,
        _code(at.wifi) if at.wifi else 0,
        _code(at.cell) if at.cell else 0,
        row,
        kind,
        -1.0 if duration is None else duration,
        option,
        len(extra),
    ) + extra  # fmt: skip


def bare_step(kind: int, row: int, option: int = 0) -> bytes:
    """One that has no time or place."""
    return _pack(0.0, 0.0, nan, nan, 0, 0, row, kind, -1.0, option, 0)
