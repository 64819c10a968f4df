"""Clusters as other people run them."""

import asyncio
import socket
import threading

import pytest
import uvloop
from aiokafka import conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest
from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from nextpick.cli import cli
from nextpick.deploy.broker import free_port
from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.kafka.connection import client_options, producing
from nextpick.streams.kafka.settings import Connection, NewTopics
from tests.rig import Rig, until

CLOCK = "message.timestamp.type"


@pytest.fixture
def bare(kafka, tmp_path):
    """A prefix with no topics yet."""
    with Rig(kafka.address, tmp_path) as made:
        yield made


def cluster(rig):
    return Cluster(Connection(brokers=rig.brokers, topic_prefix=rig.prefix))


def configs(rig, topic):
    """Those that were set on the topic itself."""
    with rig.admin() as admin:
        found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    own = found["topic"][topic].items()
    return {k: v["value"] for k, v in own if v["config_source"] == "DYNAMIC_TOPIC_CONFIG"}


def existing(rig):
    with rig.admin() as admin:
        return {name for name in admin.list_topics() if name.startswith(rig.prefix)}


def create(rig, names, partitions, **configs):
    spec = {"num_partitions": partitions, "configs": configs}
    with rig.admin() as admin:
        admin.create_topics(dict.fromkeys(names, spec), wait_for_metadata=True)


def test_new_inputs_use_the_brokers_clock(bare, caplog):
    layout, topics = cluster(bare).prepare(NewTopics(partitions=1)), bare.topics
    assert layout.has_imports and set(layout.ids) == existing(bare) == {*topics, *topics.optional}
    stamped = {name for name in layout.ids if configs(bare, name).get(CLOCK) == "LogAppendTime"}
    assert stamped == {*topics.inputs, *topics.optional}
    assert not caplog.messages


def test_older_inputs_get_one_warning_and_lend_their_retention(bare, caplog):
    create(bare, bare.topics.inputs, 1, **{"retention.ms": "5000000"})
    cluster(bare).prepare(NewTopics(partitions=1))
    (warning,) = caplog.messages
    assert bare.topics.calls in warning and f"{CLOCK}=LogAppendTime" in warning
    assert configs(bare, bare.topics.imports)["retention.ms"] == "5000000"


def test_optional_topics_count_only_once_they_fit(bare, caplog):
    create(bare, [bare.topics.imports], 1)
    assert not cluster(bare).prepare(NewTopics(partitions=2)).has_imports
    assert "`nextpick import` will not work" in caplog.text
    with bare.admin() as admin:
        admin.create_partitions({bare.topics.imports: 2})
    until(lambda: cluster(bare).inspect().has_imports, 10)


def test_a_topic_that_kafka_made_for_an_early_publisher(bare):
    create(bare, [bare.topics.usage], 1)
    with pytest.raises(NextpickError, match="add partitions to it, or accept with --partitions 1"):
        cluster(bare).prepare(NewTopics())
    assert existing(bare) == {bare.topics.usage}
    cluster(bare).prepare(NewTopics(partitions=1))
    assert cluster(bare).prepare(NewTopics()).partitions == 1


@pytest.mark.parametrize("command", ["send predict --user u", "tail"])
def test_a_mistyped_prefix_creates_nothing(bare, monkeypatch, command):
    monkeypatch.setattr("nextpick.streams.kafka.cluster._MISSING_SECONDS", 0)
    with pytest.raises(NextpickError, match="check --topic-prefix"):
        cli.main([*command.split(), *bare.flags], standalone_mode=False)
    assert not existing(bare)


@pytest.mark.parametrize(
    ("fixed", "error", "kept"),
    [
        ("unclean.leader.election.enable", errors.PolicyViolationError, "min.insync.replicas"),
        ("min.insync.replicas", errors.InvalidRequestError, "unclean.leader.election.enable"),
        ("segment.ms", errors.PolicyViolationError, None),
    ],
)
def test_a_cluster_that_refuses_a_setting(bare, monkeypatch, fixed, error, kept):
    create_topics = KafkaAdminClient.create_topics

    def under_policy(admin, wanted, **options):
        if any(fixed in spec["configs"] for spec in wanted.values()):
            return {"topics": [{"error_code": error.errno, "error_message": f"{fixed} is fixed"}]}
        return create_topics(admin, wanted, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", under_policy)
    if kept:
        assert cluster(bare).prepare(NewTopics(partitions=1)).has_imports
        assert {fixed, kept} & set(configs(bare, bare.topics.state)) == {kept}
    else:
        with pytest.raises(NextpickError, match=f"{fixed} is fixed"):
            cluster(bare).prepare(NewTopics(partitions=1))


@pytest.mark.parametrize("address", ["a..b:1", "x" * 64, "a:0", "a:65536", "a:1,", "a:\u0661"])
def test_an_impossible_address_is_refused(address):
    with pytest.raises(NextpickError, match="HOST:PORT"):
        client_options(Connection(brokers=address))


def test_an_address_that_accepts_and_never_answers(bare):
    async def start_producers(connection):
        for _ in range(6):  # Each tries the addresses in an order of its own.
            async with asyncio.timeout(10), producing(connection) as producer:
                assert await producer.partitions_for(bare.topics.usage) == {0}

    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = Connection(f"127.0.0.1:{silent.getsockname()[1]},{bare.brokers}", bare.prefix)
        Cluster(connection).prepare(NewTopics(partitions=1))
        asyncio.run(start_producers(connection))


def test_an_outage_leaves_no_thread_behind(bare, monkeypatch):
    made, connect = cluster(bare), KafkaAdminClient.__init__
    dead = {"bootstrap_servers": f"127.0.0.1:{free_port()}", "bootstrap_timeout_ms": 50}
    monkeypatch.setattr(KafkaAdminClient, "__init__", lambda a, **kw: connect(a, **kw | dead))
    before = set(threading.enumerate())
    with pytest.raises(Unreachable):
        made.inspect()
    assert set(threading.enumerate()) <= before


def test_a_request_on_a_socket_that_was_just_reset_can_be_retried(kafka):
    async def scenario():
        connection = await conn.create_conn("127.0.0.1", kafka.port)
        connection._read_task.cancel()  # It has not had its turn to notice yet.
        connection._writer.transport.abort()
        await connection._closed_fut
        with pytest.raises(KafkaConnectionError):
            await connection.send(MetadataRequest([]))

    uvloop.run(scenario())
