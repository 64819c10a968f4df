"""A user's snapshot in the worker's table: a format byte, a checksum, and `Stored` as MessagePack.

Each plain domain's body is an LZ4 block of its own, as most events open just that. LZ4 takes less
than half the time of zstd for it. All else is in `rest`, which is all that format 2 had.
"""

from math import inf

import lz4.block
import msgspec
from msgspec import Struct
from xxhash import xxh3_64_digest

from nextpick.models.plain import body
from nextpick.models.plain.marks import marks_of
from nextpick.models.user import rebuild, snapshot
from nextpick.models.user.blobs import encode, unreadable
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits

_FORMAT = bytes([snapshot.FORMAT])
_MOST_EVENTS = 256  # That wait for the journal, as each id is looked for among theirs.
_ACCELERATION = 60  # LZ4's block is a quarter larger than at 1, and opens in under half the time.


class StoredDomain(Struct, array_like=True, gc=False):
    """One that is not plain has only a `signature`. Most fields say which events are usual."""

    signature: int
    block: memoryview | None = None
    events_seen: int = 0
    room: int = 0  # For events in the tail.
    after: float = inf  # An event must be later than this,
    after_with_id: float = inf  # and one with an id than this,
    ids: bytes = b""  # and its id must not be among these.
    offset: int | None = None
    has_calls: bool = False
    marks: bytes = b""
    oldest: float = 0.0  # Of the journal.
    # A tail that the block has learned, and that the journal takes when the user is next opened.
    unentered: tuple[int, memoryview] | None = None
    last_stamp: float = 0.0  # The time that an event's record gives must be later than this.


class Stored(Struct, array_like=True, gc=False):
    rest: memoryview
    domains: dict[str, StoredDomain] = {}


_decode = msgspec.msgpack.Decoder(Stored).decode


def is_plain(profile: Profile) -> bool:
    """Whether any of its domains would be stored so."""
    return any(d.running.is_plain and marks_of(d) is not None for d in profile.domains.values())


def pack(profile: Profile) -> bytes:
    state, domains = profile.state(), {}
    for name, kept in state.domains.items():
        domain = profile.domains[name]
        marks = marks_of(domain) if domain.running.is_plain and not domain.is_due else None
        if kept.items and marks is not None:
            block = deflated(body.joined(kept.items, kept.models[0]))
            offset = state.offset and state.offset[1]
            domains[name] = _plain(domain, block, marks, profile, offset)
            kept.items, kept.models = None, []
        else:
            domains[name] = StoredDomain(kept.signature)
    return sealed(Stored(memoryview(snapshot.pack(state)), domains))


def sealed(stored: Stored) -> bytes:
    content = encode(stored)
    return b"".join((_FORMAT, xxh3_64_digest(content), content))


def deflated(whole: bytearray) -> memoryview:
    return memoryview(lz4.block.compress(whole, "fast", True, _ACCELERATION))


def unpack(packed: bytes) -> Stored:
    """Raises `Refusal` for a damaged snapshot, and `NextpickError` for a later release's."""
    content = memoryview(packed)[9:]
    if xxh3_64_digest(content) != packed[1:9]:
        if packed[:1] == b"\2":
            return Stored(memoryview(packed))
        raise unreadable()
    if packed[0] != snapshot.FORMAT:
        snapshot.require_known(packed[0])
    return _decode(content)


def _plain(
    domain: Domain, block: memoryview, marks: bytes, profile: Profile, offset: int | None
) -> StoredDomain:
    journal, bounds, room = domain.journal, profile.config.bounds, _MOST_EVENTS
    if domain.unsettled:  # The event that pays for the rebuild is not usual.
        owed = min(journal.size, bounds.events) - domain.credit if bounds.seconds == inf else 0
        room = min(room, int(owed / rebuild.ORDERED_CREDIT) - 1)
    after = max(journal.newest, domain.last.time, profile.forgotten)
    if controls := domain.controls:  # None of them may mean a later event.
        undone = (undo.time + limits.RETRY_SECONDS for undo in controls.undos[-1:])
        after = max([after, *controls.removed.values(), *undone])
    return StoredDomain(
        domain.running.signature, block, domain.events_seen, room, after,
        journal.last_closed_stamp + limits.RETRY_SECONDS, journal.open_ids(), offset,
        domain.has_calls, marks, journal.oldest, None, journal.last_stamp,
    )  # fmt: skip
