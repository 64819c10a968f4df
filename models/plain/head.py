"""A user's head as it is stored, so that compiled code can make the next one from it.

`START` is followed by sections: a `SECTION`, a domain's name, and the content. Shortcuts come last,
and the changelog gets only what is before them, as they would triple its heads.
"""

import struct
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from nextpick.models.habit.simd import Array, array_at
from nextpick.models.jit import inner
from nextpick.models.user.blobs import unreadable
from nextpick.models.user.snapshot import FORMAT

# `logged` is the size without shortcuts. `rewritten` counts the bytes of tails that earlier heads
# have stored since the snapshot, and `active` is the arrival of the user's latest input.
START = np.dtype([("format", "u1"), ("logged", "<u4"), ("rewritten", "<u4"), ("active", "<f8")])
SECTION = np.dtype([("kind", "u1"), ("name", "<u2"), ("number", "<u4"), ("size", "<u4")])
# A tail's `number` is of its events. A shortcut has that many bytes of steps, lessons, and a stamp.
ABOUT, SHOWN, TAIL, SHORTCUT = range(4)
SNAPSHOT_DUE = 2**30  # As `rewritten`.

Section = tuple[int, str, int, bytes]  # The kind, the domain, the number and the content.

_START, _SECTION = struct.Struct("<BIId"), struct.Struct("<BHII")
_FIRST, _NAME_AT = START.itemsize, SECTION.itemsize
start_of = _START.unpack_from


def cost_of(head: bytes) -> int:
    """The bytes that it and the tails before it will have put in the changelog."""
    _, logged, rewritten, _ = start_of(head)
    return int(logged + rewritten)


def without_shortcuts(head: bytes) -> bytes:
    return head[: start_of(head)[1]]


def made_due(head: bytes) -> bytes:
    _, logged, _, active = start_of(head)
    return _START.pack(FORMAT, logged, SNAPSHOT_DUE, active) + head[_FIRST:]


def joined(rewritten: int, active: float, sections: Iterable[Section]) -> bytes:
    logged: list[bytes] = []
    local: list[bytes] = []
    for kind, domain, number, content in sections:
        name = domain.encode()
        parts = _SECTION.pack(kind, len(name), number, len(content)), name, content
        (local if kind == SHORTCUT else logged).extend(parts)
    start = _START.pack(FORMAT, _FIRST + sum(map(len, logged)), rewritten, active)
    return b"".join([start, *logged, *local])


def split(head: bytes) -> list[Section]:
    """Raises `Refusal` if the head is damaged."""
    sections, at = [], _FIRST
    with suppress(ValueError, struct.error):
        while at < len(head):
            kind, name, number, size = _SECTION.unpack_from(head, at)
            start = at + _NAME_AT + name
            domain, at = head[at + _NAME_AT : start].decode(), start + size
            sections.append((kind, domain, number, head[start:at]))
        if at == len(head) >= start_of(head)[1]:
            return sections
    raise unreadable()


@inner
def _bounds(head: Array, at: int) -> tuple[int, int]:
    """Of the content of the section at this byte."""
    section = array_at(head, at, (1,), SECTION)[0]
    return at + _NAME_AT + section.name, at + _NAME_AT + section.name + section.size


@inner
def _is_of(head: Array, at: int, domain: Array) -> bool:
    is_same = _bounds(head, at)[0] == at + _NAME_AT + len(domain)
    for nth in range(len(domain) * is_same):
        is_same &= head[at + _NAME_AT + nth] == domain[nth]
    return is_same


@inner
def is_whole(head: Array) -> bool:
    """And of today's format. The functions below take that for granted."""
    at = _FIRST
    while at + _NAME_AT <= len(head):
        at = _bounds(head, at)[1]
    return at == len(head) and head[0] == FORMAT and at >= array_at(head, 0, (1,), START)[0].logged


@inner
def section(head: Array, kind: int, domain: Array) -> tuple[int, Array]:
    """Its number and its content, which are 0 and empty if there is none."""
    at = _FIRST
    while at < len(head):
        start, end = _bounds(head, at)
        if head[at] == kind and _is_of(head, at, domain):
            number = array_at(head, at, (1,), SECTION)[0].number + 0
            return number, array_at(head, start, (end - start,), np.uint8)
        at = end
    return 0, array_at(head, 0, (0,), np.uint8)


@inner
def put(out: Array, at: int, content: Array) -> int:
    """This and the next two write from byte `at` on, and return where they ended."""
    for nth in range(np.uintp(len(content))):
        out[np.uintp(at) + nth] = content[nth]
    return at + len(content)


@inner
def put_section(out: Array, at: int, kind: int, domain: Array, number: int, size: int) -> int:
    """All but its content."""
    new = array_at(out, at, (1,), SECTION)[0]
    new.kind, new.name, new.number, new.size = kind, len(domain), number, size
    return put(out, at + _NAME_AT, domain)


@inner
def put_kept(out: Array, at: int, head: Array, domain: Array, last: int, shortcuts: bool) -> int:
    """Either the `shortcuts` or the other sections, less this domain's up to the kind `last`."""
    start = _FIRST
    while start < len(head):
        kind, end = head[start], _bounds(head, start)[1]
        if (kind == SHORTCUT) == shortcuts and not (kind <= last and _is_of(head, start, domain)):
            at = put(out, at, array_at(head, start, (end - start,), np.uint8))
        start = end
    return at
