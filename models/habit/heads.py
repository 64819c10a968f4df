"""The log weights of past events' votes, in each of sixteen heads.

They are linear in the events' features, and take most of a pass. Features with only a few values
are looked up in two tables of all their combinations, which saves two products in five.
"""

import numpy as np

from nextpick.models.habit.features.event_features import CONTINUOUS, EVENT_FEATURES, compare
from nextpick.models.habit.features.window import Window
from nextpick.models.habit.simd import (
    WIDTH,
    Eight,
    Record,
    array_at,
    eight_products,
    from_bits,
    gather,
    load,
    splat,
    store,
)
from nextpick.models.jit import inner

_VALUES = np.array([feature.values for feature in EVENT_FEATURES])
_CENTRES = EVENT_FEATURES.vectors("centre")
assert _VALUES[CONTINUOUS:].all()

# The features of each table, what a step in each adds to its entry's number, and the most entries.
_BOUNDS = np.array([CONTINUOUS, (CONTINUOUS + len(_VALUES) + 1) // 2, len(_VALUES)])
_PARTS = [np.cumprod(part) for part in np.split(_VALUES, _BOUNDS[:2])[1:]]
_STRIDES = np.concatenate([[1] * CONTINUOUS, *_PARTS]) // np.maximum(_VALUES, 1)
ENTRIES = int(max(part[-1] for part in _PARTS))


@inner
def tabulate(net: Record, work: Record) -> None:
    for table in range(2):
        store(work.tables, table, load(net.head_bias, 0) * (1 - table))
        for feature in range(_BOUNDS[table], _BOUNDS[table + 1]):
            for value in range(_VALUES[feature] - 1, -1, -1):
                term = load(net.heads, feature) * (value - _CENTRES[feature])
                for at in range(_STRIDES[feature]):
                    entry = load(work.tables, (table, at)) + term
                    store(work.tables, (table, value * _STRIDES[feature] + at), entry)


@inner
def _look_up(table: int, work: Record) -> None:
    """Where each event's entry starts."""
    number = splat(0)
    for feature in range(_BOUNDS[table], _BOUNDS[table + 1]):
        value = load(work.event_inputs, feature) + _CENTRES[feature]
        number = number + value * (_STRIDES[feature] * WIDTH)
    store(work.entries, table, from_bits(number))


@inner
def describe(window: Window, start: int, work: Record) -> None:
    """The features of the sixteen events after position `start`."""
    compare(window, start + 1, work.waits, work.event_inputs)
    _look_up(0, work)
    _look_up(1, work)


@inner
def log_weights(net: Record, lane: int, work: Record) -> Eight:
    """Of eight of the events that were described last, once tabulated."""
    entries = array_at(work.entries, 0, (2, WIDTH), np.uint32)
    tables = array_at(work.tables, 0, (2, ENTRIES * WIDTH), np.float32)
    a, b = gather(tables[0], entries[0], lane), gather(tables[1], entries[1], lane)
    sums = (
        a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3],
        a[4] + b[4], a[5] + b[5], a[6] + b[6], a[7] + b[7],
    )  # fmt: skip
    return eight_products(sums, work.event_inputs, lane, (1, WIDTH), net.heads, range(CONTINUOUS))
