"""Each partition as one of its checkpoints left it, read from the changelog while workers run.

The changelog also holds outdated and erased values until Kafka compacts it. Replaying it into a
scratch store leaves only the current ones.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import msgspec
from aiokafka import TopicPartition

from nextpick.streams.archive.scratch import Record, records_under, scratch
from nextpick.streams.archive.transport import Reader, last_of_state
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.runtime.changelog import written_for
from nextpick.streams.state.layout import USER_KINDS, owner
from nextpick.streams.state.position import POSITION, Position
from nextpick.streams.state.store import Store

_USERS, _REST = b"1", b"2"
_SHORT_SECONDS = 1


class Copy:
    """`position` is None, and `format` 0, if no worker has served the partition."""

    def __init__(self, number: int, store: Store, position: bytes | None) -> None:
        self.number, self._store = number, store
        self.position = Position.decode(position) if position else None
        self.format: int = msgspec.json.decode(position)["format"] if position else 0

    def users(self) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
        """Each user's key and records, the head first."""
        for key, own in groupby(records_under(self._store, _USERS), lambda each: each[0][:16]):
            yield key, {stored[16:]: value for stored, value in own}

    def rest(self) -> Iterator[Record]:
        """What is the partition's own, but for its position."""
        return records_under(self._store, _REST)


class Copies:
    """Each is valid until the next is asked for.

    They wait up to `wait` seconds for workers to save the inputs that Kafka has at the start.
    `unsaved` counts the offsets of those that they did not.
    """

    def __init__(self, cluster: Cluster, wait: float, on_progress: Callable[[float], None]) -> None:
        self.layout, self.unsaved = cluster.inspect(), 0
        self._connection, self._wait, self._on_progress = cluster.connection, wait, on_progress
        last = asyncio.run(last_of_state(cluster))
        # It is not the topics' count if partitions were added to them.
        self.placed_by = written_for(last, self.layout) if last else self.layout.partitions

    def read(
        self, numbers: Iterable[int] | None = None, keep: Callable[[bytes], bool] | None = None
    ) -> Iterator[Copy]:
        """Of all partitions and all keys, unless told which."""
        numbers = list(range(self.layout.partitions) if numbers is None else numbers)
        self._inputs = asyncio.run(self._input_spans(numbers))
        self._deadline = time.monotonic() + self._wait
        for done, number in enumerate(numbers):

            def show(share: float, done: int = done) -> None:
                self._on_progress((done + share) / len(numbers))

            with scratch() as store:
                yield Copy(number, store, asyncio.run(self._replay(number, store, keep, show)))

    async def _input_spans(self, numbers: list[int]) -> dict[TopicPartition, range]:
        async with Reader.of(self._connection, []) as reader:
            topics = self.layout.inputs
            return await reader.spans([TopicPartition(t, n) for t in topics for n in numbers])

    async def _replay(
        self,
        number: int,
        store: Store,
        keep: Callable[[bytes], bool] | None,
        show: Callable[[float], None],
    ) -> bytes | None:
        """Kafka may meanwhile compact a value away, for a successor beyond the end that was
        asked for. So reading goes on to the new end, until that takes only a moment.
        """
        at, position, reached = TopicPartition(self.layout.topics.state, number), None, 0
        async with Reader.of(self._connection, [at]) as reader:
            while True:
                started, span = time.monotonic(), await reader.span(at)
                is_first = not reached
                async for records in reader.read(at, range(max(reached, span.start), span.stop)):
                    changes = {}
                    for record in records:
                        if (key := record.key) == POSITION:
                            position = record.value
                        elif key and (not keep or keep(key)):
                            place = _USERS + owner(key) if key[:1] in USER_KINDS else _REST
                            changes[place + key] = record.value
                    store.write(changes)
                    show(records[-1].offset / span.stop)
                reached, now = span.stop, time.monotonic()
                if (is_first and span) or now > started + _SHORT_SECONDS:
                    continue
                found = Position.decode(position) if position else None
                if not (unsaved := self._unsaved(number, found)) or now > self._deadline:
                    self.unsaved += unsaved
                    return position
                await asyncio.sleep(0.1)

    def _unsaved(self, number: int, position: Position | None) -> int:
        offsets = position.offsets if position else {}
        spans = {topic: self._inputs[TopicPartition(topic, number)] for topic in self.layout.inputs}
        return sum(
            max(span.stop - max(span.start, offsets.get(topic, 0)), 0)
            for topic, span in spans.items()
        )
