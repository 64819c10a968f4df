"""A plain domain's models as one buffer: the items, and then habit's state.

It starts with the numbers of slots and of candidates, and where the state begins. The columns of
`Items` follow, with the names last, as a line of JSON each.
"""

import struct
from array import array
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import json

from nextpick.models.habit.simd import Array, array_at
from nextpick.models.jit import inner
from nextpick.models.user.items import NO_SLOT, Packed

_SIZES = struct.Struct("<3i4x")
_START = _SIZES.size
_encode, _decode = json.Encoder().encode_lines, json.Decoder(str).decode_lines


def joined(items: Packed, state: bytes | bytearray) -> bytearray:
    names, counts, times, recent = items
    lines = _encode(names)
    starts = array("i", accumulate(map(len, lines.splitlines(True)), initial=0))
    columns = b"".join((times, counts, starts, array("H", recent), lines))
    columns += b" " * (-len(columns) % 8)
    return bytearray().join(
        (_SIZES.pack(len(names), len(recent), _START + len(columns)), columns, state)
    )


def state_start(body: bytearray) -> int:
    return int(_SIZES.unpack_from(body)[2])


def items_of(body: bytearray) -> Packed:
    slots, used, end = _SIZES.unpack_from(body)
    sizes = _START, 8 * slots, 4 * slots, 4 * slots + 4, 2 * used
    (times, counts, starts, recent, names), whole = accumulate(sizes), bytes(body[:end])
    order = array("H", whole[recent:names]).tolist()
    return _decode(whole[names:]), whole[counts:starts], whole[times:counts], order


class Body(NamedTuple):
    """Views, for compiled code. A slot's line of `names` begins at its entry in `starts`."""

    times: Array
    counts: Array
    starts: Array
    recent: Array
    names: Array
    state: Array


@inner
def open_body(body: Array) -> Body:
    slots, used, end = array_at(body, 0, (3,), np.int32)
    names_at = _START + 16 * slots + 4 + 2 * used
    return Body(
        array_at(body, _START, (slots,), np.float64),
        array_at(body, _START + 8 * slots, (slots,), np.uint32),
        array_at(body, _START + 12 * slots, (slots + 1,), np.int32),
        array_at(body, _START + 16 * slots + 4, (used,), np.uint16),
        array_at(body, names_at, (end - names_at,), np.uint8),
        array_at(body, end, (len(body) - end,), np.uint8),
    )


@inner
def find(body: Body, name: Array) -> int:
    """The slot of a name, which is given as JSON."""
    for place in range(len(body.recent)):
        slot = body.recent[place]
        start, left = body.starts[slot], len(name)
        if body.starts[slot + 1] - start - 1 == left:
            while left and body.names[start + left - 1] == name[left - 1]:  # Ends differ most.
                left -= 1
            if not left:
                return int(slot)
    return NO_SLOT


@inner
def touch(body: Body, slot: int, time: float) -> None:
    body.counts[slot] += 1
    body.times[slot] = time
    moved = slot
    for place in range(len(body.recent)):
        body.recent[place], moved = moved, int(body.recent[place])
        if moved == slot:
            return
