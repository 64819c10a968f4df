"""Training examples, made on the fly by players that each go round and round one user's tape.

Players are at different places of different tapes, so examples come well mixed and none is stored.
"""

import math

import numpy as np

from nextpick.models.habit.features.past import FIELDS, Present
from nextpick.models.habit.network import find_errors, forward
from nextpick.models.habit.simd import Array, Record, store
from nextpick.models.habit.state import arrive, forget, remember
from nextpick.models.habit.training.gradient import add_slopes
from nextpick.models.habit.training.sequences import DROPPED
from nextpick.models.jit import entry, inner
from nextpick.models.predictor import SELECTED

PLAYER = np.dtype(
    [
        ("start", "i8"),  # Its tape, among all steps.
        ("end", "i8"),
        ("at", "i8"),
        ("stride", "i8"),  # It plays one step in this many, on average.
        ("first_row", "i8"),  # Its traits, among all rows.
        ("sees_lengths", "?"),
        ("sees_networks", "?"),
        ("sees_positions", "?"),
    ],
    align=True,
)


@inner
def _present(step: Record, player: Record) -> Present:
    veil = 0.0 if player.sees_positions else math.nan
    wifi, cell = step.wifi * player.sees_networks, step.cell * player.sees_networks
    return step.time, step.local, step.latitude + veil, step.longitude + veil, wifi, cell


@inner
def _start_again(player: Record, user: Record, past: Array, traits: Array) -> None:
    for row in range(user.rows):
        store(traits, row, 0)
    for field in range(FIELDS):
        for cell in range(user.count + 1):
            past[field, cell] = 0
    player.at, user.rows, user.count, user.clock = player.start, 1, 0, 0


@inner
def _play(steps: Array, player: Record, user: Record, past: Array, traits: Array) -> None:
    step = steps[player.at]
    if step.kind == DROPPED:
        forget(user, past, traits, step.row)
    else:
        duration = step.duration if player.sees_lengths else -1.0
        remember(user, past, traits, _present(step, player), step.row, step.kind, duration)
    player.at += np.random.randint(1, 2 * player.stride)
    if player.at >= player.end:
        _start_again(player, user, past, traits)


@entry
def seed_strides(seed: int) -> None:
    np.random.seed(seed)


@entry
def add_examples(
    cast: tuple[Array, Array, Array, Array, Array],
    turns: Array,
    moment: int,
    nets: Array,
    works: Array,
    backs: Array,
    slopes: Array,
) -> int:
    """In each turn a player takes some steps. Its next one, if a selection, is an example.

    Adds the examples' slopes to `slopes`, and returns their number.
    """
    steps, players, users, pasts, all_traits = cast
    net, work, examples = nets[moment], works[0], 0
    for who, played in turns:
        player, user, past = players[who], users[who], pasts[who]
        traits = all_traits[player.first_row :]
        for _ in range(played):
            _play(steps, player, user, past, traits)
        step, known = steps[player.at], traits[: user.rows]
        if step.kind == SELECTED and user.count:
            pause = arrive(user, past, _present(step, player), moment)
            forward(net, user.change[moment], past, user.count, known, pause, work)
            find_errors(step.row, known, work)
            add_slopes(net, past, user.count, user.rows, work, backs[0], slopes[moment])
            examples += 1
    return examples
