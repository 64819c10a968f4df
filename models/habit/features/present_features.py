"""What the present is like, and what kind of user this is. These are the same for every item."""

import math

from nextpick.models.habit.features.declare import Feature, Features
from nextpick.models.habit.features.item_features import (
    EVENTS_WEEK,
    LAST_LENGTH,
    NEW,
    RECEIVED,
    REPLIES,
    SELECTIONS_MONTH,
)
from nextpick.models.habit.features.window import (
    BUCKET,
    DAY,
    KIND,
    LEVEL_SCALE,
    LEVELS,
    MINUTE,
    NORTH,
    PAUSE,
    ROW,
    WIFI,
    Window,
    level,
)
from nextpick.models.habit.simd import WIDTH, Array, load, store
from nextpick.models.jit import inner
from nextpick.models.predictor import INCOMING, MISSED

PRESENT_FEATURES = Features()
_add = PRESENT_FEATURES.add

THIS_PAUSE = _add(Feature("this_pause", "pauses", LEVEL_SCALE, 2))
LAST_PAUSE = _add(Feature("last_pause", "pauses", LEVEL_SCALE, 2))
EARLIER_PAUSE = _add(Feature("earlier_pause", "pauses", LEVEL_SCALE, 2))
IN_BURST = _add(Feature("in_burst", "pauses", LEVEL_SCALE))
HISTORY = _add(Feature("history", "", 0.25, 1.5))
AFTER_INCOMING = _add(Feature("after_incoming", "calls"))
AFTER_MISSED = _add(Feature("after_missed", "calls"))
AFTER_LENGTH = _add(Feature("after_length", "calls", LEVEL_SCALE))
AFTER_TIMED = _add(Feature("after_timed", "calls"))
LAST_WAS_NEW = _add(Feature("last_was_new", "sequence"))
LAST_WAS_REPEAT = _add(Feature("last_was_repeat", "sequence"))
LAST_WAS_RETURN = _add(Feature("last_was_return", "sequence"))
NEW_WIFI = _add(Feature("new_wifi", "place"))
LOCATED = _add(Feature("located", "place"))
SINE = _add(Feature("sine", "hour", 0.5))  # Of the time of day.
COSINE = _add(Feature("cosine", "hour", 0.5))
PACE = _add(Feature("pace", "", 0.25, 1.5))  # Events in about a week.
RECEIVED_SHARE = _add(Feature("received_share", "calls", 2))
REPLY_SHARE = _add(Feature("reply_share", "calls", 4))  # Of all that was received.

_COUNT = len(PRESENT_FEATURES)
_UNITS, _CENTRES = PRESENT_FEATURES.vectors("unit"), PRESENT_FEATURES.vectors("centre")
_BURST = 8 * LEVELS


@inner
def describe_present(window: Window, count: int, items: Array, totals: Array, out: Array) -> None:
    """`totals` has each item feature, summed over the items."""
    wide, narrow = window
    for feature, position in ((THIS_PAUSE, 0), (LAST_PAUSE, 1), (EARLIER_PAUSE, 2)):
        out[feature] = narrow[PAUSE, position]
    out[IN_BURST] = max(_BURST - int(narrow[PAUSE, 0]), 0)
    out[HISTORY] = math.log2(1 + count)
    out[AFTER_INCOMING], out[AFTER_MISSED] = narrow[KIND, 1] == INCOMING, narrow[KIND, 1] == MISSED
    length = items[wide[ROW, 1]].features[LAST_LENGTH]
    out[AFTER_LENGTH], out[AFTER_TIMED] = 1 + level(length - 1) if length else 0, length > 0
    for feature, bucket in ((LAST_WAS_NEW, NEW), (LAST_WAS_REPEAT, 1), (LAST_WAS_RETURN, 2)):
        out[feature] = narrow[BUCKET, 1] == bucket
    out[NEW_WIFI], out[LOCATED] = wide[WIFI, 0] != wide[WIFI, 1], wide[NORTH, 0] > 0
    angle = wide[MINUTE, 0] * (2 * math.pi / DAY)
    out[SINE], out[COSINE] = math.sin(angle), math.cos(angle)
    out[PACE] = math.log2(1 + totals[EVENTS_WEEK])
    out[RECEIVED_SHARE] = totals[RECEIVED] / (totals[RECEIVED] + totals[SELECTIONS_MONTH] + 2)
    out[REPLY_SHARE] = totals[REPLIES] / (totals[RECEIVED] + 4)
    for start in range(0, _COUNT, WIDTH):
        store(out, start, load(out, start) * load(_UNITS, start) - load(_CENTRES, start))
