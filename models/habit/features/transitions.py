"""Long memory of sequence: how often each item was chosen after each two others, and how soon.

The counts are records sorted by key, so those that follow one item lie together. They are halved,
and those that reach zero go, when they outlive that item's fading count, or to make room.
"""

import numpy as np

from nextpick.models.habit.features.item_features import RECEIVED, SELECTIONS_MONTH
from nextpick.models.habit.features.tallies import FULL, STALE
from nextpick.models.habit.features.window import LEVELS, PAUSE, ROW, Window
from nextpick.models.habit.simd import Array, shift
from nextpick.models.jit import inner
from nextpick.schemas import limits

# What is read for each item, as names and kinds of evidence.
READINGS = (
    ("after_item", "sequence"),
    ("after_item_as_soon", "pauses"),
    ("after_pair", "sequence"),
)
MOST_TRANSITIONS = 2048

# A key holds three slots and a class of pause. These are their lowest bits.
LAST, SECOND_LAST, CHOSEN = 22, 12, 2
SLOTS, _PAUSES = 2**10, 4
TRANSITION = np.dtype([("key", "<u4"), ("count", "u1")])
assert limits.ITEMS <= SLOTS

_SOON, _LATER = 4.4 * LEVELS, 8.25 * LEVELS  # 20 seconds and 5 minutes.


@inner
def _context(window: Window, position: int, before: int) -> int:
    """An event's key, without its own item. The last item stands in for an unknown second last."""
    last, second = window.wide[ROW, before] - 1, window.wide[ROW, before + 1] - 1
    pause = window.narrow[PAUSE, position]
    soon = (pause > _SOON) + (pause > _LATER)
    return int(last << LAST | (second if second >= 0 else last) << SECOND_LAST | soon)


@inner
def _find(table: Array, used: int, key: int) -> int:
    """The first record whose key is not below this one."""
    low, high = 0, used
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table[middle].key < key else (low, middle)
    return low


@inner
def _following(table: Array, used: int, last: int) -> tuple[int, int]:
    return _find(table, used, last << LAST), _find(table, used, last + 1 << LAST)


@inner
def _sweep(table: Array, used: int) -> int:
    """Take out the records that count nothing. Returns how many are left."""
    kept = 0
    for at in range(used):
        key, count = table[at].key, table[at].count
        table[at].key = table[at].count = 0
        if count:
            table[kept].key, table[kept].count = key, count
            kept += 1
    return kept


@inner
def _halve(table: Array, used: int, last: int) -> int:
    start, end = _following(table, used, last)
    for at in range(start, end):
        table[at].count //= 2
    return _sweep(table, used)


@inner
def _busiest(table: Array, used: int) -> int:
    """The last item that has most records. The window knows it best."""
    busiest, most, start = 0, 0, 0
    while start < used:
        last = int(table[start].key // 2**LAST)
        end = _find(table, used, last + 1 << LAST)
        if end - start > most:
            busiest, most = last, end - start
        start = end
    return busiest


@inner
def add_transition(
    table: Array, used: int, window: Window, items: Array, position: int, before: int
) -> int:
    """Count the event at `position`, after that at `before`. Returns the records in use."""
    last = window.wide[ROW, before] - 1
    if last < 0:
        return used
    key = _context(window, position, before) | window.wide[ROW, position] - 1 << CHOSEN
    (start, end), features = _following(table, used, last), items[last + 1].features
    total, highest = 0, 0
    for at in range(start, end):
        total, highest = total + table[at].count, max(highest, table[at].count)
    if highest == FULL or total > STALE * (features[SELECTIONS_MONTH] + features[RECEIVED] + 2):
        used = _halve(table, used, last)
    while used == len(table):
        used = _halve(table, used, _busiest(table, used))
    at = _find(table, used, key)
    if at == used or table[at].key != key:
        shift(table, at, used - at)
        table[at].key, table[at].count, used = key, 0, used + 1
    table[at].count += 1
    return used


@inner
def erase_transitions(table: Array, used: int, row: int) -> int:
    for at in range(used):
        for field in (LAST, SECOND_LAST, CHOSEN):
            table[at].count *= (table[at].key >> field) % SLOTS != row - 1
    return _sweep(table, used)


@inner
def read(table: Array, window: Window, rows: int, out: Array, column: int) -> None:
    """Put the `READINGS` of each item for the present in `out`, each in two columns."""
    for row in range(rows):
        for at in range(2 * len(READINGS)):
            out[row, column + at] = 0
    if window.wide[ROW, 1]:
        context = _context(window, 0, 1)
        start, end = _following(table, len(table), context >> LAST)
        for at in range(np.uintp(start), np.uintp(end)):
            key, count = table[at].key, np.float32(table[at].count)
            row, differences = (key >> CHOSEN) % SLOTS + 1, key ^ context
            matches = True, differences % _PAUSES == 0, differences >> SECOND_LAST == 0
            for nth in range(2 * len(READINGS)):
                out[np.uintp(row), column + nth] += count * np.float32(matches[nth // 2])
