"""Creates the topics and checks them. Every call blocks, for a bounded time."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import Any, TypeVar
from uuid import UUID

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from kafka import KafkaAdminClient, errors
from kafka.net.compat import KafkaNetClient

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka import topic_configs
from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.kafka.topics import Layout, Topics

log = logging.getLogger(__name__)

T = TypeVar("T")

_DEFAULT_PARTITIONS = 12
_MISSING_SECONDS = 10  # For a starting worker to create a topic, and all brokers to hear of it.
_TRIES = 3  # A broker that has just died is still listed, and may be the one asked.


class Unreachable(NextpickError):
    """Kafka did not answer. It may later."""


class Cluster:
    """Raises `NextpickError` with the cause if Kafka cannot be reached or refuses the login."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.topics = Topics.under(connection.topic_prefix)
        self._addresses = deque(client_options(connection)["bootstrap_servers"])
        self._fixed = asyncio.run(_greet(connection, self.topics, self._addresses))

    def prepare(self, new: NewTopics) -> Layout:
        """Create the topics that are missing, and refuse ones that would give wrong results."""
        return self._fixed or self._ask(lambda admin: _prepare(admin, self.topics, new))

    def partitions(self, names: Collection[str], new: NewTopics | None = None) -> int:
        """For a client, which may be allowed to see only these topics.

        With `new` it prepares the topics if need be. Without, they must be there.
        """

        def count(admin: KafkaAdminClient) -> int:
            if new and len(_describe(admin, names)) < len(names):
                return _prepare(admin, self.topics, new).partitions
            return _common_count(_await_topics(admin, names))

        return self._fixed.partitions if self._fixed else self._ask(count)

    def inspect(self) -> Layout:
        """The topics as they are now."""
        return self._fixed or self._ask(lambda admin: _layout(admin, self.topics))

    def ids(self, names: Collection[str]) -> dict[str, str]:
        """Of those topics that are there, without waiting for the others."""
        if self._fixed:
            return dict.fromkeys(names, "")
        return {n: _id(topic) for n, topic in self._ask(lambda a: _describe(a, names)).items()}

    def _ask(self, question: Callable[[KafkaAdminClient], T]) -> T:
        """One address at a time, as kafka-python would spend all of its time on a silent one."""
        for _ in range(max(_TRIES, len(self._addresses))):
            try:
                with _admin(self.connection, self._addresses[0]) as admin:
                    return question(admin)
            except errors.KafkaError as error:
                if not (error.retriable or isinstance(error, errors.KafkaTimeoutError)):
                    raise NextpickError(
                        f"Kafka refused a request about the topics: {error}"
                    ) from None
                cause = str(error)
                self._addresses.rotate(-1)
        raise _unreachable(self.connection, cause)


@contextmanager
def _admin(connection: Connection, address: str) -> Iterator[KafkaAdminClient]:
    with ExitStack() as stack:
        options = client_options(connection) | {
            "bootstrap_servers": [address],
            "bootstrap_timeout_ms": 5_000,
            "request_timeout_ms": 15_000,
            # Or each failure to connect leaves a thread and its sockets behind.
            "kafka_client": lambda **given: stack.enter_context(closing(KafkaNetClient(**given))),
        }
        yield stack.enter_context(KafkaAdminClient(**options))


def _prepare(admin: KafkaAdminClient, topics: Topics, new: NewTopics) -> Layout:
    found = _describe(admin, topics)
    count = _partition_count(found, topics, new.partitions)
    replicas = new.replication or min(3, len(admin.describe_cluster()["brokers"]))

    def create(name: str, retention: int) -> None:
        configs = topic_configs.wanted(topics, name, replicas, retention)
        topic_configs.create(admin, name, count, replicas, configs)

    for name in [name for name in topics if name not in found]:
        create(name, round(new.retention_days * topic_configs.DAY_MS))
    _await_topics(admin, topics)
    configs = topic_configs.read(admin, topics)
    topic_configs.check(configs, topics)
    for name in set(topics.optional) - set(_describe(admin, topics.optional)):
        with suppress(errors.AuthorizationError, *topic_configs.BAD_CONFIG):
            create(name, int(configs[topics.usage]["retention.ms"]))
    layout = _layout(admin, topics)
    if not layout.has_imports:
        log.warning(
            "`nextpick import` will not work until %s and %s exist with %d partitions, "
            "and workers may read and write them",
            *(*topics.optional, count),
        )
    return layout


async def _greet(connection: Connection, topics: Topics, addresses: deque[str]) -> Layout | None:
    """Say hello with aiokafka, which unlike kafka-python can greet the in-memory broker too.

    Returns the layout only for that broker, which has no admin API and makes a topic when asked
    about it. The address that answered comes first in `addresses` afterwards.
    """
    client = AIOKafkaAdminClient(**client_options(connection), request_timeout_ms=5_000)
    complaints = BufferingHandler(100)  # aiokafka logs why it could not connect, and raises less.
    logging.getLogger("aiokafka").addHandler(complaints)
    try:
        await client.start()
        if (answered := client._client._bootstrap_servers[0]) in addresses:
            addresses.rotate(-addresses.index(answered))
        try:
            if not (await client.describe_cluster())["cluster_id"].startswith("mockCluster"):
                return None
        except KafkaError:  # The login worked, but the broker that it then picked is away.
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
    deadline = time.monotonic() + _MISSING_SECONDS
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
    has_state = any(name.endswith(".state") for name in found)
    remedy = "recreate the odd topic" if has_state else "add partitions to the smaller topics"
    return NextpickError(
        f"partition counts differ ({', '.join(counts)}), which would split users: "
        f"{remedy}, or use another --topic-prefix"
    )
