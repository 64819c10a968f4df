"""What is known of each item over all time: one float32 array, an item a row.

Row 0 stands for "something new" and stays zero, as does the row of a free slot.
"""

import numpy as np

from nextpick.models.habit.features.past import LEVELS
from nextpick.models.habit.simd import WIDTH, Array, Lanes, exp2, load, most, rough_log2, store
from nextpick.models.jit import inner
from nextpick.models.predictor import INCOMING, MISSED, SELECTED

(
    RECENCY,  # 1 for the latest item, 2 for the one before it, and so on.
    SINCE_EVENT,  # Seconds.
    SINCE_SELECTED,
    SINCE_FIRST,
    LAST_GAP,  # Seconds between its last two events.
    EVENTS_SINCE,
    SELECTIONS,
    SELECTIONS_MONTH,
    EVENTS_WEEK,
    EVENTS_DAY,
    RECEIVED,
    RETURNS,  # Events after at least `_AWAY` without one.
    LAST_LENGTH,
    LAST_INCOMING,
    LAST_MISSED,
    LIKING,  # Added to its score, and learned from the model's errors.
) = range(WIDTH)

NEW = 0
STANDINGS = 8

_HOUR, _DAY = 3600, 86_400
_AWAY = 8 * _HOUR
_NEVER = 1e8


def _lanes(values: dict[int, float], default: float = 0.0) -> Array:
    return np.array([values.get(trait, default) for trait in range(WIDTH)], np.float32)


_CLOCKS = _lanes({SINCE_EVENT: 1, SINCE_SELECTED: 1, SINCE_FIRST: 1})
_COUNTERS = _lanes({EVENTS_SINCE: 1})
_HALVINGS_A_SECOND = _lanes(
    {
        SELECTIONS: 1 / (365 * _DAY),
        SELECTIONS_MONTH: 1 / (30 * _DAY),
        EVENTS_WEEK: 1 / (5 * _DAY),
        EVENTS_DAY: 1 / (16 * _HOUR),
        RECEIVED: 1 / (60 * _DAY),
        RETURNS: 1 / (90 * _DAY),
    }
)
# Keeps what fades out of the subnormal range, where arithmetic is slow.
_FLOOR = np.where(_HALVINGS_A_SECOND > 0, 2.0**-20, -np.inf).astype(np.float32)
_UNITS = _lanes(
    dict.fromkeys((SINCE_EVENT, SINCE_SELECTED), 1)
    | dict.fromkeys((SINCE_FIRST, LAST_GAP), 1 / 600)
    | dict.fromkeys((LAST_INCOMING, LAST_MISSED), 15)
    | {LAST_LENGTH: 1, EVENTS_SINCE: 1, RECENCY: 1, LIKING: 0},
    default=4,
)
_CENTRES = _lanes(
    {SINCE_EVENT: 3.25, SINCE_SELECTED: 3.25, SINCE_FIRST: 2.5, LAST_GAP: 1.5, LIKING: 0}
    | dict.fromkeys((LAST_INCOMING, LAST_MISSED, LAST_LENGTH, RECEIVED), 0),
    default=0.75,
)


@inner
def passage(seconds: float) -> tuple[Lanes, Lanes]:
    """What traits are multiplied by, and what is then added, when this much time passes."""
    return exp2(load(_HALVINGS_A_SECOND, 0) * -seconds), load(_CLOCKS, 0) * seconds


@inner
def describe(traits: Array, row: int, fade: Lanes, elapsed: Lanes) -> Lanes:
    """An item's traits after a `passage`, on the scale of the network's inputs."""
    aged = load(traits, row) * fade + elapsed
    return rough_log2(aged * load(_UNITS, 0) + 1) * 0.25 - load(_CENTRES, 0)


@inner
def wait(described: Array) -> float:
    """The time since an item's last event, as a level, from what `describe` gave."""
    return float(described[SINCE_EVENT] + _CENTRES[SINCE_EVENT]) * 4 * LEVELS


@inner
def standing(traits: Array, row: int) -> int:
    """`NEW`, or a band of recency: 1, 2, 3, 4, 5 to 8, 9 to 16, or later."""
    recency = int(traits[row, RECENCY])
    return min(recency, 5) + (recency > 8) + (recency > 16)


@inner
def note(traits: Array, row: int, kind: int, duration: float, seconds: float) -> None:
    """Let `seconds` pass for every item, then count an event of this one."""
    fade, elapsed = passage(seconds)
    elapsed, was = elapsed + load(_COUNTERS, 0), traits[row, RECENCY]
    for other in range(1, len(traits)):
        recency = traits[other, RECENCY]
        if recency:
            store(traits, other, most(load(traits, other) * fade + elapsed, load(_FLOOR, 0)))
            traits[other, RECENCY] = recency + (recency < was or was == 0)
    item = traits[row]
    if was == 0:
        item[SINCE_EVENT] = item[SINCE_SELECTED] = _NEVER
    item[RETURNS] += item[SINCE_EVENT] >= _AWAY
    item[LAST_GAP] = item[SINCE_EVENT]
    item[RECENCY], item[SINCE_EVENT], item[EVENTS_SINCE] = 1, 0, 0
    item[EVENTS_WEEK] += 1
    item[EVENTS_DAY] += 1
    item[LAST_LENGTH] = 0 if duration < 0 else 1 + min(duration, _DAY)
    item[LAST_INCOMING], item[LAST_MISSED] = kind == INCOMING, kind == MISSED
    if kind == SELECTED:
        item[SINCE_SELECTED] = 0
        item[SELECTIONS] += 1
        item[SELECTIONS_MONTH] += 1
    else:
        item[RECEIVED] += 1


@inner
def clear(traits: Array, row: int) -> None:
    was = traits[row, RECENCY]
    store(traits, row, 0)
    for other in range(1, len(traits)):
        traits[other, RECENCY] -= 0 < was < traits[other, RECENCY]
