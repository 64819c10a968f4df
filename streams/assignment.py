"""One spell of owning some partitions: recover them, serve them, checkpoint them, let them go.

All that a shift holds in memory ends with it. After any fault a new one starts from the changelog.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from aiokafka import TopicPartition

from nextpick.models.config import ModelConfig
from nextpick.schemas.normaliser import Normaliser
from nextpick.streams.app import Engine
from nextpick.streams.handlers.processor import PartitionContext
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.kafka.connection import producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.monitoring.exposition import Status
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.partition import Partition
from nextpick.streams.runtime.changelog import Changelog, check_partition_count
from nextpick.streams.runtime.consumer import Fetch, InputConsumer
from nextpick.streams.settings import WorkerSettings

log = logging.getLogger(__name__)

_SLICE_SECONDS = 0.005  # Work between turns of the event loop.
_WAITING_RECORDS = 2_000  # An input with this many waiting is paused.
_CHECKPOINT_LIMIT_SECONDS = 45
_INSPECT_SECONDS = 20


class TopicsChanged(Exception):
    """The topics are no longer those that the shift began with."""


class WorkerServices(NamedTuple):
    """What outlives a shift."""

    cluster: Cluster
    engine: Engine[Any]
    intake: InputConsumer
    config: ModelConfig
    normaliser: Normaliser
    metrics: Metrics
    operation: WorkerSettings
    retention_days: float


class Assignment:
    def __init__(self, plant: WorkerServices, partitions: Collection[int]) -> None:
        self._plant = plant
        self._partitions = sorted(partitions)
        self._shards: dict[int, Partition] = {}
        self._ending = asyncio.Event()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._reachable = True
        self.serving = False

    async def run(self) -> None:
        """Returns after `end` and a last checkpoint. Raises an exception group on a fault."""
        plant, started = self._plant, time.monotonic()
        async with AsyncExitStack() as stack:
            stack.callback(self._release)
            await self._recover(stack)
            plant.metrics.recoveries.observe(time.monotonic() - started)
            log.info("serving partitions %s", self._partitions)
            self.serving = True
            async with asyncio.TaskGroup() as tasks:
                chores = [tasks.create_task(chore) for chore in (self._watch(), self._scrub())]
                tasks.create_task(self._report())
                for shard in self._shards.values():
                    tasks.create_task(self._save(shard))
                await self._ending.wait()
                for chore in chores:
                    chore.cancel()
            await plant.intake.report(self._saved_offsets())

    def end(self) -> None:
        self.serving = False
        self._ending.set()

    def fail(self, error: Exception) -> None:
        """End without a checkpoint: memory may hold half a record."""
        self.serving = False
        if not self._failure.done():
            self._failure.set_exception(error)

    async def process(self, fetch: Fetch) -> None:
        if not self.serving:
            return
        for at, records in fetch.records.items():
            self._shards[at.partition].waiting[at.topic].extend(records)
        busy = deque(self._shards.values())
        while busy and self.serving:
            arrivals: list[int] = []
            until = time.perf_counter() + _SLICE_SECONDS
            while busy:
                shard = busy.popleft()
                unfetched = [t for t in shard.waiting if (t, shard.number) in fetch.unfetched]
                if shard.work(unfetched, until, arrivals):
                    busy.append(shard)
                    break
            await self._outbox.send(partial(self._delivered, arrivals))
            if busy:
                await asyncio.sleep(0)
        if self.serving:
            self._throttle()

    def status(self) -> Status:
        shards = self._shards.values()
        lag = dict.fromkeys(self._plant.cluster.topics.inputs, 0)
        for at, count in self._plant.intake.backlog.items():
            lag[at.topic] += count
        for shard in shards:
            for topic, queue in shard.waiting.items():
                lag[topic] += len(queue)
        return Status(
            ready=self.serving and self._reachable,
            partitions=len(shards),
            cached_users=sum(len(shard.users.cached) for shard in shards),
            checkpoint_age=max((time.monotonic() - s.saved_at for s in shards), default=0.0),
            lag=lag,
        )

    async def _recover(self, stack: AsyncExitStack) -> None:
        plant, connection = self._plant, self._plant.cluster.connection
        self._layout = layout = await asyncio.to_thread(plant.cluster.inspect)
        await check_partition_count(connection, layout)
        plant.engine.keep_only(self._partitions)
        self._outbox = Outbox(await stack.enter_async_context(producing(connection)))
        shared = PartitionContext(
            layout, plant.config, plant.normaliser, self._outbox, plant.metrics
        )
        capacity = max(1, plant.operation.cache_users // max(1, len(self._partitions)))

        async def take(number: int) -> None:
            changelog = await stack.enter_async_context(
                Changelog.fenced(connection, layout, number)
            )
            store, position = await changelog.restore(partial(plant.engine.store, number))
            self._shards[number] = Partition(number, changelog, store, position, shared, capacity)

        async with asyncio.TaskGroup() as tasks:
            for number in self._partitions:
                tasks.create_task(take(number))
        offsets = {}
        for at, span in (await plant.intake.spans(self._partitions)).items():
            shard = self._shards[at.partition]
            offsets[at] = shard.resume(at.topic, *span, plant.operation.accept_new_inputs)
        plant.intake.read_from(offsets)

    def _release(self) -> None:
        self.serving = False
        self._shards.clear()
        self._plant.intake.read_from({})
        for number in self._partitions:
            self._plant.engine.close(number)

    def _throttle(self) -> None:
        self._plant.intake.hold(
            {
                TopicPartition(topic, number)
                for number, shard in self._shards.items()
                for topic, queue in shard.waiting.items()
                if len(queue) >= _WAITING_RECORDS
            }
        )

    def _delivered(self, arrivals: list[int]) -> None:
        now, observe = time.time(), self._plant.metrics.end_to_end.observe
        for arrival in arrivals:
            observe(max(0.0, now - arrival / 1000))

    async def _pause(self, seconds: float) -> bool:
        """False as soon as the shift is ending."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ending.wait()
        return not self._ending.is_set()

    async def _save(self, shard: Partition) -> None:
        operation = self._plant.operation
        # Partitions take turns, so that no single pause is long.
        turn = self._partitions.index(shard.number) / len(self._partitions)
        going_on = await self._pause(operation.checkpoint_seconds * turn)
        while True:
            if self._failure.done():
                await self._failure
            shard.expire(operation.expire_idle_days, self._plant.retention_days)
            async with asyncio.timeout(_CHECKPOINT_LIMIT_SECONDS):
                await shard.checkpoint()
            if not going_on:
                return
            going_on = await self._pause(operation.checkpoint_seconds)

    async def _report(self) -> None:
        reported: dict[TopicPartition, int] = {}
        while await self._pause(self._plant.operation.checkpoint_seconds):
            offsets = self._saved_offsets()
            if offsets != reported and await self._plant.intake.report(offsets):
                reported = offsets

    def _saved_offsets(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(topic, number): offset
            for number, shard in self._shards.items()
            for topic, offset in shard.saved_offsets.items()
        }

    async def _watch(self) -> None:
        """Raise the shift's failure, and notice topics that change under it."""
        while not (await asyncio.wait([self._failure], timeout=_INSPECT_SECONDS))[0]:
            try:
                if await asyncio.to_thread(self._plant.cluster.inspect) != self._layout:
                    raise TopicsChanged
                self._reachable = True
            except Unreachable as error:
                log.warning("%s", error)
                self._reachable = False
        await self._failure

    async def _scrub(self) -> None:
        """Clear erased users out of RocksDB's files, in at most a hundredth of the time."""
        while True:
            started = time.monotonic()
            for shard in self._shards.values():
                if shard.store.holds_erased:
                    await shard.store.scrub()
            await asyncio.sleep(1 + 100 * (time.monotonic() - started))
