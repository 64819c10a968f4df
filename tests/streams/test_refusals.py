"""Faults that would give a wrong result get a clear refusal, and others do not spread."""

import json
import shutil
import time

from kafka import TopicPartition
from kafka.admin import ConfigResource

from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.state.position import POSITION
from tests.rig import Rig, names, until, usage

MRU = "--model=mru"


def refusal(worker):
    assert worker.wait() == 1
    assert "Traceback" not in worker.log
    return worker.lines[-1]


def run_once(rig, *values, disk=None):
    worker = rig.worker(MRU, disk=disk).ready()
    rig.send("usage", *values)
    rig.settle()
    assert worker.stop() == 0


def test_unequal_partition_counts(rig):
    with rig.admin() as admin:
        admin.create_partitions({rig.topics.calls: 5})
    assert f"{rig.topics.calls} has 5" in refusal(rig.worker(MRU))


def test_a_changed_partition_count(rig):
    run_once(rig, usage("u", 0, "a"))
    with rig.admin() as admin:
        admin.create_partitions(dict.fromkeys(rig.topics, 6))
    assert "had 4 partitions and now have 6" in refusal(rig.worker(MRU))


def test_a_changelog_that_is_not_compacted(kafka, tmp_path):
    with Rig(kafka.address, tmp_path) as rig, rig.admin() as admin:
        admin.create_topics([rig.topics.state], wait_for_metadata=True)
        assert "cleanup.policy=compact" in refusal(rig.worker(MRU))


def test_a_recreated_input_topic_even_once_it_has_grown_again(rig):
    run_once(rig, usage("u", 0, "old"))
    with rig.admin() as admin:
        admin.delete_topics([rig.topics.usage])
    rig.create()
    vars(rig).pop("producer").close()
    rig.send("usage", usage("u", 1, "first"), usage("u", 2, "second"))
    assert "was recreated" in refusal(rig.worker(MRU))
    rig.worker(MRU, "--accept-new-inputs")
    assert names(rig.command("predict", "u")) == ["second", "first", "old"]


def test_an_input_topic_deleted_under_a_running_worker(rig):
    worker = rig.worker(MRU).ready()
    rig.send("usage", usage("u", 0, "a"))
    rig.settle()
    with rig.admin() as admin:
        admin.delete_topics([rig.topics.usage])
    assert rig.topics.usage in refusal(worker)


def test_state_of_a_newer_format(rig):
    rig.send("state", json.dumps({"format": 99}).encode(), key=POSITION, partition=2)
    assert "format 99" in refusal(rig.worker(MRU))


def test_input_that_expired_unread_is_reported(rig):
    run_once(rig, usage("u", 0, "read"))
    rig.send("usage", usage("u", 1, "lost"), usage("u", 2, "lost"), usage("u", 3, "kept"))
    with rig.admin() as admin:
        admin.delete_records({TopicPartition(rig.topics.usage, partition_of("u", 4)): 3})
    worker = rig.worker(MRU)
    assert names(rig.command("predict", "u")) == ["kept", "read"]
    assert worker.metric("expired_inputs_total") == 2
    assert '"level": "error"' in worker.log and "2 records" in worker.log


def test_an_unreadable_snapshot_affects_only_its_user(rig):
    run_once(rig, [usage("hurt", n, "a") for n in range(40)])
    ((key, value),) = [entry for entry in rig.table().items() if entry[0].startswith(b"s")]
    home = partition_of("hurt", 4)
    rig.send("state", value[:-9] + bytes(9), key=key, partition=home)
    neighbour = next(f"u{n}" for n in range(99) if partition_of(f"u{n}", 4) == home)
    rig.worker(MRU)
    refused, _ = rig.send("usage", usage("hurt", 50, "a"), usage(neighbour, 0, "a"))
    assert rig.expect("rejected", id=refused)[0]["reason"] == "unreadable_state"
    assert rig.command("predict", neighbour)["events_seen"] == 1
    rig.command("forget", "hurt")
    rig.send("usage", usage("hurt", 0, "b", timestamp=time.time()))
    assert names(rig.command("predict", "hurt")) == ["b"]


def test_forgotten_users_stay_forgotten_after_compaction(rig):
    """Even on a disk from before the `forget`, whose tombstone Kafka has since dropped."""
    history = [[usage(user, n, f"app-of-{user}") for n in range(40)] for user in ("gone", "kept")]
    run_once(rig, *history, disk="live")
    shutil.copytree(rig.folder / "live", rig.folder / "stale")
    worker = rig.worker(MRU, disk="live")
    rig.command("forget", "gone")
    rig.settle()
    assert any(record.value is None for record in rig.records("state"))
    eager = {"segment.ms": 100, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 100}
    with rig.admin() as admin:
        configs = {name: str(value) for name, value in eager.items()}
        admin.alter_configs([ConfigResource("topic", rig.topics.state, configs)])

    def compacted():
        rig.command("predict", "gone")  # A write closes the segment.
        values = [record.value for record in rig.records("state")]
        return None not in values and not any(b"app-of-gone" in value for value in values)

    until(compacted, what="compaction")
    worker.stop()
    for disk in ("stale", "empty"):
        worker = rig.worker(MRU, disk=disk)
        assert rig.command("predict", "gone")["events_seen"] == 0
        assert rig.command("predict", "kept")["events_seen"] == 40
        worker.stop()
        files = list(worker.folder.glob("tables/*/*.sst"))
        assert any(b"app-of-kept" in file.read_bytes() for file in files)
        assert not any(b"app-of-gone" in file.read_bytes() for file in files)


def test_a_disk_from_another_changelog_is_not_trusted(rig, kafka):
    run_once(rig, usage("u", 0, "elsewhere"), disk="shared")
    with Rig(kafka.address, rig.folder).create() as other:
        run_once(other, usage("v", 0, "here"), disk="own")
        other.worker(MRU, disk="shared")
        assert other.command("predict", "u")["items"] == []
        assert names(other.command("predict", "v")) == ["here"]
