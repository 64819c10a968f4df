"""Creates the topics and checks them. Every call blocks, for a bounded time."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.kafka.topics import Layout, Topics

MESSAGE_BYTES = 1_000_000
_DEFAULT_PARTITIONS = 12
_DAY_MS = 86_400_000


class Unreachable(NextpickError):
    """Kafka did not answer. It may later."""


class Cluster:
    """Raises `NextpickError` with the cause if Kafka cannot be reached or refuses the login."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.topics = Topics.under(connection.topic_prefix)
        self._fixed = asyncio.run(_in_memory_layout(connection, self.topics))

    def prepare(self, new: NewTopics) -> Layout:
        """Create the topics that are missing, and refuse ones that would give wrong results."""
        if self._fixed:
            return self._fixed
        with self._admin() as admin:
            found = _describe(admin, self.topics)
            counts = [len(topic["partitions"]) for topic in found.values()]
            wanted = new.partitions or next(iter(counts), _DEFAULT_PARTITIONS)
            if any(count != wanted for count in counts):
                raise _unequal(found, new.partitions)
            _create(admin, self.topics, [t for t in self.topics if t not in found], wanted, new)
            layout = _layout(admin, self.topics)
            _check_configs(admin, self.topics)
            return layout

    def partitions(self, names: Collection[str], new: NewTopics) -> int:
        """For a client, which may be allowed to see only these topics. Prepares them if need be."""
        if not self._fixed:
            with self._admin() as admin:
                found = _describe(admin, names)
            counts = {len(topic["partitions"]) for topic in found.values()}
            if len(found) == len(names) and len(counts) == 1:
                return counts.pop()
        return self.prepare(new).partitions

    def inspect(self) -> Layout:
        """The topics as they are now."""
        if self._fixed:
            return self._fixed
        with self._admin() as admin:
            return _layout(admin, self.topics)

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        limits = {"bootstrap_timeout_ms": 5_000, "request_timeout_ms": 15_000}
        try:
            with closing(KafkaAdminClient(**client_options(self.connection), **limits)) as admin:
                yield admin
        except errors.KafkaError as error:
            if error.retriable or isinstance(error, errors.KafkaTimeoutError):
                raise _unreachable(self.connection, str(error)) from None
            raise NextpickError(f"Kafka refused a request about the topics: {error}") from None


async def _in_memory_layout(connection: Connection, topics: Topics) -> Layout | None:
    """Say hello with aiokafka, which unlike kafka-python can greet the in-memory broker too.

    That broker has no admin API. It makes a topic when asked about it.
    """
    client = AIOKafkaAdminClient(**client_options(connection), request_timeout_ms=5_000)
    complaints = BufferingHandler(100)  # aiokafka logs why it could not connect, and raises less.
    logging.getLogger("aiokafka").addHandler(complaints)
    try:
        await client.start()
        if not (await client.describe_cluster())["cluster_id"].startswith("mockCluster"):
            return None
        made = await client.describe_topics(list(topics))
        return Layout(topics, len(made[0]["partitions"]), dict.fromkeys(topics, ""))
    except (KafkaError, OSError) as error:
        cause = complaints.buffer[-1].getMessage().partition('": ')[2] if complaints.buffer else ""
        raise _unreachable(connection, cause or str(error)) from None
    finally:
        logging.getLogger("aiokafka").removeHandler(complaints)
        await client.close()


def _unreachable(connection: Connection, cause: str) -> Unreachable:
    return Unreachable(
        f"cannot connect to Kafka at {connection.brokers} over {connection.security_protocol} "
        f"({cause}): check --brokers and the security settings, or start `nextpick broker`"
    )


def _describe(admin: KafkaAdminClient, topics: Collection[str]) -> dict[str, Any]:
    return {t["name"]: t for t in admin.describe_topics(list(topics)) if t["partitions"]}


def _layout(admin: KafkaAdminClient, topics: Topics) -> Layout:
    deadline = time.monotonic() + 5  # A new topic takes a moment to reach every broker.
    while missing := set(topics) - set(found := _describe(admin, topics)):
        if time.monotonic() > deadline:
            raise NextpickError(
                f"topic {min(missing)} is missing: was it deleted, or is it hidden?"
            )
        time.sleep(0.1)
    counts = {len(topic["partitions"]) for topic in found.values()}
    if len(counts) > 1:
        raise _unequal(found, None)
    return Layout(topics, counts.pop(), {name: str(t.get("topic_id")) for name, t in found.items()})


def _unequal(found: dict[str, Any], asked: int | None) -> NextpickError:
    counts = [f"{name} has {len(topic['partitions'])}" for name, topic in sorted(found.items())]
    counts += [f"--partitions is {asked}"] if asked else []
    return NextpickError(
        f"partition counts differ ({', '.join(counts)}), which would split users: "
        "recreate the odd topic, or use another --topic-prefix"
    )


def _create(
    admin: KafkaAdminClient, topics: Topics, names: list[str], partitions: int, new: NewTopics
) -> None:
    if not names:
        return
    replicas = new.replication or min(3, len(admin.describe_cluster()["brokers"]))
    shared = {
        "min.insync.replicas": max(1, replicas - 1),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": 1_048_588,
    }
    retention = round(new.retention_days * _DAY_MS)
    # Kafka deletes and compacts only closed segments, so they must close on time.
    expiring = {
        "cleanup.policy": "delete",
        "retention.ms": retention,
        "segment.ms": min(retention, _DAY_MS),
    }
    compacted = {
        "cleanup.policy": "compact",
        "segment.bytes": 64 * 2**20,
        "segment.ms": _DAY_MS,
        "max.compaction.lag.ms": _DAY_MS,
    }
    for name in names:
        configs = shared | (compacted if name == topics.state else expiring)
        spec = {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {key: str(value) for key, value in configs.items()},
        }
        with suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({name: spec}, wait_for_metadata=True)


def _check_configs(admin: KafkaAdminClient, topics: Topics) -> None:
    resources = [ConfigResource("topic", name) for name in topics]
    for name, configs in admin.describe_configs(resources, config_filter="all")["topic"].items():
        policy = "compact" if name == topics.state else "delete"
        if configs["cleanup.policy"]["value"] != policy:
            raise NextpickError(f"topic {name} would lose records: set cleanup.policy={policy}")
        if int(configs["max.message.bytes"]["value"]) < MESSAGE_BYTES:
            raise NextpickError(f"topic {name} needs max.message.bytes of {MESSAGE_BYTES} or more")
