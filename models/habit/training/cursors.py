"""Training examples, made on the fly by cursors that each go round and round one user's sequence.

Cursors are at different places of different sequences, so examples come well mixed and none is
stored.
"""

import math

import numpy as np

from nextpick.models.habit.features.window import Present, clear
from nextpick.models.habit.network import find_errors, find_readout_gradient, forward
from nextpick.models.habit.queue import DROP
from nextpick.models.habit.simd import Array, Record
from nextpick.models.habit.state import User, open_user
from nextpick.models.habit.training.gradient import add_gradient
from nextpick.models.habit.updates import arrive, forget, remember, wipe
from nextpick.models.jit import entry, inner
from nextpick.models.predictor import SELECTED

CURSOR = np.dtype(
    [
        ("start", "i8"),  # Its sequence, among all steps.
        ("end", "i8"),
        ("at", "i8"),
        ("stride", "i8"),  # It takes one step in this many, on average.
        ("state_start", "i8"),  # Its user's state, among all states.
        ("state_end", "i8"),
        ("sees_lengths", "?"),
        ("sees_networks", "?"),
        ("sees_coordinates", "?"),
    ],
    align=True,
)


@inner
def _present(step: Record, cursor: Record) -> Present:
    veil = 0.0 if cursor.sees_coordinates else math.nan
    wifi, cell = step.wifi * cursor.sees_networks, step.cell * cursor.sees_networks
    return step.time, step.local, step.latitude + veil, step.longitude + veil, wifi, cell


@inner
def _start_again(cursor: Record, user: User) -> None:
    header = user.headers[0]
    for row in range(header.rows):
        wipe(user.items[row])
    for position in range(header.count + 1):
        clear(user.window, position)
    cursor.at, header.rows, header.count, header.clock = cursor.start, 1, 0, 0
    header.transitions = 0


@inner
def _advance(steps: Array, cursor: Record, user: User, work: Record) -> None:
    step = steps[cursor.at]
    if step.kind == DROP:
        forget(user, int(step.row))
    else:
        duration = step.duration if cursor.sees_lengths else -1.0
        remember(user, _present(step, cursor), int(step.row), int(step.kind), duration, work)
    cursor.at += np.random.randint(1, 2 * cursor.stride)
    if cursor.at >= cursor.end:
        _start_again(cursor, user)


@entry
def seed_strides(seed: int) -> None:
    np.random.seed(seed)


@entry
def add_examples(
    supply: tuple[Array, Array, Array],
    turns: Array,
    moment: int,
    nets: Array,
    works: Array,
    backs: Array,
    gradients: Array,
) -> int:
    """In each turn a cursor takes some steps. Its next one, if a selection, is an example.

    Adds the examples' gradients to `gradients`, and returns their number.
    """
    steps, cursors, states = supply
    net, work, examples = nets[moment], works[0], 0
    for which, taken in turns:
        cursor = cursors[which]
        user = open_user(states[cursor.state_start : cursor.state_end])
        for _ in range(taken):
            _advance(steps, cursor, user, work)
        step, header = steps[cursor.at], user.headers[0]
        if step.kind == SELECTED and header.count:
            forward(net, user, moment, arrive(user, _present(step, cursor), moment), work)
            find_errors(work.scores, step.row, header.rows, work)
            find_readout_gradient(header.rows, work)
            voters = min(header.count, int(net.schedule.reach))
            add_gradient(net, user.window, voters, header.rows, work, backs[0], gradients[moment])
            examples += 1
    return examples
