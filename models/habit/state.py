"""A user's state, as compiled code sees it: a `USER` record, a `past` and `traits`."""

import numpy as np

from nextpick.models.habit.features.item_features import LAST_GAP, clear, note, standing
from nextpick.models.habit.features.past import (
    WINDOW,
    Present,
    erase,
    push,
    repeat_latest,
    set_present,
)
from nextpick.models.habit.network import READOUT
from nextpick.models.habit.simd import WIDTH, Array, Record
from nextpick.models.jit import inner

NOW, AHEAD = range(2)

USER = np.dtype(
    [
        ("prior", "<u8"),  # The checksum of the prior that `change` is relative to.
        ("clock", "<u4"),  # Epoch seconds of the latest event.
        ("count", "<i4"),  # Events in `past`.
        ("rows", "<i4"),  # Rows of `traits` in use.
        ("seen", "<u4"),  # Selections under this prior.
        ("change", "<f4", (2, READOUT, WIDTH)),  # To each moment's readout.
    ]
)

_LAST_SECOND = 2**32 - 1


@inner
def arrive(user: Record, past: Array, present: Present, moment: int) -> float:
    """Set the present for a moment. Returns the seconds since the latest event."""
    if moment == AHEAD:
        repeat_latest(past)
        return 0.0
    clock = max(int(min(present[0], _LAST_SECOND)), int(user.clock))
    pause = float(clock - user.clock) if user.clock else 0.0
    set_present(past, clock, pause, present)
    return pause


@inner
def remember(
    user: Record, past: Array, traits: Array, present: Present, row: int, kind: int, duration: float
) -> None:
    """Take in an event. A negative duration is unknown."""
    pause, was = arrive(user, past, present, NOW), standing(traits, row)
    user.clock = user.clock + pause if user.clock else min(present[0], _LAST_SECOND)
    user.count, user.rows = min(user.count + 1, WINDOW), max(user.rows, row + 1)
    note(traits[: user.rows], row, kind, duration, pause)
    push(past, user.count, row, kind, was, traits[row, LAST_GAP], duration)


@inner
def forget(user: Record, past: Array, traits: Array, row: int) -> None:
    clear(traits[: user.rows], row)
    user.count = erase(past, user.count, row)
