"""The caller's own signals, learned for each user on top of the network's scores.

A signal counts how often each item was chosen with each of its values. Bayes' rule turns the counts
into bits of evidence, once with little smoothing and once with much. Two gates weigh those, and are
learned from the errors. A list trusts the result as far as it has predicted better than without, so
a signal that is useless, or that tells nothing new, stays silent.
"""

import numpy as np

from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Record,
    Vector,
    add,
    exp2,
    load,
    log2,
    shift,
    splat,
    store,
    total,
)
from nextpick.models.jit import inner

MOST_SIGNALS = 16  # The one that was given longest ago makes way for a new one.
PAIRS = 256  # Of a value and an item, for each signal, the most recent first.
NO_VALUE = 0

SMOOTHINGS = (0.25, 8.0)
_FIRST_GATES, _WIDEST_GATE = (0.3, 0.3), 2.0
_DOUBT, _FADE = 8.0, 0.998  # The gates' precision at first, and what a lesson leaves of it.
_FIRST_CREDIT, _MOST_CREDIT = -2.0, 12.0
_FULL = 255

SIGNAL = np.dtype(
    [
        ("name", "<u4"),  # A code. 0 in a record that is not in use yet.
        ("idle", "<i4"),  # Selections since it was last given.
        ("lessons", "<i4"),
        ("pairs", "<i4"),
        ("credit", "<f4"),  # The bits that it has saved, as the log odds that it is of use.
        ("gates", "<f4", (2,)),
        ("precision", "<f4", (3,)),  # Summed products of the gates' gradients.
        ("values", "<u2", (PAIRS,)),
        ("rows", "<u2", (PAIRS,)),
        ("counts", "u1", (PAIRS,)),
    ]
)


@inner
def value_of(signal: Record, given: Array) -> int:
    """`given` has the codes of a name and a value in each row."""
    for at in range(len(given)):
        if given[at, 0] == signal.name:
            return int(given[at, 1])
    return NO_VALUE


@inner
def lack_room(signals: Array, given: Array) -> bool:
    """Whether the given signals need more records, and may have them."""
    unknown = len(given)
    for at in range(len(signals)):
        unknown -= signals[at].name == 0 or value_of(signals[at], given) != NO_VALUE
    return unknown > 0 and len(signals) < MOST_SIGNALS


@inner
def admit(signals: Array, given: Array) -> None:
    """Give each of these signals a record, in place of the idlest if none is spare."""
    for at in range(len(signals)):
        spare, absent = signals[at].name == 0, value_of(signals[at], given) == NO_VALUE
        signals[at].idle = 2**30 if spare else min(signals[at].idle + 1, 2**29) * absent
    for nth in range(len(given)):
        idlest, known = 0, False
        for at in range(len(signals)):
            known |= signals[at].name == given[nth, 0]
            idlest = at if signals[at].idle > signals[idlest].idle else idlest
        if not known:
            signal = signals[idlest]
            signal.name, signal.idle, signal.lessons = given[nth, 0], 0, 0
            signal.gates[0], signal.gates[1] = _FIRST_GATES
            signal.credit = _FIRST_CREDIT
            signal.precision[0] = signal.precision[1] = signal.precision[2] = 0
            _truncate(signal, 0)


@inner
def _truncate(signal: Record, pairs: int) -> None:
    for at in range(pairs, signal.pairs):
        signal.values[at] = signal.rows[at] = signal.counts[at] = 0
    signal.pairs = pairs


@inner
def count_pair(signal: Record, value: int, row: int) -> None:
    at, count = min(int(signal.pairs), PAIRS - 1), 0
    for pair in range(signal.pairs):
        if signal.values[pair] == value and signal.rows[pair] == row:
            at, count = pair, int(signal.counts[pair])
    signal.pairs = max(int(signal.pairs), at + 1)
    if count == _FULL:
        for pair in range(signal.pairs):
            signal.counts[pair] >>= signal.rows[pair] == row
        count >>= 1
    shift(signal.values, 0, at)
    shift(signal.rows, 0, at)
    shift(signal.counts, 0, at)
    signal.values[0], signal.rows[0], signal.counts[0] = value, row, count + 1


@inner
def erase_pairs(signal: Record, row: int) -> None:
    kept = 0
    for at in range(signal.pairs):
        if signal.rows[at] != row:
            signal.values[kept], signal.rows[kept] = signal.values[at], signal.rows[at]
            signal.counts[kept] = signal.counts[at]
            kept += 1
    _truncate(signal, kept)


@inner
def trust(signal: Record) -> float:
    return float(1 / (1 + 2.0**-signal.credit))


@inner
def _gated(signal: Record, bits: Array, start: int) -> Vector:
    return load(bits, (0, start)) * signal.gates[0] + load(bits, (1, start)) * signal.gates[1]


@inner
def weigh_signal(
    signal: Record, value: int, rows: int, bits: Array, weight: float, scores: Array
) -> None:
    """Put each row's two measures of evidence in `bits`, and add them, gated, to `scores`."""
    for start in range(0, rows, WIDTH):
        store(bits, (0, start), 0)
        store(bits, (1, start), 0)
    matching, everything = 0.5, 1.0
    for at in range(signal.pairs):
        count = float(signal.counts[at])
        match = count * (signal.values[at] == value)
        bits[0, signal.rows[at]] += match
        bits[1, signal.rows[at]] += count
        matching, everything = matching + match, everything + count
    for start in range(0, rows, WIDTH):
        expected = load(bits, (0, start)) * (everything / matching)
        chosen = load(bits, (1, start))
        for gate, smoothing in enumerate(SMOOTHINGS):
            store(bits, (gate, start), log2((expected + smoothing) / (chosen + smoothing)))
        add(scores, start, _gated(signal, bits, start) * weight)


@inner
def settle_credit(
    signal: Record, bits: Array, probabilities: Array, rows: int, chosen: int
) -> None:
    """Add by how many bits the selection would have been less probable without this signal."""
    without = splat(0)
    for start in range(0, rows, WIDTH):
        without = without + load(probabilities, start) * exp2(0 - _gated(signal, bits, start))
    saved = bits[0, chosen] * signal.gates[0] + bits[1, chosen] * signal.gates[1]
    credit = signal.credit + saved + np.log2(total(without))
    signal.credit = min(max(credit, -_MOST_CREDIT), _MOST_CREDIT)


@inner
def adapt_gates(signal: Record, bits: Array, errors: Array, rows: int) -> None:
    """One online Newton step on the log probability of the selection."""
    sharp = smooth = 0.0
    for row in range(rows):
        sharp, smooth = sharp + errors[row] * bits[0, row], smooth + errors[row] * bits[1, row]
    precision = signal.precision
    for at, product in enumerate((sharp * sharp, sharp * smooth, smooth * smooth)):
        precision[at] = precision[at] * _FADE + product
    a, b, c = precision[0] + _DOUBT, precision[1], precision[2] + _DOUBT
    for gate, step in enumerate((c * sharp - b * smooth, a * smooth - b * sharp)):
        moved = signal.gates[gate] + step / (a * c - b * b) / np.log(2)
        signal.gates[gate] = min(max(moved, -_WIDEST_GATE), _WIDEST_GATE)
    signal.lessons += 1
