"""Publishing and subscribing, for the client commands."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache, partial

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event
from nextpick.schemas.normaliser import user_id
from nextpick.schemas.records import Command, Prediction
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.connection import consuming, producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.topics import partition_of

_CHUNK = 2_000
_PATIENCE_SECONDS = 30

_encode = msgspec.json.Encoder().encode


async def publish(
    cluster: Cluster,
    partitions: int,
    events: Iterable[Event],
    on_sent: Callable[[int], Awaitable[None]],
    speed: float | None = None,
) -> None:
    """`on_sent` gets the count that Kafka has confirmed. `speed` is log seconds a real second."""
    topics, home = cluster.topics, cache(partial(partition_of, partitions=partitions))
    count = confirmed = 0
    with kafka_errors():
        async with producing(cluster.connection) as producer:
            outbox = Outbox(producer)

            async def flush() -> None:
                nonlocal confirmed
                await asyncio.wait_for(outbox.flush(), _PATIENCE_SECONDS)
                confirmed = count
                await on_sent(count)

            start, first = time.monotonic(), None
            for event in events:
                if speed:
                    first = first or event.time
                    due = start + (event.time - first) / speed
                    if due > time.monotonic():
                        await flush()
                        await asyncio.sleep(due - time.monotonic())
                topic = topics.usage if event.direction is None else topics.calls
                outbox.add(topic, home(event.user), event.user.encode(), _encode(event.record()))
                count += 1
                if count - confirmed >= _CHUNK:
                    await flush()
            await flush()


async def ask(
    cluster: Cluster, partitions: int, command: Command, seconds: float
) -> Prediction | None:
    """Send a command that has an id, and wait for its reply."""
    user = str(command.user)
    home = partition_of(user_id(user), partitions)
    async with following(cluster, cluster.topics.predictions, [home]) as batches:
        async with producing(cluster.connection) as producer:
            sending = producer.send_and_wait(
                cluster.topics.commands, _encode(command), user.encode(), home
            )
            await asyncio.wait_for(sending, _PATIENCE_SECONDS)
        deadline = time.monotonic() + seconds
        async for values in batches:
            for value in values:
                if str(command.id).encode() in value:
                    return msgspec.json.decode(value, type=Prediction)
            if time.monotonic() > deadline:
                break
    return None


@asynccontextmanager
async def following(
    cluster: Cluster, topic: str, partitions: Iterable[int], from_start: bool = False
) -> AsyncIterator[AsyncIterator[list[bytes]]]:
    """The values that arrive from now on, in a batch, maybe empty, several times a second."""
    assigned = [TopicPartition(topic, number) for number in partitions]
    options = {
        "auto_offset_reset": "earliest" if from_start else "latest",
        "fetch_max_wait_ms": 100,
    }

    async def batches() -> AsyncIterator[list[bytes]]:
        heard = time.monotonic()
        while True:
            fetched = await consumer.getmany(timeout_ms=100)
            yield [
                record.value for records in fetched.values() for record in records if record.value
            ]
            if fetched:
                heard = time.monotonic()
            elif time.monotonic() - heard > _PATIENCE_SECONDS:
                await consumer.end_offsets(assigned)  # Raises if the silence is Kafka's.
                heard = time.monotonic()

    with kafka_errors():
        async with consuming(cluster.connection, assigned, **options) as consumer:
            for at in assigned:
                await asyncio.wait_for(consumer.position(at), _PATIENCE_SECONDS)
            yield batches()


@contextmanager
def kafka_errors() -> Iterator[None]:
    try:
        yield
    except (KafkaError, TimeoutError) as error:
        raise NextpickError(
            f"Kafka refused or stopped answering ({error!r}): check the broker and the ACLs, "
            "then try again; repeated events are not learned twice"
        ) from None
