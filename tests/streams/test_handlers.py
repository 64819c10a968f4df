"""What each record does, whatever it holds and whatever is cached."""

import json
import random
import tracemalloc
from itertools import islice
from typing import get_args

import lz4.block
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.plain.stored import unpack
from nextpick.models.settings import Serving
from nextpick.models.user import export, snapshot
from nextpick.models.user.blobs import decompress
from nextpick.schemas import limits, phones, synthetic
from nextpick.schemas.records import Action
from nextpick.schemas.transfer import parcels
from nextpick.streams.agents import take
from nextpick.streams.handlers.context import Received
from nextpick.streams.kafka.topic_configs import MESSAGE_BYTES
from nextpick.streams.kafka.topics import partition_of, placement_of
from tests.rig import T0, call, contents, names, stored_snapshot, usage
from tests.streams.bench import NOW, TOPICS, Bench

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
    "command": st.sampled_from(get_args(Action)),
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
    "event_id": st.text(max_size=1),
    "context": st.dictionaries(st.text(max_size=1), st.booleans() | st.text(max_size=1)),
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
        outputs = [json.loads(output) for _, output, *_ in bench.sent[sent:]]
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
@given(st.integers(1, 2), st.sets(st.integers(0, 400)))
def test_neither_the_cache_size_nor_checkpoints_change_anything(capacity, checkpoints):
    roomy, tight = Bench(), Bench(capacity)
    events, chance = list(islice(synthetic.events(3), 400)), random.Random(capacity)
    events += chance.sample(events, 20)
    events.sort(key=lambda event: event.time + (chance.random() < 0.1) * chance.uniform(0, 1e5))
    for n, event in enumerate(events):
        for bench in (roomy, tight):
            topic = TOPICS.calls if event.direction else TOPICS.usage
            bench.take(topic, msgspec.to_builtins(event.record()))
        if n in checkpoints:
            tight.checkpoint()
    assert tight.sent == roomy.sent
    assert list(tight.metrics.scoreboard.tallies()) == list(roomy.metrics.scoreboard.tallies())
    assert len(tight.users.cached) == capacity


def test_a_record_forwarded_twice_is_obeyed_once():
    user = next(name for name in "abcdef" if partition_of(name, 2) == 1)
    source, home = Bench(partitions=2), Bench(partitions=2, number=1)
    source.take(TOPICS.commands, {"user": user, "timestamp": T0, "command": "remove", "item": "a"})
    (forwarded,) = source.sent
    home.take(*forwarded[:3])
    home.take(TOPICS.usage, usage(user, 1, "a"))
    home.take(*forwarded[:3])
    assert home.users.get(user).profile.domains["app"].items.names == ["a"]
    assert home.metrics.duplicates == 1


def test_an_erasure_reaches_the_caches_of_ids_and_phone_numbers():
    bench, caches = Bench(), (placement_of, phones.contact)
    bench.take(TOPICS.calls, call("u", 0, "+44 20 7946 0000"))
    bench.checkpoint()
    assert all(cache.cache_info().currsize for cache in caches)
    bench.command("forget")
    bench.checkpoint()
    assert not any(cache.cache_info().currsize for cache in caches)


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
    assert sum(len(value or b"") for value in bench.table.values()) < 50


def test_one_rule_for_the_spelling_of_a_user():
    bench = Bench()
    bench.events(usage("Jose\u0301", 0, "a"), usage(" José\t", 1, "b"))
    assert bench.command("forget", "José ")["erased"]["events"] == 2


@pytest.mark.parametrize("action", ["hide", "remove"])
def test_a_number_is_one_contact_in_any_domain_of_calls(action):
    bench, calls = Bench(), [call("u", 0, "+447700900123"), call("u", 1, "c2")]
    bench.take(TOPICS.calls, [each | {"domain": "voip"} for each in calls])
    asked = bench.command("predict", domain="voip", candidates=["+44 7700 900123"])
    assert asked["items"][0]["probability"] > 0
    assert names(bench.command(action, domain="voip", item="+44 7700 900123")) == ["c2"]


def test_a_removed_item_is_named_in_no_stored_value():
    bench = Bench(capacity=1)
    bench.events(*(usage("u", n, ["org.secret", "kept"][n % 2]) for n in range(300)))
    for action in ("pin", "unpin", "add", "dismiss", "hide", "unhide"):
        bench.command(action, item="org.secret")

    def stored():
        bench.checkpoint()
        snapshots = [unpack(value) for key, value in bench.table.items() if key[:1] == b"s"]
        frames = [value for key, value in bench.table.items() if key[:1] == b"j"]
        frames += [each.rest[1:] for each in snapshots]
        blocks = [each.block for kept in snapshots for each in kept.domains.values() if each.block]
        inflated = *map(decompress, frames), *map(lz4.block.decompress, blocks)
        return b"".join([*bench.table.values(), *inflated])

    assert b"org.secret" in stored()
    bench.command("remove", item="org.secret")
    assert b"org.secret" not in stored() and b"kept" in stored()


def test_a_long_record_pauses_often():
    bench, events = Bench(), [usage("u", 5000 - n, f"app{n}") for n in range(1000)]
    record = Received(TOPICS.usage, 0, None, json.dumps(events).encode(), NOW, "", [])
    assert sum(1 for _ in take([record], bench.context)) > 100


def test_an_export_imports_as_the_same_user_and_again_as_repeats():
    source, target = Bench(), Bench()
    target.offset = 1000  # So that its clock is later.
    source.command("forget", second=-1, arrival=T0 - 1)
    source.events(*(usage("u", 600 * n, f"app{n * n % 11}", id=str(n)) for n in range(200)))
    source.events(usage("u", 0, "fast", timestamp=NOW + 5000))
    for action, item in zip(["pin", "pin", "hide", "remove", "undo"], "94315", strict=True):
        source.command(action, item=f"app{item}")
    for bench in (target, target, source):
        for parcel in parcels("u", export.lines(source.users.get("u").profile)):
            bench.take(TOPICS.imports, msgspec.json.encode(parcel))
    first, second = (bench.users.get("u").profile for bench in (source, target))
    assert list(export.lines(first)) == list(export.lines(second))
    assert contents(first) == contents(second)


def test_cached_users_do_not_keep_the_journals_that_repeats_opened():
    bench, grown = Bench(config=ModelConfig(Serving(("mru",)))), []
    histories = [[usage(f"u{user}", n, "a") for n in range(300)] for user in range(90)]
    bench.events(*histories)
    bench.checkpoint()
    tracemalloc.start()
    for start in (0, 30, 60):
        bench.events(*(history[::64] for history in histories[start : start + 30]))
        bench.checkpoint()
        grown.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert grown[2] < 1.3 * grown[0]
