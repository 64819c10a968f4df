"""Export, backup, restore and catching up, against one small deployment on real Kafka."""

import asyncio
import json
from itertools import islice

import msgspec
import pytest

from nextpick.models.config import ModelConfig
from nextpick.schemas import synthetic
from nextpick.streams.archive.backups import Backup
from nextpick.streams.archive.restoring import Restore
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.state.layout import HEAD, decode_head, user_key
from nextpick.streams.state.position import POSITION, Position
from tests.archive import growth
from tests.archive.growth import run
from tests.rig import T0, Rig, nextpick, until, usage
from tests.streams.test_format import TABLE

QUICK = "--checkpoint-seconds=0.2"


@pytest.fixture(scope="module")
def live(kafka, tmp_path_factory):
    """A running deployment in a trial, with a backup. One user was erased before that."""
    with Rig(kafka.address, tmp_path_factory.mktemp("live"), 3) as rig:
        rig.create().worker(QUICK, "--shadow=mfu", "--shadow-share=1").ready()
        events = [e for e in islice(synthetic.events(40), 4000) if e.domain == "app"]
        rig.send("usage", *(msgspec.to_builtins(event.record()) for event in events))
        rig.send("usage", usage("gone", 1, "a-secret-app"), usage("later", 1, "a"))
        rig.settle()
        rig.command("forget", "gone")
        for action, item in (("pin", "bank"), ("hide", "chat"), ("remove", "notes")):
            rig.command(action, "user0", 10**7, item=item)
        rig.file = rig.folder / "users.backup"
        assert "41 users and 1 erased ones" in run("backup", rig.file, *rig.flags)
        rig.saved = users_of(rig)
        yield rig


@pytest.fixture
def unused(kafka, tmp_path):
    with Rig(kafka.address, tmp_path, 3) as rig:
        yield rig


def users_of(rig):
    return {key: value for key, value in rig.table().items() if key != POSITION}


def refusal(*arguments):
    done = nextpick(*arguments)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_a_backup_is_private_and_holds_nothing_that_was_erased(live):
    assert any(b"a-secret-app" in (record.value or b"") for record in live.records("state"))
    assert b"a-secret-app" not in live.file.read_bytes() and b"gone" not in live.file.read_bytes()
    assert live.file.stat().st_mode & 0o777 == 0o600
    assert not list(live.folder.glob("*.partial"))


def test_the_verdict_comes_from_the_stored_users(live):
    found = json.loads(run("verdict", "mru", "habit", "--json", *live.flags))
    assert (found["domain"], found["outcome"], found["paired"]) == ("app", "better", True)
    assert 0 < found["interval"][0] < found["gain"] < found["interval"][1]


def test_export_then_import_gives_the_same_lists(live, unused):
    (log := unused.folder / "all.jsonl").write_text(run("export", "--all", *live.flags))
    worker = unused.create().worker(QUICK)
    own = [line for line in log.read_text().splitlines() if json.loads(line)["user"] == "user0"]
    assert run("export", "--user= user0", *live.flags).splitlines() == own
    worker.ready()
    run("import", log, *unused.flags)
    assert run("export", "--all", "--wait=60", *unused.flags) == log.read_text()
    tables, config = (live.table(), unused.table()), ModelConfig()
    for user in (f"user{n}" for n in range(40)):
        first, second = (growth.standing(table, user, config, T0 + 10**7) for table in tables)
        assert first == second and first[1][0]["items"]


def test_a_restore_is_whole_or_refused_and_applies_later_erasures(live, unused):
    live.command("forget", "later")
    backup = Backup(live.file, lambda _: None)
    connection = Connection(brokers=unused.brokers, topic_prefix=unused.prefix)
    layout = Cluster(connection).prepare(NewTopics(3))
    job = Restore(connection, layout, backup)
    chunk = next(backup.chunks(lambda _: None))
    asyncio.run(job.write((chunk.partition, *record) for record in chunk.records))
    worker = unused.worker()
    assert worker.wait() == 1 and "restore` has not finished" in worker.log
    assert "was not restored from" in refusal("catch-up", live.file, *unused.flags)

    assert "Applied 1 later erasures" in run("restore", live.file, *unused.flags)
    assert users_of(unused) == live.saved
    assert [command["user"] for command in unused.read("commands")] == ["later"]
    assert "is in use" in refusal("restore", live.file, *unused.flags)
    assert "itself the target" in refusal("catch-up", live.file, *live.flags)


def test_a_state_topic_is_restored_in_place_even_if_partitions_were_added(live, unused):
    run("restore", live.file, *unused.flags)
    position = Position(2, "", offsets={unused.topics.usage: 5})
    place = {"key": POSITION, "partition": 0, "headers": [("partitions", b"3")]}
    unused.send("state", msgspec.json.encode(position), **place)
    with unused.admin() as admin:
        admin.create_partitions(dict.fromkeys([*unused.topics, *unused.topics.optional], 5))
        until(lambda: len(admin.describe_topics([unused.topics.state])[0]["partitions"]) == 5)
    unused.partitions = 5
    run("backup", file := unused.folder / "own.backup", "--wait=0", *unused.flags)
    with unused.admin() as admin:
        admin.delete_topics([unused.topics.state])
        until(lambda: unused.topics.state not in admin.list_topics())
    assert "from where the backup was made" in run("restore", file, *unused.flags)
    found = [r for r in unused.records("state") if r.key == POSITION and r.partition == 0]
    assert Position.decode(found[-1].value).offsets == position.offsets
    heads = {r.key: r for r in unused.records("state") if r.key[:1] == HEAD}
    assert all(decode_head(r.value).placement % 5 == r.partition for r in heads.values())
    assert len(heads) == 42 and all(r.value == live.saved[key] for key, r in heads.items())


def test_a_user_of_format_1_is_named_or_reported(unused):
    unused.create()
    for key, value in TABLE.items():
        if key.startswith(b"h"):  # With no tail, nothing names the user.
            value = msgspec.msgpack.encode([*msgspec.msgpack.decode(value)[:3], [], {}])
        unused.send("state", value, key=key, partition=partition_of("user0", 3))
    (ids := unused.folder / "ids").write_text("somebody\nuser0\n")
    assert "1 are in format 1" in nextpick("export", "--all", *unused.flags).stderr
    assert '"user":"user0"' in run("export", "--all", f"--user-ids={ids}", *unused.flags)
    run("backup", file := unused.folder / "old.backup", *unused.flags)
    new = Rig(unused.brokers, unused.folder, 5)
    assert "1 users cannot be given" in refusal("restore", file, "--partitions=5", *new.flags)
    run("restore", file, "--partitions=5", f"--user-ids={ids}", *new.flags)
    places = {r.partition for r in new.records("state") if user_key("user0") in r.key}
    assert places == {partition_of("user0", 5)} and users_of(new) == users_of(unused)
    assert Position.decode(new.table()[POSITION]).had_format1


def test_twelve_partitions_become_twenty_under_load(kafka, tmp_path):
    with Rig(kafka.address, tmp_path / "old", 12) as old, Rig(kafka.address, tmp_path, 20) as new:
        old.create().worker().ready()
        clients = growth.Clients(old, new, synthetic.events(60), rate=200)
        growth.grow(old, new, clients, step=300)
        assert growth.differences(old, new, clients.users, ModelConfig()) == []
