"""What the first records of a source would become. It joins no group, and writes nothing."""

import asyncio
from collections.abc import AsyncIterator, Iterable

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.kafka.connection import consuming
from nextpick.streams.sources.convert import Converter, Step
from nextpick.streams.sources.formats import Record, SchemaNeeded

_PATIENCE_SECONDS = 30


def check_topics(names: Iterable[str], cluster: Cluster) -> dict[str, int]:
    """The partition count of each. A consumer would create a mistyped one, or wait for it."""
    counts = {}
    for name in names:
        if name in (*cluster.topics, *cluster.topics.optional):
            raise NextpickError(f"{name} is one of nextpick's own topics, so it cannot be a source")
        try:
            counts[name] = cluster.partitions([name])
        except Unreachable:
            raise
        except NextpickError:
            raise NextpickError(
                f"the source topic {name} is missing or hidden: check its name, and that the "
                "ACLs allow Read on it"
            ) from None
    return counts


async def first_steps(
    cluster: Cluster, topic: str, partitions: int, converter: Converter, most: int
) -> AsyncIterator[tuple[int, Step]]:
    """Each step comes with its partition."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            found = await _oldest(cluster, topic, partitions, most)
    except (KafkaError, TimeoutError) as error:
        raise NextpickError(
            f"cannot read {topic} ({error!r}): check the broker and the ACLs"
        ) from None
    for partition, record in found:
        while True:
            try:
                for step in converter.steps([record]):
                    yield partition, step
                break
            except SchemaNeeded as needed:
                await needed.fetch()


async def _oldest(
    cluster: Cluster, topic: str, partitions: int, most: int
) -> list[tuple[int, Record]]:
    assigned = [TopicPartition(topic, number) for number in range(partitions)]
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    found: list[tuple[int, Record]] = []
    async with consuming(cluster.connection, assigned, fetch_max_wait_ms=50, **options) as consumer:
        ends = await consumer.end_offsets(assigned)
        while len(found) < most and any([await consumer.position(at) < ends[at] for at in ends]):
            fetched = await consumer.getmany(timeout_ms=100, max_records=most - len(found))
            found += [(at.partition, record) for at, some in fetched.items() for record in some]
    return found
