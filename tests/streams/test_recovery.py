"""A worker on a cluster that changes under it, refuses it, or was restored wrongly."""

import asyncio
import json
import time
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from aiokafka.errors import UnknownMemberIdError
from confluent_kafka import Producer
from kafka import TopicPartition
from kafka.admin import ConfigResource

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.cluster import Cluster, Unreachable
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.partition import Partition
from nextpick.streams.runtime import watchdog
from nextpick.streams.runtime.changelog import Changelog
from nextpick.streams.runtime.consumer import InputConsumer
from nextpick.streams.state.position import POSITION
from nextpick.streams.state.store import Store
from tests.rig import Rig, names, until, usage
from tests.streams.bench import Bench

MRU = "--model=mru"
USERS = [f"user{n}" for n in range(20)]


def alter(rig, topic, configs):
    with rig.admin() as admin:
        admin.alter_configs([ConfigResource("topic", getattr(rig.topics, topic), configs)])


@pytest.fixture(scope="module")
def served(kafka, tmp_path_factory):
    """A worker has learned from a transactional producer, and stopped."""
    with Rig(kafka.address, tmp_path_factory.mktemp("served")).create() as rig:
        worker = rig.worker(MRU)
        producer = Producer({"bootstrap.servers": rig.brokers, "transactional.id": rig.prefix})
        producer.init_transactions(30)
        producer.begin_transaction()
        for user in USERS:
            event = json.dumps(usage(user, 0, "mail"))
            producer.produce(rig.topics.usage, event, user, partition_of(user, rig.partitions))
        producer.commit_transaction(30)
        rig.settle()
        assert worker.stop() == 0
        yield rig


@pytest.mark.parametrize("copied", ["by key", "one partition on", "without positions", "whole"])
def test_a_copy_of_the_state_topic_is_taken_only_if_it_is_true(served, rig, tmp_path, copied):
    for record in served.records("state"):
        moved = {"by key": None, "one partition on": (record.partition + 1) % 4}
        if record.key != POSITION or copied != "without positions":
            partition = moved.get(copied, record.partition)
            rig.send("state", record.value, key=record.key, partition=partition)
    connection = Connection(rig.brokers, rig.prefix)
    layout = Cluster(connection).inspect()

    async def is_taken(number):
        store = Store(tmp_path / str(number))
        with suppress(NextpickError):
            async with Changelog.fenced(connection, layout, number) as changelog:
                return bool(await changelog.restore(AsyncMock(return_value=store), lambda: None))
        return False

    async def count_taken():
        return sum(await asyncio.gather(*map(is_taken, range(4))))

    assert asyncio.run(count_taken()) == (4 if copied == "whole" else 0)
    if copied == "by key":
        worker = rig.worker(MRU)
        assert worker.wait() == 1
        assert "copied by key" in worker.lines[-1] and "serving" not in worker.log


def test_expired_markers_new_topic_ids_and_an_old_record_to_forward(served):
    rig, home = served, partition_of("user0", 4)
    inputs = [TopicPartition(rig.topics.usage, number) for number in range(4)]
    with rig.admin() as admin:
        admin.delete_records(dict.fromkeys(inputs, -1))  # All, the last marker too.
    for record in {r.partition: r for r in rig.records("state") if r.key == POSITION}.values():
        position = json.loads(record.value)
        position["topic_ids"] = dict.fromkeys(position["topic_ids"], "")  # The cluster had none.
        rig.send("state", position, key=POSITION, partition=record.partition)
    alter(rig, "usage", {"message.timestamp.type": "CreateTime"})
    hours_ago = round((time.time() - 7200) * 1000)
    rig.send("usage", usage("user0", 1, "maps"), partition=(home + 1) % 4, timestamp_ms=hours_ago)
    alter(rig, "usage", {"message.timestamp.before.max.ms": "60000"})

    worker = rig.worker(MRU)
    until(lambda: names(rig.command("predict", "user0")) == ["maps", "mail"])
    assert worker.metric("forwarded_total") == 1
    assert worker.metric("expired_inputs_total") == worker.metric("restarts_total") == 0
    assert worker.stop() == 0


