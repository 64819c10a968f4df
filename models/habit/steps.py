"""What a predictor does, each as one compiled call.

A user's state is `past`, the `count` of events in it, `traits` and `own`. `stamp` names that state,
so that `learn` can use the pass that `rank` just made for it.
"""

import numpy as np

from models.habit.jit import entry, inner
from models.habit.lanes import least, load, most, store
from models.habit.network import ABSENT, READOUT, Record, find_errors, forward
from models.habit.past import WINDOW, Array, Present, erase, pause, push, set_present
from models.habit.traits import RECENCY, clear, note, standing
from models.predictor import SELECTED

NOW, AHEAD = range(2)

_LARGEST_CHANGE = 4.0
_DECIMALS = 1e5


@inner
def _recall(work: Record, past: Array, stamp: int, moment: int) -> bool:
    """Whether `work` holds the pass for this state, moment and present. It is about to."""
    memo, same = work.memo, True
    for field in range(len(past)):
        same &= memo[field] == past[field, 0]
        memo[field] = past[field, 0]
    same &= memo[-1] == 2 * stamp + moment
    memo[-1] = 2 * stamp + moment
    return same


@inner
def _precedes(row: int, other: int, traits: Array, work: Record) -> bool:
    if work.scores[row] == work.scores[other]:
        return bool(traits[row, RECENCY] < traits[other, RECENCY])
    return bool(work.scores[row] > work.scores[other])


@inner
def _order(traits: Array, limit: int, work: Record) -> int:
    """Put the best rows in `work.order`, and return how many."""
    listed = 0
    for row in range(1, len(traits)):
        if work.scores[row] > ABSENT:
            at = listed
            while at > 0 and _precedes(row, work.order[at - 1], traits, work):
                work.order[at] = work.order[at - 1]
                at -= 1
            work.order[at] = row
            listed = min(listed + 1, limit)
    return listed


@entry
def rank(
    nets: Array,
    works: Array,
    own: Array,
    past: Array,
    count: int,
    traits: Array,
    stamp: int,
    present: Present,
    moment: int,
    limit: int,
) -> tuple[list[int], list[float], list[float]]:
    work = works[0]
    set_present(past, present)
    if not _recall(work, past, stamp, moment):
        forward(nets[moment], own[moment], past, count, traits, work)
    best = work.order[: _order(traits, limit, work)]
    return (
        [np.int64(row) - 1 for row in best],
        [np.rint(work.scores[row] * _DECIMALS) / _DECIMALS for row in best],
        [np.floor(work.chances[row] * _DECIMALS) / _DECIMALS for row in best],
    )


@inner
def _adapt(own: Array, rate: float, work: Record) -> None:
    for group in range(READOUT):
        moved = load(own, group) + load(work.readout_slope, group) * rate
        store(own, group, least(most(moved, -_LARGEST_CHANGE), _LARGEST_CHANGE))


@inner
def record(past: Array, count: int, traits: Array, row: int, kind: int, duration: float) -> int:
    """Make the present an event. Returns the new count."""
    count, was = min(count + 1, WINDOW), standing(traits, row)
    note(traits, row, kind, duration, pause(past))
    push(past, count, row, kind, was, duration)
    return count


@entry
def learn(
    nets: Array,
    works: Array,
    own: Array,
    past: Array,
    count: int,
    traits: Array,
    stamp: int,
    present: Present,
    row: int,
    kind: int,
    duration: float,
    rate: float,
) -> int:
    work = works[0]
    set_present(past, present)
    if kind == SELECTED and count and rate:
        if not _recall(work, past, stamp, NOW):
            forward(nets[NOW], own[NOW], past, count, traits, work)
        find_errors(row, len(traits), work)
        _adapt(own[NOW], rate, work)
    return record(past, count, traits, row, kind, duration)


@entry
def drop(past: Array, count: int, traits: Array, row: int) -> int:
    clear(traits, row)
    return erase(past, count, row)
