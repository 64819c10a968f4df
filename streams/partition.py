"""One partition of every topic: its users, its place in the inputs, and its checkpoint."""

import logging
import math
import time
from collections import deque
from collections.abc import Collection

import msgspec
from aiokafka import ConsumerRecord

from nextpick.schemas.errors import NextpickError
from nextpick.streams.handlers.processor import PartitionContext, Processor
from nextpick.streams.runtime.changelog import Changelog, Position
from nextpick.streams.state.store import Store
from nextpick.streams.state.users import Users

log = logging.getLogger(__name__)

_SWEEP_USERS = 200
_QUIET_SECONDS = 3600  # Kafka closes a segment, and so compacts it, only on a write.
_DAY_MS = 86_400_000


class Partition:
    def __init__(
        self,
        number: int,
        changelog: Changelog,
        store: Store,
        position: Position,
        shared: PartitionContext,
        capacity: int,
    ) -> None:
        self.number = number
        self.store = store
        self.position = position
        self.users = Users(store, shared.config, capacity, shared.metrics)
        self.waiting: dict[str, deque[ConsumerRecord]] = {
            topic: deque() for topic in shared.layout.topics.inputs
        }
        self.saved_offsets: dict[str, int] = {}
        self.saved_at = time.monotonic()
        self._read_up_to = 0.0  # A Kafka timestamp.
        self._next_sweep = self._write_by = 0.0
        self._changelog = changelog
        self._shared = shared
        self._processor = Processor(number, self.users, position.forwarded, shared)

    def resume(self, topic: str, first: int, end: int, accept_new_inputs: bool) -> int:
        """Where to read an input from, given its first and its end offset."""
        position, layout = self.position, self._shared.layout
        offset = position.offsets.get(topic, 0)
        if position.topic_ids.get(topic, layout.ids[topic]) != layout.ids[topic] or offset > end:
            if not accept_new_inputs:
                raise NextpickError(
                    f"topic {topic} was recreated or cut short, so the stored offsets do not "
                    "apply: start once with --accept-new-inputs to read it from its start"
                )
            offset = first
            for source in range(layout.partitions):
                position.forwarded.pop(f"{topic}:{source}", None)
        if offset < first:
            self._shared.metrics.expired_inputs += first - offset
            log.error(
                "%d records of %s, partition %d, expired before they were read and are lost: "
                "raise the topic's retention, or add workers",
                *(first - offset, topic, self.number),
            )
        position.offsets[topic], position.topic_ids[topic] = max(offset, first), layout.ids[topic]
        return position.offsets[topic]

    def work(self, unfetched: Collection[str], until: float, arrivals: list[int]) -> bool:
        """Take records in the order they were published. True if stopped by the time, `until`.

        Stops too at an input with nothing waiting but more to fetch, which may be earlier.
        """
        offsets, observe = self.position.offsets, self._shared.metrics.processing.observe
        needed = [self.waiting[topic] for topic in unfetched]
        queues = [queue for queue in self.waiting.values() if queue]
        started = time.perf_counter()
        while queues and all(needed):
            if started > until:
                return True
            queue = queues[0] if len(queues) == 1 else min(queues, key=_next_timestamp)
            record = queue.popleft()
            if not queue:
                queues = [queue for queue in queues if queue]
            if record.timestamp <= 0:  # Kafka lets a producer leave it out.
                record.timestamp = round(time.time() * 1000)
            self._processor.handle(record)
            self._read_up_to = record.timestamp
            offsets[record.topic] = record.offset + 1
            arrivals.append(record.timestamp)
            now = time.perf_counter()
            observe(now - started)
            started = now
        if not (queues or needed):
            self._read_up_to = time.time() * 1000
        return False

    def expire(self, idle_days: float | None, retention_days: float) -> None:
        """Sweep a few users. A `forget` is remembered while earlier inputs can still exist."""
        if time.monotonic() < self._next_sweep:
            return
        # Time is as of the last input read, as a user's next event may be in the backlog.
        now = min(self._read_up_to, time.time() * 1000)
        idle_before = now - (idle_days or math.inf) * _DAY_MS
        if self.users.sweep(idle_before, now - retention_days * _DAY_MS, _SWEEP_USERS):
            self._next_sweep = time.monotonic() + min(600, (idle_days or 1) * 86_400 / 10)

    async def checkpoint(self) -> None:
        """docs/guarantees.md says what a failure at each step does."""
        started = time.monotonic()
        # 1. Freeze the changed users and the position together.
        changes, offsets = self.users.take_changes(), dict(self.position.offsets)
        if changes or offsets != self.saved_offsets or started > self._write_by:
            self.position.erasures += sum(value is None for value in changes.values())
            position = msgspec.json.encode(self.position)
            # 2. Deliver all that those records caused.
            await self._shared.outbox.flush()
            # 3. Commit both to the changelog, in one transaction.
            offset = await self._changelog.commit(changes, position)
            # 4. Copy them to RocksDB.
            self.store.write(changes, self.position.mark(offset))
            self.users.changes_stored()
            self.saved_offsets, self._write_by = offsets, started + _QUIET_SECONDS
            metrics = self._shared.metrics
            metrics.changelog_bytes += len(position)
            metrics.changelog_bytes += sum(len(k) + len(v or b"") for k, v in changes.items())
            metrics.checkpoints.observe(time.monotonic() - started)
        self.saved_at = started


def _next_timestamp(queue: deque[ConsumerRecord]) -> int:
    timestamp: int = queue[0].timestamp
    return timestamp
