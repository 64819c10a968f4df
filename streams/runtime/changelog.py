"""One partition of the changelog: fenced, atomic writes, and recovery from them.

Every owner of a partition uses the same transactional id. Starting a producer with it makes Kafka
refuse all earlier ones, and only then does the owner read the changelog. So whoever can write has
seen every earlier write, whatever the consumer group believes.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from nextpick.models.user import snapshot
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.kafka.connection import consuming, producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Layout, placement_of
from nextpick.streams.state.layout import HEAD, decode_head, logged
from nextpick.streams.state.position import POSITION, Position
from nextpick.streams.state.store import Changes, Store

log = logging.getLogger(__name__)

_PARTITIONS = "partitions"  # A header on every record.
_SAMPLED_USERS = 8


def headers(layout: Layout) -> list[tuple[str, bytes]]:
    return [(_PARTITIONS, str(layout.partitions).encode())]


def written_for(record: Any, layout: Layout) -> int:
    """The partition count that users were placed by."""
    return int(dict(record.headers).get(_PARTITIONS, layout.partitions))


class Changelog:
    def __init__(
        self, connection: Connection, layout: Layout, partition: int, producer: AIOKafkaProducer
    ) -> None:
        self._connection = connection
        self._at = TopicPartition(layout.topics.state, partition)
        self._partitions = layout.partitions
        self._headers = headers(layout)
        self._producer = producer
        self._outbox = Outbox(producer)

    @classmethod
    @asynccontextmanager
    async def fenced(
        cls, connection: Connection, layout: Layout, partition: int
    ) -> AsyncIterator["Changelog"]:
        """Take the partition from whoever had it."""
        owner = f"{layout.topics.state}-{partition}"
        async with producing(connection, transactional_id=owner) as producer:
            yield cls(connection, layout, partition, producer)

    async def commit(self, changes: Changes, position: bytes) -> tuple[int, int]:
        """All or nothing. Returns the position's offset, and the bytes. Raises once fenced."""
        try:
            await self._producer.begin_transaction()
            records, size = [*changes.items(), (POSITION, position)], 0
            for start in range(0, len(records), 256):
                some = [(key, logged(key, value)) for key, value in records[start : start + 256]]
                size += sum(map(len, filter(None, chain.from_iterable(some))))
                self._outbox.add_all(self._at.topic, self._at.partition, some, self._headers)
                await asyncio.sleep(0)
            await self._outbox.flush()
            await self._producer.commit_transaction()
        except AssertionError:  # How aiokafka says that the producer failed a moment ago.
            raise KafkaError("the transaction cannot go on") from None
        return self._outbox.last_offset, size

    async def restore(
        self, open_store: Callable[..., Awaitable[Store]], on_progress: Callable[[], None]
    ) -> tuple[Store, Position]:
        """Bring the local store up to date, or rebuild it if it cannot be trusted."""
        async with _reading(self._connection, self._at, "read_committed") as reader:
            replay, store = partial(self._replay, reader, on_progress), await open_store()
            if mark := store.mark():
                position, offset, erasures = await replay(store, mark.offset)
                # Compaction drops old tombstones. A store that missed one holds an erased user.
                expected = mark.lineage, mark.erasures + erasures
                if position and (position.lineage, position.erasures) == expected:
                    store.write({}, position.mark(offset))
                    return store, position
                log.warning("partition %d: rebuilding a stale local store", self._at.partition)
            if store.scan(b"", b"\xff", 1):
                store = await open_store(empty=True)
            position, offset, _ = await replay(store, 0)
            if position:
                store.write({}, position.mark(offset))
            return store, position or Position(snapshot.FORMAT, uuid.uuid4().hex)

    async def _replay(
        self, reader: AIOKafkaConsumer, on_progress: Callable[[], None], store: Store, start: int
    ) -> tuple[Position | None, int, int]:
        """Returns the last position, its offset, and the number of tombstones applied."""
        first, end = await _span(reader, self._at)
        reader.seek(self._at, min(max(start, first), end))
        position, offset, erasures, has_users = None, -1, 0, False
        while await reader.position(self._at) < end:
            changes = {}
            for record in (await reader.getmany(timeout_ms=20)).get(self._at, ()):
                if record.key == POSITION:
                    position, offset = record.value, record.offset
                elif record.key:
                    changes[record.key] = record.value
                    erasures += record.value is None
            if changes:
                self._check_place(changes)
                store.write(changes)
                on_progress()
                has_users = True
        if has_users and not position:  # Every checkpoint ends with one.
            raise self._misplaced()
        return Position.decode(position) if position else None, offset, erasures

    def _check_place(self, changes: Changes) -> None:
        """A few users of a batch are enough, as a copy by key moves most of them."""
        heads = (value for key, value in changes.items() if value and key.startswith(HEAD))
        for stored in islice(heads, _SAMPLED_USERS):
            with suppress(Refusal):
                head = decode_head(stored)
                placement = placement_of(head.user) if head.user else head.placement
                if placement is not None and placement % self._partitions != self._at.partition:
                    raise self._misplaced()

    def _misplaced(self) -> NextpickError:
        return NextpickError(
            f"partition {self._at.partition} of {self._at.topic} is not as a worker wrote it, so "
            "users would be lost: was the topic copied by key, or only in part? Recreate it, and "
            "copy every record to the partition that it came from"
        )


async def check_partition_count(connection: Connection, layout: Layout) -> None:
    """Refuse a changelog that was written with another count. Partition 0 was there then too."""
    at = TopicPartition(layout.topics.state, 0)
    async with _reading(connection, at, "read_uncommitted") as reader:
        first, end = await _span(reader, at)
        reader.seek(at, first)
        while await reader.position(at) < end:
            for record in (await reader.getmany(timeout_ms=20, max_records=1)).get(at, ()):
                written = written_for(record, layout)
                if written != layout.partitions:
                    raise NextpickError(
                        f"the topics had {written} partitions and now have {layout.partitions}, "
                        "which parts users from their models: move them with `nextpick backup` "
                        "and `nextpick restore`"
                    )
                return


@asynccontextmanager
async def _reading(
    connection: Connection, at: TopicPartition, isolation: str
) -> AsyncIterator[AIOKafkaConsumer]:
    options = {"max_partition_fetch_bytes": 2 * 2**20, "fetch_max_wait_ms": 20}
    async with consuming(
        connection, [at], isolation_level=isolation, auto_offset_reset="earliest", **options
    ) as reader:
        reader.pause(at)
        yield reader


async def _span(reader: AIOKafkaConsumer, at: TopicPartition) -> tuple[int, int]:
    first, end = await asyncio.gather(reader.beginning_offsets([at]), reader.end_offsets([at]))
    reader.resume(at)
    return first[at], end[at]
