"""Creates the topics and checks them. Every call blocks, for a bounded time."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import combinations
from logging.handlers import BufferingHandler
from typing import Any
from uuid import UUID

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.kafka.topics import Layout, Topics

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1_000_000
_DEFAULT_PARTITIONS = 12
_DAY_MS = 86_400_000
_CLOCK = "message.timestamp.type"
# A managed cluster may fix these itself, and refuse a topic that names them.
_DURABILITY = ("unclean.leader.election.enable", "min.insync.replicas")
_BAD_CONFIG = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)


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
        topics = self.topics
        with self._admin() as admin:
            found = _describe(admin, topics)
            count = _partition_count(found, topics, new.partitions)
            replicas = new.replication or min(3, len(admin.describe_cluster()["brokers"]))
            retention = round(new.retention_days * _DAY_MS)
            for name in [name for name in topics if name not in found]:
                _create(admin, name, count, replicas, _wanted(topics, name, replicas, retention))
            _await_topics(admin, topics)
            configs = _configs(admin, topics)
            _check(configs, topics)
            retention = int(configs[topics.usage]["retention.ms"])
            for name in set(topics.optional) - set(_describe(admin, topics.optional)):
                with suppress(errors.AuthorizationError, *_BAD_CONFIG):
                    wanted = _wanted(topics, name, replicas, retention)
                    _create(admin, name, count, replicas, wanted)
            layout = _layout(admin, topics)
        if not layout.has_imports:
            log.warning(
                "`nextpick import` will not work until %s and %s exist with %d partitions, "
                "and workers may read and write them",
                *(*topics.optional, count),
            )
        return layout

    def partitions(self, names: Collection[str], new: NewTopics | None = None) -> int:
        """For a client, which may be allowed to see only these topics.

        With `new` it prepares the topics if need be. Without, they must be there.
        """
        if self._fixed:
            return self._fixed.partitions
        with self._admin() as admin:
            if not new or len(_describe(admin, names)) == len(names):
                return _common_count(_await_topics(admin, names))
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
        names = [*topics, *topics.optional]
        made = await client.describe_topics(names)
        return Layout(topics, len(made[0]["partitions"]), dict.fromkeys(names, ""), True)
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


def _await_topics(admin: KafkaAdminClient, names: Collection[str]) -> dict[str, Any]:
    deadline = time.monotonic() + 5  # A new topic takes a moment to reach every broker.
    while missing := set(names) - set(found := _describe(admin, names)):
        if time.monotonic() > deadline:
            raise NextpickError(
                f"topic {min(missing)} is missing or hidden: check --topic-prefix and the ACLs, "
                "or start a worker, which creates it"
            )
        time.sleep(0.1)
    return found


def _layout(admin: KafkaAdminClient, topics: Topics) -> Layout:
    found = _await_topics(admin, topics)
    count = _common_count(found)
    optional = _describe(admin, topics.optional)
    has_imports = len(optional) == len(topics.optional) and all(
        len(topic["partitions"]) == count and _may_use(topic) for topic in optional.values()
    )
    ids = {name: _id(topic) for name, topic in (found | (optional if has_imports else {})).items()}
    return Layout(topics, count, ids, has_imports)


def _may_use(topic: dict[str, Any]) -> bool:
    allowed = topic.get("authorized_operations")  # Not every cluster says.
    return not allowed or {"READ", "WRITE"} <= set(allowed)


def _id(topic: dict[str, Any]) -> str:
    given = topic.get("topic_id")
    return str(given) if given and UUID(str(given)).int else ""


def _common_count(found: dict[str, Any]) -> int:
    counts = {len(topic["partitions"]) for topic in found.values()}
    if len(counts) > 1:
        raise _unequal(found, None)
    return counts.pop()


def _partition_count(found: dict[str, Any], topics: Topics, asked: int | None) -> int:
    """The count for the missing topics, which no later change can mend."""
    if not found:
        return asked or _DEFAULT_PARTITIONS
    count = _common_count(found)
    if asked and asked != count:
        raise _unequal(found, asked)
    if not asked and topics.state not in found and count < _DEFAULT_PARTITIONS:
        advice = (
            f"topic {min(found)} has a partition count of {count}, perhaps because Kafka made it "
            f"for an early publisher, and that would be the most workers for good"
        )
        if count == 1:
            raise NextpickError(f"{advice}: add partitions to it, or accept with --partitions 1")
        log.warning("%s", advice)
    return count


def _unequal(found: dict[str, Any], asked: int | None) -> NextpickError:
    counts = [f"{name} has {len(topic['partitions'])}" for name, topic in sorted(found.items())]
    counts += [f"--partitions is {asked}"] if asked else []
    return NextpickError(
        f"partition counts differ ({', '.join(counts)}), which would split users: "
        "give the odd topic the same count, or use another --topic-prefix"
    )


def _wanted(topics: Topics, name: str, replicas: int, retention: int) -> dict[str, object]:
    # Kafka deletes and compacts only closed segments, so they must close on time.
    configs: dict[str, object] = {
        "min.insync.replicas": max(1, replicas - 1),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": 1_048_588,
        "segment.ms": _DAY_MS,
    }
    if name == topics.state:
        return configs | {
            "cleanup.policy": "compact",
            "segment.bytes": 64 * 2**20,
            "max.compaction.lag.ms": _DAY_MS,
        }
    configs |= {"cleanup.policy": "delete", "retention.ms": retention}
    if 0 < retention < _DAY_MS:
        configs["segment.ms"] = retention
    if name in (*topics.inputs, *topics.optional):
        configs[_CLOCK] = "LogAppendTime"
    return configs


def _create(
    admin: KafkaAdminClient, name: str, partitions: int, replicas: int, configs: dict[str, object]
) -> None:
    """Leaves out as few of the durability settings as the cluster demands."""
    spec = {"num_partitions": partitions, "replication_factor": replicas}
    for left_out in (each for size in range(3) for each in combinations(_DURABILITY, size)):
        kept = {key: str(value) for key, value in configs.items() if key not in left_out}
        (reply,) = admin.create_topics({name: spec | {"configs": kept}}, raise_errors=False)[
            "topics"
        ]
        error = errors.for_code(reply["error_code"])
        if error in (errors.NoError, errors.TopicAlreadyExistsError):
            admin.wait_for_topics([name])
            return
        if error not in _BAD_CONFIG:
            break
    raise error(f"cannot create {name}: {reply.get('error_message')}")


def _configs(admin: KafkaAdminClient, names: Collection[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource("topic", name) for name in names]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    return {
        name: {key: entry["value"] for key, entry in configs.items()}
        for name, configs in described.items()
    }


def _check(configs: dict[str, dict[str, str]], topics: Topics) -> None:
    for name, config in configs.items():
        if not config:
            raise NextpickError(
                f"cannot read the settings of topic {name}, to check that it loses nothing: "
                "grant DescribeConfigs on the topics in the ACLs"
            )
        policy = "compact" if name == topics.state else "delete"
        if config["cleanup.policy"] != policy:
            raise NextpickError(f"topic {name} would lose records: set cleanup.policy={policy}")
        if int(config["max.message.bytes"]) < MESSAGE_BYTES:
            raise NextpickError(f"topic {name} needs max.message.bytes of {MESSAGE_BYTES} or more")
    if others := [name for name in topics.inputs if configs[name].get(_CLOCK) != "LogAppendTime"]:
        log.warning(
            "publishers' clocks decide what came before a `forget` on %s: set %s=LogAppendTime",
            *(", ".join(others), _CLOCK),
        )
