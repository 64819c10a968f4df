"""All that the usual event does to a body, as one compiled call."""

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

ITEM, LESSONS = habit.SHORTAGES - 1, habit.SHORTAGES - 2  # Shortages, besides those of habit.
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
    new: int,
    lessons: Array,
    name: Array,
    marks: Array,
    limit: int,
    shown: Array,
    events_seen: int,
    tally: lists.Tally,
    out: Array,
) -> int:
    """Take habit's steps from byte `at` on. Those before `new` have led to these `lessons` before.

    A step at `new` is given the row of the item that has this `name` as JSON, and `lessons` follow.
    With a `limit` it is scored against `shown`, and `out` gets the new `shown` and then the list as
    JSON. Returns their size, or 0 if habit lacks items for the list. If it stops, returns minus
    what habit's `take` would.
    """
    for byte in range(0, len(packed), 64):
        prefetch(packed, byte)
    work, body = works[0], open_body(packed)
    user = open_user(body.state)
    while at < len(steps):
        step = array_at(steps, at, (1,), STEP)[0]
        if at == new:
            step.row = find(body, name) + 1
            if not step.row or len(lessons) < lessons_size(user):
                return -(at * habit.SHORTAGES + (LESSONS if step.row else ITEM))
        assert 0 < step.row <= len(body.times)
        shortage = habit.learn(nets, work, body.state, 0, steps, at, step.row + 0, pace, at == new)
        if shortage:
            return -(at * habit.SHORTAGES + shortage)
        touch(body, step.row - 1, step.time)
        at += _STEP_SIZE + step.extra
        if at >= new:
            assert len(lessons) >= lessons_size(user)
            copy_lessons(user, lessons, at == new)
        if at > new and limit and step.kind == SELECTED:
            lists.add_score(shown, step.row - 1, events_seen, tally)
    return _publish(nets, work, body, marks, limit, out) if limit else 0


@entry
def room_for_lessons(packed: Array) -> int:
    return lessons_size(open_user(open_body(packed).state))
