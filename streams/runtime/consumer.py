"""Membership of the consumer group, and the fetching of inputs into their queues."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from nextpick.streams.kafka.batches import whole
from nextpick.streams.kafka.connection import client_options, close_consumer
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.runtime.inputs import Queue

_LATELY_SECONDS = 5
_SILENCE_SECONDS = _DOUBT_SECONDS = 1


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
        self.heard = time.time()  # When Kafka last answered a fetch of partitions that are ours.
        self._answered = self._doubt_until = 0.0
        self._fetched_at = 0.0  # When `fetch` last ended well.
        self._new_client = partial(
            AIOKafkaConsumer,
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
            metadata_max_age_ms=2_000,
        )
        self._consumer = self._new_client()

    async def start(self) -> None:
        await self._consumer.start()

    async def stop(self) -> None:
        """Leave the group. A later `start` is of a new client."""
        stopping, self._consumer = self._consumer, self._new_client()
        self.stop_reading()
        await close_consumer(stopping)

    @property
    def is_fetching(self) -> bool:
        """Whether Kafka has lately answered for every queue that has room."""
        polled = (self._consumer.last_poll_timestamp(at) for at in self._queues.keys() - self._held)
        times = [self._fetched_at, *((when or 0) / 1000 for when in polled)]
        return min(times) > time.time() - _LATELY_SECONDS

    def partition_counts(self) -> set[int]:
        """Of the inputs, as of a moment ago."""
        topics = self._consumer.subscription()
        return {len(self._consumer.partitions_for_topic(topic) or ()) for topic in topics} - {0}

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
        if not self._queues:
            self._answered, self._doubt_until = time.time(), 0.0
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
                self._hear(when / 1000)
        self._fetched_at = time.time()
        self.throttle()

    def _hear(self, when: float) -> None:
        """After a silence, the partitions may be another's. A few heartbeats will tell."""
        if when > self._answered + _SILENCE_SECONDS:
            self._doubt_until = when + _DOUBT_SECONDS
        self._answered = max(self._answered, when)
        if when > self._doubt_until:
            self.heard = self._answered

    async def report(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Try to commit offsets, for tools that watch lag. nextpick never reads them back."""
        mine = {at: offset for at, offset in offsets.items() if at in self._consumer.assignment()}
        if not mine:  # The partitions have just gone.
            return False
        try:
            async with asyncio.timeout(2):  # Python 3.11's `wait_for` can swallow a cancellation.
                await self._consumer.commit(mine)
        except (KafkaError, TimeoutError):
            return False
        return True
