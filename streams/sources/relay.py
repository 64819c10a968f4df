"""Reads the sources in a consumer group of their own, and sends their events to the input topics.

Offsets are committed only once Kafka has all that their records became. After a fault some are
sent again, and the user's journal drops them as repeats.
"""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from nextpick.schemas.events import Event
from nextpick.streams.kafka.batches import whole
from nextpick.streams.kafka.connection import consuming, producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.monitoring.metrics import Metrics, Status
from nextpick.streams.sources.backlog import Backlog, next_round
from nextpick.streams.sources.convert import Converter, Step
from nextpick.streams.sources.formats import Record, SchemaNeeded, Unavailable
from nextpick.streams.sources.sender import Sender

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 1
_PATIENCE_SECONDS = 30
_HANDOVER_SECONDS = 5
_REGISTRY_SECONDS = 2  # Between two tries.
_STEP_EVENTS = 256

Backlogs = dict[TopicPartition, Backlog]


class Round:
    """A few thousand records of one topic, in short steps. The agent gets these."""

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
    """`deliver` hands a round to the agent."""

    def __init__(
        self,
        connection: Connection,
        converters: dict[str, Converter],
        metrics: Metrics,
        session_seconds: float,
        deliver: Callable[[str, Round], Awaitable[None]],
    ) -> None:
        self._connection, self._converters, self._metrics = connection, converters, metrics
        self._session_seconds, self._deliver = session_seconds, deliver
        self._consumer: AIOKafkaConsumer
        self._outbox: Outbox
        self._backlogs: Backlogs = {}  # A rebalance replaces the dict, which ends older work.
        self._committed: dict[TopicPartition, int] = {}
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
        backlogs, self._backlogs, self._lag = self._backlogs, {}, Counter()
        while self._waiting:
            self._waiting.popitem()[1].cancel()
        with suppress(errors.KafkaError, TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                await self._commit(backlogs)

    async def _relay(self, sender: Sender) -> None:
        due, is_busy = 0.0, False
        while True:
            backlogs, is_busy = await self._fetch(0 if is_busy else 100), False
            for topic in self._converters:
                taken = next_round({at: b for at, b in backlogs.items() if at.topic == topic})
                if taken:
                    work, is_busy = Round(self._steps(taken, backlogs, sender.outbox), sender), True
                    await self._deliver(topic, work)
                    await work.done
            if time.monotonic() > due:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._take_stock(backlogs)
                due = time.monotonic() + _COMMIT_SECONDS

    async def _fetch(self, milliseconds: int) -> Backlogs:
        """Add to the backlogs. After a rebalance, they start at the committed offsets."""
        consumer, fetched, lost = self._consumer, {}, {}
        try:
            fetched = await consumer.getmany(timeout_ms=milliseconds)
        except errors.NoOffsetForPartitionError as error:
            lost = {error.args[0]: math.inf}
        except errors.OffsetOutOfRangeError as error:
            lost = error.args[0]
        backlogs = self._backlogs
        for at in backlogs.keys() - consumer.assignment():
            del backlogs[at]
        for at in consumer.assignment():
            backlog = backlogs.get(at) or backlogs.setdefault(at, Backlog())
            backlog.batches.extend(fetched.get(at, ()))
            if (end := consumer.last_stable_offset(at)) is not None:
                position = await consumer.position(at)  # It is known, so this does not wait.
                backlog.has_more = position < end
                if backlog.is_empty and backlog.next is not None:
                    backlog.next = position  # That passes transaction markers too.
            (consumer.pause if backlog.is_full else consumer.resume)(at)
        for at in fetched:
            if backlogs[at].next is None and backlogs is self._backlogs:
                backlogs[at].next = await consumer.committed(at) or 0  # It may be inside a batch.
        if lost:
            await self._start_over(lost, backlogs)
        return backlogs if backlogs is self._backlogs else {}

    async def _start_over(self, wanted: dict[TopicPartition, Any], backlogs: Backlogs) -> None:
        """A partition with no offset, or with one that has expired, is read from its start."""
        for at, first in (await self._consumer.beginning_offsets(list(wanted))).items():
            count, is_empty = first - wanted[at], at in backlogs and backlogs[at].is_empty
            # A topic that was made again has lower offsets, so its old records must go first.
            if backlogs is self._backlogs and (is_empty or count > 0):
                self._consumer.seek(at, first)
                if count > 0:
                    log.error("%d offsets of %s expired before they were read", count, at.topic)
                    self._metrics.expired_inputs += count
                if is_empty:
                    backlogs[at].next = first

    async def _steps(
        self, taken: dict[TopicPartition, list[Record]], backlogs: Backlogs, outbox: Outbox
    ) -> AsyncIterator[tuple[TopicPartition, Step]]:
        """The caller adds each to the outbox before it asks for the next. Events come last."""
        events: list[tuple[float, Event]] = []
        ends = {}
        for at, records in taken.items():
            ends[at] = records[-1].offset + 1
            try:
                for step in self._converters[at.topic].steps(records):
                    events += step.events
                    yield at, step._replace(events=[])
                    await asyncio.sleep(0)
                    if backlogs is not self._backlogs:
                        return
            except SchemaNeeded as needed:
                ends[at], backlogs[at].awaits_schema = needed.offset, True
                self._waiting[at] = asyncio.create_task(self._await_schema(at, needed))
        events.sort(key=lambda pair: pair[1].time)
        for start in range(0, len(events), _STEP_EVENTS):
            yield at, Step(events[start : start + _STEP_EVENTS], [], 0)
            await asyncio.sleep(0)
        for at, end in ends.items():
            backlogs[at].done(end)
        await outbox.send()  # It waits while Kafka is behind.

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
        self._backlogs[at].awaits_schema = False

    async def _take_stock(self, backlogs: Backlogs) -> None:
        consumer, lag = self._consumer, Counter(dict.fromkeys(self._converters, 0))
        ends = await consumer.end_offsets(list(self._waiting)) if self._waiting else {}
        for at, backlog in backlogs.items() if backlogs is self._backlogs else ():
            if backlog.next is not None:
                lag[at.topic] += max(0, ends.get(at, consumer.highwater(at) or 0) - backlog.next)
        self._lag = lag
        with suppress(errors.CommitFailedError, errors.IllegalStateError):  # A rebalance has begun.
            await self._commit(backlogs)

    async def _commit(self, backlogs: Backlogs) -> None:
        offsets = {at: each.next for at, each in backlogs.items() if each.next is not None}
        if offsets and offsets != self._committed:
            await self._outbox.flush()
            await self._consumer.commit(offsets)
            self._committed = offsets
