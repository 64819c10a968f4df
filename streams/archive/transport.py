"""Reads and writes topics in bulk, in bounded memory and without ever waiting for good."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextpick.streams.kafka.client import kafka_errors
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.connection import consuming, producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.state.layout import PART_BYTES

PATIENCE_SECONDS = 60
_FLUSH_BYTES = 8 * 2**20


class Reader:
    """It sees only committed records. An end is never inside a transaction of the only writer."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def of(cls, connection: Connection, at: list[TopicPartition]) -> AsyncIterator["Reader"]:
        options = {"max_partition_fetch_bytes": 2 * 2**20, "fetch_max_wait_ms": 20}
        with kafka_errors():
            async with consuming(
                connection, at, isolation_level="read_committed", auto_offset_reset="earliest",
                **options,
            ) as consumer:  # fmt: skip
                consumer.pause(*at)
                yield cls(consumer)

    async def spans(self, places: list[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition holds."""
        firsts = await self._consumer.beginning_offsets(places)
        ends = await self._consumer.end_offsets(places)
        return {at: range(firsts[at], ends[at]) for at in places}

    async def span(self, at: TopicPartition) -> range:
        return (await self.spans([at]))[at]

    async def read(self, at: TopicPartition, offsets: range) -> AsyncIterator[list[Any]]:
        """The records at those offsets, some at a time."""
        consumer, reached, heard = self._consumer, offsets.start, time.monotonic()
        consumer.seek(at, reached)
        consumer.resume(at)
        while reached < offsets.stop:
            fetched = (await consumer.getmany(at, timeout_ms=20)).get(at, ())
            if records := [record for record in fetched if record.offset < offsets.stop]:
                yield records
            if (position := await consumer.position(at)) != reached:
                reached, heard = position, time.monotonic()
            elif time.monotonic() > heard + PATIENCE_SECONDS:
                raise TimeoutError(f"no records from {at.topic}")
        consumer.pause(at)

    async def last(self, at: TopicPartition) -> Any:
        """The last record, or None."""
        span, back, last = await self.span(at), 2, None
        while span and not last:
            async for records in self.read(at, span[-back:]):
                last = records[-1]
            span, back = span[:-back], back * 8
        return last


async def last_of_state(cluster: Cluster) -> Any:
    """The last record of the changelog's first partition: its position, if it has any."""
    at = TopicPartition(cluster.topics.state, 0)
    async with Reader.of(cluster.connection, [at]) as reader:
        return await reader.last(at)


class Sending(Outbox):
    """An outbox for more than fits in memory."""

    _unsent = 0

    async def count(self, value: bytes | None) -> None:
        """To be called after each `add`. Now and then it waits for Kafka."""
        self._unsent += len(value or b"") + 100
        if self._unsent > _FLUSH_BYTES:
            await self.confirm()

    async def confirm(self) -> None:
        await asyncio.wait_for(self.flush(), PATIENCE_SECONDS)
        self._unsent = 0


@asynccontextmanager
async def sending(connection: Connection) -> AsyncIterator[Sending]:
    with kafka_errors():
        async with producing(connection, max_batch_size=PART_BYTES) as producer:
            yield (outbox := Sending(producer))
            await outbox.confirm()
