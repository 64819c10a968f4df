"""Asks Kafka where the inputs begin and end, over connections that no fetch keeps waiting."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition

from nextpick.streams.kafka.connection import consuming
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.runtime.scheduler import Lane


class _HasLane(Protocol):
    live: Lane


class Offsets:
    def __init__(self, client: AIOKafkaConsumer) -> None:
        self._client = client
        self._woken = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def connected(cls, connection: Connection) -> AsyncIterator["Offsets"]:
        async with consuming(connection, [], isolation_level="read_committed") as client:
            yield cls(client)

    async def spans(self, topics: Collection[str], partition: int) -> dict[str, tuple[int, int]]:
        """The first and the end offset of each topic."""
        inputs = [TopicPartition(topic, partition) for topic in topics]
        firsts = await self._client.beginning_offsets(inputs)
        ends = await self._client.end_offsets(inputs)
        return {at.topic: (firsts[at], ends[at]) for at in inputs}

    def wake(self) -> None:
        self._woken.set()

    async def clear_commands(
        self, partitions: Mapping[int, _HasLane], cleared: Callable[[], None]
    ) -> None:
        """Let fetched commands run, once it is known which events were confirmed before them.

        Two topics can have different leaders, so a command may be fetched before such an event.
        """
        while await self._woken.wait():
            self._woken.clear()
            waiting = [
                (number, inputs, inputs.queues[-1].fetched)
                for number, partition in partitions.items()
                if (inputs := partition.live.inputs).queues[-1].fetched > inputs.cleared
            ]
            queues = {
                TopicPartition(queue.topic, number): queue
                for number, inputs, _ in waiting
                for queue in inputs.queues[:-1]
            }
            if queues:
                for at, end in (await self._client.end_offsets(list(queues))).items():
                    queues[at].end = max(queues[at].end, end)
                for _, inputs, fetched in waiting:
                    inputs.cleared = fetched
                    inputs.review()
                cleared()
