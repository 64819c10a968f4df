"""One partition's logic, with a dictionary for RocksDB and a list for Kafka."""

import json
import random
from itertools import islice

import msgspec
from aiokafka import ConsumerRecord
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.models.user import snapshot
from nextpick.schemas import limits, synthetic
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from nextpick.streams.handlers.processor import PartitionContext, Processor
from nextpick.streams.kafka.topic_configs import MESSAGE_BYTES
from nextpick.streams.kafka.topics import Layout, Topics, partition_of
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.users import Users
from tests.rig import T0, stored_snapshot, usage

TOPICS = Topics.under("t")


class Bench:
    def __init__(self, capacity=100, partitions=1, number=0, config=None):
        self.table, self.sent, self.offset = {}, [], 0
        self.config, self.metrics = config or ModelConfig(), Metrics(Scoreboard(7, ()))
        self.users = Users(self.table, self.config, capacity, self.metrics)
        layout = Layout(TOPICS, partitions, dict.fromkeys(TOPICS, "id"))
        shared = PartitionContext(layout, self.config, Normaliser(Locale()), self, self.metrics)
        self.processor = Processor(number, self.users, {}, shared)

    def add(self, topic, partition, key, value, timestamp=None, headers=()):
        self.sent.append((topic, value, headers))

    def take(self, topic, value, headers=()):
        raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
        self.offset += 1
        arrival = (T0 + 10**7) * 1000 + self.offset
        record = ConsumerRecord(topic, 0, self.offset, arrival, 0, None, raw, None, 0, 0, headers)
        self.processor.handle(record)

    def checkpoint(self):
        self.table.update(self.users.take_changes())
        self.users.changes_stored()

    def outcomes(self):
        m = self.metrics
        counted = m.events, m.commands, m.rejections
        return sum(sum(each.values()) for each in counted) + m.duplicates + m.forwarded


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
GOOD = {
    "user": st.just("u"),
    "timestamp": st.floats(946_684_800, T0) | st.datetimes(timezones=st.timezones()).map(str),
    "item": st.sampled_from("abc"),
    "contact": st.text("0123456789+- c", max_size=14),
    "direction": st.sampled_from(["outgoing", "incoming", "missed"]),
    "command": st.sampled_from(["predict", "hide", "unhide", "remove", "forget"]),
}
OPTIONAL = {
    "id": st.text(max_size=1),
    "domain": st.sampled_from(["app", "call"]) | st.text(),
    "tz_offset_minutes": st.integers(-1080, 1080),
    "latitude": st.floats(-90, 90),
    "longitude": st.floats(-180, 180),
    "wifi": st.text(),
    "cell": st.integers(),
    "duration": st.floats(0, 1e7),
    "k": st.integers(1, 100),
    "candidates": st.lists(st.text("abz", max_size=1)),
    "explain": st.booleans(),
}
valid = st.fixed_dictionaries(GOOD, optional=OPTIONAL)
records = valid | st.builds(
    lambda record, name, value: record | {name: value},
    valid,
    st.sampled_from(sorted(GOOD | OPTIONAL)),
    anything,
)
encoded = (records | st.lists(records, max_size=4)).map(lambda value: json.dumps(value).encode())
spliced = st.builds(
    lambda whole, at, junk: whole[:at] + junk + whole[at + 1 :],
    encoded,
    st.integers(0, 99),
    st.binary(max_size=3),
)
values = st.one_of(encoded, encoded, spliced, st.binary(), st.none())


@settings(max_examples=250)
@given(st.lists(st.tuples(st.sampled_from(TOPICS.inputs), values), max_size=12))
def test_any_bytes_end_up_learned_answered_repeated_or_rejected(inputs):
    bench = Bench(capacity=1)
    for topic, value in inputs:
        before, sent = bench.outcomes(), len(bench.sent)
        bench.take(topic, value)
        outputs = [json.loads(output) for _, output, _ in bench.sent[sent:]]
        if any("reason" in output and "index" not in output for output in outputs):
            assert bench.outcomes() == before + 1
        else:
            given_value = json.loads(value.decode(errors="replace"), strict=False)
            count = len(given_value) if isinstance(given_value, list) else 1
            assert bench.outcomes() == before + count
        scores = [entry["score"] for output in outputs for entry in output.get("items", ())]
        assert None not in scores  # JSON's spelling of NaN and infinity.
        bench.checkpoint()


@settings(max_examples=10)
@given(st.integers(1, 4), st.sets(st.integers(0, 400)))
def test_neither_the_cache_size_nor_checkpoints_change_anything(capacity, checkpoints):
    roomy, tight = Bench(), Bench(capacity)
    for n, event in enumerate(islice(synthetic.events(5), 400)):
        for bench in (roomy, tight):
            topic = TOPICS.calls if event.direction else TOPICS.usage
            bench.take(topic, msgspec.to_builtins(event.record()))
        if n in checkpoints:
            tight.checkpoint()
    assert tight.sent == roomy.sent
    assert tight.metrics.scoreboard.positions == roomy.metrics.scoreboard.positions
    assert len(tight.users.cached) == capacity


def test_a_record_forwarded_twice_is_obeyed_once():
    user = next(name for name in "abcdef" if partition_of(name, 2) == 1)
    source, home = Bench(partitions=2), Bench(partitions=2, number=1)
    source.take(TOPICS.commands, {"user": user, "timestamp": T0, "command": "remove", "item": "a"})
    (forwarded,) = source.sent
    home.take(*forwarded)
    home.take(TOPICS.usage, usage(user, 1, "a"))
    home.take(*forwarded)
    assert home.users.get(user).profile.domains["app"].items.names == ["a"]
    assert home.metrics.duplicates == 1


def test_a_user_too_large_for_one_kafka_record_is_stored_whole_and_erased_whole():
    bench, chance = Bench(config=ModelConfig(Serving(("mru",)))), random.Random(1)
    for domain in "abcdefghij":
        items = (chance.randbytes(limits.ID_LENGTH // 2).hex() for _ in range(limits.ARRAY_LENGTH))
        bench.take(
            TOPICS.usage, [usage("u", n, item, domain=domain) for n, item in enumerate(items)]
        )
    bench.checkpoint()
    whole = snapshot.dump(bench.users.get("u").profile)
    assert max(map(len, bench.table.values())) < MESSAGE_BYTES < len(whole)
    assert stored_snapshot(bench.table, "u", bench.config) == whole
    bench.take(TOPICS.commands, {"user": "u", "timestamp": T0, "command": "forget"})
    bench.checkpoint()
    assert sum(len(value or b"") for value in bench.table.values()) < 20
