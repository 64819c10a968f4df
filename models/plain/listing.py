"""habit's ranking as the JSON of its suggestions, with no object made for any of them."""

import numpy as np

from nextpick.models.habit.network import PLACES
from nextpick.models.habit.simd import Array, Record
from nextpick.models.jit import inner
from nextpick.models.plain.body import Body
from nextpick.models.plain.head import put

_ITEM, _SCORE, _PROBABILITY, _END = (
    np.frombuffer(text, np.uint8) for text in (b'{"item":', b',"score":', b',"probability":', b"},")
)
_PINNED = np.frombuffer(b',"pinned":true', np.uint8)
_OPEN, _CLOSE, _MINUS, _POINT, _ZERO = b"[]-.0"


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
