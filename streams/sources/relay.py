"""Reads the sources in a consumer group of their own, and sends their events to the input topics.

Offsets are committed only once Kafka has all that their records became. After a fault some are
sent again, and the user's journal drops them as repeats.
"""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from nextpick.streams.kafka.batches import Batch, whole
from nextpick.streams.kafka.connection import consuming, producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.monitoring.metrics import Metrics, Status
from nextpick.streams.sources.convert import Converter, Step
from nextpick.streams.sources.formats import Record, SchemaNeeded, Unavailable
from nextpick.streams.sources.sender import Sender

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 1
_PATIENCE_SECONDS = 30
_HANDOVER_SECONDS = 5
_REGISTRY_SECONDS = 2  # Between two tries.
_SEND_EVENTS = 4_000

Offsets = dict[TopicPartition, int]


class Fetch:
    """What one fetch brought. The agent gets these."""

    def __init__(self, steps: AsyncIterator[tuple[TopicPartition, Step]], sender: Sender) -> None:
        self.steps, self.send = steps, sender.add
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def handled(self) -> AsyncIterator[None]:
        """A fault goes to whoever waits for `done`, and the agent lives on."""
        try:
            yield
        except Exception as error:
            if not self.done.done():
                self.done.set_exception(error)
        if not self.done.done():
            self.done.set_result(None)


