"""Sources on real Kafka."""

import base64
import json
import random
from itertools import islice

import msgspec
import pytest
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from msgspec.structs import replace

from nextpick.schemas import synthetic
from nextpick.schemas.events import Event
from tests.rig import T0, Rig, names, nextpick, until
from tests.sources import company, topics
from tests.sources.registry import StandIn

KINDS = ("segment", "avro", "protobuf")
OFFSET_ONE = OffsetAndMetadata(1, "", -1)


def opened(user, second, item="mail"):
    return Event(user, "app", T0 + second, item=item)


@pytest.fixture(scope="module")
def service(kafka, tmp_path_factory):
    """A worker with a source of each kind."""
    with Rig(kafka.address, tmp_path_factory.mktemp("sources")) as rig, StandIn() as registry:
        rig.create()
        rig.registry, rig.sources = registry, {kind: topics.create(rig, kind) for kind in KINDS}
        rig.write = {kind: company.writer(kind, rig.sources[kind], registry) for kind in KINDS}
        rig.flag = topics.flag(
            rig, *map(company.source, KINDS, rig.sources.values()), registry.toml
        )
        rig.worker(rig.flag, "--checkpoint-seconds=0.2").ready()
        yield rig


def send(service, kind, *events):
    topics.scatter(service, service.sources[kind], map(service.write[kind], events))


def settle(service):
    topics.settle(service, *service.sources.values())


def test_each_kind_gives_the_same_users_as_import(service):
    """The users are synthetic."""
    events = [e for e in islice(synthetic.events(3), 900) if e.direction is None]
    events = [replace(e, time=round(e.time, 3), cell=None, id=None, context=None) for e in events]
    for kind in KINDS:
        send(service, kind, *(replace(e, user=f"{kind}-{e.user}") for e in events))
    log = service.folder / "log.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines([e.record() for e in events]))
    assert nextpick("import", log, *service.flags).returncode == 0
    settle(service)
    table = service.table()
    for user in {event.user for event in events}:
        imported = topics.journal(table, user)
        assert len(imported) == sum(event.user == user for event in events)
        assert [topics.journal(table, f"{kind}-{user}") for kind in KINDS] == [imported] * 3


def test_a_rejection_names_its_origin_and_the_rest_is_counted(service):
    topic, worker = service.sources["segment"], service.workers[0]
    bad = json.dumps(company.segment(opened("u", 0)) | {"properties": {}}).encode()
    service.producer.send(topic, b'{"event": "Other"}', partition=4)
    sent = service.producer.send(topic, bad, b"any key", partition=4).get(10)
    (rejection,) = service.expect("rejected", reason="invalid_field")
    assert (rejection["id"], rejection["partition"]) == (f"{topic}:4:{sent.offset}", 4)
    assert rejection["detail"] == "no value for `item` (read from `properties.app.package`)"
    assert base64.b64decode(rejection["value"]) == bad
    for result in "rejected", "left_out":
        assert worker.metric("source_records_total", topic=topic, result=result) == 1


def test_only_committed_transactions_are_read(service):
    writer = KafkaProducer(bootstrap_servers=service.brokers, transactional_id=service.prefix)
    writer.init_transactions()
    for item, end in ("aborted", writer.abort_transaction), ("kept", writer.commit_transaction):
        writer.begin_transaction()
        value = service.write["segment"](opened("careful", 0, item))
        writer.send(service.sources["segment"], value, partition=0).get(10)
        end()
    writer.close()
    settle(service)
    assert names(service.command("predict", "careful")) == ["kept"]


def test_a_registry_that_is_down_means_waiting_and_a_forget_holds_meanwhile(service):
    worker, topic = service.workers[0], service.sources["avro"]
    write = company.writer("json schema", topic, service.registry)  # The worker has not seen it.
    values = [write(opened(user, 0)) for user in ("patient", "erased")]
    service.registry.failure = 503
    try:
        topics.scatter(service, topic, values)
        until(lambda: worker.metric("partitions_awaiting_schema") == 2)
        until(lambda: worker.metric("lag_records", topic=topic) == 2)
        service.command("forget", "erased")
        send(service, "segment", opened("another", 0))
        service.expect("predictions", user="another")
        assert topics.unread(service, topic) == 2 and "cannot get schema" in worker.log
    finally:
        service.registry.failure = None
    settle(service)
    assert names(service.command("predict", "patient")) == ["mail"]
    assert names(service.command("predict", "erased")) == []
    assert topic not in [rejection["topic"] for rejection in service.read("rejected")]


def test_a_dry_run_shows_the_first_records_and_commits_nothing(service, tmp_path):
    topic = topics.create(service, "tried")
    values = [service.write["segment"](opened("u", 0)), b"\x1b[2J", b"{}"]
    topics.scatter(service, topic, values)
    (path := tmp_path / "tried.toml").write_text(company.source("segment", topic))
    run = nextpick("sources", path, *service.flags)
    assert json.loads(run.stdout) == {"user": "u", "timestamp": T0, "domain": "app", "item": "mail"}
    refusal, totals = run.stderr.splitlines()
    assert refusal.startswith(f"{topic}:1:0  invalid_json")
    assert totals == f"{topic}: 1 usable, 1 refused, 1 left out"
    assert topics.unread(service, topic) == 3


def test_a_source_that_would_feed_itself_stops_the_worker(service, tmp_path):
    (path := tmp_path / "loop.toml").write_text(company.source("segment", service.topics.usage))
    run = nextpick("worker", f"--sources={path}", f"--data-dir={tmp_path}", *service.flags)
    assert run.returncode == 1 and run.stderr.endswith("so it cannot be a source\n")


def test_nothing_is_lost_or_learned_twice_and_what_expired_is_counted(rig):
    topic, write = topics.create(rig, "busy"), company.writer("segment", None)
    flag = topics.flag(rig, company.source("segment", topic))
    seeded = random.Random(1)
    events = [opened(f"u{n % 40}", n, f"app{seeded.randrange(9)}") for n in range(6000)]
    topics.scatter(rig, topic, [b"gone"] * 15)
    topics.scatter(rig, topic, map(write, events))
    with rig.admin() as admin:
        places = [TopicPartition(topic, n) for n in range(topics.PARTITIONS)]
        admin.alter_group_offsets(f"{rig.prefix}.sources", dict.fromkeys(places, OFFSET_ONE))
        admin.delete_records(dict.fromkeys(places, 3))
    first = rig.worker(flag)
    until(lambda: first.metric("source_records_total", result="sent"))
    assert first.metric("expired_inputs_total")
    first.kill()
    rig.worker(flag)
    topics.settle(rig, topic)
    table = rig.table()
    learned = [
        (f"u{n}", e.timestamp, e.item) for n in range(40) for e in topics.journal(table, f"u{n}")
    ]
    assert sorted(learned) == sorted((e.user, e.time, e.item) for e in events)
    assert rig.read("rejected") == []
