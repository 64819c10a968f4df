"""Shares the worker's time between partitions, in turns short enough to keep it answering."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from time import perf_counter
from types import TracebackType

from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.runtime.inputs import Inputs, Queue

TURN_SECONDS = 0.002
_SEND_SECONDS = 0.05  # Under a backlog, outputs gather for this long.
_LOG_APPEND_TIME = 1


class Lane:
    """A partition's live inputs, or its imports, and the record that it is in the middle of."""

    def __init__(self, inputs: Inputs, context: PartitionContext) -> None:
        self.inputs, self.context = inputs, context
        self.pauses = 1  # While there are any, it begins no record.
        self.read_up_to = 0.0  # The arrival of the last record begun.
        self.done_early: set[tuple[str, int]] = set()  # Commands that came over HTTP too.
        self._steps: Steps | None = None
        self._current: tuple[Queue, int] | None = None

    @property
    def is_between_records(self) -> bool:
        return self._steps is None

    @property
    def has_work(self) -> bool:
        return self._steps is not None or (not self.pauses and bool(self.inputs.choose()))

    def take(self, until: float, arrivals: list[float]) -> Iterator[Received]:
        """The caller passes each record's handler to `run` before it asks for the next."""
        context, choose = self.context, self.inputs.choose
        observe, number = context.metrics.processing_seconds.observe, context.number
        self.go_on(until)
        started = perf_counter()
        while started < until and not (self._steps or self.pauses) and (queue := choose()):
            record, topic = queue.pop(), queue.topic
            offset, arrival = record.offset, record.timestamp / 1000
            by_broker = record.timestamp_type == _LOG_APPEND_TIME
            if not by_broker and not 0 < arrival < queue.fetched_at:
                arrival = round(queue.fetched_at, 3)  # Its producer left it out, or is ahead.
            self._current, self.read_up_to = (queue, offset), arrival
            if self.done_early and (topic, offset) in self.done_early:
                self.done_early.remove((topic, offset))
                self._finish()
                continue
            behind = queue is self.inputs.commands and self.is_held_up
            yield Received(
                topic, offset, record.key, record.value, arrival, f"{topic}:{number}:{offset}",
                record.headers, by_broker, behind,
            )  # fmt: skip
            if self._steps:
                self.go_on(until)
            arrivals.append(arrival)
            now = perf_counter()
            observe(now - started)
            started = now

    def run(self, steps: Steps) -> None:
        for _ in steps:
            self._steps = steps
            return
        self._finish()

    def go_on(self, until: float) -> None:
        """Work at the record that has been begun."""
        if self._steps:
            for _ in self._steps:
                if perf_counter() >= until:
                    return
            self._finish()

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

    def _finish(self) -> None:
        assert self._current
        queue, offset = self._current
        queue.next, self._steps = offset + 1, None


class Turn:
    """The records that fit into `TURN_SECONDS`, each with its partition. An agent gets these."""

    def __init__(self, lanes: deque[Lane], leave: Callable[[list[float]], Awaitable[None]]) -> None:
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._lanes = lanes
        self._leave = leave
        self._arrivals: list[float] = []
        self.run: Callable[[Steps], None]

    def __iter__(self) -> Iterator[tuple[Received, PartitionContext]]:
        until = perf_counter() + TURN_SECONDS
        while self._lanes and perf_counter() < until and not self.done.done():
            lane = self._lanes.popleft()
            self.run, context = lane.run, lane.context
            for record in lane.take(until, self._arrivals):
                yield record, context
            if lane.has_work:
                self._lanes.append(lane)

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        """A fault goes to whoever waits for `done`, and the agent lives on."""
        if error and not isinstance(error, Exception):
            return False
        if not (error or self.done.done()):
            try:
                await self._leave(self._arrivals)
            except Exception as failure:
                error = failure
        if error and not self.done.done():
            self.done.set_exception(error)
        elif not self.done.done():
            self.done.set_result(None)
        return True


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
                turn, self._is_live = Turn(lanes_due, self._leave), lanes_due is self._busy[0]
                await self._deliver(lanes_due[0].inputs.queues[0].topic, turn)
                await turn.done

    async def _leave(self, arrivals: list[float]) -> None:
        self._arrivals += arrivals if self._is_live else ()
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
