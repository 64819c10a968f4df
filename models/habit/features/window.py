"""The window of a user's latest events, the newest first, as a column for each field.

Position 0 is the present. It is filled in for the length of a step, and is zero between steps.
Positions after the oldest event are zero too, and there are enough of them to read whole vectors.
"""

import math
from typing import NamedTuple

from nextpick.models.habit.simd import WIDTH, Array, shift
from nextpick.models.jit import inner

WINDOW = 512
MARGIN = WIDTH

WIDE_FIELDS = 8
(
    ROW,  # The item's row: its slot plus 1.
    WIFI,  # Here and in the next three, 0 is unknown.
    CELL,
    NORTH,  # In steps of about 20 m, wrapping round.
    EAST,
    TIME_HIGH,  # Epoch seconds, in two halves.
    TIME_LOW,
    MINUTE,  # Of the local week, from Monday.
) = range(WIDE_FIELDS)

NARROW_FIELDS = 4
(
    KIND,
    BUCKET,  # The item's recency bucket until then.
    GAP,  # Since the event before of the same item, as a `level`.
    PAUSE,  # Since the event before, as a `level`.
) = range(NARROW_FIELDS)

LEVELS = 4  # Of a time span, for each doubling.
LEVEL_SCALE = 0.25 / LEVELS  # Of a level, as an input of the network.
SPAN = 2**16
DAY, WEEK = 1440, 7 * 1440
_STEPS_A_DEGREE = 5000

# Clock, wall clock, latitude and longitude (NaN if unknown), and codes of the Wi-Fi and the cell.
Present = tuple[float, float, float, float, int, int]


class Window(NamedTuple):
    """Each is indexed by field and position."""

    wide: Array  # uint16
    narrow: Array  # uint8


@inner
def level(seconds: float) -> int:
    return int(LEVELS * math.log2(1 + min(max(seconds, 0), 1e9)) + 0.5)


@inner
def time_at(window: Window, position: int) -> int:
    return int(window.wide[TIME_HIGH, position]) * SPAN + int(window.wide[TIME_LOW, position])


@inner
def _coordinate(degrees: float) -> int:
    return 0 if math.isnan(degrees) else 1 + int(degrees * _STEPS_A_DEGREE) % (SPAN - 1)


@inner
def set_present(window: Window, clock: int, pause: float, present: Present) -> None:
    _, local, latitude, longitude, wifi, cell = present
    wide = window.wide
    wide[TIME_HIGH, 0], wide[TIME_LOW, 0] = divmod(clock, SPAN)
    wide[MINUTE, 0] = (int(local / 60) + 3 * DAY) % WEEK
    wide[NORTH, 0], wide[EAST, 0] = _coordinate(latitude), _coordinate(longitude)
    wide[WIFI, 0], wide[CELL, 0] = wifi, cell
    window.narrow[PAUSE, 0] = level(pause)


@inner
def repeat_latest(window: Window) -> None:
    """Make the present the time and place of the newest event, which is all that `ahead` knows."""
    for field in range(WIFI, WIDE_FIELDS):
        window.wide[field, 0] = window.wide[field, 1]


@inner
def clear(window: Window, position: int) -> None:
    for field in range(WIDE_FIELDS):
        window.wide[field, position] = 0
    for field in range(NARROW_FIELDS):
        window.narrow[field, position] = 0


@inner
def _copy(window: Window, source: int, target: int) -> None:
    for field in range(WIDE_FIELDS):
        window.wide[field, target] = window.wide[field, source]
    for field in range(NARROW_FIELDS):
        window.narrow[field, target] = window.narrow[field, source]


@inner
def insert(window: Window, count: int, position: int) -> None:
    """The present becomes the event at `position`. `count` includes it."""
    for field in range(WIDE_FIELDS):
        shift(window.wide[field], position, count - position)
    for field in range(NARROW_FIELDS):
        shift(window.narrow[field], position, count - position)
    _copy(window, 0, position)


@inner
def erase(window: Window, count: int, row: int) -> int:
    """Take out an item's events. Returns how many events are left."""
    kept = 0
    for position in range(1, count + 1):
        if window.wide[ROW, position] != row:
            kept += 1
            if kept < position:
                _copy(window, position, kept)
    for position in range(kept + 1, count + 1):
        clear(window, position)
    return kept
