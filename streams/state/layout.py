"""The keys and values that a user is stored as.

The snapshot holds the models, and is rewritten only now and then. The head holds the tail of events
since, which a load learns again. The journal's closed segments are blobs. Keys hold a hash of the
user id, so that a tombstone does not name whom it erased.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct

from nextpick.models.popularity import TAKEN_UP
from nextpick.models.user import snapshot
from nextpick.models.user.blobs import unreadable
from nextpick.models.user.entry import Entry, Tail
from nextpick.schemas.events import Event
from nextpick.schemas.records import Direction
from nextpick.streams.monitoring.accuracy import Shown
from nextpick.streams.monitoring.trials import Scores

HEAD, SNAPSHOT, BLOB = b"h", b"s", b"j"  # A key is one of these, then the user's.
USER_KINDS = HEAD, SNAPSHOT, BLOB, TAKEN_UP  # All that moves with a user. The head sorts first.
PART_BYTES = 900_000  # A snapshot is cut to fit Kafka's records.

_FORMAT = bytes([snapshot.FORMAT])


class Head(Struct, array_like=True, gc=False):
    """Fields go by position, so a new one comes last, with a default. Times are epoch seconds."""

    active: float = 0.0  # The arrival of the user's latest input.
    forgotten: float = 0.0
    placement: int | None = None  # The id's murmur2 hash, which gives the user's partition.
    user: str = ""  # Empty once nothing is left but `forgotten`.
    parts: int = 0
    tail: list[tuple[str, Tail]] = []  # By domain.
    shown: dict[str, Shown] = {}  # By domain.
    scores: dict[str, Scores] | None = None  # By domain, once the user has been in a trial.

    @property
    def holds_data(self) -> bool:
        return bool(self.parts or self.tail)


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


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Head).decode
_decode1 = msgspec.msgpack.Decoder(_Head1).decode


def encode_head(head: Head) -> bytes:
    return _FORMAT + _encode(head)


def decode_head(stored: bytes) -> Head:
    """Raises `Refusal`. A head of format 1 has no `placement`, and only its tail names the user."""
    try:
        if stored[0] < 0x80:  # Format 1 began with MessagePack's mark of an array.
            snapshot.require_known(stored[0])
            return _decode(stored[1:])
        old = _decode1(stored)
    except (ValueError, IndexError):
        raise unreadable() from None
    events = [Event(**msgspec.structs.asdict(event)) for event in old.tail]
    tail = [(event.domain, (1, _encode(Entry.of(event)))) for event in events]
    name = old.tail[0].user if old.tail else ""
    return Head(old.active / 1000, old.forgotten / 1000, None, name, old.parts, tail)


def user_key(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=16).digest()


def owner(stored_key: bytes) -> bytes:
    """The user's key, from that of one of their records."""
    return stored_key[1:17]


def part_key(key: bytes, number: int) -> bytes:
    return SNAPSHOT + key + number.to_bytes(2)


def blob_key(key: bytes, number: int) -> bytes:
    return BLOB + key + number.to_bytes(4)
