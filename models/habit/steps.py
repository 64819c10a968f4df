"""What a predictor does, each as one compiled call.

`nets` holds a network for each moment, and `works` one record. `stamp` names the user's state, so
that `learn` can use the pass that `rank` has just made for it. `given` is the number of the
caller's signals, whose codes are in the work record.
"""

import numpy as np

from nextpick.models.habit import signals
from nextpick.models.habit.features.item_features import BIAS, NEW, RANK
from nextpick.models.habit.features.transitions import MOST_TRANSITIONS
from nextpick.models.habit.features.window import WIDE_FIELDS, WINDOW, Present, clear
from nextpick.models.habit.network import (
    ABSENT,
    find_errors,
    find_readout_gradient,
    forward,
    outcome,
    softmax,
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
from nextpick.models.habit.state import (
    AHEAD,
    EVENTS,
    NOW,
    ROWS,
    SIGNALS,
    TRANSITIONS,
    User,
    open_user,
)
from nextpick.models.habit.updates import arrive, forget, recount_window, remember, remember_late
from nextpick.models.habit.weights import READOUT
from nextpick.models.jit import entry, inner, outlined
from nextpick.models.predictor import SELECTED

_DECIMALS = 1e5
_LARGEST_CHANGE, _MOST_GAIN = 4.0, 2.0
_FIRST_LESSONS = 400  # A signal's gates learn from each of these, and then with the readout.


@outlined
def _look(
    nets: Array, work: Record, state: Array, stamp: int, present: Present, moment: int
) -> None:
    """Make the pass for this state, moment and present, unless `work` holds it already."""
    user = open_user(state)
    window = user.window
    pause = arrive(user, present, moment)
    held = work.stamp[0] == stamp and work.stamp[1] == moment
    work.stamp[0], work.stamp[1] = stamp, moment
    for field in range(WIDE_FIELDS):
        held &= work.present[field] == window.wide[field, 0]
        work.present[field] = window.wide[field, 0]
    if not held:
        forward(nets[moment], user, moment, pause, work)
    clear(window, 0)


@inner
def _add_signals(user: User, given: Array, on_trial: bool, work: Record) -> None:
    """Fill `work.final_scores`. A signal is learned `on_trial`, as if it were fully trusted."""
    rows = user.headers[0].rows
    for start in range(0, rows, WIDTH):
        store(work.final_scores, start, load(work.scores, start))
    for at in range(len(user.signals)):
        signal = user.signals[at]
        value = signals.value_of(signal, given)
        if value != signals.NO_VALUE:
            weight = 1.0 if on_trial else signals.trust(signal)
            bits = work.signal_bits[at]
            signals.weigh_signal(signal, value, rows, bits, weight, work.final_scores)


@inner
def _precedes(row: int, other: int, items: Array, scores: Array) -> bool:
    if scores[row] == scores[other]:
        return bool(items[row].features[RANK] < items[other].features[RANK])
    return bool(scores[row] > scores[other])


@inner
def _order(items: Array, limit: int, work: Record) -> int:
    """Put the best rows in `work.order`, and return how many."""
    listed, order, scores = 0, work.order, work.final_scores
    lowest = ABSENT / 2
    for row in range(1, len(items)):
        if scores[row] >= lowest:
            at = listed
            while at > 0 and _precedes(row, order[at - 1], items, scores):
                order[at] = order[at - 1]
                at -= 1
            order[at] = row
            listed = min(listed + 1, limit)
            if listed == limit > 0:
                lowest = scores[order[limit - 1]]
    return listed


@entry
def rank(
    nets: Array,
    works: Array,
    state: Array,
    stamp: int,
    present: Present,
    given: int,
    moment: int,
    limit: int,
) -> tuple[list[int], list[float], list[float]]:
    """Slots, scores and probabilities. Probabilities are rounded down, to stay below 1 in all."""
    work, user = works[0], open_user(state)
    _look(nets, work, state, stamp, present, moment)
    _add_signals(user, work.given[:given], False, work)
    softmax(work.final_scores, user.headers[0].rows, work)
    best = work.order[: _order(user.items[: user.headers[0].rows], limit, work)]
    return (
        [int(row) - 1 for row in best],
        [np.rint(work.final_scores[row] * _DECIMALS) / _DECIMALS for row in best],
        [np.floor(work.probabilities[row] * _DECIMALS) / _DECIMALS for row in best],
    )


@inner
def _adapt(net: Record, user: User, moment: int, row: int, pace: float, work: Record) -> None:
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
def _adapt_gates(user: User, given: Array, row: int, work: Record) -> None:
    rows = user.headers[0].rows
    _add_signals(user, given, True, work)
    find_errors(work.final_scores, row, rows, work)
    for at in range(len(user.signals)):
        signal, bits = user.signals[at], work.signal_bits[at]
        if signals.value_of(signal, given) != signals.NO_VALUE:
            signals.settle_credit(signal, bits, work.probabilities, rows, outcome(row, rows, work))
            signals.adapt_gates(signal, bits, work.errors, rows)


@inner
def _is_due(schedule: Record, seen: int) -> bool:
    every = min(1 + int(seen / schedule.thinned_every), int(schedule.sparsest))
    return seen % max(every, 1) == 0


@inner
def _has_young_signal(user: User, given: Array) -> bool:
    for at in range(len(user.signals)):
        signal = user.signals[at]
        if signal.lessons < _FIRST_LESSONS and signals.value_of(signal, given) != signals.NO_VALUE:
            return True
    return False


@inner
def _count_signals(user: User, given: Array, row: int) -> None:
    """An item's first selection counts for "something new" as well."""
    signals.admit(user.signals, given)
    for at in range(len(user.signals)):
        value = signals.value_of(user.signals[at], given)
        if not user.items[row].features[RANK]:
            signals.count_pair(user.signals[at], value, NEW)
        signals.count_pair(user.signals[at], value, row)


@inner
def _shortage(user: User, row: int, given: Array) -> int:
    header = user.headers[0]
    if header.count == header.event_room < WINDOW:
        return EVENTS
    if header.transitions == header.transition_room < MOST_TRANSITIONS:
        return TRANSITIONS
    if signals.lack_room(user.signals, given):
        return SIGNALS
    return ROWS if row >= len(user.items) else 0


@entry
def learn(
    nets: Array,
    works: Array,
    state: Array,
    stamp: int,
    present: Present,
    given: int,
    row: int,
    kind: int,
    duration: float,
    pace: float,
    late: bool,
) -> int:
    """Returns 0, or else changes nothing and says what the state is short of room for."""
    work, user = works[0], open_user(state)
    header, codes = user.headers[0], work.given[: given * (kind == SELECTED)]
    shortage = _shortage(user, row, codes)
    if shortage:
        return shortage
    if kind == SELECTED and header.count and not late:
        for moment in (NOW, AHEAD):
            due = pace > 0 and _is_due(nets[moment].schedule, header.seen)
            gated = moment == NOW and len(codes) > 0 and (due or _has_young_signal(user, codes))
            if due or gated:
                _look(nets, work, state, stamp, present, moment)
            if gated:
                _adapt_gates(user, codes, row, work)
            if due:
                _adapt(nets[moment], user, moment, row, pace, work)
        header.seen += pace > 0
    if kind == SELECTED and len(user.signals):
        _count_signals(user, codes, row)
    if late and header.clock:
        remember_late(user, present, row, kind, duration, work)
    else:
        remember(user, present, row, kind, duration, work)
    return 0


@entry
def drop(state: Array, row: int) -> None:
    forget(open_user(state), row)


@entry
def recount(works: Array, state: Array) -> None:
    recount_window(open_user(state), works[0])
