"""Shares the worker's time between partitions, in turns short enough to keep it answering."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter

from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.runtime.inputs import Inputs, Queue

TURN_SECONDS = 0.002
_SEND_SECONDS = 0.05  # Under a backlog, outputs gather for this long.
_LOG_APPEND_TIME = 1

Handler = Callable[[list[Received], PartitionContext], Steps]


class Lane:
    """A partition's live inputs, or its imports, and the records that it is in the middle of."""

    def __init__(self, inputs: Inputs, context: PartitionContext) -> None:
        self.inputs, self.context = inputs, context
        self.pauses = 1  # While there are any, it begins no record.
        self.read_up_to = 0.0  # The arrival of the last record begun.
        self.done_early: set[tuple[str, int]] = set()  # Commands that came over HTTP too.
        self._steps: Steps | None = None

    @property
    def is_between_records(self) -> bool:
        return self._steps is None

    @property
    def has_work(self) -> bool:
        return self._steps is not None or (not self.pauses and bool(self.inputs.choose()))

    def work(self, handler: Handler, until: float, done: Callable[[list[Received]], None]) -> None:
        """Go on with the records that have been begun, and begin more while there is time."""
        while perf_counter() < until:
            if not self._steps:
                if self.pauses or not (queue := self.inputs.choose()):
                    return
                self._steps = self._handling(queue, handler, done)
            for _ in self._steps:
                if perf_counter() >= until:
                    return
            self._steps = None

    def _handling(
        self, queue: Queue, handler: Handler, done: Callable[[list[Received]], None]
    ) -> Steps:
        started, records = perf_counter(), self._receive(queue)
        last = records[-1]
        self.read_up_to = last.arrival
        if (last.topic, last.offset) in self.done_early:
            self.done_early.remove((last.topic, last.offset))
        else:
            last.behind = queue is self.inputs.commands and self.is_held_up
            yield from handler(records, self.context)
            each = (perf_counter() - started) / len(records)
            self.context.metrics.processing_seconds.observe(each, len(records))
            done(records)
        queue.next = last.offset + 1

    def _receive(self, queue: Queue) -> list[Received]:
        topic, records = queue.topic, []
        place = f"{topic}:{self.context.number}:"
        for record in self.inputs.pop_run(queue):
            offset, arrival = record.offset, record.timestamp / 1000
            by_broker = record.timestamp_type == _LOG_APPEND_TIME
            if not by_broker and not 0 < arrival < queue.fetched_at:
                arrival = round(queue.fetched_at, 3)  # Its producer left it out, or is ahead.
            records.append(
                Received(
                    topic, offset, record.key, record.value, arrival, f"{place}{offset}",
                    record.headers, by_broker,
                )
            )  # fmt: skip
        return records

    @property
    def is_held_up(self) -> bool:
        """Whether records wait behind a producer's open transaction."""
        return any(queue.highwater > queue.end for queue in self.inputs.queues)

    def offsets(self) -> dict[str, int]:
        """Where each topic would be taken up again. That passes any transaction markers."""
        return {
            queue.topic: queue.fetched if queue.is_empty and not self._steps else queue.next
            for queue in self.inputs.queues
        }


class Turn:
    """The records that fit into `TURN_SECONDS`. An agent gets these."""

    def __init__(
        self,
        lanes: deque[Lane],
        handled: Callable[[list[Received]], None],
        leave: Callable[[], Awaitable[None]],
    ) -> None:
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._lanes, self._handled, self._leave = lanes, handled, leave

    async def handle(self, handler: Handler) -> None:
        """Then send what they caused. A fault goes to whoever waits for `done`."""
        until = perf_counter() + TURN_SECONDS
        try:
            while self._lanes and perf_counter() < until and not self.done.done():
                lane = self._lanes.popleft()
                lane.work(handler, until, self._handled)
                if lane.has_work:
                    self._lanes.append(lane)
            if not self.done.done():
                await self._leave()
        except Exception as error:
            if not self.done.done():
                self.done.set_exception(error)
        if not self.done.done():
            self.done.set_result(None)


class Scheduler:
    """Gives the agents their turns. Imports get only the time that live inputs leave."""

    def __init__(
        self,
        deliver: Callable[[str, Turn], Awaitable[None]],
        outbox: Outbox,
        metrics: Metrics,
        throttle: Callable[[], None],
    ) -> None:
        self.live: list[Lane] = []
        self.imports: list[Lane] = []
        self._deliver, self._outbox, self._metrics = deliver, outbox, metrics
        self._throttle = throttle
        self._busy: tuple[deque[Lane], deque[Lane]] = deque(), deque()
        self._changed = asyncio.Event()
        self._arrivals: list[float] = []
        self._send_by, self._is_live = 0.0, True

    def wake(self) -> None:
        """To be called when a lane may have got work."""
        self._changed.set()

    def drop(self, lanes: list[Lane]) -> None:
        for held in (self.live, self.imports, *self._busy):
            for lane in [lane for lane in held if lane in lanes]:
                held.remove(lane)

    async def run(self) -> None:
        while True:
            if self._changed.is_set() or not any(self._busy):
                await self._changed.wait()
                self._changed.clear()
                for lanes, busy in zip((self.live, self.imports), self._busy, strict=True):
                    busy.extend([lane for lane in lanes if lane not in busy and lane.has_work])
            if lanes_due := next(filter(None, self._busy), None):
                self._is_live = lanes_due is self._busy[0]
                turn = Turn(lanes_due, self._handled, self._leave)
                await self._deliver(lanes_due[0].inputs.queues[0].topic, turn)
                await turn.done

    def _handled(self, records: list[Received]) -> None:
        if self._is_live:
            self._arrivals += [record.arrival for record in records]

    async def _leave(self) -> None:
        is_idle = not self._busy[0] and (self._is_live or not self._busy[1])
        if is_idle or perf_counter() > self._send_by:
            self._send_by = perf_counter() + _SEND_SECONDS
            self._throttle()
            arrivals, self._arrivals = self._arrivals, []
            await self._outbox.send(partial(self._delivered, arrivals))

    def _delivered(self, arrivals: list[float]) -> None:
        now = time.time()
        for arrival, count in Counter(arrivals).items():
            self._metrics.end_to_end_seconds.observe(max(0.0, now - arrival), count)
