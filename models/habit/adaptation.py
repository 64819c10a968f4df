"""How a user's own weights follow the errors of a pass."""

from nextpick.models.habit import signals
from nextpick.models.habit.features.item_features import BIAS, RANK
from nextpick.models.habit.network import (
    add_signals,
    find_errors,
    find_readout_gradient,
    outcome,
)
from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Record,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from nextpick.models.habit.state import User
from nextpick.models.habit.weights import READOUT
from nextpick.models.jit import inner

_LARGEST_CHANGE, _MOST_GAIN = 4.0, 2.0
_FIRST_LESSONS = 400  # A signal's gates learn from each of these, and then with the readout.


@inner
def adapt(net: Record, user: User, moment: int, row: int, pace: float, work: Record) -> None:
    """One preconditioned step on the readout, and a plain one on each item's bias."""
    schedule, header = net.schedule, user.headers[0]
    change = header.change[moment]
    find_errors(work.scores, row, header.rows, work)
    find_readout_gradient(header.rows, work)
    agreement = splat(0)
    for group in range(READOUT):
        agreement = agreement + load(work.readout_gradient, group) * load(change, group)
    gain = header.gains[moment] + schedule.gain_rate * total(agreement)
    header.gains[moment] = min(max(gain, -_MOST_GAIN), _MOST_GAIN)
    early_rate = schedule.early_rate * 2.0 ** header.gains[moment]
    rate = pace * (schedule.late_rate + early_rate / (1 + header.seen / schedule.early))
    for group in range(READOUT):
        even, odd, gradient = splat(0), splat(0), work.readout_gradient
        for weight in range(0, READOUT * WIDTH, 2):
            even = even + load(net.preconditioner, (group, weight)) * gradient.flat[weight]
            odd = odd + load(net.preconditioner, (group, weight + 1)) * gradient.flat[weight + 1]
        moved = load(change, group) + (even + odd) * rate
        moved = minimum(maximum(moved, -_LARGEST_CHANGE), _LARGEST_CHANGE)
        store(change, group, moved)
    for other in range(1, header.rows):
        item = user.items[other].features
        if item[RANK]:
            bias = item[BIAS] + work.errors[other] * schedule.bias_rate * pace
            item[BIAS] = min(max(bias, -_LARGEST_CHANGE), _LARGEST_CHANGE)


@inner
def adapt_gates(user: User, given: Array, row: int, work: Record) -> None:
    rows = user.headers[0].rows
    add_signals(user, given, True, work)
    find_errors(work.final_scores, row, rows, work)
    for at in range(len(user.signals)):
        signal, bits = user.signals[at], work.signal_bits[at]
        if signals.value_of(signal, given) != signals.NO_VALUE:
            signals.settle_credit(signal, bits, work.probabilities, rows, outcome(row, rows, work))
            signals.adapt_gates(signal, bits, work.errors, rows)


@inner
def is_due(schedule: Record, seen: int) -> bool:
    every = min(1 + int(seen / schedule.thinned_every), int(schedule.sparsest))
    return seen % max(every, 1) == 0


@inner
def has_young_signal(user: User, given: Array) -> bool:
    for at in range(len(user.signals)):
        signal = user.signals[at]
        if signal.lessons < _FIRST_LESSONS and signals.value_of(signal, given) != signals.NO_VALUE:
            return True
    return False
