"""Takes a queue of steps in one compiled call.

`nets` holds a network for each moment, and `works` one record. `stamp` names the user's state,
so that learning an event can use the pass that has just ranked for it. A change makes it
`next_stamp`, and 0 is no name. Adding 0 to a field widens it, so that numba sees one type.
"""

import numpy as np

from nextpick.models.habit import queue, signals
from nextpick.models.habit.adaptation import adapt, adapt_gates, has_young_signal, is_due
from nextpick.models.habit.features.item_features import NEW, RANK
from nextpick.models.habit.features.transitions import MOST_TRANSITIONS
from nextpick.models.habit.features.window import WIDE_FIELDS, WINDOW, Present, clear
from nextpick.models.habit.network import ABSENT, PLACES, add_signals, forward, softmax
from nextpick.models.habit.simd import Array, Record, array_at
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
from nextpick.models.jit import entry, inner, outlined
from nextpick.models.measures import MISS
from nextpick.models.predictor import SELECTED

SHORTAGES = 8  # More than there are kinds of.
_STEP_SIZE, _DECIMALS = queue.STEP.itemsize, 10**PLACES


@inner
def _look(
    nets: Array, work: Record, state: Array, stamp: int, present: Present, moment: int
) -> None:
    """With one type for each argument, as the pass takes long to compile."""
    _pass(nets, work, array_at(state, 0, (len(state),), np.uint8), stamp + 0, present, moment + 0)


@outlined
def _pass(
    nets: Array, work: Record, state: Array, stamp: int, present: Present, moment: int
) -> None:
    """Make the pass for this state, moment and present, unless `work` holds it already."""
    user = open_user(state)
    window = user.window
    pause = arrive(user, present, moment)
    held = work.stamp[0] == stamp != 0 and work.stamp[1] == moment
    work.stamp[0], work.stamp[1] = stamp, moment
    for field in range(WIDE_FIELDS):
        held &= work.present[field] == window.wide[field, 0]
        work.present[field] = window.wide[field, 0]
    if not held:
        forward(nets[moment], user, moment, pause, work)
    clear(window, 0)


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


@inner
def rounded_down(probability: float) -> float:
    """So that all stay below 1 together."""
    return float(np.floor(probability * _DECIMALS) / _DECIMALS)


@inner
def list_best(items: Array, limit: int, work: Record) -> None:
    work.listed = _order(items, limit, work)
    for nth in range(work.listed):
        row = work.order[nth]
        work.listed_slots[nth] = row - 1
        work.listed_scores[nth] = np.rint(work.final_scores[row] * _DECIMALS) / _DECIMALS
        work.listed_probabilities[nth] = rounded_down(work.probabilities[row])


@inner
def _place(items: Array, row: int, work: Record) -> None:
    """Note where the row stands in the whole ranking, and the probability of the first item."""
    place, scores = MISS, work.final_scores
    if NEW < row < len(items) and items[row].features[RANK]:
        place = 1
        for other in range(1, len(items)):
            place += _precedes(other, row, items, scores)
    first = rounded_down(work.probabilities[work.order[0]]) if _order(items, 1, work) else np.nan
    work.places[work.placed], work.confidences[work.placed] = place, first
    work.placed += 1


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


@inner
def _read(steps: Array, at: int) -> tuple[Array, Present, Array]:
    """An array of the step that starts at this byte, its present, and the codes of its signals."""
    found = array_at(steps, at, (1,), queue.STEP)
    step = found[0]
    present = step.time, step.local, step.latitude, step.longitude, step.wifi + 0, step.cell + 0
    count = step.extra // 8 * (step.kind <= SELECTED)
    return found, present, array_at(steps, at + _STEP_SIZE, (count, 2), np.uint32)


@inner
def learn(
    nets: Array,
    work: Record,
    state: Array,
    stamp: int,
    steps: Array,
    at: int,
    row: int,
    pace: float,
    from_errors: bool,
) -> int:
    """Returns 0, or else changes nothing and says what the state is short of room for."""
    user, (found, present, given) = open_user(state), _read(steps, at)
    header, kind, is_late = user.headers[0], found[0].kind + 0, found[0].option == queue.LATE
    shortage = _shortage(user, row, given)
    if shortage:
        return shortage
    if kind == SELECTED and header.count and from_errors and not is_late:
        for moment in (NOW, AHEAD):
            due = pace > 0 and is_due(nets[moment].schedule, header.seen)
            gated = moment == NOW and len(given) > 0 and (due or has_young_signal(user, given))
            if due or gated:
                _look(nets, work, state, stamp, present, moment)
            if gated:
                adapt_gates(user, given, row, work)
            if due:
                adapt(nets[moment], user, moment, row, pace, work)
        header.seen += pace > 0
    if kind == SELECTED and len(user.signals):
        _count_signals(user, given, row)
    if is_late and header.clock:
        remember_late(user, present, row, kind, found[0].duration, work)
    else:
        remember(user, present, row, kind, found[0].duration, work)
    return 0


@inner
def score(
    nets: Array, work: Record, state: Array, stamp: int, steps: Array, at: int, moment: int
) -> None:
    """Give each item its final score and its probability. `AHEAD` knows nothing of the step."""
    user, (_, present, given) = open_user(state), _read(steps, at)
    _look(nets, work, state, stamp, present, moment)
    add_signals(user, given[: len(given) * (moment == NOW)], False, work)
    softmax(work.final_scores, user.headers[0].rows, work)


@entry
def take(
    nets: Array,
    works: Array,
    state: Array,
    stamp: int,
    next_stamp: int,
    steps: Array,
    at: int,
    pace: float,
) -> int:
    """Take the steps from byte `at` on.

    Returns 0, or else the byte that it stopped at times `SHORTAGES`, plus what it needs room for.
    """
    work, user = works[0], open_user(state)
    while at < len(steps):
        found, _, given = _read(steps, at)
        step, rows = found[0], user.headers[0].rows
        row, is_event = step.row + 0, step.kind >= SELECTED
        shortage = _shortage(user, row, given) if is_event else 0
        if shortage:
            return at * SHORTAGES + shortage
        if step.kind == queue.RANK or (is_event and 0 < step.option < queue.LATE):
            moment = step.option - queue.PLACE_NOW if is_event else step.option + 0
            score(nets, work, state, stamp, steps, at, moment)
            if is_event:
                _place(user.items[:rows], row, work)
            else:
                list_best(user.items[:rows], row, work)
        if is_event:
            learn(nets, work, state, stamp, steps, at, row, pace, True)
        elif step.kind == queue.DROP:
            forget(user, row)
        if step.kind >= queue.DROP:
            work.stamp[0], stamp = work.stamp[0] * (work.stamp[0] != stamp), next_stamp
        at += _STEP_SIZE + step.extra
    return 0


@entry
def recount(works: Array, state: Array) -> None:
    recount_window(open_user(state), works[0])