def test_partitions_that_are_added_under_a_worker(rig):
    worker = rig.worker(MRU).ready()
    rig.command("predict", "u")
    until(lambda: sum(record.key == POSITION for record in rig.records("state")) >= 4)
    with rig.admin() as admin:
        admin.create_partitions(dict.fromkeys(rig.topics, 6))
    until(lambda: not worker.get("/readyz"), 12)  # Sooner than its regular look at the topics.
    assert worker.wait() == 1 and "had 4 partitions and now have 6" in worker.lines[-1]


def test_a_lasting_refusal_ends_the_worker_and_loses_nothing(rig):
    worker = rig.worker(MRU).ready()
    alter(rig, "predictions", {"max.message.bytes": "100"})
    rig.send("usage", usage("u", 0, "mail"))
    assert worker.wait() == 1 and "keeps refusing" in worker.lines[-1]
    assert not any(key.startswith(b"h") for key in rig.table()) and rig.unsaved() == 1


@pytest.mark.parametrize("excuse", [None, "is well", "recovers", "Kafka is away"])
def test_the_watchdog(monkeypatch, excuse):
    turns = iter(range(3 * watchdog.PATIENCE_SECONDS))

    def inspect():
        if excuse == "Kafka is away":
            raise Unreachable

    async def sleep(_):
        if next(turns, None) is None:
            raise EOFError
        if excuse == "recovers":
            dog.progressed()

    clock = SimpleNamespace(sleep=sleep, to_thread=asyncio.to_thread)
    monkeypatch.setattr(watchdog, "asyncio", clock)
    dog = watchdog.Watchdog(SimpleNamespace(inspect=inspect), lambda: excuse == "is well")
    with pytest.raises(EOFError if excuse else watchdog.Stalled):
        asyncio.run(dog.run())


def test_no_checkpoint_stores_offsets_after_one_whose_users_were_dropped():
    bench, commit = Bench(config=ModelConfig(Serving(model=("mru",)))), AsyncMock(return_value=0)
    bench.flush = AsyncMock(side_effect=[TimeoutError, None])
    spans = dict.fromkeys(bench.context.topics.inputs, (0, 0))
    partition = Partition(bench.context, SimpleNamespace(commit=commit), Mock(), spans, False)
    bench.events(usage("u", 0, "mail"))

    async def two_at_once():
        both = [partition.checkpoint(lambda: None, False) for _ in range(2)]
        return await asyncio.gather(*both, return_exceptions=True)

    assert list(map(type, asyncio.run(two_at_once()))) == [TimeoutError, ConnectionAbortedError]
    commit.assert_not_called()


def test_the_first_answers_after_a_silence_do_not_prove_ownership():
    async def heard(*seconds):
        consumer, times = InputConsumer(Connection(), None, 10, None, None), []
        consumer.read(0, [])
        start = consumer.heard = time.time()
        for second in seconds:
            consumer._hear(start + second)
            times.append(round(consumer.heard - start, 1))
        return times

    assert asyncio.run(heard(0.1, 0.2, 9.0, 9.6, 10.2)) == [0.1, 0.2, 0.2, 0.2, 10.2]


def test_a_report_that_fails_as_it_is_cancelled_stays_cancelled():
    async def scenario():
        consumer, answer = InputConsumer(Connection(), None, 10, None, None), asyncio.Future()
        at = TopicPartition("usage", 0)
        assert not await consumer.report({at: 1})  # It is not assigned, so nothing is committed.
        consumer._consumer.commit, consumer._consumer.assignment = lambda _: answer, lambda: {at}
        reporting = asyncio.create_task(consumer.report({at: 1}))
        await asyncio.sleep(0)
        answer.set_exception(UnknownMemberIdError())
        reporting.cancel()
        await asyncio.wait([reporting])
        return reporting.cancelled()

    assert asyncio.run(scenario())
