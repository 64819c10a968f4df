"""Sends records in whole batches, and knows when Kafka has them all."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from aiokafka import AIOKafkaProducer

Headers = Sequence[tuple[str, bytes]]


class Outbox:
    """`add` never waits, so a record is queued in the same step as the change it reports.

    One failed batch fails every later `send` and `flush`.
    """

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.producer = producer
        self._open: dict[tuple[str, int], Any] = {}
        self._queued: deque[tuple[tuple[str, int], Any]] = deque()
        self._in_flight: set[asyncio.Future[Any]] = set()
        self._turn = asyncio.Lock()
        self._error: BaseException | None = None
        self.last_offset = -1  # Of the record that Kafka confirmed last.

    def add(
        self,
        topic: str,
        partition: int,
        key: bytes | None,
        value: bytes | None,
        timestamp: int | None = None,
        headers: Headers = (),
    ) -> None:
        self.add_all(topic, partition, [(key, value)], headers, timestamp)

    def add_all(
        self,
        topic: str,
        partition: int,
        records: Iterable[tuple[bytes | None, bytes | None]],
        headers: Headers = (),
        timestamp: int | None = None,
    ) -> None:
        """Each is a key and a value."""
        target, listed = (topic, partition), [*headers]
        batch = self._open.get(target)
        for key, value in records:
            # Straight to aiokafka's compiled builder, as its wrapper takes as long again.
            while not (
                batch
                and batch._builder.append(batch._relative_offset, timestamp, key, value, listed)
            ):
                batch = self._open[target] = self.producer.create_batch()
                self._queued.append((target, batch))
            batch._relative_offset += 1

    async def send(self, then: Callable[[], None] | None = None) -> None:
        """Hand over all that was added. Waits while Kafka is behind, which slows the caller.

        `then` is called once Kafka has confirmed these records.
        """
        delivery = None
        async with self._turn:
            while self._queued and not self._error:
                (topic, partition), batch = self._queued[0]
                batch.close()
                if self._open.get((topic, partition)) is batch:
                    del self._open[topic, partition]
                delivery = await self.producer.send_batch(batch, topic, partition=partition)
                self._queued.popleft()
                self._in_flight.add(delivery)
                delivery.add_done_callback(partial(self._delivered, batch.record_count()))
        if self._error:
            raise self._error
        if then and delivery:
            delivery.add_done_callback(lambda _: then())
        elif then:
            then()

    async def flush(self) -> None:
        """Return once Kafka has every record that was added before this call."""
        await self.send()
        if self._in_flight:
            await asyncio.wait(self._in_flight)
        if self._error:
            raise self._error

    def _delivered(self, count: int, delivery: asyncio.Future[Any]) -> None:
        self._in_flight.discard(delivery)
        if error := delivery.exception():
            self._error = self._error or error
        else:
            self.last_offset = delivery.result().offset + count - 1
