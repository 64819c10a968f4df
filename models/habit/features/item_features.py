"""What is known of each item over all time. The network sees `log2(1 + unit * value) / 4 - centre`.

An item's record starts with these values, as they stood at the user's latest event. Row 0 stands
for "something new" and stays zero, as does the row of a free slot.
"""

from functools import partial

import numpy as np

from nextpick.models.habit.features.declare import Feature, Features
from nextpick.models.habit.simd import WIDTH, Array, exp2, first, load, maximum, store
from nextpick.models.jit import inner
from nextpick.models.predictor import INCOMING, MISSED, SELECTED

_HOUR, _DAY = 3600, 86_400
_AWAY, _PROMPT = 8 * _HOUR, _HOUR
_NEVER = 1e8
_CHOSEN, _RECEIVED, _ANY = (SELECTED,), (INCOMING, MISSED), (SELECTED, INCOMING, MISSED)

ITEM_FEATURES = Features()
_add = ITEM_FEATURES.add
_count, _seconds = partial(Feature, unit=4, centre=0.75), partial(Feature, per_second=1)

RANK = _add(Feature("rank", "recency", 1, 0.75))  # 1 for the latest item, 2 for the one before.
SINCE_EVENT = _add(_seconds("since_event", "recency", 1, 3.25))
SINCE_SELECTED = _add(_seconds("since_selected", "recency", 1, 3.25))
SINCE_FIRST = _add(_seconds("since_first", "", 1 / 600, 2.5))
LAST_GAP = _add(Feature("last_gap", "pauses", 1 / 600, 1.5))  # Between its last two events.
EVENTS_SINCE = _add(Feature("events_since", "recency", 1, 0.75, per_event=1))
SELECTIONS = _add(_count("selections", "", counts=_CHOSEN, half_life=365 * _DAY))
SELECTIONS_MONTH = _add(_count("selections_month", "", counts=_CHOSEN, half_life=30 * _DAY))
EVENTS_WEEK = _add(_count("events_week", "recency", counts=_ANY, half_life=5 * _DAY))
EVENTS_DAY = _add(_count("events_day", "recency", counts=_ANY, half_life=16 * _HOUR))
RECEIVED = _add(Feature("received", "calls", 4, counts=_RECEIVED, half_life=60 * _DAY))
RETURNS = _add(_count("returns", "", half_life=90 * _DAY))  # Events after a gap of `_AWAY`.
LAST_LENGTH = _add(Feature("last_length", "calls"))  # The duration plus 1, or 0 if unknown.
LAST_INCOMING = _add(Feature("last_incoming", "calls", 15))
LAST_MISSED = _add(Feature("last_missed", "calls", 15))
BIAS = _add(Feature("bias", "", 0))  # Added to its score, and learned from the model's errors.
UNANSWERED = _add(Feature("unanswered", "calls", 1, counts=_RECEIVED))  # Since its last selection.
REPLIES = _add(Feature("replies", "calls", 4, half_life=60 * _DAY))  # Promptly after its call.
OFF_DAY = _add(_seconds("off_day", "hour", 1 / 600, 1.25, period=_DAY))  # Since its last selection.
OFF_WEEK = _add(_seconds("off_week", "weekday", 1 / 600, 2, period=7 * _DAY))

STORED = len(ITEM_FEATURES)
NEW = 0
BUCKETS = 8

_PER_SECOND, _PER_EVENT = ITEM_FEATURES.vectors("per_second"), ITEM_FEATURES.vectors("per_event")
_HALVINGS = 1 / ITEM_FEATURES.vectors("half_life", np.inf)
# Keeps what fades out of the subnormal range, where arithmetic is slow.
_FLOOR = np.where(_HALVINGS > 0, 2.0**-20, -np.inf).astype(np.float32)
_COUNTED = np.zeros((len(_ANY), len(_HALVINGS)), np.float32)
_COUNTED[:, :STORED] = [[kind in feature.counts for feature in ITEM_FEATURES] for kind in _ANY]


@inner
def note(item: Array, kind: int, duration: float) -> None:
    """Update what does not keep itself up to date, for the item's latest event.

    A negative duration is unknown.
    """
    if kind == SELECTED:
        received = item[LAST_INCOMING] + item[LAST_MISSED] > 0
        item[REPLIES] += received and item[SINCE_EVENT] < _PROMPT
        item[SINCE_SELECTED] = item[UNANSWERED] = item[OFF_DAY] = item[OFF_WEEK] = 0
    item[RETURNS] += item[SINCE_EVENT] >= _AWAY
    item[LAST_GAP] = item[SINCE_EVENT]
    item[SINCE_EVENT] = item[EVENTS_SINCE] = 0
    item[LAST_LENGTH] = 0 if duration < 0 else 1 + min(duration, _DAY)
    item[LAST_INCOMING], item[LAST_MISSED] = kind == INCOMING, kind == MISSED


@inner
def note_late(item: Array, kind: int, duration: float, age: float, later: int) -> None:
    """Count an event that is `age` seconds and `later` events before the user's latest."""
    since, since_selected, unanswered = item[SINCE_EVENT], item[SINCE_SELECTED], item[UNANSWERED]
    if age < since:
        item[SINCE_EVENT] = since - age if since < _NEVER else since
        note(item, kind, duration)
        item[SINCE_EVENT], item[EVENTS_SINCE] = age, later
    else:
        item[LAST_GAP] = min(item[LAST_GAP], age - since)
    count(item, kind, age)
    if age >= since_selected:
        item[UNANSWERED] = unanswered
    item[SINCE_SELECTED] = min(since_selected, age) if kind == SELECTED else since_selected
    if item[SINCE_SELECTED] < _NEVER:
        item[OFF_DAY] = item[OFF_WEEK] = item[SINCE_SELECTED]
    item[SINCE_FIRST] = max(item[SINCE_FIRST], age)


@inner
def passage(start: int, seconds: float) -> tuple[Array, Array]:
    """What a vector of features is multiplied by, and then gains, when this much time passes."""
    return exp2(load(_HALVINGS, start) * -seconds), load(_PER_SECOND, start) * seconds


@inner
def count(item: Array, kind: int, age: float) -> None:
    for start in range(0, STORED, WIDTH):
        old, worth = load(item, start), passage(start, age)[0]
        store(item, start, first(STORED - start, old + load(_COUNTED, (kind, start)) * worth, old))


@inner
def grow_older(items: Array, seconds: float) -> None:
    """Let `seconds` and one event pass for every item."""
    for start in range(0, STORED, WIDTH):
        fade, gain = passage(start, seconds)
        gain = gain + load(_PER_EVENT, start)
        for row in range(1, len(items)):
            item = items[row].features
            if item[RANK]:
                old = load(item, start)
                aged = maximum(first(STORED - start, old, 0) * fade + gain, load(_FLOOR, start))
                store(item, start, first(STORED - start, aged, old))


@inner
def promote(items: Array, row: int, rank: int) -> None:
    """Give an item this rank by recency, unless it has a better one. A new item begins here."""
    item = items[row].features
    was = item[RANK] if item[RANK] else len(items)
    if not item[RANK]:
        item[SINCE_EVENT] = item[SINCE_SELECTED] = _NEVER
    if rank < was:
        for other in range(1, len(items)):
            items[other].features[RANK] += rank <= items[other].features[RANK] < was
    item[RANK] = min(rank, was)


@inner
def recency_bucket(rank: float) -> int:
    """`NEW` for no rank, or else a band of ranks: 1, 2, 3, 4, 5 to 8, 9 to 16, or later."""
    return min(int(rank), 5) + (rank > 8) + (rank > 16)
