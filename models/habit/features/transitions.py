"""Long memory of sequence: how often each item was chosen after each two others, and how soon.

The counts are records sorted by key, so those that follow one item lie together. They are halved,
and those that reach zero go, when they outlive that item's fading count, or to make room.
"""

import numpy as np

from nextpick.models.habit.features.item_features import RECEIVED, SELECTIONS_MONTH
from nextpick.models.habit.features.tallies import STALE
from nextpick.models.habit.features.window import LEVELS, PAUSE, ROW, Window
from nextpick.models.habit.simd import WIDTH, Array, add, load, shift, store
from nextpick.models.jit import inner
from nextpick.schemas import limits

# What is read for each item, as names and kinds of evidence.
READINGS = (
    ("after_item", "sequence"),
    ("after_item_as_soon", "pauses"),
    ("after_pair", "sequence"),
)
MOST_TRANSITIONS = 8192

# A key holds three slots and a class of pause. These are their lowest bits.
LAST, SECOND_LAST, CHOSEN = 22, 12, 2
SLOTS = 2**10
_SLOT_BITS, _PAUSE_BITS = SLOTS - 1, 3
TRANSITION = np.dtype([("key", "<u4"), ("count", "<u2")])
assert limits.ITEMS <= SLOTS

_SOON, _LATER = 4.4 * LEVELS, 8.25 * LEVELS  # 20 seconds and 5 minutes.
_FULL, _CHECKED_EVERY = 2**16 - 1, 4

# By whether the pause and the pair match: the readings that a record counts for, each twice over.
_MATCHES = np.zeros((2, 2, WIDTH), np.float32)
for _as_soon, _same_pair in np.ndindex(2, 2):
    _MATCHES[_as_soon, _same_pair, :6] = np.repeat([1, _as_soon, _same_pair], 2)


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
def _sweep(table: Array, start: int, used: int) -> int:
    """Take out the records from `start` on that count nothing. Returns how many are left."""
    kept = start
    for at in range(np.uintp(start), np.uintp(used)):
        table[np.uintp(kept)] = table[at]
        kept += table[at].count > 0
    for at in range(np.uintp(kept), np.uintp(used)):
        table[at].key = table[at].count = 0
    return kept


@inner
def _halve(table: Array, used: int, last: int) -> int:
    start, end = _following(table, used, last)
    for each in range(start, end):
        table[each].count //= 2
    return _sweep(table, start, used)


@inner
def _is_stale(table: Array, used: int, last: int, features: Array) -> bool:
    (start, end), total = _following(table, used, last), 0
    for at in range(np.uintp(start), np.uintp(end)):
        total += table[at].count
    return bool(total > STALE * (features[SELECTIONS_MONTH] + features[RECEIVED] + 2))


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
    if used % _CHECKED_EVERY == 0 and _is_stale(table, used, last, items[last + 1].features):
        used = _halve(table, used, last)
    while used == len(table):
        used = _halve(table, used, _busiest(table, used))
    at = _find(table, used, key)
    if at == used or table[at].key != key:
        shift(table, at, used - at)
        table[at].key, table[at].count, used = key, 0, used + 1
    table[at].count += 1
    return _halve(table, used, last) if table[at].count == _FULL else used


@inner
def erase_transitions(table: Array, used: int, row: int) -> int:
    first, slot = used, row - 1
    for at in range(used):
        record = table[np.uintp(at)]
        named = record.key >> LAST == slot or (record.key >> SECOND_LAST) & _SLOT_BITS == slot
        if named or (record.key >> CHOSEN) & _SLOT_BITS == slot:
            record.count, first = 0, min(first, at)
    return _sweep(table, first, used)


@inner
def read(table: Array, window: Window, rows: int, sums: Array, out: Array, column: int) -> None:
    """Put each item's `READINGS` for the present in `out`, each in two columns."""
    for row in range(rows):
        store(sums, row, 0)
    if window.wide[ROW, 1]:
        context = _context(window, 0, 1)
        start, end = _following(table, len(table), context >> LAST)
        for at in range(np.uintp(start), np.uintp(end)):
            key = np.int64(table[at].key)
            as_soon, same_pair = (key ^ context) & _PAUSE_BITS == 0, key ^ context < 2**SECOND_LAST
            counts = load(_MATCHES, (int(as_soon), int(same_pair))) * table[at].count
            add(sums, ((key >> CHOSEN) & _SLOT_BITS) + 1, counts)
    for row in range(rows):
        for nth in range(2 * len(READINGS)):
            out[row, column + nth] = sums[row, nth]
