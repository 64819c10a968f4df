"""A worker's partitions: each is recovered, served and checkpointed until a rebalance takes it.

All that an assignment holds in memory ends with it. After a fault a new one starts from the
changelog.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from aiokafka import TopicPartition

from nextpick.models.config import ModelConfig
from nextpick.schemas.normaliser import Normaliser
from nextpick.streams.app import App
from nextpick.streams.handlers.context import PartitionContext
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.kafka.connection import producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.monitoring.metrics import Metrics, Status
from nextpick.streams.partition import Partition
from nextpick.streams.runtime.changelog import Changelog, check_partition_count
from nextpick.streams.runtime.consumer import InputConsumer
from nextpick.streams.runtime.offsets import Offsets
from nextpick.streams.runtime.scheduler import Scheduler
from nextpick.streams.runtime.watchdog import Watchdog
from nextpick.streams.settings import WorkerSettings
from nextpick.streams.state.users import Users

log = logging.getLogger(__name__)

_CHECKPOINT_LIMIT_SECONDS = 45
_HANDOVER_SECONDS = 5  # For the last checkpoint. Without it the next owner repeats a little work.
_INSPECT_SECONDS = 20


class TopicsChanged(Exception):
    """The topics are no longer those that the assignment began with."""


class WorkerServices(NamedTuple):
    """What outlives an assignment."""

    cluster: Cluster
    app: App
    consumer: InputConsumer
    config: ModelConfig
    normaliser: Normaliser
    metrics: Metrics
    settings: WorkerSettings
    # Returns once other workers answer for these partitions, or will not soon.
    handed_over: Callable[[Collection[int]], Awaitable[None]]
    watchdog: Watchdog


class Assignment:
    """`partitions` are served. Those `leaving` only answer requests, until their new owners do."""

    def __init__(self, services: WorkerServices, wanted: set[int] | None) -> None:
        self.partitions: dict[int, Partition] = {}
        self.leaving: dict[int, Partition] = {}
        self._services = services
        self._wanted = wanted  # None during a rebalance.
        self._owning: dict[int, asyncio.Task[None]] = {}
        self._rebalanced = asyncio.Event()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_settled, self._is_reachable, self._is_ending = False, True, False

    async def run(self) -> None:
        """Runs until it is cancelled. Raises an exception group on a fault."""
        services, connection = self._services, self._services.cluster.connection
        async with AsyncExitStack() as stack:
            stack.callback(self._release)
            self.layout = layout = await asyncio.to_thread(services.cluster.inspect)
            await check_partition_count(connection, layout)
            self._topics = layout.inputs
            if services.consumer.subscribe(self._topics):
                self._wanted = None
            self._outbox = Outbox(await stack.enter_async_context(producing(connection)))
            self._offsets = await stack.enter_async_context(Offsets.connected(connection))
            self._scheduler = Scheduler(
                services.app.conductor.deliver,
                self._outbox,
                services.metrics,
                services.consumer.throttle,
            )
            async with asyncio.TaskGroup() as self._tasks:
                chores = self._raise_failure, self._watch, self._scrub, self._report
                for chore in (self._scheduler.run, *chores):
                    self._tasks.create_task(chore())
                self._tasks.create_task(
                    self._offsets.clear_commands(self.partitions, self._scheduler.wake)
                )
                while True:
                    self._rebalanced.clear()
                    settling = self._tasks.create_task(self._settle())
                    await self._rebalanced.wait()
                    settling.cancel()
                    await asyncio.wait([settling])

    def assign(self, wanted: set[int]) -> None:
        self._wanted = wanted
        self._rebalanced.set()

    async def revoke(self) -> None:
        """Stop taking records, and checkpoint for whoever goes on. The users stay in memory."""
        self._wanted, self._is_settled = None, False
        self._rebalanced.set()
        for partition in self.partitions.values():
            partition.pause(True)
        if self.partitions and not self._failure.done():
            saving = [self._checkpoint_task(each) for each in self.partitions.values()]
            await asyncio.wait(saving, timeout=_HANDOVER_SECONDS)
            await self._services.consumer.report(self._saved_offsets())

    async def give_up(self) -> None:
        """After `revoke`: return once the partitions have been handed over. Their files stay."""
        self._is_ending = True
        self.leaving |= self.partitions
        self.partitions.clear()
        if handing_over := [self._owning[number] for number in self.leaving]:
            await asyncio.wait(handing_over)

    def fail(self, error: Exception) -> None:
        """End without a checkpoint: memory may hold half a record."""
        for partition in self.partitions.values():
            partition.pause(True)
        self.partitions.clear()
        if not self._failure.done():
            self._failure.set_exception(error)

    def fetched(self) -> None:
        if self.partitions:
            for partition in self.partitions.values():
                partition.live.inputs.review()
            self._offsets.wake()
            self._scheduler.wake()

    def status(self) -> Status:
        partitions, now = self.partitions.values(), time.monotonic()
        lag = Counter(dict.fromkeys(self._services.cluster.topics.inputs, 0))
        for lane in (lane for partition in partitions for lane in partition.lanes):
            for queue, offset in zip(lane.inputs.queues, lane.offsets().values(), strict=True):
                lag[queue.topic] += max(0, queue.highwater - offset)
        return Status(
            ready=self._is_settled and self._is_reachable and not self._failure.done(),
            partitions=len(partitions),
            lag_records=lag,
            cached_users=sum(len(each.context.users.cached) for each in partitions),
            checkpoint_age_seconds=now - min((each.saved_at for each in partitions), default=now),
        )

    async def _settle(self) -> None:
        """Bring the partitions in line with the last rebalance."""
        if (wanted := self._wanted) is None or self._is_ending:
            return
        started, services = time.monotonic(), self._services
        if max(wanted, default=0) >= self.layout.partitions:
            raise TopicsChanged
        for number in self.partitions.keys() - wanted:
            self.leaving[number] = self.partitions.pop(number)
            self._scheduler.drop(self.leaving[number].lanes)
        # Those that came back while leaving, or went while recovering.
        stale = [task for n, task in self._owning.items() if (n in self.leaving) == (n in wanted)]
        for task in stale:
            task.cancel()
        if stale:
            await asyncio.wait(stale)
        services.app.users.keep_only({*wanted, *self.leaving})
        kept = list(self.partitions.values())
        for number in wanted - self._owning.keys():
            self._owning[number] = self._tasks.create_task(self._own(number))
        if kept:  # A write proves that nobody else has had them meanwhile.
            await asyncio.wait([self._checkpoint_task(each, True) for each in kept])
        capacity = max(1, services.settings.cache_users // max(1, len(wanted)))
        serving: set[int] = set()
        while True:
            for number in (self.partitions.keys() & wanted) - serving:
                partition = self.partitions[number]
                partition.context.users.capacity = capacity
                partition.pause(False)
                services.consumer.read(number, partition.queues)
                serving.add(number)
                self.fetched()
            if serving == wanted:
                break
            await asyncio.sleep(0.01)
        services.metrics.recovery_seconds.observe(time.monotonic() - started)
        log.info("serving partitions %s", sorted(wanted))
        self._is_settled = True

    async def _own(self, number: int) -> None:
        services, settings = self._services, self._services.settings
        table, connection = services.app.users, services.cluster.connection
        partition = None
        try:
            async with Changelog.fenced(connection, self.layout, number) as changelog:
                open_store = partial(table.open_partition, number)
                store, position = await changelog.restore(open_store, services.watchdog.progressed)
                users = Users(store, services.config, 1, services.metrics)
                context = PartitionContext(
                    number, users, position, self.layout, services.config, services.normaliser,
                    self._outbox, services.metrics,
                )  # fmt: skip
                spans = await self._offsets.spans(self._topics, number)
                partition = Partition(context, changelog, store, spans, settings.accept_new_inputs)
                self.partitions[number] = partition
                self._scheduler.live.append(partition.live)
                self._scheduler.imports += partition.imports
                await self._save(partition)
            await services.handed_over([number])
        finally:
            self.partitions.pop(number, None)
            has_left = self.leaving.pop(number, None) and number not in (self._wanted or ())
            if partition:
                self._scheduler.drop(partition.lanes)
                await partition.close()
            try:
                if self._failure.done():
                    await table.turn()
            finally:
                del self._owning[number]
                table.close_partition(number)
                if has_left and not self._is_ending:
                    table.delete_partition(number)

    async def _save(self, partition: Partition) -> None:
        """Checkpoint while the partition is served."""
        settings, number = self._services.settings, partition.context.number
        # Partitions take turns, so that no single pause is long.
        due = time.monotonic() + settings.checkpoint_seconds * number / self.layout.partitions
        while number in self.partitions:
            if time.monotonic() >= due and not partition.is_paused:
                if settings.expire_idle_days:
                    partition.expire(settings.expire_idle_days)
                await self._checkpoint(partition)
                due = time.monotonic() + settings.checkpoint_seconds
            await asyncio.sleep(min(max(due - time.monotonic(), 0.05), 0.25))

    def _checkpoint_task(
        self, partition: Partition, even_unchanged: bool = False
    ) -> asyncio.Task[None]:
        return self._tasks.create_task(self._checkpoint(partition, even_unchanged))

    async def _checkpoint(self, partition: Partition, even_unchanged: bool = False) -> None:
        if self._failure.done():
            await self._failure
        async with asyncio.timeout(_CHECKPOINT_LIMIT_SECONDS):
            await partition.checkpoint(self._scheduler.wake, even_unchanged)

    def _release(self) -> None:
        self._is_settled = False
        self.partitions.clear()
        self.leaving.clear()
        self._services.consumer.stop_reading()

    async def _report(self) -> None:
        reported: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(self._services.settings.checkpoint_seconds)
            offsets = self._saved_offsets()
            is_news = self._is_settled and offsets != reported
            if is_news and await self._services.consumer.report(offsets):
                reported = offsets

    def _saved_offsets(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(topic, number): offset
            for number, partition in self.partitions.items()
            for topic, offset in partition.saved_offsets.items()
        }

    async def _watch(self) -> None:
        """Notice topics that change under the assignment."""
        services, due = self._services, time.monotonic() + _INSPECT_SECONDS
        while services.consumer.partition_counts() <= {self.layout.partitions}:
            await asyncio.sleep(0.5)
            if time.monotonic() >= due:
                try:
                    if await asyncio.to_thread(services.cluster.inspect) != self.layout:
                        break
                    self._is_reachable = True
                except Unreachable as error:
                    log.warning("%s", error)
                    self._is_reachable = False
                due = time.monotonic() + _INSPECT_SECONDS * self._is_reachable
        raise TopicsChanged

    async def _raise_failure(self) -> None:
        """Cancelling this cancels `_failure`, so that is done whenever the assignment ends."""
        await self._failure

    async def _scrub(self) -> None:
        """Clear what was erased out of RocksDB's files, in at most a hundredth of the time."""
        while True:
            started = time.monotonic()
            for number in list(self.partitions):
                if (partition := self.partitions.get(number)) and partition.store.holds_erased:
                    await partition.scrub()
            await asyncio.sleep(1 + 100 * (time.monotonic() - started))
