"""The settings that a new topic gets, and those that an existing one must have."""

import logging
from collections.abc import Collection
from itertools import combinations

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.topics import Topics

log = logging.getLogger(__name__)

MESSAGE_BYTES = 1_000_000
DAY_MS = 86_400_000
_CLOCK = "message.timestamp.type"
# A managed cluster may fix these itself, and refuse a topic that names them.
_DURABILITY = ("unclean.leader.election.enable", "min.insync.replicas")
BAD_CONFIG = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)


def wanted(topics: Topics, name: str, replicas: int, retention: int) -> dict[str, object]:
    # Kafka deletes and compacts only closed segments, so they must close on time.
    configs: dict[str, object] = {
        "min.insync.replicas": max(1, replicas - 1),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": 1_048_588,
        "segment.ms": DAY_MS,
    }
    if name == topics.state:
        return configs | {
            "cleanup.policy": "compact",
            "segment.bytes": 64 * 2**20,
            "max.compaction.lag.ms": DAY_MS,
        }
    configs |= {"cleanup.policy": "delete", "retention.ms": retention}
    if 0 < retention < DAY_MS:
        configs["segment.ms"] = retention
    if name in (*topics.inputs, *topics.optional):
        configs[_CLOCK] = "LogAppendTime"
    return configs


def create(
    admin: KafkaAdminClient, name: str, partitions: int, replicas: int, configs: dict[str, object]
) -> None:
    """Leaves out as few of the durability settings as the cluster demands."""
    spec = {"num_partitions": partitions, "replication_factor": replicas}
    for left_out in (each for size in range(3) for each in combinations(_DURABILITY, size)):
        kept = {key: str(value) for key, value in configs.items() if key not in left_out}
        request = {name: spec | {"configs": kept}}
        (reply,) = admin.create_topics(request, raise_errors=False)["topics"]
        error = errors.for_code(reply["error_code"])
        if error in (errors.NoError, errors.TopicAlreadyExistsError):
            admin.wait_for_topics([name])
            return
        if error not in BAD_CONFIG:
            break
    raise error(f"cannot create {name}: {reply.get('error_message')}")


def read(admin: KafkaAdminClient, names: Collection[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource("topic", name) for name in names]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    return {
        name: {key: entry["value"] for key, entry in configs.items()}
        for name, configs in described.items()
    }


def check(configs: dict[str, dict[str, str]], topics: Topics) -> None:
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
