"""Late events, imports, erasures and heavy records, through a real worker and real Kafka."""

import json
import random
import time
from contextlib import closing

import pytest
from confluent_kafka import Producer
from kafka import KafkaProducer
from kafka.admin import ConfigResource

from nextpick.schemas import limits
from nextpick.streams.kafka.topics import partition_of
from tests.rig import T0, Rig, call, names, nextpick, until, usage


@pytest.fixture(scope="module")
def live(kafka, tmp_path_factory):
    with Rig(kafka.address, tmp_path_factory.mktemp("order")) as rig:
        rig.create().worker().ready()
        yield rig


def history(user, count):
    return [usage(user, 600 * n, f"app{n * n % 11}") for n in range(count)]


def astray(user):
    return {"partition": (partition_of(user, 4) + 1) % 4}


def imported(rig, path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    run = nextpick("import", path, *rig.flags)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_import_before_after_and_among_live_events(live, tmp_path):
    live.send("usage", *history("ordered", 1200), *history("mixed", 1200)[800:])
    live.settle()
    scored, log = live.workers[0].metric("selections_total"), tmp_path / "log.jsonl"
    events = random.Random(0).sample(history("mixed", 1000), 1000) + history("new", 1200)
    events += [call("new", 0, "c1"), usage("new", -T0, "never set")]
    said = imported(live, log, events)
    assert "2 users: 2,001 events learned, 200 repeated, 0 beyond" in said and "1 refused" in said
    assert "0 events learned, 2,201 repeated" in imported(live, log, events)
    assert live.workers[0].metric("selections_total") == scored
    assert len(live.read("predictions", user="new")) == 2
    assert len(live.read("predictions", user="mixed")) == 401
    lists = [
        live.command("predict", user, 800_000)["items"] for user in ("ordered", "mixed", "new")
    ]
    assert lists[0] == lists[1] == lists[2]

    live.command("forget", "new")
    assert "Refused as forgotten: 1,201" in imported(live, log, events)
    assert live.command("predict", "new")["items"] == []


def test_arrays_newest_first_and_no_keys(live):
    events = history("arrays", 3000)
    live.send("usage", events[2000:], events[1000:2000], events[:1000])
    live.send("usage", *random.Random(0).sample(history("keyless", 1500), 1500), key=None)
    live.expect("predictions", 1500, user="keyless")
    assert live.command("predict", "arrays")["events_seen"] == 3000
    assert live.command("predict", "keyless")["events_seen"] == 1500


def test_an_event_from_a_fast_clock_is_taken_at_its_arrival(live):
    ahead = usage("fast", 0, "ahead", timestamp=time.time() + 23 * 3600)
    live.send("usage", ahead)
    time.sleep(0.01)
    live.send("usage", usage("fast", 0, "correct", timestamp=time.time()), ahead)
    reply = live.command("predict", "fast")
    assert reply["events_seen"] == 2
    (latest,) = live.read("predictions", user="fast", events_seen=2, trigger="event")
    assert live.workers[0].metric("duplicates_total") and latest["timestamp"] > "2026"


def test_an_invalid_command_can_be_matched_with_its_refusal(live):
    live.send("commands", {"user": "u", "timestamp": T0, "command": "predict", "k": 0, "id": "r7"})
    assert "k" in live.expect("rejected", request_id="r7")[0]["detail"]


def test_behind_an_open_transaction_a_reply_says_so_and_the_wait_is_lag(live):
    producer = Producer({"bootstrap.servers": live.brokers, "transactional.id": live.prefix})
    producer.init_transactions(30)
    producer.begin_transaction()
    home, worker = partition_of("held", 4), live.workers[0]
    producer.produce(live.topics.usage, json.dumps(usage("held", 0, "a")), "held", home)
    assert producer.flush(30) == 0
    live.send("usage", usage("held", 1, "b"))
    until(lambda: worker.metric("lag_records") == 2)
    assert live.command("predict", "held")["behind"]
    producer.commit_transaction(30)
    until(lambda: worker.metric("lag_records") == 0)
    reply = live.command("predict", "held")
    assert reply["events_seen"] == 2 and "behind" not in reply


def test_erasures_that_wait_for_a_worker_act_by_their_time(rig):
    def now(user, **more):
        return {"user": user, "timestamp": time.time(), **more}

    rig.send("usage", now("fast", item="a") | {"timestamp": time.time() + 5})
    rig.send("usage", now("removed", item="a"), **astray("removed"))
    rig.send("usage", now("stray event", item="a"), **astray("stray event"))
    rig.send("usage", now("stray forget", item="old"))
    rig.send("commands", now("fast", command="forget"), now("stray event", command="forget"))
    rig.send("commands", now("removed", command="remove", item="a"))
    rig.send("commands", now("stray forget", command="forget"), **astray("stray forget"))
    rig.send(
        "commands", now("ahead", command="forget"), timestamp_ms=int(time.time() + 1800) * 1000
    )
    time.sleep(0.01)
    rig.send("usage", now("stray forget", item="new"), now("ahead", item="new"))
    rig.worker("--model=mru").ready()
    until(
        lambda: (
            rig.unsaved() == 0 and rig.read("predictions", user="stray forget", trigger="request")
        )
    )
    rig.settle()
    wanted = {
        "fast": [],
        "removed": [],
        "stray event": [],
        "stray forget": ["new"],
        "ahead": ["new"],
    }
    assert {user: names(rig.command("predict", user)) for user in wanted} == wanted


def test_publishers_clocks_work_too(rig):
    with rig.admin() as admin:
        own = {"message.timestamp.type": "CreateTime"}
        admin.alter_configs([ConfigResource("topic", topic, own) for topic in rig.topics.inputs])
    rig.worker("--model=mru").ready()
    for user, skew in (("ahead", 1800), ("behind", -5)):
        rig.send("usage", usage(user, 0, "old", timestamp=time.time()))
        rig.expect("predictions", user=user)
        forget = {"user": user, "timestamp": T0, "command": "forget"}
        (sent,) = rig.send("commands", forget, timestamp_ms=round(time.time() + skew) * 1000)
        rig.expect("predictions", id=sent)
        rig.send("usage", usage(user, 0, "new", timestamp=time.time()))
        assert names(rig.command("predict", user)) == ["new"]


@pytest.mark.parametrize("codec", ["zstd", "gzip", "lz4", "snappy"])
def test_packed_records_are_inflated_a_batch_at_a_time(live, codec):
    count, worker = 1500 if codec == "zstd" else 3, live.workers[0]
    before, padding = worker.metric("process_resident_memory_bytes"), " " * 400_000
    settings = {"compression.type": codec, "partitioner": "murmur2_random", "linger.ms": 50}
    producer = Producer({"bootstrap.servers": live.brokers} | settings)
    for n in range(count):
        producer.produce(live.topics.usage, json.dumps(usage(codec, n, "a")) + padding, codec)
    assert producer.flush(120) == 0
    assert live.command("predict", codec)["events_seen"] == count
    assert worker.metric("process_resident_memory_bytes") < before + 150 * 2**20


def test_one_batch_past_the_limit_is_refused_and_the_next_is_learned(live):
    room = {"batch_size": 2**26, "max_request_size": 2**26, "linger_ms": 60_000}
    producer = KafkaProducer(bootstrap_servers=live.brokers, compression_type="zstd", **room)
    count = limits.BATCH_BYTES // 400_000 + 1
    with closing(producer):
        for n in range(count):
            value = json.dumps(usage("bomb", n, "a")).encode() + b" " * 400_000
            producer.send(live.topics.usage, value, b"bomb")
        producer.flush(60)
    live.send("usage", usage("bomb", 999, "b"))
    assert names(live.command("predict", "bomb")) == ["b"]
    assert f"batch of {count} records" in live.expect("rejected", reason="over_limit")[0]["detail"]


def test_remove_clears_the_files_of_rocksdb(rig):
    def on_disk():
        files = (rig.folder / "same").glob("tables/*/*.sst")
        return any(b"org.secret.diary" in file.read_bytes() for file in files)

    worker = rig.worker("--model=mru", disk="same").ready()
    rig.send("usage", usage("u", 0, "org.secret.diary"), usage("u", 1, "kept"))
    rig.settle()
    worker.stop()
    assert on_disk()
    worker = rig.worker("--model=mru", disk="same")
    rig.command("remove", "u", item="org.secret.diary")
    rig.settle()
    time.sleep(3)
    worker.stop()
    assert not on_disk()
