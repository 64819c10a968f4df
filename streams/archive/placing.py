"""Where a backup's records go when the partition count changes."""

from collections.abc import Iterable, Iterator
from math import gcd

from nextpick.models.popularity import NAMED, TAKEN_UP, UNNAMED, Popularity, decode_taken_up
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.archive.backups import Chunk
from nextpick.streams.archive.names import Names
from nextpick.streams.archive.scratch import records_under, scratch
from nextpick.streams.kafka.topics import placement_of
from nextpick.streams.state.layout import HEAD, USER_KINDS, Head, decode_head, encode_head, owner
from nextpick.streams.state.store import Store

Placed = tuple[int, bytes, bytes]  # A partition, a key and a value.

_PENDING_COUNTS = 100_000


class Placing:
    """From `before` partitions to `after`."""

    def __init__(self, before: int, after: int, names: Names) -> None:
        self._step, self._after, self._names = gcd(before, after), after, names

    def unplaced(self, chunks: Iterable[Chunk]) -> int:
        """The users whom `records` would leave out."""
        heads = ((key, _head(value)) for _, key, value in _heads(chunks))
        return sum(head.holds_data and self._home(key, head) is None for key, head in heads)

    def erasures(self, chunks: Iterable[Chunk]) -> Iterator[Placed]:
        """Those of format 1 say nothing of a partition, so each goes wherever its user may be.

        Write them first: the user may have come back, with a head that must replace the copy.
        """
        for partition, key, value in _heads(chunks):
            head = _head(value)
            if head.forgotten and head.placement is None and not head.user:
                remains = encode_head(Head(forgotten=head.forgotten))
                for home in range(partition % self._step, self._after, self._step):
                    yield home, key, remains

    def records(self, chunks: Iterable[Chunk]) -> Iterator[Placed]:
        """The users' records, then the counts of popular items that follow from them."""
        with scratch() as store:
            pending: dict[bytes, bytes | None] = {}
            counts = [Popularity(_Counts(store, pending, n), 2) for n in range(self._after)]
            user, home = b"", None
            for key, value in (record for chunk in chunks for record in chunk.records):
                if (kind := key[:1]) == HEAD:
                    user, home = owner(key), self._home(key, _head(value))
                if kind in USER_KINDS and owner(key) == user and home is not None:
                    yield home, key, value
                    if kind == TAKEN_UP:
                        counts[home].replace({}, decode_taken_up(value))
                elif kind not in (*USER_KINDS, NAMED, UNNAMED):
                    raise NextpickError("the backup has records of a later release: upgrade")
                if len(pending) > _PENDING_COUNTS:
                    store.write(pending)
                    pending.clear()
            store.write(pending)
            for key, value in records_under(store, b""):
                yield int.from_bytes(key[:2]), key[2:], value

    def _home(self, key: bytes, head: Head) -> int | None:
        if head.placement is not None:
            return head.placement % self._after
        name = head.holds_data and (head.user or self._names(owner(key)))
        return placement_of(name) % self._after if name else None


class _Counts:
    """One new partition's records of popularity."""

    def __init__(self, store: Store, pending: dict[bytes, bytes | None], partition: int) -> None:
        self._store, self._pending, self._prefix = store, pending, partition.to_bytes(2)

    def get(self, key: bytes) -> bytes | None:
        key = self._prefix + key
        return self._pending[key] if key in self._pending else self._store.get(key)

    def put(self, key: bytes, value: bytes | None) -> None:
        self._pending[self._prefix + key] = value

    def under(self, prefix: bytes) -> Iterator[bytes]:
        self._store.write(self._pending)
        return (value for _, value in records_under(self._store, self._prefix + prefix))


def _heads(chunks: Iterable[Chunk]) -> Iterator[Placed]:
    for chunk in chunks:
        yield from ((chunk.partition, *each) for each in chunk.records if each[0][:1] == HEAD)


def _head(stored: bytes) -> Head:
    """A damaged one is that of a user who cannot be placed."""
    try:
        return decode_head(stored)
    except Refusal:
        return Head(parts=1)
