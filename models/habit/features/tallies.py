"""Long memory of time: how each item's selections are spread over the day, the week and pauses.

A tally has a one-byte counter for each bin, and their total. All are halved when one is full, or
when the total has outlived the item's own fading count, so old habits give way to new ones.
"""

from typing import NamedTuple

import numpy as np

from nextpick.models.habit.features.item_features import SELECTIONS_MONTH
from nextpick.models.habit.features.window import DAY, LEVELS, MINUTE, PAUSE, WEEK, Window
from nextpick.models.habit.simd import Array, Record
from nextpick.models.jit import inner


class Tally(NamedTuple):
    name: str
    evidence: str
    bins: int


TALLIES = (
    Tally("time_of_day", "hour", 15),
    Tally("time_of_week", "weekday", 21),
    Tally("pause", "pauses", 6),
)
COUNT = len(TALLIES)
TIME_OF_DAY, TIME_OF_WEEK, PAUSE_BEFORE = range(COUNT)
FULL, STALE = 255, 4

_BINS = np.array([tally.bins for tally in TALLIES])
STARTS = np.cumsum(_BINS) - _BINS


@inner
def locate(window: Window, position: int, keys: Array) -> None:
    """Where an event falls in each tally, in bins."""
    minute, doublings = window.wide[MINUTE, position], window.narrow[PAUSE, position] / LEVELS
    keys[TIME_OF_DAY] = minute % DAY * (_BINS[TIME_OF_DAY] / DAY)
    keys[TIME_OF_WEEK] = minute * (_BINS[TIME_OF_WEEK] / WEEK)
    keys[PAUSE_BEFORE] = min(max(doublings / 2.25, 0.5), _BINS[PAUSE_BEFORE] - 0.5)


@inner
def add_selection(item: Record, keys: Array) -> None:
    for tally in range(COUNT):
        start, at = STARTS[tally], STARTS[tally] + int(keys[tally])
        stale = item.totals[tally] > STALE * (item.features[SELECTIONS_MONTH] + 1)
        if stale or item.counters[at] == FULL:
            item.totals[tally] = 0
            for each in range(start, start + _BINS[tally]):
                item.counters[each] //= 2
                item.totals[tally] += item.counters[each]
        item.counters[at] += 1
        item.totals[tally] += 1


@inner
def read(items: Array, tally: int, key: float, out: Array, column: int) -> None:
    """Put each item's selections in the two bins round `key`, by nearness, in a column of `out`."""
    bins, above = _BINS[tally], int(key + 0.5)
    low, high = STARTS[tally] + (above + bins - 1) % bins, STARTS[tally] + above % bins
    upper = np.float32(key + 0.5 - above)
    lower = np.float32(1) - upper
    for row in range(len(items)):
        item = items[row]
        near = lower * item.counters[np.uintp(low)] + upper * item.counters[np.uintp(high)]
        near *= item.features[SELECTIONS_MONTH] / np.float32(max(item.totals[tally], 1))
        out[row, np.uintp(column)] = out[row, np.uintp(column + 1)] = near
