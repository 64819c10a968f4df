"""Membership of the consumer group, and the fetching of inputs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.headers import read_leniently
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics


class Fetch(NamedTuple):
    """`unfetched` are the partitions that have, or may have, records beyond these."""

    records: Mapping[TopicPartition, list[ConsumerRecord]]
    unfetched: Collection[TopicPartition]


class InputConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """An assigned partition gives nothing until `read_from` says where its state has got to."""

    def __init__(
        self,
        connection: Connection,
        assignor: Any,
        session_seconds: float,
        on_assigned: Callable[[set[int]], None],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self._topics = Topics.under(connection.topic_prefix)
        self._on_assigned = on_assigned
        self._on_revoked = on_revoked
        self._reading: list[TopicPartition] = []
        self._held: set[TopicPartition] = set()
        self._delivered: dict[TopicPartition, int] = {}  # When it last had records, in ms.
        self.backlog: dict[TopicPartition, int] = {}  # Records not yet fetched, where known.
        self._consumer = AIOKafkaConsumer(
            **client_options(connection),
            group_id=connection.topic_prefix,
            partition_assignment_strategy=[assignor],
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=128 * 1024,
            fetch_max_wait_ms=100,
            session_timeout_ms=round(session_seconds * 1000),
            heartbeat_interval_ms=round(min(1, session_seconds / 4) * 1000),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=40_000,
        )

    async def start(self) -> None:
        await self._consumer.start()
        self._consumer.subscribe(self._topics.inputs, listener=self)

    async def stop(self) -> None:
        await self._consumer.stop()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for at in assigned:
            self._consumer.seek(at, 0)
        self._on_assigned({at.partition for at in assigned})

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self._on_revoked()

    async def spans(self, partitions: Collection[int]) -> dict[TopicPartition, tuple[int, int]]:
        """The first and the end offset of each input."""
        inputs = [TopicPartition(topic, n) for n in partitions for topic in self._topics.inputs]
        if not inputs:
            return {}
        firsts = await self._consumer.beginning_offsets(inputs)
        ends = await self._consumer.end_offsets(inputs)
        return {at: (firsts[at], ends[at]) for at in inputs}

    def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Fetch from just these."""
        self._consumer.pause(*self._consumer.assignment())
        for at, offset in offsets.items():
            self._consumer.seek(at, offset)
        self._consumer.resume(*offsets)
        self._reading, self._held, self._delivered, self.backlog = list(offsets), set(), {}, {}

    def hold(self, full: set[TopicPartition]) -> None:
        """Pause these, and no others."""
        self._consumer.resume(*self._held - full)
        self._consumer.pause(*full - self._held)
        self._held = full

    async def fetch(self) -> Fetch:
        consumer = self._consumer
        try:
            records = await consumer.getmany(timeout_ms=100)
        except UnicodeDecodeError:
            read_leniently()
            raise KafkaError("a header's name is not UTF-8: using a slower parser") from None
        polled = {at: consumer.last_poll_timestamp(at) for at in self._reading}
        self._delivered.update((at, polled.get(at) or 0) for at in records)
        newest = max(self._delivered.values(), default=0)
        unfetched = set()
        for at, when in polled.items():
            if when is not None:
                self.backlog[at] = max(
                    0, consumer.last_stable_offset(at) - await consumer.position(at)
                )
            # While its records wait to be taken, a partition is left out of later requests.
            if when is None or self.backlog[at] or self._delivered.get(at) == when < newest:
                unfetched.add(at)
        return Fetch(records, unfetched)

    async def report(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Try to commit offsets, for tools that watch lag. nextpick never reads them back."""
        try:
            await asyncio.wait_for(self._consumer.commit(dict(offsets)), 2)
        except (KafkaError, TimeoutError):
            return False
        return True
