"""All that a usual event or request does to a body and a head, as one compiled call."""

import numpy as np

from nextpick.models.habit import steps as habit
from nextpick.models.habit.queue import RANK, STEP
from nextpick.models.habit.simd import Array, Record, array_at, prefetch
from nextpick.models.habit.state import AHEAD, User, open_user
from nextpick.models.habit.workspace import LIST_BYTES
from nextpick.models.jit import entry, inner
from nextpick.models.plain import shown as lists
from nextpick.models.plain.body import Body, find, open_body, touch
from nextpick.models.plain.head import (
    SHORTCUT,
    SHOWN,
    START,
    TAIL,
    is_whole,
    put,
    put_kept,
    put_section,
    section,
)
from nextpick.models.plain.lessons import copy_lessons, lessons_size
from nextpick.models.plain.listing import write_list, write_shown
from nextpick.models.plain.marks import list_marked, open_marks
from nextpick.models.predictor import SELECTED
from nextpick.models.user.items import NO_SLOT

UNUSUAL, NO_SHORTCUT, NEW_ITEM = range(5, 8)  # Why `take` stops, besides habit's shortages.
ALL_TAKEN = 2**30

# habit's step and the arrival. Of an event, also its item as JSON, its entry, and its stamp: the
# time that its record gave. Its step has no row.
Usual = tuple[bytes, float, bytes, bytes, float]

_STEP_SIZE, _START_SIZE, _STAMP_SIZE = STEP.itemsize, START.itemsize, 8
_GROWTH = 2**16  # More than one event adds to a head, with its domain's first lessons.


@inner
def _replay(
    nets: Array, work: Record, body: Body, size: int, shortcut: Array, at: int
) -> tuple[int, int]:
    """Take its steps from byte `at` on. Returns habit's shortage or 0, and how far it got."""
    while at < size:
        step = array_at(shortcut, at, (1,), STEP)[0]
        assert 0 < step.row <= len(body.times) and size <= len(shortcut)
        shortage = habit.learn(nets, work, body.state, 0, shortcut, at, step.row + 0, 0.0, False)
        if shortage:
            return shortage, at
        touch(body, step.row - 1, step.time)
        at += _STEP_SIZE + step.extra
        if at == size:
            assert len(shortcut) - size >= lessons_size(open_user(body.state))
            copy_lessons(open_user(body.state), shortcut[size:], True)
    return 0, at


@inner
def _follows(time: float, stamp: float, body: Body, shortcut: Array) -> bool:
    """Whether an event is later than the tail's last by both. Otherwise it may be a repeat."""
    last_stamp = array_at(shortcut, len(shortcut) - _STAMP_SIZE, (1,), np.float64)[0]
    return bool(time > body.times[body.recent[0]] and stamp > last_stamp)


@inner
def _publish(
    nets: Array, work: Record, body: Body, steps: Array, marks: Array, length: int, out: Array
) -> tuple[int, int]:
    """Write what is shown, and then the list as JSON. Returns where each ends."""
    step, user = array_at(steps, 0, (1,), STEP)[0], open_user(body.state)
    moment, limit = (step.option + 0, step.row + 0) if step.kind == RANK else (AHEAD + 0, length)
    items, (pinned, hidden) = user.items[: user.headers[0].rows], open_marks(marks)
    habit.score(nets, work, body.state, 0, steps, 0, moment)
    has_pinned = list_marked(items, pinned[:limit], hidden, limit, work)
    if not (has_pinned and 0 < work.listed == min(limit, len(body.recent) - len(hidden))):
        return 0, 0
    middle = write_shown(work, body, hidden, moment, min(limit, length), out)
    return middle, write_list(work, body, len(pinned), out, middle)


