"""habit's ranking as what is shown and as JSON, with no object made for any suggestion."""

import numpy as np

from nextpick.models.habit.network import PLACES
from nextpick.models.habit.simd import Array, Record, array_at
from nextpick.models.jit import inner
from nextpick.models.plain.body import Body
from nextpick.models.plain.head import put
from nextpick.models.plain.marks import is_among
from nextpick.models.plain.shown import HEADER, LISTS_AT
from nextpick.models.user.items import NO_SLOT

_ITEM, _SCORE, _PROBABILITY, _END = (
    np.frombuffer(text, np.uint8) for text in (b'{"item":', b',"score":', b',"probability":', b"},")
)
_PINNED = np.frombuffer(b',"pinned":true', np.uint8)
_OPEN, _CLOSE, _MINUS, _POINT, _ZERO = b"[]-.0"


@inner
def write_shown(work: Record, body: Body, hidden: Array, moment: int, room: int, out: Array) -> int:
    """As `shown.pack` does, for habit and the most recent items. Returns the size."""
    header = array_at(out, 0, (1,), HEADER)[0]
    header.confidence, header.moment, header.room = work.listed_probabilities[0], moment, room
    slots, recent = array_at(out, LISTS_AT, (2, room), np.int16), 0
    for place in range(room):
        slots[0, place] = slots[1, place] = NO_SLOT
        if place < work.listed:
            while is_among(body.recent[recent], hidden):
                recent += 1
            slots[0, place], slots[1, place] = work.listed_slots[place], body.recent[recent]
            recent += 1
    return LISTS_AT + 4 * room


@inner
def _put_number(out: Array, at: int, number: float) -> int:
    units, digits = np.uintp(np.rint(abs(number) * 10**PLACES)), PLACES + 1
    out[at] = _MINUS
    at += number < 0
    while units >= 10.0**digits:
        digits += 1
    for place in range(digits):
        out[at + digits - place - (place >= PLACES)] = _ZERO + units % np.uintp(10)
        units //= np.uintp(10)
    out[at + digits - PLACES] = _POINT
    end = at + digits + 1
    while out[end - 1] == _ZERO and out[end - 2] != _POINT:
        end -= 1
    return end


@inner
def write_list(work: Record, body: Body, pinned: int, out: Array, at: int) -> int:
    """Write from byte `at` on, and return the end. There is an item, and `pinned` of them lead."""
    out[at], at = _OPEN, at + 1
    for nth in range(work.listed):
        slot, at = work.listed_slots[nth], put(out, at, _ITEM)
        at = put(out, at, body.names[body.starts[slot] : body.starts[slot + 1] - 1])
        at = _put_number(out, put(out, at, _SCORE), work.listed_scores[nth])
        at = _put_number(out, put(out, at, _PROBABILITY), work.listed_probabilities[nth])
        at = put(out, put(out, at, _PINNED) if nth < pinned else at, _END)
    out[at - 1] = _CLOSE
    return at
