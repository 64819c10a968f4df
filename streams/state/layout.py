"""The keys and values that a user is stored as.

The snapshot holds the models, and is rewritten only now and then. The head holds the tail of events
since, which a load learns again, and in RocksDB the shortcuts that make that quick. The journal's
closed segments are blobs. Keys hold a hash of the user id, so that a tombstone does not name whom
it erased.
"""

from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from nextpick.models.plain import head as packing
from nextpick.models.plain.head import ABOUT, SHORTCUT, SHOWN, TAIL
from nextpick.models.popularity import TAKEN_UP
from nextpick.models.user import snapshot
from nextpick.models.user.blobs import encode, unreadable
from nextpick.models.user.entry import Entry, Tail
from nextpick.schemas.events import Event
from nextpick.schemas.records import Direction
from nextpick.streams.monitoring.trials import Scores

HEAD, SNAPSHOT, BLOB = b"h", b"s", b"j"  # A key is one of these, then the user's.
USER_KINDS = HEAD, SNAPSHOT, BLOB, TAKEN_UP  # All that moves with a user. The head sorts first.
PART_BYTES = 900_000  # A snapshot is cut to fit Kafka's records.


class Head(Struct, gc=False):
    """`models/plain/head.py` says how it is stored. Times are epoch seconds."""

    active: float = 0.0  # The arrival of the user's latest input.
    forgotten: float = 0.0
    placement: int | None = None  # The id's murmur2 hash, which gives the user's partition.
    user: str = ""  # Empty once nothing is left but `forgotten`.
    parts: int = 0
    tail: dict[str, Tail] = {}  # This and the other dictionaries are by domain.
    shown: dict[str, bytes] = {}
    scores: dict[str, Scores] | None = None  # Once the user has been in a trial.
    rewritten: int = 0
    shortcuts: dict[str, tuple[int, bytes]] = {}  # Each is of a whole tail.

    @property
    def holds_data(self) -> bool:
        return bool(self.parts or self.tail)


class _About(Struct, array_like=True, gc=False):
    forgotten: float
    placement: int | None
    user: str
    parts: int
    scores: dict[str, Scores] | None


class _Head2(Struct, array_like=True):
    """Or of format 3, whose shortcuts are of no use."""

    active: float
    forgotten: float
    placement: int | None
    user: str
    parts: int
    tail: list[tuple[str, Tail]] | dict[str, Tail]
    shown: Any
    scores: dict[str, Scores] | None


class _Event1(Struct, array_like=True):
    user: str
    domain: str
    time: float
    offset: int | None
    latitude: float | None
    longitude: float | None
    wifi: str | None
    cell: str | None
    id: str | None
    item: str
    direction: Direction | None
    duration: float | None


class _Head1(Struct, array_like=True):
    active: int
    forgotten: int
    parts: int
    tail: list[_Event1]


_decode_about = msgspec.msgpack.Decoder(_About).decode
_decode2 = msgspec.msgpack.Decoder(_Head2).decode
_decode1 = msgspec.msgpack.Decoder(_Head1).decode


def encode_head(head: Head) -> bytes:
    about = _About(head.forgotten, head.placement, head.user, head.parts, head.scores)
    sections = [(ABOUT, "", 0, encode(about))]
    sections += [(SHOWN, domain, 0, lists) for domain, lists in head.shown.items()]
    for kind, parts in ((TAIL, head.tail), (SHORTCUT, head.shortcuts)):
        sections += [(kind, domain, *part) for domain, part in parts.items()]
    return packing.joined(head.rewritten, head.active, sections)


def decode_head(stored: bytes) -> Head:
    """Raises `Refusal`. A head of format 1 has no `placement`, and only its tail names the user."""
    try:
        if stored[0] == snapshot.FORMAT:
            return _from_sections(stored)
        if stored[0] >= 0x80:  # Format 1 began with MessagePack's mark of an array.
            return _from_format1(_decode1(stored))
        snapshot.require_known(stored[0])
        old = _decode2(stored[1:])
    except (ValueError, IndexError):
        raise unreadable() from None
    fields = old.active, old.forgotten, old.placement, old.user, old.parts
    return Head(*fields, dict(old.tail), old.shown if stored[0] == 3 else {}, old.scores)


def logged(key: bytes, value: bytes | None) -> bytes | None:
    """A changed value, as the changelog gets it."""
    return packing.without_shortcuts(value) if value and key[:1] == HEAD else value


def _from_sections(stored: bytes) -> Head:
    first, *sections = packing.split(stored)
    (*_, rewritten, active), about = packing.start_of(stored), _decode_about(first[3])
    fields = about.forgotten, about.placement, about.user, about.parts
    head = Head(active, *fields, {}, {}, about.scores, rewritten)
    for kind, domain, number, content in sections:
        if kind == SHOWN:
            head.shown[domain] = content
        else:
            (head.tail if kind == TAIL else head.shortcuts)[domain] = number, content
    return head


def _from_format1(old: _Head1) -> Head:
    head = Head(old.active / 1000, old.forgotten / 1000, None, "", old.parts)
    for event in (Event(**msgspec.structs.asdict(each)) for each in old.tail):
        count, entries = head.tail.get(event.domain, (0, b""))
        head.tail[event.domain] = count + 1, entries + encode(Entry.of(event))
        head.user = event.user
    return head


def user_key(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=16).digest()


def owner(stored_key: bytes) -> bytes:
    """The user's key, from that of one of their records."""
    return stored_key[1:17]


def part_key(key: bytes, number: int) -> bytes:
    return SNAPSHOT + key + number.to_bytes(2)


def blob_key(key: bytes, number: int) -> bytes:
    return BLOB + key + number.to_bytes(4)
