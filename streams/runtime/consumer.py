"""Membership of the consumer group, and the fetching of inputs into their queues."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from nextpick.streams.kafka.batches import whole
from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.runtime.inputs import Queue


class InputConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """An assigned partition gives nothing until `read` says where its state has got to."""

    def __init__(
        self,
        connection: Connection,
        assignor: Any,
        session_seconds: float,
        on_assigned: Callable[[set[int]], None],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self._usage = Topics.under(connection.topic_prefix).usage
        self._on_assigned = on_assigned
        self._on_revoked = on_revoked
        self._queues: dict[TopicPartition, Queue] = {}
        self._held: set[TopicPartition] = set()
        self._delivered: dict[TopicPartition, int] = {}  # When it last had records, in ms.
        self.heard = time.time()  # When Kafka last answered a fetch.
        self._consumer = AIOKafkaConsumer(
            **client_options(connection),
            group_id=connection.topic_prefix,
            partition_assignment_strategy=[assignor],
            value_deserializer=whole,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=256 * 1024,
            fetch_max_wait_ms=100,
            session_timeout_ms=round(session_seconds * 1000),
            heartbeat_interval_ms=250,  # A heartbeat is how a worker learns of a rebalance.
            rebalance_timeout_ms=30_000,
            request_timeout_ms=40_000,
        )

    async def start(self) -> None:
        await self._consumer.start()

    async def stop(self) -> None:
        await self._consumer.stop()

    def subscribe(self, topics: Collection[str]) -> bool:
        """Returns whether that is a change, which a rebalance follows."""
        if is_change := set(topics) != set(self._consumer.subscription()):
            self._queues.clear()
            self._consumer.subscribe(list(topics), listener=self)
        return is_change

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self.stop_reading()
        for at in assigned:
            self._consumer.seek(at, 0)
        self._on_assigned({at.partition for at in assigned if at.topic == self._usage})

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._queues.clear()
        await self._on_revoked()

    def read(self, partition: int, queues: Collection[Queue]) -> None:
        """Fetch into these queues, from where each has been fetched up to."""
        for queue in queues:
            at = TopicPartition(queue.topic, partition)
            if at in self._consumer.assignment():
                self._consumer.seek(at, queue.fetched)
                self._consumer.resume(at)
                self._queues[at] = queue

    def stop_reading(self) -> None:
        self._consumer.pause(*self._consumer.assignment())
        self._queues, self._held, self._delivered = {}, set(), {}

    def throttle(self) -> None:
        """Pause the full queues, and no others."""
        full = {at for at, queue in self._queues.items() if queue.is_full}
        if self._queues and full != self._held:
            self._consumer.resume(*self._held - full)
            self._consumer.pause(*full - self._held)
            self._held = full

    async def fetch(self) -> None:
        consumer = self._consumer
        fetched = await consumer.getmany(timeout_ms=100)
        polled = {at: consumer.last_poll_timestamp(at) for at in self._queues}
        self._delivered.update((at, polled.get(at) or 0) for at in fetched)
        newest = max(self._delivered.values(), default=0)
        for at, queue in self._queues.items():
            if (when := polled[at]) is not None:
                queue.batches.extend(fetched.get(at, ()))
                queue.fetched = await consumer.position(at)
                queue.end = max(queue.end, consumer.last_stable_offset(at))
                queue.highwater = max(queue.end, consumer.highwater(at))
                # While its records wait to be taken, a partition is left out of later requests.
                queue.is_current = not self._delivered.get(at) == when < newest
                self.heard = max(self.heard, when / 1000)
        self.throttle()

    async def report(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Try to commit offsets, for tools that watch lag. nextpick never reads them back."""
        mine = {at: offset for at, offset in offsets.items() if at in self._consumer.assignment()}
        try:
            await asyncio.wait_for(self._consumer.commit(mine), 2)
        except (KafkaError, TimeoutError):
            return False
        return True
