"""All that the usual event does to a body, as one compiled call.

A step is one of habit's, followed by its item's name as JSON. Its `row` is the name's length.
"""

import numpy as np

from nextpick.models.habit import steps as habit
from nextpick.models.habit.queue import STEP
from nextpick.models.habit.simd import Array, Record, array_at, prefetch
from nextpick.models.habit.state import AHEAD, open_user
from nextpick.models.jit import entry, inner
from nextpick.models.plain import shown as lists
from nextpick.models.plain.body import Body, find, open_body, touch
from nextpick.models.plain.lessons import copy_lessons, lessons_size
from nextpick.models.plain.listing import write_list
from nextpick.models.plain.marks import is_among, list_marked, open_marks
from nextpick.models.predictor import SELECTED
from nextpick.models.user.items import NO_SLOT

ITEM = habit.SHORTAGES - 1  # The shortage of a slot for a new item.
_STEP_SIZE, _LISTS_AT, _HEADER = STEP.itemsize, lists.LISTS_AT, lists.HEADER


@inner
def _write_shown(work: Record, body: Body, hidden: Array, limit: int, out: Array) -> int:
    header = array_at(out, 0, (1,), _HEADER)[0]
    header.confidence, header.moment, header.room = work.listed_probabilities[0], AHEAD, limit
    slots, recent = array_at(out, _LISTS_AT, (2, limit), np.int16), 0
    for place in range(limit):
        slots[0, place] = slots[1, place] = NO_SLOT
        if place < work.listed:
            while is_among(body.recent[recent], hidden):
                recent += 1
            slots[0, place], slots[1, place] = work.listed_slots[place], body.recent[recent]
            recent += 1
    return _LISTS_AT + 4 * limit


@inner
def _publish(nets: Array, work: Record, body: Body, marks: Array, limit: int, out: Array) -> int:
    user, (pinned, hidden) = open_user(body.state), open_marks(marks)
    habit.score_ahead(nets, work, body.state)
    is_whole = list_marked(user.items[: user.headers[0].rows], pinned[:limit], hidden, limit, work)
    if not (is_whole and 0 < work.listed == min(limit, len(body.recent) - len(hidden))):
        return 0
    return write_list(work, body, len(pinned), out, _write_shown(work, body, hidden, limit, out))


@entry
def take(
    nets: Array,
    works: Array,
    pace: float,
    packed: Array,
    steps: Array,
    at: int,
    lessons: Array,
    marks: Array,
    limit: int,
    shown: Array,
    events_seen: int,
    tally: lists.Tally,
    out: Array,
) -> int:
    """Learn the steps from byte `at` on. `lessons`, if there are any, are what they all lead to.

    With a `limit` there is one step. It is scored against `shown`, and `out` gets the new `shown`
    and then the list as JSON. Returns their size, or 0 if habit lacks items for the list. If it
    stops, returns minus what habit's `take` would.
    """
    for byte in range(0, len(packed), 64):
        prefetch(packed, byte)
    work, body = works[0], open_body(packed)
    while at < len(steps):
        step = array_at(steps, at, (1,), STEP)[0]
        name_at = at + _STEP_SIZE + step.extra
        place = find(body, array_at(steps, name_at, (step.row,), np.uint8))
        if place == NO_SLOT:
            return -(at * habit.SHORTAGES + ITEM)
        slot = body.recent[place] + 0
        shortage = habit.learn(
            nets, work, body.state, 0, steps, at, slot + 1, pace, len(lessons) == 0
        )
        if shortage:
            return -(at * habit.SHORTAGES + shortage)
        touch(body, place, step.time)
        at = name_at + step.row
        if limit and step.kind == SELECTED:
            lists.add_score(shown, slot, events_seen, tally)
    if len(lessons):
        assert len(lessons) == lessons_size(open_user(body.state))
        copy_lessons(open_user(body.state), lessons, True)
    return _publish(nets, work, body, marks, limit, out) if limit else 0


@entry
def note_lessons(packed: Array, out: Array) -> int:
    """Returns the number of bytes written."""
    user = open_user(open_body(packed).state)
    copy_lessons(user, out, False)
    return lessons_size(user)