@inner
def _write_head(
    head: Array, is_saved: bool, domain: Array, shown: Array, usual: Usual, row: int, user: User,
    out: Array,
) -> int:  # fmt: skip
    """The head with these lists and, given a `row`, with the event. Returns its size."""
    (step, arrival, _, added, stamp), last = usual, SHORTCUT if row else SHOWN
    count, tail = section(head, TAIL, domain)
    at = put_kept(out, put(out, 0, head[:_START_SIZE]), head, domain, last, False)
    at = put(out, put_section(out, at, SHOWN, domain, 0, len(shown)), shown)
    if row:
        at = put_section(out, at, TAIL, domain, count + 1, len(tail) + len(added))
        at = put(out, put(out, at, tail), added)
    start = array_at(out, 0, (1,), START)[0]
    start.logged, start.active = at, max(start.active, arrival)
    start.rewritten += len(tail) * is_saved
    at = put_kept(out, at, head, domain, last, True)
    if not row:
        return at
    size, shortcut = section(head, SHORTCUT, domain)
    steps, rest = size + len(step), lessons_size(user) + _STAMP_SIZE
    at = put(out, put_section(out, at, SHORTCUT, domain, steps, steps + rest), shortcut[:size])
    end = put(out, at, step)
    array_at(out, at, (1,), STEP)[0].row = row
    copy_lessons(user, out[end:], False)
    array_at(out, end + rest - _STAMP_SIZE, (1,), np.float64)[0] = stamp
    return end + rest


@entry
def take(
    nets: Array,
    works: Array,
    pace: float,
    packed_body: Array,
    packed_head: Array,
    is_saved: bool,
    domain: Array,
    at: int,
    usual: Usual,
    marks: Array,
    length: int,
    events_seen: int,
    room: int,
    tally: lists.Tally,
    space: Array,
) -> tuple[int, int, int, int]:
    """Take the head's shortcut from byte `at` on, and then the input, if it has a step.

    With a `tally`, an event is scored against the lists shown, and uses them up. With a `length`,
    a list is made if habit knows enough items.

    Returns where in `space` the list's JSON begins, where it ends and the new head begins, where
    that ends, and `events_seen` with the tail. If it stops, returns minus the cause, and then `at`.
    """
    for byte in range(0, len(packed_body) * (at == ALL_TAKEN), 64):
        prefetch(packed_body, byte)
    head = array_at(packed_head, 0, (len(packed_head),), np.uint8)
    out, steps = array_at(space, 0, (len(space),), np.uint8), usual[0]
    if not is_whole(head):
        return -UNUSUAL, at, 0, 0
    count, (size, shortcut) = section(head, TAIL, domain)[0], section(head, SHORTCUT, domain)
    if count and not size:
        return -NO_SHORTCUT, at, 0, 0
    work, body = works[0], open_body(packed_body)
    stop, at = _replay(nets, work, body, size, shortcut, at)
    if stop or not len(steps):
        return -stop, at * (stop > 0), 0, events_seen + count
    if LIST_BYTES + len(head) + _GROWTH > len(out):
        return -UNUSUAL, at, 0, 0
    step, shown, row = array_at(steps, 0, (1,), STEP)[0], section(head, SHOWN, domain)[1], 0
    if step.kind != RANK:
        if count >= room or (count and not _follows(step.time, usual[4], body, shortcut)):
            return -UNUSUAL, at, 0, 0
        slot = find(body, usual[2])
        if slot == NO_SLOT:
            return -NEW_ITEM, at, 0, 0
        stop = habit.learn(nets, work, body.state, 0, steps, 0, slot + 1, pace, True)
        if stop:
            return -stop, at, 0, 0
        touch(body, slot, step.time)
        if len(tally.latest):
            if step.kind == SELECTED:
                lists.add_score(shown, slot, events_seen + count, tally)
            shown = out[:0]
        row, count = slot + 1, count + 1
    listed = end = 0
    if length:
        listed, end = _publish(nets, work, body, steps, marks, length, out)
        shown = out[:listed]
    size = _write_head(head, is_saved, domain, shown, usual, row, open_user(body.state), out[end:])
    return listed, end, end + size, events_seen + count
