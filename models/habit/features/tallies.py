"""Long memory: how each item's selections are spread over hours, networks and previous items.

A tally has a one-byte counter for each bin, and their total. All are halved when one is full, or
when the total has outlived the item's own fading count, so old habits give way to new ones.
"""

from typing import NamedTuple

import numpy as np

from nextpick.models.habit.features.declare import Feature
from nextpick.models.habit.features.item_features import SELECTIONS, SELECTIONS_MONTH
from nextpick.models.habit.features.window import CELL, DAY, MINUTE, ROW, WEEK, WIFI, Window
from nextpick.models.habit.simd import Array, Record
from nextpick.models.jit import inner


class Tally(NamedTuple):
    name: str
    evidence: str
    bins: int

    def features(self) -> list[Feature]:
        """The item's selections in the present bin, and its share of all selections there."""
        return [
            Feature(f"{self.name}_count", self.evidence, 4),
            Feature(f"{self.name}_share", self.evidence, 64),
        ]


TALLIES = (
    Tally("hour_of_day", "hour", 24),
    Tally("hour_of_week", "weekday", 84),
    Tally("previous_item", "sequence", 24),
    Tally("network", "place", 16),
)
COUNT = len(TALLIES)
HOUR_OF_DAY, HOUR_OF_WEEK, PREVIOUS_ITEM, NETWORK = range(COUNT)
UNKNOWN = -1.0

_BINS = np.array([tally.bins for tally in TALLIES])
STARTS = np.cumsum(_BINS) - _BINS
_ALIASES = TALLIES[PREVIOUS_ITEM].bins
_FULL, _STALE = 255, 4


@inner
def locate(window: Window, items: Array, position: int, before: int, keys: Array) -> None:
    """Where an event falls in each tally, in bins. `before` is the position of the one before."""
    wide = window.wide
    minute, previous = wide[MINUTE, position], wide[ROW, before]
    network = wide[WIFI, position] if wide[WIFI, position] else wide[CELL, position]
    keys[HOUR_OF_DAY] = minute % DAY * (_BINS[HOUR_OF_DAY] / DAY)
    keys[HOUR_OF_WEEK] = minute * (_BINS[HOUR_OF_WEEK] / WEEK)
    keys[PREVIOUS_ITEM] = items[previous].alias + 0.5 if previous else UNKNOWN
    keys[NETWORK] = network % _BINS[NETWORK] + 0.5 if network else UNKNOWN


@inner
def add_selection(item: Record, keys: Array) -> None:
    for tally in range(COUNT):
        if keys[tally] != UNKNOWN:
            start, at = STARTS[tally], STARTS[tally] + int(keys[tally])
            stale = item.totals[tally] > _STALE * (item.features[SELECTIONS_MONTH] + 1)
            if stale or item.counters[at] == _FULL:
                item.totals[tally] = 0
                for each in range(start, start + _BINS[tally]):
                    item.counters[each] //= 2
                    item.totals[tally] += item.counters[each]
            item.counters[at] += 1
            item.totals[tally] += 1


@inner
def read(items: Array, tally: int, key: float, out: Array, column: int) -> float:
    """Put each item's selections near `key` in two columns of `out`, and return their sum."""
    bins, above = _BINS[tally], int(key + 0.5)
    low, high = STARTS[tally] + (above + bins - 1) % bins, STARTS[tally] + above % bins
    known = np.float32(key != UNKNOWN)
    upper = np.float32(key + 0.5 - above) * known
    lower, total = known - upper, np.float32(0)
    for row in range(len(items)):
        item = items[row]
        near = lower * item.counters[np.uintp(low)] + upper * item.counters[np.uintp(high)]
        near *= item.features[SELECTIONS_MONTH] / np.float32(max(item.totals[tally], 1))
        out[row, column] = out[row, column + 1] = near
        total += near
    return float(total)


@inner
def choose_alias(items: Array, weights: Array) -> int:
    """The bin that a new item has as a previous item: the one that is used least so far."""
    best = 0
    for alias in range(_ALIASES):
        weights[alias] = 0
    for row in range(len(items)):
        weights[items[row].alias] += items[row].features[SELECTIONS]
    for alias in range(_ALIASES):
        best = alias if weights[alias] < weights[best] else best
    return best


@inner
def release_alias(items: Array, row: int) -> None:
    """Forget what followed an item, if its bin was mostly its own."""
    alias, shared = items[row].alias, 0.0
    for other in range(len(items)):
        shared += items[other].features[SELECTIONS] * (items[other].alias == alias)
    if 2 * items[row].features[SELECTIONS] >= shared:
        at = STARTS[PREVIOUS_ITEM] + alias
        for other in range(len(items)):
            items[other].totals[PREVIOUS_ITEM] -= items[other].counters[at]
            items[other].counters[at] = 0
