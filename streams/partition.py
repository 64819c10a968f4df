"""One partition of every topic: its users, its place in the inputs, and its checkpoint."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from operator import countOf

import msgspec

from nextpick.schemas.errors import NextpickError
from nextpick.streams.handlers.context import PartitionContext
from nextpick.streams.runtime.changelog import Changelog
from nextpick.streams.runtime.inputs import Inputs, Queue
from nextpick.streams.runtime.scheduler import TURN_SECONDS, Lane
from nextpick.streams.state.store import Store

log = logging.getLogger(__name__)

_SWEEP_USERS = 200
_QUIET_SECONDS = 3600  # Kafka closes a segment, and so compacts it, only on a write.
_DAY = 86_400

Spans = Mapping[str, tuple[int, int]]  # The first and the end offset of each topic.


class Partition:
    def __init__(
        self,
        context: PartitionContext,
        changelog: Changelog,
        store: Store,
        spans: Spans,
        accept_new_inputs: bool,
    ) -> None:
        self.context, self.store = context, store
        self.saved_offsets: dict[str, int] = {}
        self.saved_at = time.monotonic()
        self.is_paused = True  # It then begins no record.
        self._changelog = changelog
        self._turn = asyncio.Lock()
        self._is_unsaved = False  # Whether a checkpoint has taken changes, and not stored them.
        self._scrubbing: asyncio.Task[None] | None = None
        self._next_sweep = self._write_by = 0.0
        live = context.topics.inputs
        queues = {}
        for topic, (first, end) in spans.items():
            start = self.resume(topic, first, end, accept_new_inputs or topic not in live)
            queues[topic] = Queue(topic, start, end)
        self.live = Lane(Inputs([queues.pop(topic) for topic in live]), context)
        self.imports = [Lane(Inputs([queue]), context) for queue in queues.values()]
        self.lanes = [self.live, *self.imports]
        # The offsets that must be passed before a user's reply is up to date, or anyone's.
        self._promised: dict[str | None, dict[str, int]] = {None: {t: spans[t][1] for t in live}}

    @property
    def queues(self) -> list[Queue]:
        return [queue for lane in self.lanes for queue in lane.inputs.queues]

    def resume(self, topic: str, first: int, end: int, accept_new_inputs: bool) -> int:
        """Where to read an input from, given its first and its end offset."""
        context = self.context
        position, topic_id = context.position, context.layout.ids[topic]
        offset, known_id = position.offsets.get(topic, 0), position.topic_ids.get(topic)
        if (topic_id and known_id not in (topic_id, None, "", "None")) or offset > end:
            if not accept_new_inputs:
                raise NextpickError(
                    f"topic {topic} was recreated or cut short, so the stored offsets do not "
                    "apply: start once with --accept-new-inputs to read it from its start"
                )
            offset = first
            for source in range(context.layout.partitions):
                position.forwarded.pop(f"{topic}:{source}", None)
        if offset < first:
            context.metrics.expired_inputs += first - offset
            log.error(
                "%d records of %s, partition %d, expired before they were read and are lost: "
                "raise the topic's retention, or add workers",
                *(first - offset, topic, context.number),
            )
        position.offsets[topic], position.topic_ids[topic] = max(offset, first), topic_id
        return position.offsets[topic]

    def pause(self, is_paused: bool) -> None:
        for lane in self.lanes:
            lane.pauses += is_paused - self.is_paused
        self.is_paused = is_paused

    def promise(self, user: str, topic: str, offset: int) -> None:
        """Kafka has confirmed a record of this user to a client."""
        promised = self._promised.setdefault(user, {})
        promised[topic] = max(offset + 1, promised.get(topic, 0))

    def owes(self, user: str | None) -> bool:
        """Whether records that were promised for the user, or were there at the start, wait."""
        if not (promised := self._promised.get(user)):
            return False
        offsets = self.live.offsets()
        if all(offsets[topic] >= offset for topic, offset in promised.items()):
            del self._promised[user]
        return user in self._promised

    @property
    def is_behind(self) -> bool:
        """Whether inputs that Kafka has had for a while are still to be taken."""
        for queue in self.live.inputs.queues:
            if (
                queue.records or queue.batches
            ) and queue.first_timestamp() / 1000 < time.time() - 1:
                return True
        return self.live.is_held_up or self.owes(None)

    def expire(self, idle_days: float) -> None:
        """Sweep a few users."""
        if time.monotonic() < self._next_sweep:
            return
        # Time is as of the last input read, as a user's next event may be in the backlog.
        lane = self.live
        has_backlog = any(not queue.is_empty or queue.lacks_records for queue in lane.inputs.queues)
        now = min(lane.read_up_to, time.time()) if has_backlog else time.time()
        if self.context.users.sweep(now - idle_days * _DAY, _SWEEP_USERS):
            self._next_sweep = time.monotonic() + min(600, idle_days * _DAY / 10)

    async def scrub(self) -> None:
        """Clear what was erased out of RocksDB's files."""
        self._scrubbing = asyncio.create_task(self.store.scrub())
        await asyncio.wait([self._scrubbing])
        if not self._scrubbing.cancelled():
            self._scrubbing.result()

    async def close(self) -> None:
        """Stop all that uses the store."""
        self.pause(True)
        if self._scrubbing and self._scrubbing.cancel():
            await asyncio.wait([self._scrubbing])

    async def checkpoint(self, resumed: Callable[[], None], even_unchanged: bool) -> None:
        """docs/guarantees.md says what a failure at each step does."""
        async with self._turn:
            if self._is_unsaved:  # This one would store the offsets without that one's users.
                raise ConnectionAbortedError("the checkpoint before this one did not end")
            await self._prepare()
            resumed()
            context, started = self.context, time.monotonic()
            users, position = context.users, context.position
            # 1. Freeze the changed users and the position together.
            position.scrubs += users.has_erased
            changes = users.take_changes()
            offsets = {topic: at for lane in self.lanes for topic, at in lane.offsets().items()}
            is_due = even_unchanged or started > self._write_by
            if changes or offsets != self.saved_offsets or is_due:
                self._is_unsaved = True
                position.offsets |= offsets
                position.erasures += countOf(changes.values(), None)
                frozen = msgspec.json.encode(position)
                # 2. Deliver all that those records caused.
                await context.outbox.flush()
                # 3. Commit both to the changelog, in one transaction.
                offset, written = await self._changelog.commit(changes, frozen)
                # 4. Copy them to RocksDB.
                self.store.write(changes, position.mark(offset))
                users.changes_stored()
                self._is_unsaved = False
                self.saved_offsets, self._write_by = offsets, started + _QUIET_SECONDS
                context.metrics.changelog_bytes += written
                context.metrics.checkpoint_seconds.observe(time.monotonic() - started)
            self.saved_at = started
            for user in list(self._promised):
                self.owes(user)

    async def _prepare(self) -> None:
        """Finish the live record, and pack the changed users, while other partitions go on.

        Half an import can safely be taken again.
        """
        lane = self.live
        lane.pauses += 1
        try:
            while not lane.is_between_records:
                await asyncio.sleep(TURN_SECONDS)
            until = time.perf_counter() + TURN_SECONDS / 2
            for _ in self.context.users.saving():
                if time.perf_counter() > until:
                    await asyncio.sleep(0)
                    until = time.perf_counter() + TURN_SECONDS / 2
        finally:
            lane.pauses -= 1
