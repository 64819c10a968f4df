"""The backup file, and where its records go when the partition count changes."""

import io
from collections import defaultdict
from contextlib import nullcontext
from itertools import islice
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.schemas import synthetic
from nextpick.schemas.errors import NextpickError
from nextpick.streams.archive import backups, placing
from nextpick.streams.archive.backups import Backup, Chunk
from nextpick.streams.archive.copies import Copies
from nextpick.streams.archive.transport import Reader
from nextpick.streams.kafka.topics import Layout, partition_of
from nextpick.streams.state.layout import HEAD, USER_KINDS, owner, user_key
from nextpick.streams.state.position import POSITION, Position
from tests.rig import T0, usage
from tests.streams.bench import TOPICS, Bench

CONFIG = ModelConfig(Serving(("mru",)))
EVENTS = [e for e in islice(synthetic.events(30), 600) if e.domain == "app"]


def learned(partitions):
    """Each partition's table."""
    benches = [Bench(100, partitions, number, CONFIG) for number in range(partitions)]
    for event in EVENTS:
        bench = benches[partition_of(event.user, partitions)]
        bench.events(msgspec.to_builtins(event.record()), arrival=T0 + 10**8)
    benches[partition_of("user3", partitions)].command("forget", "user3", arrival=T0 + 10**9)
    for bench in benches:
        bench.checkpoint()
    return [dict(bench.table) for bench in benches]


def chunks(tables):
    def order(record):
        return record[0][:1] not in USER_KINDS, owner(record[0]), record[0]

    return [Chunk(number, sorted(table.items(), key=order)) for number, table in enumerate(tables)]


def moved(tables, count, names=lambda _: ""):
    job, found = placing.Placing(len(tables), count, names), defaultdict(dict)
    for partition, key, value in (*job.erasures(chunks(tables)), *job.records(chunks(tables))):
        found[partition][key] = value
    return [found[number] for number in range(count)]


@settings(max_examples=5)
@given(st.integers(1, 12), st.integers(1, 20))
def test_each_partition_gets_what_it_would_have_learned_itself(before, after):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(placing, "_PENDING_COUNTS", 20)
        assert moved(learned(before), after) == learned(after)


def test_an_erasure_of_format_1_holds_after_two_moves_and_splits_nobody():
    def bench(tables, number):
        return Bench(1, len(tables), number, CONFIG, tables[number])

    tables = [{} for _ in range(12)]
    head = msgspec.msgpack.encode([0, (T0 + 5) * 1000, 0, [], {}])
    tables[partition_of("gone", 12)][HEAD + user_key("gone")] = head
    assert placing.Placing(12, 20, lambda _: "").unplaced(chunks(tables)) == 0
    tables, home = moved(tables, 20), partition_of("gone", 20)
    stray = bench(tables, (home + 4) % 20)
    assert stray.table and not stray.events(usage("gone", 6, "b")) and stray.metrics.forwarded
    back = bench(tables, home)
    assert back.events(usage("gone", 4, "a"))[0]["reason"] == "forgotten"
    back.events(usage("gone", 6, "b"))
    back.checkpoint()
    tables[home] = back.table
    again = bench(moved(tables, 7), partition_of("gone", 7))
    assert again.events(usage("gone", 4, "a"))[0]["reason"] == "forgotten"
    assert again.events(usage("gone", 7, "c"))[0]["events_seen"] == 2


def test_a_damaged_user_is_counted_and_an_unknown_record_refused():
    tables = [{HEAD + user_key("u"): b"\2nonsense"}]
    assert placing.Placing(1, 2, lambda _: "").unplaced(chunks(tables)) == 1
    with pytest.raises(NextpickError, match="later release"):
        moved([{b"zebra": b""}], 2)


class Compacting:
    """A changelog that gets a second checkpoint, and is compacted, once its end has been asked."""

    def __init__(self):
        self.log, self.asked = [], 0
        self.checkpoint(b"old")

    def checkpoint(self, value):
        position = msgspec.json.encode(Position(2, value.decode()))
        self.log += [(HEAD + user_key("u"), value), (POSITION, position)]

    async def last(self, _):
        return None

    async def spans(self, places):
        return dict.fromkeys(places, range(0))

    async def span(self, _):
        span, self.asked = range(len(self.log)), self.asked + 1
        if self.asked == 1:
            self.checkpoint(b"new")
            self.log[0] = None, None
        return span

    async def read(self, _, offsets):
        for offset in offsets:
            yield [
                SimpleNamespace(offset=offset, key=self.log[offset][0], value=self.log[offset][1])
            ]


def test_no_user_is_lost_to_compaction_while_reading(monkeypatch):
    reader, layout = Compacting(), Layout(TOPICS, 1, {})
    monkeypatch.setattr(Reader, "of", lambda *_: nullcontext(reader))
    cluster = SimpleNamespace(inspect=lambda: layout, topics=TOPICS, connection=None)
    (found,) = [
        (copy.position.lineage, [list(records.values()) for _, records in copy.users()])
        for copy in Copies(cluster, 0, lambda _: None).read()
    ]
    assert found == ("new", [[b"new"]])


@pytest.fixture(scope="module")
def whole():
    records = learned(1)[0]
    own = {key: value for key, value in records.items() if owner(key) == user_key("user0")}
    copy = SimpleNamespace(number=0, position=None, format=0, rest=list)
    copy.users = lambda: [(user_key("user0"), own)]
    layout = Layout(TOPICS, 1, dict.fromkeys(TOPICS, ""))
    backups.write(
        SimpleNamespace(layout=layout, placed_by=1, read=lambda: [copy]), "t", file := io.BytesIO()
    )
    return file.getvalue()


def test_any_cut_or_changed_byte_is_refused(whole, tmp_path):
    def opened(content):
        (path := tmp_path / "file").write_bytes(content)
        return Backup(path, lambda _: None)

    for at, byte in enumerate(whole):
        for content in (whole[:at], whole[:at] + bytes([byte ^ 0x41]) + whole[at + 1 :]):
            with pytest.raises(NextpickError, match="damaged"):
                opened(content)
    with pytest.raises(NextpickError, match="damaged"):
        opened(whole + b"\n")
    assert opened(whole).manifest.users == 1


def test_a_failed_backup_leaves_the_last_one(tmp_path):
    (path := tmp_path / "file").write_bytes(b"last")
    with pytest.raises(KeyboardInterrupt), backups.replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"last"
    with pytest.raises(NextpickError), backups.replacing(tmp_path / "nowhere" / "file"):
        pass