class Relay(ConsumerRebalanceListener):  # type: ignore[misc]
    """`deliver` hands a fetch to the agent."""

    def __init__(
        self,
        connection: Connection,
        converters: dict[str, Converter],
        metrics: Metrics,
        session_seconds: float,
        deliver: Callable[[str, Fetch], Awaitable[None]],
    ) -> None:
        self._connection, self._converters, self._metrics = connection, converters, metrics
        self._session_seconds, self._deliver = session_seconds, deliver
        self._consumer: AIOKafkaConsumer
        self._outbox: Outbox
        # The next offset of each partition. A rebalance replaces the dict, which ends older work.
        self._next: Offsets = {}
        self._committed: Offsets = {}
        self._waiting: dict[TopicPartition, asyncio.Task[None]] = {}
        self._lag = Counter[str]()
        self._warned = -math.inf

    def add_to(self, status: Status) -> Status:
        status.lag_records.update(self._lag)
        status.partitions_awaiting_schema = len(self._waiting)
        return status

    async def run(self, topics: Topics, partitions: int) -> None:
        """Until it is cancelled or Kafka fails it. It can then be run again, with new clients."""
        group = consuming(
            self._connection,
            None,
            group_id=f"{self._connection.topic_prefix}.sources",
            value_deserializer=whole,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=512 * 1024,
            fetch_max_bytes=8 * 2**20,
            fetch_max_wait_ms=100,
            metadata_max_age_ms=30_000,
            session_timeout_ms=round(self._session_seconds * 1000),
            heartbeat_interval_ms=round(min(1, self._session_seconds / 4) * 1000),
            rebalance_timeout_ms=30_000,
        )
        async with producing(self._connection) as producer, group as self._consumer:
            self._outbox = Outbox(producer)
            self._consumer.subscribe(list(self._converters), listener=self)
            try:
                await self._relay(Sender(self._outbox, topics, partitions, self._metrics))
            finally:
                await self.on_partitions_revoked(set())

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._committed = {}

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """If this commit fails, the next owner repeats a little work."""
        reached, self._next, self._lag = self._next, {}, Counter()
        while self._waiting:
            self._waiting.popitem()[1].cancel()
        with suppress(errors.KafkaError, TimeoutError):
            await asyncio.wait_for(self._commit(reached), _HANDOVER_SECONDS)

    async def _relay(self, sender: Sender) -> None:
        due = 0.0
        while True:
            fetched, reached = await self._fetch(), self._next
            if fetched:
                fetch = Fetch(self._steps(fetched, reached, sender.outbox), sender)
                await self._deliver(next(iter(fetched)).topic, fetch)
                await fetch.done
            if time.monotonic() > due:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._take_stock(reached)
                due = time.monotonic() + _COMMIT_SECONDS

    async def _fetch(self) -> dict[TopicPartition, list[Any]]:
        """A partition with no offset, or with one that has expired, is read from its start."""
        consumer = self._consumer
        try:
            fetched: dict[TopicPartition, list[Any]] = await consumer.getmany(timeout_ms=100)
            return fetched
        except errors.NoOffsetForPartitionError as error:
            wanted = {error.args[0]: math.inf}
        except errors.OffsetOutOfRangeError as error:
            wanted = error.args[0]
        reached = self._next
        for at, first in (await consumer.beginning_offsets(list(wanted))).items():
            if reached is self._next:
                consumer.seek(at, first)
                reached[at] = first
                if (lost := first - wanted[at]) > 0:
                    log.error("%d offsets of %s expired before they were read", lost, at.topic)
                    self._metrics.expired_inputs += lost
        return {}

    async def _steps(
        self, fetched: dict[TopicPartition, list[Any]], reached: Offsets, outbox: Outbox
    ) -> AsyncIterator[tuple[TopicPartition, Step]]:
        """The caller adds each to the outbox before it asks for the next."""
        unsent = 0
        for at, batches in fetched.items():
            if reached is not self._next:
                return
            start = reached[at] if at in reached else await self._consumer.committed(at) or 0
            try:
                for step in self._converters[at.topic].steps(_records(batches, start)):
                    yield at, step
                    unsent += len(step.events) + 100 * len(step.refused)  # Those can be large.
                    if unsent >= _SEND_EVENTS:
                        unsent = 0
                        await outbox.send()  # It waits while Kafka is behind.
                    await asyncio.sleep(0)
                    if reached is not self._next:
                        return
                reached[at] = batches[-1].offset + 1
            except SchemaNeeded as needed:
                reached[at] = needed.offset
                self._consumer.seek(at, needed.offset)
                self._consumer.pause(at)
                self._waiting[at] = asyncio.create_task(self._await_schema(at, needed))
        await outbox.send()

    async def _await_schema(self, at: TopicPartition, needed: SchemaNeeded) -> None:
        """Only this partition waits, for as long as it takes."""
        while True:
            try:
                await needed.fetch()
                break
            except Unavailable as error:
                if time.monotonic() > self._warned + _PATIENCE_SECONDS:
                    self._warned = time.monotonic()
                    log.warning("%s waits: %s", at.topic, error)
            await asyncio.sleep(_REGISTRY_SECONDS)
        del self._waiting[at]
        self._consumer.resume(at)

    async def _take_stock(self, reached: Offsets) -> None:
        """Between two fetches, when all that was fetched has been sent."""
        consumer, lag = self._consumer, Counter(dict.fromkeys(self._converters, 0))
        ends = await consumer.end_offsets(list(self._waiting)) if self._waiting else {}
        for at in consumer.assignment() if reached is self._next else ():
            if (end := ends.get(at, consumer.highwater(at))) is not None:
                reached[at] = await consumer.position(at)  # That passes transaction markers too.
                lag[at.topic] += max(0, end - reached[at])
        self._lag = lag
        with suppress(errors.CommitFailedError, errors.IllegalStateError):  # A rebalance has begun.
            await self._commit(reached)

    async def _commit(self, reached: Offsets) -> None:
        offsets = {at: reached[at] for at in self._consumer.assignment() if at in reached}
        if offsets and offsets != self._committed:
            await self._outbox.flush()
            await self._consumer.commit(offsets)
            self._committed = offsets


def _records(batches: list[Any], start: int) -> Iterator[Record]:
    """Only one batch at a time is inflated."""
    for batch in batches:
        for record in batch.records() if isinstance(batch, Batch) else [batch]:
            if record.offset >= start:
                yield record
