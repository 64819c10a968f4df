"""All that the usual event does to a body and a head, as one compiled call."""

import numpy as np

from nextpick.models.habit import steps as habit
from nextpick.models.habit.queue import STEP
from nextpick.models.habit.simd import Array, Record, array_at, prefetch
from nextpick.models.habit.state import AHEAD, User, open_user
from nextpick.models.habit.workspace import LIST_BYTES
from nextpick.models.jit import entry, inner
from nextpick.models.plain import head as heads
from nextpick.models.plain import shown as lists
from nextpick.models.plain.body import Body, find, open_body, touch
from nextpick.models.plain.head import SHORTCUT, SHOWN, START, TAIL, put, put_others, put_section
from nextpick.models.plain.lessons import copy_lessons, lessons_size
from nextpick.models.plain.listing import write_list
from nextpick.models.plain.marks import is_among, list_marked, open_marks
from nextpick.models.predictor import SELECTED
from nextpick.models.user.items import NO_SLOT

UNUSUAL, NO_SHORTCUT, NEW_ITEM = range(5, 8)  # Why `take` stops, besides habit's shortages.
ALL_TAKEN = 2**30

# Of an event: its item as JSON, its entry, habit's step with no row, and its arrival.
Usual = tuple[bytes, bytes, bytes, float]

_STEP_SIZE, _LISTS_AT, _HEADER = STEP.itemsize, lists.LISTS_AT, lists.HEADER
_START_SIZE = START.itemsize
_GROWTH = 2**16  # More than one event adds to a head, with its domain's first lessons.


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
def _publish(
    nets: Array, work: Record, body: Body, marks: Array, limit: int, out: Array
) -> tuple[int, int]:
    """Write what is shown, and then the list as JSON. Returns where each ends."""
    user, (pinned, hidden) = open_user(body.state), open_marks(marks)
    habit.score_ahead(nets, work, body.state)
    is_whole = list_marked(user.items[: user.headers[0].rows], pinned[:limit], hidden, limit, work)
    if not (is_whole and 0 < work.listed == min(limit, len(body.recent) - len(hidden))):
        return 0, 0
    middle = _write_shown(work, body, hidden, limit, out)
    return middle, write_list(work, body, len(pinned), out, middle)


@inner
def _write_head(
    head: Array, domain: Array, shown: Array, usual: Usual, row: int, is_saved: bool, user: User,
    out: Array,
) -> int:  # fmt: skip
    """The head with one more event. Returns its size."""
    (count, tail), (size, shortcut) = (
        heads.section(head, TAIL, domain),
        heads.section(head, SHORTCUT, domain),
    )
    _, added, step, arrival = usual
    at = put_others(out, put(out, 0, head[:_START_SIZE]), head, domain, False)
    at = put(out, put_section(out, at, SHOWN, domain, 0, len(shown)), shown)
    at = put_section(out, at, TAIL, domain, count + 1, len(tail) + len(added))
    at = put(out, put(out, at, tail), added)
    start = array_at(out, 0, (1,), START)[0]
    start.logged, start.active = at, max(start.active, arrival)
    start.rewritten += len(tail) * is_saved
    steps, lessons = size + len(step), lessons_size(user)
    at = put_others(out, at, head, domain, True)
    at = put(out, put_section(out, at, SHORTCUT, domain, steps, steps + lessons), shortcut[:size])
    end = put(out, at, step)
    array_at(out, at, (1,), STEP)[0].row = row
    copy_lessons(user, out[end:], False)
    return end + lessons


@entry
def take(
    nets: Array,
    works: Array,
    pace: float,
    packed: Array,
    stored_head: Array,
    is_saved: bool,
    domain: Array,
    at: int,
    usual: Usual,
    marks: Array,
    limit: int,
    events_seen: int,
    room: int,
    tally: lists.Tally,
    space: Array,
) -> tuple[int, int, int, int]:
    """Take the head's shortcut from byte `at` on, and then the event, unless its step is empty.

    With a `limit` the event is scored, and a list is made if habit has learned of enough items.
    Returns where in `space` the list's JSON begins, where it ends and the new head begins, where
    that ends, and `events_seen` with the tail. If it stops, returns minus the cause, and then `at`.
    """
    for byte in range(0, len(packed) * (at == ALL_TAKEN), 64):
        prefetch(packed, byte)
    head = array_at(stored_head, 0, (len(stored_head),), np.uint8)
    out = array_at(space, 0, (len(space),), np.uint8)
    if not heads.is_whole(head):
        return -UNUSUAL, at, 0, 0
    count, (size, shortcut) = (
        heads.section(head, TAIL, domain)[0],
        heads.section(head, SHORTCUT, domain),
    )
    if count and not size:
        return -NO_SHORTCUT, at, 0, 0
    work, body = works[0], open_body(packed)
    user, steps, row = open_user(body.state), shortcut[:size], 0
    while not row:
        if at < size:
            step = array_at(steps, at, (1,), STEP)[0]
            slot, start = step.row - 1, at
            assert 0 <= slot < len(body.times)
        else:
            steps, start = array_at(usual[2], 0, (len(usual[2]),), np.uint8), 0
            if not len(steps):
                return 0, 0, 0, events_seen + count
            step, slot = array_at(steps, 0, (1,), STEP)[0], find(body, usual[0])
            is_late = count > 0 and step.time <= body.times[body.recent[0]]
            if is_late or count >= room or LIST_BYTES + len(head) + _GROWTH > len(out):
                return -UNUSUAL, at, 0, 0
            if slot == NO_SLOT:
                return -NEW_ITEM, at, 0, 0
            row = slot + 1
        shortage = habit.learn(nets, work, body.state, 0, steps, start, slot + 1, pace, row > 0)
        if shortage:
            return -shortage, at, 0, 0
        touch(body, slot, step.time)
        at += _STEP_SIZE + step.extra
        if at == size and not row:
            assert len(shortcut) - size >= lessons_size(user)
            copy_lessons(user, shortcut[size:], True)
    shown, listed, end = heads.section(head, SHOWN, domain)[1], 0, 0
    if limit:
        if step.kind == SELECTED:
            lists.add_score(shown, slot, events_seen + count, tally)
        listed, end = _publish(nets, work, body, marks, limit, out)
        shown = out[:listed]
    size = _write_head(head, domain, shown, usual, row, is_saved, user, out[end:])
    return listed, end, end + size, events_seen + count + 1
