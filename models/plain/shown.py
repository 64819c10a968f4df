"""The lists that a user was shown last, as a few bytes, and their scores when the user chooses.

The served list comes first, then what each other model would have shown. Each is `room` slots.
"""

import struct
from math import nan
from typing import NamedTuple

import numpy as np

from nextpick.models.habit.simd import Array, array_at
from nextpick.models.jit import entry, inner, pinned
from nextpick.models.measures import MISS, calibration_bin
from nextpick.models.user.items import NO_SLOT

# A request that named candidates takes the place of a moment.
MOMENTS = ("now", "ahead", "candidates")
AMONG_CANDIDATES = MOMENTS.index("candidates")
NEW_USER_EVENTS = 100

HEADER = np.dtype([("confidence", "<f8"), ("moment", "u1"), ("room", "u1")])
LISTS_AT = HEADER.itemsize
_calibration_bin = inner(calibration_bin)


class Tally(NamedTuple):
    """What `score` adds to."""

    selections: Array  # By moment, whether the user is new, room, model, and position.
    calibration: Array  # Lists, hits, and summed probability of the top item, by its bin.
    latest: Array  # The last selection's position for each model. The first is -1 if it has none.


NO_TALLY = Tally(np.zeros((0,) * 5, np.int64), np.zeros((0, 0)), np.zeros(0, np.int64))


def pack(moment: int, room: int, lists: list[list[int]], confidence: float | None) -> bytes:
    slots = []
    for listed in lists:
        slots += listed if len(listed) == room else listed + [NO_SLOT] * (room - len(listed))
    top = nan if confidence is None else confidence
    return struct.pack(f"<dBB{len(slots)}h", top, moment, room, *slots)


@inner
def add_score(shown: Array, slot: int, events_seen: int, tally: Tally) -> None:
    """Lists that other settings made, and that so do not fit the tally, are left out."""
    tally.latest[0], (_, _, rooms, models, _) = -1, tally.selections.shape
    if len(shown) < LISTS_AT:
        return
    header = array_at(shown, 0, (1,), HEADER)[0]
    if header.room >= rooms or len(shown) != LISTS_AT + 2 * models * header.room:
        return
    lists = array_at(shown, LISTS_AT, (models, header.room), np.int16)
    is_new = events_seen < NEW_USER_EVENTS
    for model in range(models):
        position = MISS
        for place in range(header.room * (slot != NO_SLOT)):
            position = place + 1 if lists[model, place] == slot else position
        tally.selections[header.moment, int(is_new), header.room, model, position] += 1
        tally.latest[model] = position
    if header.moment == AMONG_CANDIDATES:
        tally.latest[0] = -1
    elif not np.isnan(header.confidence):
        totals = tally.calibration[_calibration_bin(header.confidence)]
        totals[0] += 1
        totals[1] += tally.latest[0] == 1
        totals[2] += header.confidence


@entry
def _score(shown: Array, slot: int, events_seen: int, tally: Tally) -> None:
    add_score(shown, slot, events_seen, tally)


score = pinned(_score, b"", 0, 0, NO_TALLY)
