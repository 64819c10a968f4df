"""What a predictor does, each as one compiled call.

`nets` holds a network for each moment. `users` and `works` hold one record each. `stamp` names
the user's state, so that `learn` can use the pass that `rank` has just made for it.
"""

import numpy as np

from nextpick.models.habit.features.item_features import LIKING, RECENCY
from nextpick.models.habit.features.past import FIELDS, Present
from nextpick.models.habit.network import ABSENT, READOUT, find_errors, forward
from nextpick.models.habit.simd import WIDTH, Array, Record, least, load, most, spread, store
from nextpick.models.habit.state import AHEAD, NOW, arrive, forget, remember
from nextpick.models.jit import entry, inner
from nextpick.models.predictor import SELECTED

_DECIMALS = 1e5

# A user's steps shrink from `_EARLY_RATE + _LATE_RATE` to `_LATE_RATE`, over `_EARLY` selections.
_EARLY_RATE, _LATE_RATE, _EARLY = 0.0025, 0.0003, 200
_LIKING_RATE = 0.02
_LARGEST_CHANGE = 4.0
# For each moment: it adapts to every selection at first, then to one in two, and so on.
_THINNED_EVERY, _SPARSEST = (1500, 150), (3, 16)


@inner
def _look(
    nets: Array,
    work: Record,
    user: Record,
    past: Array,
    traits: Array,
    stamp: int,
    present: Present,
    moment: int,
) -> None:
    """Make the pass for this state, moment and present, unless `work` holds it already."""
    pause = arrive(user, past, present, moment)
    held = work.stamp[0] == stamp and work.stamp[1] == moment
    work.stamp[0], work.stamp[1] = stamp, moment
    for field in range(FIELDS):
        held &= work.present[field] == past[field, 0]
        work.present[field] = past[field, 0]
    if not held:
        forward(nets[moment], user.change[moment], past, user.count, traits, pause, work)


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
    users: Array,
    past: Array,
    traits: Array,
    stamp: int,
    present: Present,
    moment: int,
    limit: int,
) -> tuple[list[int], list[float], list[float]]:
    """Slots, scores and probabilities. Probabilities are rounded down, to stay below 1 in all."""
    work, traits = works[0], traits[: users[0].rows]
    _look(nets, work, users[0], past, traits, stamp, present, moment)
    best = work.order[: _order(traits, limit, work)]
    return (
        [int(row) - 1 for row in best],
        [np.rint(work.scores[row] * _DECIMALS) / _DECIMALS for row in best],
        [np.floor(work.chances[row] * _DECIMALS) / _DECIMALS for row in best],
    )


@inner
def _adapt_readout(net: Record, change: Array, rate: float, work: Record) -> None:
    for group in range(READOUT):
        step = spread(0)
        for weight in range(READOUT * WIDTH):
            step = step + load(net.steering, (group, weight)) * work.readout_slope.flat[weight]
        moved = load(change, group) + step * rate
        store(change, group, least(most(moved, -_LARGEST_CHANGE), _LARGEST_CHANGE))


@inner
def _adapt_likings(traits: Array, rate: float, work: Record) -> None:
    for row in range(1, len(traits)):
        if traits[row, RECENCY]:
            moved = traits[row, LIKING] + work.errors[row] * rate
            traits[row, LIKING] = min(max(moved, -_LARGEST_CHANGE), _LARGEST_CHANGE)


@entry
def learn(
    nets: Array,
    works: Array,
    users: Array,
    past: Array,
    traits: Array,
    stamp: int,
    present: Present,
    row: int,
    kind: int,
    duration: float,
    pace: float,
) -> int:
    """`traits` has room for `row`, and `past` for one more event. Returns the events held."""
    work, user = works[0], users[0]
    if kind == SELECTED and user.count and pace:
        known, rate = traits[: user.rows], _LATE_RATE + _EARLY_RATE / (1 + user.seen / _EARLY)
        for moment in (NOW, AHEAD):
            if user.seen % min(1 + user.seen // _THINNED_EVERY[moment], _SPARSEST[moment]) == 0:
                _look(nets, work, user, past, known, stamp, present, moment)
                find_errors(row, known, work)
                _adapt_readout(nets[moment], user.change[moment], rate * pace, work)
                if moment == NOW:
                    _adapt_likings(known, _LIKING_RATE * pace, work)
        user.seen += 1
    remember(user, past, traits, present, row, kind, duration)
    return int(user.count)


@entry
def drop(users: Array, past: Array, traits: Array, row: int) -> int:
    """Returns the events held."""
    forget(users[0], past, traits, row)
    return int(users[0].count)
