"""Training examples, made on the fly by players that each go round and round one user's tape."""

import math

import numpy as np

from models.habit.gradient import add_slopes
from models.habit.jit import entry, inner
from models.habit.lanes import store
from models.habit.network import Record, find_errors, forward
from models.habit.past import FIELDS, Array, erase, repeat_latest, set_present
from models.habit.steps import AHEAD, record
from models.habit.tapes import DROPPED
from models.habit.traits import clear
from models.predictor import SELECTED

PLAYER = np.dtype(
    [
        (name, "i8")
        for name in (
            "start",  # Its tape, among all steps.
            "end",
            "at",
            "first_row",  # Its traits, among all rows.
            "rows",  # In use so far.
            "count",
            "thinning",  # It plays one step in this many.
        )
    ]
    + [(name, "?") for name in ("lengths", "networks", "positions")],  # What it is shown.
    align=True,
)


@inner
def _show(step: Record, player: Record, past: Array) -> None:
    latitude, longitude = (
        (step.latitude, step.longitude) if player.positions else (math.nan, math.nan)
    )
    wifi, cell = step.wifi * player.networks, step.cell * player.networks
    set_present(past, (step.time, step.local, latitude, longitude, wifi, cell))


@inner
def _play(steps: Array, player: Record, past: Array, traits: Array) -> None:
    """Take in one step and move on. After the last one, start again as a new user."""
    step = steps[player.at]
    player.rows = max(player.rows, step.row + 1)
    if step.kind == DROPPED:
        clear(traits[: player.rows], step.row)
        player.count = erase(past, player.count, step.row)
    else:
        _show(step, player, past)
        duration = step.duration if player.lengths else -1.0
        player.count = record(
            past, player.count, traits[: player.rows], step.row, step.kind, duration
        )
    player.at += 1 + np.random.randint(0, 2 * player.thinning - 1)
    if player.at >= player.end:
        for row in range(player.rows):
            store(traits, row, 0)
        for field in range(FIELDS):
            for cell in range(player.count + 1):
                past[field, cell] = 0
        player.at, player.rows, player.count = player.start, 1, 0


@entry
def seed_players(seed: int) -> None:
    np.random.seed(seed)


@entry
def add_examples(
    steps: Array,
    players: Array,
    pasts: Array,
    all_traits: Array,
    turns: Array,
    nets: Array,
    moment: int,
    own: Array,
    works: Array,
    backs: Array,
    slopes: Array,
) -> int:
    """In each turn, a player skips some steps, and the next adds its slopes if it is a selection.

    Returns the number of examples.
    """
    net, work, examples = nets[moment], works[0], 0
    for who, skipped in turns:
        player, past = players[who], pasts[who]
        traits = all_traits[player.first_row :]
        for _ in range(skipped):
            _play(steps, player, past, traits)
        step = steps[player.at]
        if step.kind == SELECTED and player.count:
            if moment == AHEAD:
                repeat_latest(past)
            else:
                _show(step, player, past)
            rows = max(player.rows, step.row + 1)
            forward(net, own, past, player.count, traits[:rows], work)
            find_errors(step.row, rows, work)
            add_slopes(net, past, player.count, rows, work, backs[0], slopes[moment])
            examples += 1
    return examples
