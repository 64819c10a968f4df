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

from nextpick.models.plain.shortcut import Shortcut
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

_scratch = bytearray([snapshot.FORMAT])


class Head(Struct, array_like=True, gc=False):
    """Fields go by position, and `shortcuts` stays last. Times are epoch seconds."""

    active: float = 0.0  # The arrival of the user's latest input.
    forgotten: float = 0.0
    placement: int | None = None  # The id's murmur2 hash, which gives the user's partition.
    user: str = ""  # Empty once nothing is left but `forgotten`.
    parts: int = 0
    tail: dict[str, Tail] = {}  # This and the other dictionaries are by domain.
    shown: dict[str, bytes] = {}
    scores: dict[str, Scores] | None = None  # Once the user has been in a trial.
    rewritten: int = 0  # The bytes of tails that have been stored since the snapshot.
    shortcuts: dict[str, Shortcut] = {}  # Never in the changelog, whose bytes they would double.

    @property
    def holds_data(self) -> bool:
        return bool(self.parts or self.tail)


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


_encode_into = msgspec.msgpack.Encoder().encode_into
_decode = msgspec.msgpack.Decoder(Head).decode
_decode2 = msgspec.msgpack.Decoder(_Head2).decode
_decode1 = msgspec.msgpack.Decoder(_Head1).decode


def encode_head(head: Head) -> tuple[bytes, bytes]:
    """For the changelog, and with the shortcuts for RocksDB."""
    shortcuts, head.shortcuts = head.shortcuts, {}
    _encode_into(head, _scratch, 1)  # A new buffer would grow, and be copied, several times.
    logged, head.shortcuts = bytes(_scratch), shortcuts
    if not shortcuts:
        return logged, logged
    _encode_into(shortcuts, _scratch, len(logged) - 1)
    return logged, bytes(_scratch)


def decode_head(stored: bytes) -> Head:
    """Raises `Refusal`. A head of format 1 has no `placement`, and only its tail names the user."""
    try:
        if stored[0] == snapshot.FORMAT:
            return _decode(memoryview(stored)[1:])
        if stored[0] >= 0x80:  # Format 1 began with MessagePack's mark of an array.
            return _from_format1(_decode1(stored))
        snapshot.require_known(stored[0])
        old = _decode2(stored[1:])
    except (ValueError, IndexError):
        raise unreadable() from None
    fields = old.active, old.forgotten, old.placement, old.user, old.parts
    return Head(*fields, dict(old.tail), old.shown if stored[0] == 3 else {}, old.scores)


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
