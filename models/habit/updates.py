"""How events change a user's window and items."""

from nextpick.models.habit.features import tallies
from nextpick.models.habit.features.item_features import (
    EVENTS_SINCE,
    LAST_GAP,
    RANK,
    SINCE_EVENT,
    count,
    grow_older,
    note,
    note_late,
    promote,
    recency_bucket,
)
from nextpick.models.habit.features.transitions import add_transition, erase_transitions
from nextpick.models.habit.features.window import (
    BUCKET,
    GAP,
    KIND,
    PAUSE,
    ROW,
    WINDOW,
    Present,
    clear,
    erase,
    insert,
    level,
    repeat_latest,
    set_present,
    time_at,
)
from nextpick.models.habit.signals import erase_pairs
from nextpick.models.habit.simd import Record
from nextpick.models.habit.state import AHEAD, NOW, User
from nextpick.models.jit import inner
from nextpick.models.predictor import SELECTED

_LAST_SECOND = 2**32 - 1
_UNKNOWN_PAUSE = 600
_DEEPEST_RANK = 17  # All ranks from here on share a bucket.
_NEIGHBOURS = 4  # A late event corrects the buckets and gaps of this many after it.


@inner
def arrive(user: User, present: Present, moment: int) -> float:
    """Set the present for a moment. Returns the seconds since the latest event."""
    clear(user.window, 0)
    if moment == AHEAD:
        repeat_latest(user.window)
        return 0.0
    latest = int(user.headers[0].clock)
    clock = max(int(min(present[0], _LAST_SECOND)), latest)
    pause = float(clock - latest) if latest else 0.0
    set_present(user.window, clock, pause, present)
    return pause


@inner
def _begin(user: User, row: int, kind: int) -> int:
    """Make the present an event of this item. Returns the item's bucket until now."""
    header, item = user.headers[0], user.items[row]
    header.rows = max(header.rows, row + 1)
    user.window.wide[ROW, 0], user.window.narrow[KIND, 0] = row, kind
    return recency_bucket(item.features[RANK])


@inner
def _count_for_long(user: User, position: int, before: int, work: Record) -> None:
    """Add an event to long memory, if it is a selection."""
    header, window = user.headers[0], user.window
    if window.narrow[KIND, position] == SELECTED:
        tallies.locate(window, position, work.keys)
        tallies.add_selection(user.items[window.wide[ROW, position]], work.keys)
        header.transitions = add_transition(
            user.transitions, header.transitions, window, user.items, position, before
        )


@inner
def _finish(user: User, position: int, work: Record) -> None:
    """Put the present in the window, unless it is older than all of a full one."""
    header, window = user.headers[0], user.window
    _count_for_long(user, 0, position, work)
    header.count = min(header.count + 1, WINDOW)
    if position <= WINDOW:
        insert(window, header.count, position)
    clear(window, 0)


@inner
def remember(
    user: User, present: Present, row: int, kind: int, duration: float, work: Record
) -> None:
    """Take in the latest event. A negative duration is unknown."""
    pause, narrow = arrive(user, present, NOW), user.window.narrow
    user.headers[0].clock, narrow[BUCKET, 0] = (
        time_at(user.window, 0),
        _begin(user, row, kind),
    )
    items = user.items[: user.headers[0].rows]
    item = items[row].features
    grow_older(items, pause)
    promote(items, row, 1)
    note(item, kind, duration)
    count(item, kind, 0.0)
    narrow[GAP, 0] = level(item[LAST_GAP])
    _finish(user, 1, work)


@inner
def _relate(user: User, position: int, work: Record) -> None:
    """Work out an event's pause, gap and bucket again, as far as the window shows them."""
    window, met, rank = user.window, work.order, 1
    row, time = window.wide[ROW, position], time_at(window, position)
    if position < user.headers[0].count:
        window.narrow[PAUSE, position] = level(time - time_at(window, position + 1))
    for earlier in range(position + 1, user.headers[0].count + 1):
        other = window.wide[ROW, earlier]
        if other == row:
            window.narrow[BUCKET, position] = recency_bucket(rank)
            window.narrow[GAP, position] = level(time - time_at(window, earlier))
            return
        if rank < _DEEPEST_RANK:
            met[rank], at = other, 1
            while met[at] != other:
                at += 1
            rank += at == rank


@inner
def remember_late(
    user: User, present: Present, row: int, kind: int, duration: float, work: Record
) -> None:
    """Take in an event from before the latest, as nearly as the window allows."""
    header, window = user.headers[0], user.window
    clock = min(int(min(present[0], _LAST_SECOND)), int(header.clock))
    age, position = float(header.clock - clock), min(2, header.count + 1)
    while position <= header.count and time_at(window, position) > clock:
        position += 1
    pause = clock - time_at(window, position) if position <= header.count else _UNKNOWN_PAUSE
    set_present(window, clock, float(pause), present)
    known = _begin(user, row, kind)
    items, rank = user.items[: header.rows], 1
    for other in range(1, len(items)):
        item = items[other].features
        if item[RANK] and other != row:
            newer = item[EVENTS_SINCE] < position - 1 or item[SINCE_EVENT] < age
            rank += newer or item[RANK] == 1
            item[EVENTS_SINCE] += not newer
    promote(items, row, rank)
    note_late(items[row].features, kind, duration, age, position - 1)
    window.narrow[BUCKET, 0] = recency_bucket(_DEEPEST_RANK * known)
    window.narrow[GAP, 0] = level(items[row].features[LAST_GAP])
    _finish(user, position, work)
    for each in range(max(position - _NEIGHBOURS, 1), min(position, header.count) + 1):
        _relate(user, each, work)


@inner
def forget(user: User, row: int) -> None:
    header = user.headers[0]
    if row < header.rows:
        items = user.items[: header.rows]
        item, rank = items[row], items[row].features[RANK]
        header.transitions = erase_transitions(user.transitions, header.transitions, row)
        for other in range(1, len(items)):
            items[other].features[RANK] -= 0 < rank < items[other].features[RANK]
        wipe(item)
        header.count = erase(user.window, header.count, row)
        for at in range(len(user.signals)):
            erase_pairs(user.signals[at], row)


@inner
def wipe(item: Record) -> None:
    for at in range(len(item.features)):
        item.features[at] = 0
    for at in range(len(item.counters)):
        item.counters[at] = 0
    for at in range(len(item.totals)):
        item.totals[at] = 0


@inner
def recount_window(user: User, work: Record) -> None:
    """Start long memory from the window, for a state that was saved without it."""
    for position in range(user.headers[0].count, 0, -1):
        _count_for_long(user, position, position + 1, work)
